"""The model's own pictures, for each setting of the causes and with no consequence named."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import torch
from torch import Tensor

from ..editing.diffusion import LatentEditor, Meter, Settings
from ..editing.diffusion.generating import SETTLING_STEPS, Generate
from ..errors import CausalError
from ..graph import Facts, Graph, read_facts
from ..models.miniature.networks import words
from ..models.model import Model
from ..pictures.batch_index import BatchIndex
from ..planning.prompts import write_prompt
from ..planning.scene_checks import read_scene
from ..text.phrasing import counted, listed
from .defaults import SURVEY_COUNT, SURVEY_STEPS
from .tally import consequences, with_visible_causes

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
