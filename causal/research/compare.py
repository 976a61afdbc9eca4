"""Several editors on the same labelled pictures, with the same random changes.

The editors that can be compared by name: ours, the paper's, and its baselines.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ..datasets.labelled import labelled_files
from ..datasets.sources import SourceFile, list_sources
from ..editing.diffusion import BDCLS, DDS, SDEdit, Settings
from ..editing.interface import Costed, Editor
from ..errors import CausalError, chosen
from ..graph import Facts, Graph, facts_text
from ..inference import ImpossibleFacts, World
from ..inference.change import ANY_OTHER
from ..judging.judge import Judge, Readings
from ..metrics.distance import Trips
from ..metrics.measuring import Scorer, Shard
from ..metrics.rates import Comparison, PlanBounds
from ..models.model import PAPER_SETTINGS, Model
from ..pictures.files import load_picture
from ..pictures.fitting import fit
from ..pictures.tensors import rgb
from ..pipeline.evaluate import as_editor
from ..pipeline.step_by_step import carry_out
from ..planning.making import change_of, plan_pictures
from ..planning.plan import Plan
from ..planning.request import Request
from ..text.phrasing import counted, listed
from .classifiers import load_function, names_a_function
from .standings import Standings, Trial

_PLAIN = BDCLS.ddpm_inversion()
MINIATURE_BASELINES = {
    "ddpm-inversion": Settings(16, cfg=2, skip=0, method=_PLAIN),
    "sdedit": Settings(16, cfg=3.5, skip=0, method=SDEdit()),
    "dds": Settings(50, cfg=3.5, skip=0.05, method=DDS(rounds=100, rate=1)),
}
"""The best that we found for each on the digits."""
_LARGE = {"ddpm-inversion": (_PLAIN, 0.2), "sdedit": (SDEdit(), 0.4), "dds": (DDS(), 0.05)}
LARGE_STEPS = 38
NAMES = ("ours", "paper", *MINIATURE_BASELINES, "identity")
USUAL_ENTRANTS = ("ours", *MINIATURE_BASELINES)


class Entrant(NamedTuple):
    editor: Model | Editor
    descendants: str = "drawn"


def entrant(given: Any, model: Model | None) -> Entrant:
    """From a name, FILE.py:FUNCTION, a function, a model, or settings for `model`.

    The paper's editor and its baselines are told no consequence, as they were published.
    """
    if isinstance(given, Model) or callable(given):
        return Entrant(given)
    if not isinstance(given, str | Settings):
        raise CausalError(f"An editor is a name, a function, a model or Settings, not {given!r}.")
    if isinstance(given, str) and names_a_function(given):
        return Entrant(load_function(given))
    if isinstance(given, str) and chosen("The editor", given, NAMES) == "identity":
        return Entrant(_identity)
    if model is None:
        raise CausalError(f"The editor {given} needs a model. Give one.")
    if given == "ours":
        return Entrant(model)
    if isinstance(given, Settings):
        return Entrant(replace(model, settings=given))
    return Entrant(replace(model, settings=_published(given, model)), "left to the model")


def _published(name: str, model: Model) -> Settings:
    if name == "paper":
        return PAPER_SETTINGS
    if model.knows:
        return MINIATURE_BASELINES[name]
    method, skip = _LARGE[name]
    return Settings(LARGE_STEPS, model.settings.cfg, skip, method)


def _identity(pictures: Tensor, *_: object) -> Tensor:
    return pictures


AT_ONCE, SIDE = 32, 1024
"""The most pictures in a plan, and the side that they are fitted to if there is no model."""


def compare(
    folder: str | Path,
    world: World,
    editors: Mapping[str, Any] | Sequence[Any] = USUAL_ENTRANTS,
    *,
    model: Model | None = None,
    judge: Judge | None = None,
    metadata: str | Path | None = None,
    change: str | Facts | None = None,
    scene: str = "",
    seeds: int = 3,
    seed: int = 0,
    pictures: int = 100,
) -> Standings:
    """Score each editor on up to so many `pictures` of a labelled folder, once for each seed.

    Each picture gets `change`, or else a random one of its stated factors takes another value.
    """
    if min(seeds, pictures) < 1 or seed < 0:
        raise CausalError("A comparison needs 1 or more seeds and pictures, and a seed from 0.")
    entrants = {name: entrant(each, model) for name, each in _named(editors).items()}
    models = [each.editor for each in entrants.values() if isinstance(each.editor, Model)]
    model = model or next(iter(models), None)
    if (judge := judge or (model.judge if model else None)) is None:
        raise CausalError("A comparison needs a judge. Give one, or a miniature that has its own.")
    modes = {each.descendants for each in entrants.values()}
    notes: list[str] = []
    sources = _sources(Path(folder), metadata, world.graph, pictures, seed, notes)
    trials: dict[str, list[Trial]] = {name: [] for name in entrants}
    for number in range(seed, seed + seeds):
        asked = Request(world, "", change or "", scene, seed=number)
        groups = list(_groups(asked, sources, notes))
        if not groups:
            raise CausalError(f"No picture in {folder} can be changed. {' '.join(notes[:3])}")
        for each in trials.values():
            each.append(Trial())
        for request, some in tqdm(groups, f"Seed {number}", unit="batch", disable=None):
            for facts, batch in _batches(some, model, notes):
                plans = {m: plan_pictures(replace(request, descendants=m), facts) for m in modes}
                for name, (editor, mode) in entrants.items():
                    trials[name][-1] += _trial(name, editor, plans[mode], batch, judge)
    about = f"{counted(len(sources), 'picture')}, {counted(seeds, 'seed')}"
    return Standings(trials, about, list(dict.fromkeys(notes)))


def _named(editors: Mapping[str, Any] | Sequence[Any]) -> Mapping[str, Any]:
    if isinstance(editors, Mapping):
        return editors
    named: dict[str, Any] = {}
    for each in [editors] if isinstance(editors, str) or callable(editors) else editors:
        name = Path(each).name if isinstance(each, str) else getattr(each, "__name__", "editor")
        named[f"{name} {len(named) + 1}" if name in named else name] = each
    return named


def _sources(
    folder: Path, metadata: str | Path | None, graph: Graph, most: int, seed: int, notes: list[str]
) -> list[SourceFile]:
    if not folder.is_dir():
        raise CausalError(f"{folder} is not a folder. Give one of labelled pictures.")
    files, path = list_sources([folder], None, notes.append), metadata and Path(metadata)
    found = labelled_files([folder], files, path or None, graph, notes.append, notes.append)
    if bare := [source.name for source in found if not source.stated]:
        notes.append(f"Pictures with no facts are left out: {listed(bare)}.")
    if not (found := [source for source in found if source.stated]):
        raise CausalError(
            f"No picture in {folder} has facts. Give metadata with a column for each factor, or "
            "name the class folders for a factor's values."
        )
    found.sort(key=lambda source: (source.key, source.name))
    return [found[at] for at in np.random.default_rng(seed).permutation(len(found))[:most]]


def _groups(
    asked: Request, sources: Sequence[SourceFile], notes: list[str]
) -> Iterator[tuple[Request, list[SourceFile]]]:
    """Pictures that can share a plan, since the same factors are stated and changed in them."""
    groups: dict[tuple[str, tuple[str, ...]], list[SourceFile]] = defaultdict(list)
    world = asked.world.with_values(*(source.stated for source in sources))
    for source in sources:
        names = [name for name in source.stated if len(world.graph.factors[name].values) > 1]
        names += [n for n in source.stated if world.graph.factors[n].scale and n not in names]
        luck = np.random.default_rng([asked.seed, source.key])
        name = "" if asked.change or not names else names[luck.integers(len(names))]
        try:
            change_of(_asking(asked, world, name), source.key, source.stated)
        except CausalError as error:
            notes.append(f"{source.name} is left out. {error}")
            continue
        groups[name, tuple(source.stated)].append(source)
    for (name, _), group in groups.items():
        for start in range(0, len(group), AT_ONCE):
            yield _asking(asked, world, name), group[start : start + AT_ONCE]


def _asking(asked: Request, world: World, name: str) -> Request:
    return replace(asked, world=world, change={name: ANY_OTHER} if name else asked.change)


def _batches(
    sources: Sequence[SourceFile], model: Model | None, notes: list[str]
) -> Iterator[tuple[dict[int, Facts], Tensor]]:
    """Every editor gets the same pixels, at the size that the model works at."""
    by_size: dict[torch.Size, dict[int, tuple[Facts, Tensor]]] = defaultdict(dict)
    for source in sources:
        try:
            picture = rgb(load_picture(source.path)).as_subclass(Tensor)
        except CausalError as error:
            notes.append(str(error))
            continue
        if model is not None or picture[..., 0].numel() > SIDE**2:
            area, multiple = (model.side**2, model.multiple) if model else (SIDE**2, 8)
            picture = fit(picture, area, multiple).pictures
        by_size[picture.shape][source.key] = source.stated, picture
    for alike in by_size.values():
        facts, batch = zip(*alike.values(), strict=True)
        yield dict(zip(alike, facts, strict=True)), torch.cat(batch)


def _trial(name: str, given: Model | Editor, plan: Plan, pictures: Tensor, judge: Judge) -> Trial:
    torch.manual_seed(plan.seed)
    editor, start = as_editor(given, plan, pictures), time.perf_counter()
    try:
        made = carry_out(editor, plan, pictures)
        seconds, shard = time.perf_counter() - start, Shard.of(plan.rows, pictures, None)
        trips = Trips(rows=len(plan.rows))
        scores = Scorer(plan, judge).with_trips(editor, shard, made.pictures, trips)
    except Exception as error:  # The editor may be the user's code, which may raise anything.
        if isinstance(given, Model) and not isinstance(error, CausalError):
            raise
        said = error if isinstance(error, CausalError) else repr(error)
        raise CausalError(f"The editor {name} failed: {said}") from error
    passes = made.passes if isinstance(editor, Costed) else None
    rates = list(_rates(plan, [each.seen for each in scores.verdicts]))
    return Trial(
        replace(scores, rates=rates, source=(), edited=()), len(plan.rows), passes, seconds
    )


def _rates(plan: Plan, seen: Sequence[Readings]) -> Iterator[Comparison]:
    """The same outcomes whatever a picture's facts, so that all plans add up."""
    for name in plan.follows:
        values = plan.world.graph.factors[name].values
        for value in values[1:] if len(values) == 2 else values:
            with suppress(ImpossibleFacts):
                yield from PlanBounds(plan, facts_text({name: value})).compare(plan.rows, seen)
