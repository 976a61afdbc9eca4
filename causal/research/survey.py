"""A survey from start to end: where its pictures come from, and what it gives.

The model's own pictures, for each setting of the causes and with no consequence named.

What a survey found, and how far to trust it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..choices import SURVEY_COUNT, SURVEY_STEPS
from ..editing.diffusion import LatentEditor, Meter, Settings
from ..editing.diffusion.baselines import SETTLING_STEPS, Generate
from ..errors import CausalError
from ..graph import Facts, Graph, facts_text, read_facts
from ..inference import World, read_table
from ..judging.judge import Judge
from ..models.miniature.networks import words
from ..models.model import Model
from ..pictures.batch_index import BatchIndex
from ..pictures.files import load_picture
from ..pictures.inputs import as_pictures
from ..pictures.listing import pictures_in
from ..planning.prompts import read_scene, write_prompt
from ..text.phrasing import counted, listed
from ..text.report import Report, heading, paragraph, table, warning
from .tally import Tally, consequences, surveyed_graph, with_visible_causes

MOST_SETTINGS, MOST_PICTURES = 256, 100_000
PIXELS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Sampling:
    model: Model
    graph: Graph
    count: int = SURVEY_COUNT
    """Pictures for each setting."""
    scene: str = ""
    given: str = ""
    """With `do`, limits the settings to those before and after that edit."""
    do: str = ""
    seed: int = 0
    steps: int = SURVEY_STEPS
    cfg: float = 1.0
    """Guidance pushes a chance toward the commoner outcome, so there is none by default."""

    def __post_init__(self) -> None:
        knows = self.model.knows
        for name in self.settings[0] if knows else ():
            said = [self.graph.factors[name].words(each[name]) for each in self.settings]
            if knows and any(text and not any(map(knows, [text, *words(text)])) for text in said):
                raise CausalError(
                    f"This model cannot read the words of {name}. Use words that it knows, or SDXL."
                )
        if not 1 <= self.total <= MOST_PICTURES:
            raise CausalError(
                f"A count of {self.count:,} for each of {counted(len(self.settings), 'setting')} "
                f"makes {self.total:,} pictures. Ask for 1 to {MOST_PICTURES:,} in all."
            )

    @cached_property
    def settings(self) -> list[Facts]:
        graph, follow = self.graph, consequences(self.graph)
        causes = [name for name in with_visible_causes(graph, follow) if name not in follow]
        given, change = read_facts(self.given, graph, "Facts"), read_facts(self.do, graph, "Change")
        choices = [
            dict.fromkeys([given[name], change.get(name, given[name])])
            if name in given
            else list(map(graph.factors[name].example_of, graph.factors[name].values))
            for name in causes
        ]
        if math.prod(map(len, choices)) > MOST_SETTINGS:
            raise CausalError(
                f"{listed(causes)} have more than {MOST_SETTINGS} settings. Give the facts and the "
                "change of your edit, so that only its settings are surveyed."
            )
        return [dict(zip(causes, values, strict=True)) for values in product(*choices)]

    @property
    def total(self) -> int:
        return self.count * len(self.settings)

    @property
    def passes(self) -> int:
        levels = SETTLING_STEPS + len(self.model.backend.schedule(self.steps))
        return self.total * levels * self.model.backend.passes_per_call(self.cfg)

    def __str__(self) -> str:
        return (
            f"The survey makes {counted(self.count, 'picture')} for each of "
            f"{counted(len(self.settings), 'setting')} of the causes: "
            f"{counted(self.passes, 'pass')} of the model, and {self.total:,} of the judge."
        )

    def batches(self, meter: Meter) -> Iterator[tuple[Tensor, Facts]]:
        """The settings take turns, so that a survey which is cut short has some of each."""
        model, rows = self.model, BatchIndex.of(len(self.settings), self.count)
        recipe = Settings(self.steps, self.cfg, 0, Generate())
        # It gives the latent its shape, and nothing else.
        grey = model.vae.encode(torch.full((1, model.side, model.side, 3), 0.5))
        blank = (model.encode_text(""),)
        scene, _ = read_scene(self.graph, self.scene, self.seed)
        prompts = [model.encode_text(write_prompt(self.graph, scene, s)) for s in self.settings]
        size = max(1, PIXELS_AT_ONCE // model.side**2)
        for start, at in product(range(0, self.count, size), range(len(self.settings))):
            some = rows.select(
                [at * self.count + n for n in range(start, min(start + size, self.count))]
            )
            setup = recipe.setup(model.backend, grey, some, prompts[at], blank, self.seed)
            latent = LatentEditor(setup, prompts[at], recipe.method).run(meter).latent
            yield model.vae.decode(latent).clamp(0, 1), self.settings[at]


MOST_ROWS = 200
DOUBTFUL_SHARE = 0.2


def survey_report(tally: Tally, *, from_model: bool) -> Report:
    learnt = [name for name in consequences(tally.graph) if name in tally.columns]
    rows = [
        (
            f"{name} = {value}",
            facts_text(situation),
            f"{count / rate.total:.0%}",
            "{:.0%} to {:.0%}".format(*rate.interval),
            f"{count} of {rate.total}",
            rate.unsure,
        )
        for name in learnt
        for situation, value, count, rate in tally.rates(name)
    ]
    total = tally.counted + tally.left_out.total() + len(tally.unreadable)
    title = f"{tally.counted:,} of {counted(total, 'picture')} counted, {tally.unsure:,} unsure"
    warnings = [f"Left out: {counted(n, 'picture')} {why}." for why, n in tally.left_out.items()]
    warnings += [f"Left out: {why}" for why in tally.unreadable[:MOST_ROWS]]
    if unread := [name for name in consequences(tally.graph) if name not in learnt]:
        warnings.append(
            f"Nothing was learnt of {listed(unread)}: the judge cannot read it or a cause."
        )
    if tally.unsure > DOUBTFUL_SHARE * tally.counted:
        warnings.append("The judge was often unsure. Give the values plainer words, or a question.")
    notes = ["An unsure picture counts as its likeliest value, and widens the interval both ways."]
    if from_model:
        notes.append("The causes were asked for equally often, so state them in an edit's facts.")
    if len(rows) > MOST_ROWS:
        notes.append(f"{len(rows) - MOST_ROWS} more chances are in the table.")
    header = ("Outcome", "When", "Chance", "95% interval", "Pictures", "Unsure")
    return Report(
        heading(title),
        *map(warning, warnings),
        table(header, rows[:MOST_ROWS]),
        paragraph(" ".join(notes)),
    )


Batch = tuple[Sequence[Tensor] | Tensor | CausalError, Facts]
"""Some pictures, or why a file could not be read, and what a model was told to draw."""


@dataclass(frozen=True)
class Supply:
    cost: str
    total: int
    batches: Iterable[Batch]
    is_model: bool = False

    def count_into(self, tally: Tally, advance: Callable[[int], object]) -> None:
        """`advance` is told each further number of pictures, and may raise to cancel."""
        for pictures, asked in self.batches:
            if isinstance(pictures, CausalError):
                tally.unreadable.append(str(pictures))
                advance(1)
            else:
                tally.add(pictures, asked)
                advance(len(pictures))


@dataclass(frozen=True)
class Survey:
    csv: str
    world: World
    """The graph, with the chances that were learnt."""
    report: Report


def from_model(model: Model, graph: Graph, meter: Meter | None = None, **sampling: Any) -> Supply:
    """`sampling` has fields of `Sampling`."""
    planned = Sampling(model, graph, **sampling)
    return Supply(str(planned), planned.total, planned.batches(meter or Meter()), is_model=True)


def from_pictures(pictures: Sequence[Tensor]) -> Supply:
    return _judged_only(len(pictures), (([picture], {}) for picture in pictures))


def from_files(folder: Path) -> Supply:
    def loaded(file: Path) -> Batch:
        try:
            return load_picture(file), {}
        except CausalError as error:
            return error, {}

    if not (files := pictures_in(folder)):
        raise CausalError(f"{folder} holds no pictures. Its subfolders are not read.")
    return _judged_only(len(files), map(loaded, files))


def _judged_only(total: int, batches: Iterable[Batch]) -> Supply:
    return Supply(f"The survey shows {counted(total, 'picture')} to the judge.", total, batches)


def survey_of(tally: Tally, source: Supply) -> Survey:
    text = tally.csv()
    world = World(tally.graph, read_table(text, tally.graph))
    return Survey(text, world, survey_report(tally, from_model=source.is_model))


def survey(graph: Graph, judge: Judge, pictures: Any, **sampling: Any) -> Survey:
    """Learn a graph's chances by judging pictures: a batch, a list, a folder, or a model's own.

    A model takes `count`, `scene`, `given`, `do`, `seed`, `steps` and `cfg`, as the command does.
    """
    graph = surveyed_graph(graph)
    if isinstance(pictures, Model):
        source = from_model(pictures, graph, **sampling)
    elif sampling:
        raise CausalError(f"{min(sampling)} is for a model's pictures. Drop it, or give a model.")
    elif isinstance(pictures, str | Path):
        source = from_files(Path(pictures))
    else:
        source = from_pictures(as_pictures(pictures, "pictures"))
    tally = Tally(graph, judge)
    source.count_into(tally, lambda _: None)
    return survey_of(tally, source)
