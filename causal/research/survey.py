"""Learns a graph's chances by judging pictures: the user's, or those that a model draws."""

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
from ..graph import Facts, Graph, read_facts
from ..inference import World, read_table
from ..judging.judge import Judge
from ..models.miniature.networks import words
from ..models.model import Model
from ..pictures.batch_index import BatchIndex
from ..pictures.files import load_picture
from ..pictures.inputs import as_pictures
from ..pictures.listing import list_pictures
from ..planning.prompts import expand_scene, write_prompt
from ..text.phrasing import join_and, pluralize
from ..text.report import Report
from .tally import Tally, consequences, surveyed_graph, with_visible_causes

_MAX_SETTINGS = 256
_MAX_PICTURES = 100_000


@dataclass(frozen=True)
class Survey:
    """The result of a survey."""

    csv: str
    world: World  # The graph, with the chances that were learnt.
    report: Report


@dataclass(frozen=True)
class SurveyPictures:
    """The pictures of a survey, which are drawn or loaded only as they are counted."""

    total: int
    # Each has pictures or a file to load, and the facts that a model was told to draw.
    batches: Iterable[tuple[Sequence[Tensor] | Tensor | Path, Facts]]
    model_cost: str = ""  # Empty unless a model draws them.

    @property
    def cost(self) -> str:
        """A sentence on how much work the survey is."""
        return (
            self.model_cost or f"The survey shows {pluralize(self.total, 'picture')} to the judge."
        )

    def count_into(self, tally: Tally, advance: Callable[[int], object]) -> None:
        """Judge every picture. `advance` gets the size of each batch, and may raise to cancel."""
        for batch, asked in self.batches:
            try:
                pictures = load_picture(batch) if isinstance(batch, Path) else batch
            except CausalError as error:
                tally.unreadable.append(str(error))
                advance(1)
            else:
                tally.add(pictures, asked)
                advance(len(pictures))


def survey(graph: Graph, judge: Judge, pictures: Any, **sampling: Any) -> Survey:
    """Learn a graph's chances by judging pictures: a batch, a list, a folder, or a model's own.

    A model takes `count`, `scene`, `given`, `do`, `seed`, `steps` and `cfg`, as the command does.
    """
    tally = Tally(surveyed_graph(graph), judge)
    if isinstance(pictures, Model):
        source = from_model(pictures, tally.graph, **sampling)
    elif sampling:
        raise CausalError(f"{min(sampling)} is for a model's pictures. Drop it, or give a model.")
    elif isinstance(pictures, str | Path):
        source = from_files(Path(pictures))
    else:
        source = from_pictures(as_pictures(pictures, "pictures"))
    source.count_into(tally, lambda _: None)
    return survey_of(tally, source)


def survey_of(tally: Tally, source: SurveyPictures) -> Survey:
    """Return the result of what has been counted so far."""
    text = tally.csv()
    world = World(tally.graph, read_table(text, tally.graph))
    return Survey(text, world, tally.report(from_model=bool(source.model_cost)))


def from_pictures(pictures: Sequence[Tensor]) -> SurveyPictures:
    """Survey pictures that are in memory."""
    return SurveyPictures(len(pictures), (([picture], {}) for picture in pictures))


def from_files(folder: Path) -> SurveyPictures:
    """Survey the pictures in a folder, but not in its subfolders."""
    if not (files := list_pictures(folder)):
        raise CausalError(f"{folder} holds no pictures. Its subfolders are not read.")
    return SurveyPictures(len(files), ((file, {}) for file in files))


def from_model(
    model: Model, graph: Graph, meter: Meter | None = None, **options: Any
) -> SurveyPictures:
    """Survey the pictures that a model draws. `options` are fields of `Sampling`."""
    sampling = Sampling(model, graph, **options)
    cost = (
        f"The survey makes {pluralize(sampling.count, 'picture')} for each of "
        f"{pluralize(len(sampling.settings), 'setting')} of the causes: "
        f"{pluralize(sampling.passes, 'pass')} of the model, and {sampling.total:,} of the judge."
    )
    return SurveyPictures(sampling.total, sampling.batches(meter or Meter()), cost)


@dataclass(frozen=True, eq=False)
class Sampling:
    """Draws pictures for each setting of the causes, from prompts that name no consequence."""

    model: Model
    graph: Graph
    count: int = SURVEY_COUNT  # Pictures for each setting.
    scene: str = ""
    given: str = ""  # With `do`, limits the settings to those before and after that edit.
    do: str = ""
    seed: int = 0
    steps: int = SURVEY_STEPS
    cfg: float = 1.0  # No guidance, since that pushes a chance toward the commoner outcome.

    def __post_init__(self) -> None:
        if knows := self.model.knows:
            for name in self.settings[0]:
                texts = (self.graph.factors[name].words(each[name]) for each in self.settings)
                if any(text and not any(map(knows, [text, *words(text)])) for text in texts):
                    raise CausalError(
                        f"This model cannot read the words of {name}. Use words that it knows, or "
                        "SDXL."
                    )
        if not 1 <= self.total <= _MAX_PICTURES:
            raise CausalError(
                f"A count of {self.count:,} for each of {pluralize(len(self.settings), 'setting')} "
                f"makes {self.total:,} pictures. Ask for 1 to {_MAX_PICTURES:,} in all."
            )

    @cached_property
    def settings(self) -> list[Facts]:
        """Every combination of the causes' values that is drawn."""
        graph, effects = self.graph, consequences(self.graph)
        causes = [name for name in with_visible_causes(graph, effects) if name not in effects]
        given, change = read_facts(self.given, graph, "Facts"), read_facts(self.do, graph, "Change")
        choices = [
            dict.fromkeys([given[name], change.get(name, given[name])])
            if name in given
            else list(map(graph.factors[name].example_of, graph.factors[name].values))
            for name in causes
        ]
        if math.prod(map(len, choices)) > _MAX_SETTINGS:
            raise CausalError(
                f"{join_and(causes)} have more than {_MAX_SETTINGS} settings. Give the facts and "
                "the change of your edit, so that only its settings are surveyed."
            )
        return [dict(zip(causes, values, strict=True)) for values in product(*choices)]

    @property
    def total(self) -> int:
        """The number of pictures."""
        return self.count * len(self.settings)

    @property
    def passes(self) -> int:
        """The number of passes of the model that all the pictures take."""
        levels = SETTLING_STEPS + len(self.model.backend.schedule(self.steps))
        return self.total * levels * self.model.backend.passes_per_call(self.cfg)

    def batches(self, meter: Meter) -> Iterator[tuple[Tensor, Facts]]:
        """Draw the settings in turn, so that a survey which is cut short has some of each."""
        model, rows = self.model, BatchIndex.of(len(self.settings), self.count)
        recipe = Settings(self.steps, self.cfg, 0, Generate())
        grey = model.vae.encode(torch.full((1, model.side, model.side, 3), 0.5))  # For its shape.
        blank = (model.encode_text(""),)
        scene, _ = expand_scene(self.graph, self.scene, self.seed)
        prompts = [model.encode_text(write_prompt(self.graph, scene, s)) for s in self.settings]
        size = model.batch_size
        for start, at in product(range(0, self.count, size), range(len(self.settings))):
            numbers = range(start, min(start + size, self.count))
            batch = rows.select([at * self.count + number for number in numbers])
            setup = recipe.setup(model.backend, grey, batch, prompts[at], blank, self.seed)
            latent = LatentEditor(setup, prompts[at], recipe.method).run(meter).latent
            yield model.vae.decode(latent).clamp(0, 1), self.settings[at]
