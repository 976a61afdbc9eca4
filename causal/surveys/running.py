"""A survey from start to end: where its pictures come from, and what it gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from ..editing.diffusion import Meter
from ..errors import CausalError
from ..graph import Facts, Graph
from ..inference import World, read_table
from ..models.model import Model
from ..pictures.files import load_picture
from ..pictures.given import as_pictures
from ..pictures.listing import pictures_in
from ..soundness.judging.judge import Judge
from ..text.phrasing import counted
from ..text.report import Report
from .report import survey_report
from .sampling import Sampling
from .tally import Tally, surveyed_graph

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
