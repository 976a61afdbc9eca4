"""The editors that the digits experiments compare."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from causal.editing.diffusion import BDCLS, SDEdit, Settings
from causal.editing.diffusion.batch import Output, SamplerState
from causal.models.model import MINIATURE_SETTINGS, PAPER_SETTINGS, Model
from causal.pipeline.recipes import make_editor
from causal.planning.plan import Plan
from causal.research.compare import MINIATURE_BASELINES

from ..tasks import DIAGRAM, FACTORS
from .settings import AUTHORS_SETTINGS, QUICK_SEARCH


class Afresh(SDEdit):
    """The paper's conditional diffusion: a new picture, with no regard for the source."""

    def __call__(self, state: SamplerState) -> Output:
        return super().__call__(replace(state, latent=torch.zeros_like(state.latent)))


def generate(model: Model, plan: Plan, number: int, settings: Settings) -> Tensor:
    """A new picture of one source prompt."""
    blank = torch.zeros(1, model.side, model.side, 3)
    sampling = replace(settings, method=Afresh(), skip=0, unguided=0)
    # An attempt of its own, so that no editor is handed the very noise that made the source.
    generator = make_editor(model, plan, blank, sampling, only=number).null().attempt(1)
    return model.vae.decode(generator.run().latent)


@dataclass(frozen=True)
class Entry:
    name: str
    settings: Settings
    named: tuple[str, ...] | None = ("digit", "ink")
    """The factors that the prompts state. None is the changed factor alone."""
    retries: int = 0
    diagram: str = DIAGRAM
    most_pictures: int | None = None
    """For an editor that is too slow for more. Each then has one variation."""

    @property
    def steered(self) -> bool:
        return self.named == FACTORS


_PLAIN = BDCLS.ddpm_inversion()
_CHAINED = Settings(16, cfg=1.3, skip=0, method=_PLAIN, chained=True)

ENTRIES = (
    Entry("Steered", MINIATURE_SETTINGS, FACTORS),
    Entry("Steered, with retries", MINIATURE_SETTINGS, FACTORS, retries=3),
    Entry("Quick search", Settings(16, cfg=2, skip=0, method=QUICK_SEARCH)),
    Entry("Quick search, the authors' settings", AUTHORS_SETTINGS),
    Entry("The paper's recipe", PAPER_SETTINGS, most_pictures=16),
    Entry("Chained noise", _CHAINED),
    Entry("Chained noise, with retries", _CHAINED, retries=3),
    Entry("DDPM inversion", MINIATURE_BASELINES["ddpm-inversion"]),
    Entry("SDEdit from the top", MINIATURE_BASELINES["sdedit"]),
    Entry("SDEdit, 30% skipped", Settings(16, cfg=3.5, skip=0.3, method=SDEdit())),
    Entry("DDS", MINIATURE_BASELINES["dds"]),
    Entry("Conditional diffusion", Settings(16, cfg=1, skip=0, method=Afresh()), named=None),
    Entry(
        "Wrong: ink -> digit", _CHAINED, diagram=DIAGRAM.replace("digit <-> ink", "ink -> digit")
    ),
    Entry(
        "Wrong: digit -> ink",
        _CHAINED,
        named=None,  # Ink is now a consequence, so the prompts drop it.
        diagram=DIAGRAM.replace("digit <-> ink", "digit -> ink"),
    ),
)
