"""Compares editors on the same labelled pictures, with the same random changes."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ..datasets.sources import SourceFile, labelled_sources, list_pictures
from ..editing.diffusion import BDCLS, DDS, SDEdit, Settings
from ..editing.interface import Costed, Editor
from ..errors import CausalError, check_choice
from ..figures.canvas import Drawing
from ..figures.plots import draw_editor_comparison
from ..figures.sheet import draw_side_by_side
from ..graph import Facts, Graph, facts_text
from ..inference import ImpossibleFacts, World
from ..inference.change import ANY_OTHER
from ..judging.judge import Judge
from ..judging.questions import Dispute
from ..metrics.measuring import RoundTrips, Scorer, Shard, l1
from ..metrics.rates import Comparison, PlanBounds
from ..metrics.scores import Scores
from ..models.model import PAPER_SETTINGS, Model
from ..pictures.colour import to_rgb
from ..pictures.files import load_picture
from ..pictures.fitting import fit
from ..pipeline.scoring import as_editor, make_uncomposited
from ..planning.plan import Plan
from ..planning.planner import plan_pictures, resolve_change
from ..planning.request import Request
from ..planning.roles import Role
from ..text.phrasing import format_mean_std, join_and, pluralize
from ..text.report import Report, paragraph, table, warning
from .classifiers import is_function_name, load_function

MINIATURE_BASELINES = {  # The best settings that we found for each on the digits.
    "ddpm-inversion": Settings(16, cfg=2, skip=0, method=BDCLS.ddpm_inversion()),
    "sdedit": Settings(16, cfg=3.5, skip=0, method=SDEdit()),
    "dds": Settings(50, cfg=3.5, skip=0.05, method=DDS(rounds=100, rate=1)),
}
_LARGE_BASELINES = {  # For any other model, whose own guidance replaces this.
    "ddpm-inversion": Settings(38, cfg=1, skip=0.2, method=BDCLS.ddpm_inversion()),
    "sdedit": Settings(38, cfg=1, skip=0.4, method=SDEdit()),
    "dds": Settings(38, cfg=1, skip=0.05, method=DDS()),
}
_EDITOR_NAMES = ("ours", "paper", *MINIATURE_BASELINES, "identity")
_MAX_PLAN_PICTURES = 32
_MAX_AREA_WITHOUT_MODEL = 1024**2  # In pixels.
_SHARE_COLUMNS = {"set": Role.SET, "kept": Role.STAYS, "drawn": Role.FOLLOWS}
_DISTANCE_COLUMNS = ("composition", "reversibility", "from the truth")
_DECIMALS = dict.fromkeys(_DISTANCE_COLUMNS, 1) | {"passes": 0}  # Other columns have 2.
_SHEET_ROWS = 12
_LEGEND = (
    "Set, kept and drawn are effectiveness: the share of edits that show the change, all that "
    "should stay, and their drawn consequences. Edits that the judge is unsure of are left out of "
    "them; Unsure gives that share for the change. Composition and reversibility are L1 distances "
    "from 0 to 255; less is better. Each rate should lie in its bound. Cost is for one edit."
)

_Example = tuple[str, dict[str, Tensor]]  # What was planned, and a picture for each heading.


@dataclass
class _Trial:
    """The totals of one editor on one seed."""

    scores: Scores = field(default_factory=Scores)
    edits: int = 0
    passes: int | None = None
    seconds: float = 0.0
    errors: list[float] = field(default_factory=list)  # From each edit's true counterfactual.

    def run(
        self, given: Model | Editor, plan: Plan, pictures: Tensor, judge: Judge, true: Tensor | None
    ) -> Tensor:
        """Add a batch's scores, and return its edits."""
        torch.manual_seed(plan.seed)
        editor, start = as_editor(given, plan, pictures), time.perf_counter()
        made, passes = make_uncomposited(editor, plan, pictures)
        self.seconds += time.perf_counter() - start
        self.edits += len(plan.rows)
        self.passes = (self.passes or 0) + passes if isinstance(editor, Costed) else None
        shard, trips = Shard.of(plan.rows, pictures, None), RoundTrips(rows=len(plan.rows))
        scores = Scorer(plan, judge).with_trips(editor, shard, made, trips)
        # The outcomes are the same whatever a picture's facts, so that all plans add up.
        rates, seen = [], [verdict.seen for verdict in scores.verdicts]
        for name in plan.follows:
            values = plan.world.graph.factors[name].values
            for value in values[1:] if len(values) == 2 else values:
                with suppress(ImpossibleFacts):
                    rates += PlanBounds(plan, facts_text({name: value})).compare(plan.rows, seen)
        self.scores += replace(scores, rates=rates, source=(), edited=())
        if true is not None:
            self.errors += [
                l1(*pair).item() for pair in Shard.of(plan.rows, true, None).align(made)
            ]
        return made

    def figures(self) -> Iterator[tuple[str, float]]:
        """Yield each column's value. An edit that the judge is unsure of is left out of a share."""
        for name, role in _SHARE_COLUMNS.items():
            each = ([c.passed for c in v.checks if c.rule is role] for v in self.scores.verdicts)
            if known := [False not in checks for checks in each if set(checks) - {None}]:
                yield name, float(np.mean(known))
        changes = [{c.passed for c in v.checks if c.rule is Role.SET} for v in self.scores.verdicts]
        if unsure := changes.count({None}):
            yield "unsure", unsure / len(changes)
        for distance in self.scores.distances:
            name = distance.score.split(",")[0].lower()
            if name in _DISTANCE_COLUMNS and distance.editor is not None:
                yield name, distance.editor
        if self.errors:
            yield "from the truth", float(np.mean(self.errors))
        for error in self.scores.errors:
            if error.editor is not None:
                yield f"{error.factor} error, {error.rule.value}", error.editor
        yield from ((r.label, r.measured.value) for r in self.scores.rates if r.measured)
        if self.passes is not None:
            yield "passes", self.passes / self.edits
        if self.edits:
            yield "seconds", self.seconds / self.edits


class EditorComparison:
    """The result of `compare`: each editor's figures, with their spread over the seeds."""

    def __init__(
        self,
        trials: Mapping[str, list[_Trial]],
        about: str,
        notes: list[str],
        shown: list[_Example],
    ) -> None:
        self.about, self._shown = about, shown
        self.figures: dict[str, dict[str, list[float]]] = {}  # By editor and column, for each seed.
        self.rates: dict[str, dict[str, Comparison]] = {}  # By editor and outcome, over all seeds.
        for name, own in trials.items():
            self.figures[name] = {}
            for column, value in (pair for trial in own for pair in trial.figures()):
                self.figures[name].setdefault(column, []).append(value)
            total = sum((trial.scores for trial in own), Scores())
            self.rates[name] = {rate.label: rate for rate in total.rates}
        first = next(iter(trials.values()))[0]
        self.warnings = list(dict.fromkeys([*notes, *replace(first.scores, disputes=()).warnings]))

    def report(self) -> Report:
        """Return a table with a row for each editor, and one for the bounds."""

        def cell(name: str, column: str) -> str:
            values, rate = self.figures[name].get(column), self.rates[name].get(column)
            text = format_mean_std(values, _DECIMALS.get(column, 2)) if values else ""
            return f"{text} (outside)" if rate and rate.verdict == "outside" else text

        columns, bounds = self._columns, self._bounds
        rows = [[name, *(cell(name, column) for column in columns)] for name in self.figures]
        if bounds:
            limits = ("{:.2f} to {:.2f}".format(*bounds[c]) if c in bounds else "" for c in columns)
            rows.append(["Bound", *limits])
        return Report(
            table(["Editor", *(c if c in bounds else c.capitalize() for c in columns)], rows),
            paragraph(f"{self.about}: mean ± standard deviation over the seeds. {_LEGEND}"),
            *map(warning, self.warnings),
        )

    def as_json(self) -> dict[str, Any]:
        """Return each figure's mean, spread and values by seed, and each rate's bound."""

        def spread(values: Sequence[float]) -> dict[str, Any]:
            deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
            return {"mean": float(np.mean(values)), "spread": deviation, "by_seed": values}

        editors = {}
        for name, figures in self.figures.items():
            columns = {column: spread(values) for column, values in figures.items()}
            rates = {
                label: columns.pop(label, {}) | {"bound": (r.lower, r.upper), "verdict": r.verdict}
                for label, r in self.rates[name].items()
            }
            editors[name] = columns | {"rates": rates}
        return {"editors": editors, "warnings": self.warnings}

    def plot(self) -> Drawing:
        """Draw a panel for each column."""
        shares = [*_SHARE_COLUMNS, "unsure", *self._bounds]
        return draw_editor_comparison(self.figures, self._columns, shares, self._bounds)

    def sheet(self) -> Drawing:
        """Draw some of the first seed's sources, each beside every editor's edit of it."""
        return draw_side_by_side(self._shown)

    @cached_property
    def _bounds(self) -> dict[str, tuple[float, float]]:
        return {k: (r.lower, r.upper) for rates in self.rates.values() for k, r in rates.items()}

    @cached_property
    def _columns(self) -> list[str]:
        found = {column for figures in self.figures.values() for column in figures}
        first, last = [*_SHARE_COLUMNS, "unsure", *_DISTANCE_COLUMNS], ["passes", "seconds"]
        return [c for c in (*first, *sorted(found - {*first, *last}), *last) if c in found]


def compare(
    folder: str | Path,
    world: World,
    editors: Mapping[str, Any] | Sequence[Any] = ("ours", *MINIATURE_BASELINES),
    *,
    model: Model | None = None,
    judge: Judge | None = None,
    metadata: str | Path | None = None,
    change: str | Facts | None = None,
    scene: str = "",
    seeds: int = 3,
    seed: int = 0,
    pictures: int = 100,
    truth: str | Editor | None = None,
) -> EditorComparison:
    """Score each editor on up to so many `pictures` of a labelled folder, once for each seed.

    An editor is a name, FILE.py:FUNCTION, a function, a model, or settings for `model`. Each
    picture gets `change`, unless it shows that already, or else a random factor's other value.
    `truth` is a function that is called as an editor is, and returns the true counterfactuals.
    """
    if min(seeds, pictures) < 1 or seed < 0:
        raise CausalError("A comparison needs 1 or more seeds and pictures, and a seed from 0.")
    resolved = {name: _resolve_editor(each, model) for name, each in _by_name(editors).items()}
    model = model or next((each for each, _ in resolved.values() if isinstance(each, Model)), None)
    if (judge := judge or (model.judge if model else None)) is None:
        raise CausalError("A comparison needs a judge. Give one, or a miniature that has its own.")
    modes, notes = {"drawn", *(mode for _, mode in resolved.values())}, list[str]()
    render, shown = load_function(truth) if isinstance(truth, str) else truth, list[_Example]()
    sources = _sources(Path(folder), Path(metadata) if metadata else None, world.graph, notes)
    shuffled = (sources[at] for at in np.random.default_rng(seed).permutation(len(sources)))
    asked = Request(world, "", change or "", scene, seed=seed)
    sources = list(islice((each for each in shuffled if not _shows(each, asked)), pictures))
    if not sources:
        raise CausalError(f"Every picture in {folder} shows that change already. Ask for another.")
    trials = {name: [_Trial() for _ in range(seeds)] for name in resolved}
    for run in range(seeds):
        asked = replace(asked, seed=seed + run)
        if not (groups := list(_plan_groups(asked, sources, notes))):
            raise CausalError(f"No picture in {folder} can be changed. {' '.join(notes[:3])}")
        for request, group in tqdm(groups, f"Seed {asked.seed}", unit="batch", disable=None):
            for facts, batch in _load_batches(group, model, notes):
                plans = {m: plan_pictures(replace(request, descendants=m), facts) for m in modes}
                made = {"source": batch}
                if render:
                    with _blaming("The truth", render):
                        made["truth"] = make_uncomposited(render, plans["drawn"], batch)[0]
                true = made.get("truth")
                for name, (editor, mode) in resolved.items():
                    with _blaming(f"The editor {name}", editor):
                        made[name] = trials[name][run].run(editor, plans[mode], batch, judge, true)
                count = min(math.ceil(_SHEET_ROWS / len(groups)), _SHEET_ROWS - len(shown))
                shown += _examples(plans["drawn"], made, 0 if run else count)
    notes += _dispute_notes(next(iter(trials.values()))[0].scores.disputes, sources)
    about = f"{pluralize(len(sources), 'picture')}, {pluralize(seeds, 'seed')}"
    return EditorComparison(trials, about, notes, shown)


@contextmanager
def _blaming(name: str, editor: Model | Editor) -> Iterator[None]:
    """Name the editor in an error. The user's code may raise anything."""
    try:
        yield
    except Exception as error:
        if isinstance(editor, Model) and not isinstance(error, CausalError):
            raise
        cause = error if isinstance(error, CausalError) else repr(error)
        raise CausalError(f"{name} failed: {cause}") from error


def _dispute_notes(disputes: Sequence[Dispute], sources: Sequence[SourceFile]) -> Iterator[str]:
    names = {source.key: source.name for source in sources}
    for factor in dict.fromkeys(each.factor for each in disputes):
        files = sorted({names[each.picture] for each in disputes if each.factor == factor})
        yield (
            f"The judge sees another {factor} than the facts say in "
            f"{pluralize(len(files), 'picture')}: {join_and(files)}. The facts are used."
        )


def _examples(plan: Plan, made: Mapping[str, Tensor], count: int) -> Iterator[_Example]:
    for at, row in enumerate(plan.rows[:count]):
        changes = {name: new for name, new in row.expected.items() if new != row.facts.get(name)}
        yield facts_text(changes), {name: batch[at].clone() for name, batch in made.items()}


def _by_name(editors: Mapping[str, Any] | Sequence[Any]) -> Mapping[str, Any]:
    if isinstance(editors, Mapping):
        return editors
    named: dict[str, Any] = {}
    for each in [editors] if isinstance(editors, str) or callable(editors) else editors:
        name = Path(each).name if isinstance(each, str) else getattr(each, "__name__", "editor")
        named[f"{name} {len(named) + 1}" if name in named else name] = each
    return named


def _resolve_editor(given: Any, model: Model | None) -> tuple[Model | Editor, str]:
    """Return the editor, and the `descendants` mode of its plans."""
    if isinstance(given, Model) or callable(given):
        return given, "drawn"
    if isinstance(given, str):
        if is_function_name(given):
            return load_function(given), "drawn"
        if check_choice("The editor", given, _EDITOR_NAMES) == "identity":
            return (lambda pictures, *_: pictures), "drawn"
    elif not isinstance(given, Settings):
        raise CausalError(f"An editor is a name, a function, a model or Settings, not {given!r}.")
    if model is None:
        raise CausalError(f"The editor {given} needs a model. Give one.")
    if isinstance(given, Settings):
        return replace(model, settings=given), "drawn"
    if given == "ours":
        return model, "drawn"
    if given == "paper":
        settings = PAPER_SETTINGS
    elif model.knows:
        settings = MINIATURE_BASELINES[given]
    else:
        settings = replace(_LARGE_BASELINES[given], cfg=model.settings.cfg)
    return replace(model, settings=settings), "left to the model"  # As they were published.


def _sources(
    folder: Path, metadata: Path | None, graph: Graph, notes: list[str]
) -> list[SourceFile]:
    if not folder.is_dir():
        raise CausalError(f"{folder} is not a folder. Give one of labelled pictures.")
    files = list_pictures([folder], notes.append)
    sources = labelled_sources([folder], files, metadata, graph, notes.append, notes.append)
    if without_facts := [source.name for source in sources if not source.stated]:
        notes.append(f"Pictures with no facts are left out: {join_and(without_facts)}.")
    if len(without_facts) == len(sources):
        raise CausalError(
            f"No picture in {folder} has facts. Give metadata with a column for each factor, or "
            "name the class folders for a factor's values."
        )
    return sorted((s for s in sources if s.stated), key=lambda source: (source.key, source.name))


def _shows(source: SourceFile, asked: Request) -> bool:
    """Whether a picture has the new values already, so that doing nothing would score."""
    with suppress(CausalError):  # `_plan_groups` reports it.
        change = resolve_change(asked, source.key, source.stated) if asked.change else {}
        return bool(change) and change.items() <= source.stated.items()
    return False


def _plan_groups(
    asked: Request, sources: Sequence[SourceFile], notes: list[str]
) -> Iterator[tuple[Request, list[SourceFile]]]:
    """Group the pictures that can share a plan, since the same factors are stated and changed."""
    world = asked.world.with_values(*(source.stated for source in sources))
    factors, groups = world.graph.factors, defaultdict(list)
    requests = {name: replace(asked, world=world, change={name: ANY_OTHER}) for name in factors}
    requests[""] = replace(asked, world=world)
    for source in sources:
        names = [name for name in source.stated if len(factors[name].values) > 1]
        names += [name for name in source.stated if factors[name].scale and name not in names]
        rng = np.random.default_rng([asked.seed, source.key])
        name = "" if asked.change or not names else names[rng.integers(len(names))]
        try:
            resolve_change(requests[name], source.key, source.stated)
            groups[name, tuple(source.stated)].append(source)
        except CausalError as error:
            notes.append(f"{source.name} is left out. {error}")
    for (name, _), group in groups.items():
        for start in range(0, len(group), _MAX_PLAN_PICTURES):
            yield requests[name], group[start : start + _MAX_PLAN_PICTURES]


def _load_batches(
    sources: Sequence[SourceFile], model: Model | None, notes: list[str]
) -> Iterator[tuple[dict[int, Facts], Tensor]]:
    """Yield facts by key, with their pictures. All editors get these, at the model's size."""
    area, multiple = (model.side**2, model.multiple) if model else (_MAX_AREA_WITHOUT_MODEL, 8)
    by_size: dict[torch.Size, dict[int, tuple[Facts, Tensor]]] = defaultdict(dict)
    for source in sources:
        try:
            picture = to_rgb(load_picture(source.path)).as_subclass(Tensor)
        except CausalError as error:
            notes.append(str(error))
            continue
        if model is not None or picture[..., 0].numel() > area:
            picture = fit(picture, area, multiple).pictures
        by_size[picture.shape][source.key] = source.stated, picture
    for group in by_size.values():
        facts, pictures = zip(*group.values(), strict=True)
        yield dict(zip(group, facts, strict=True)), torch.cat(pictures)
