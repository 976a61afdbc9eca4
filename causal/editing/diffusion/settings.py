"""Sampler settings, and those that suit each kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from ...pictures.batch_index import BatchIndex
from .bdcls import BDCLS, SEARCH_EFFORTS
from .conditioning import Conditioning
from .depth import Depth
from .latent_editor import Method
from .setup import Backend, Setup


@dataclass(frozen=True)
class Settings:
    steps: int
    cfg: float
    skip: float
    method: Method
    chained: bool = False
    negative: str = ""
    unguided: float = 0.0
    """The cleanest share of the model's timesteps, where guidance is dropped to save passes."""
    allow_oversize: bool = False

    def setup(
        self,
        backend: Backend,
        latent: Tensor,
        rows: BatchIndex,
        source: Conditioning,
        negative: tuple[Conditioning, ...],
        seed: int,
        *,
        sigmas: Sequence[float] | None = None,
        noise_mask: Tensor | None = None,
    ) -> Setup:
        """What to invert and edit with. `latent` has one entry for each picture."""
        return Setup(
            backend,
            rows.pick(latent.float().cpu(), "latent"),
            rows,
            source,
            negative,
            self.cfg,
            backend.schedule(self.steps, self.skip, sigmas),
            seed,
            self.chained,
            noise_mask,
            self.unguided,
        )


_BY_REGION = BDCLS(search=SEARCH_EFFORTS["off"], first_thetas="full", depth=Depth())

SDXL_SETTINGS = Settings(steps=19, cfg=7.5, skip=0.2, method=_BY_REGION, unguided=0.33)
"""Depth by region: 15 levels from about timestep 800, as LEDITS++ edits SDXL, after 4 deep ones."""

MINIATURE_SETTINGS = Settings(steps=13, cfg=4, skip=0.4, method=_BY_REGION, unguided=0.33)

SDXL_UNIFORM_SETTINGS = Settings(steps=38, cfg=7.5, skip=0.2, method=BDCLS())
"""One depth for the whole picture: the authors' guidance, skip and first thetas, with fewer steps
and the quick search. The nodes' widgets default to these, and saved work depends on them."""

MINIATURE_UNIFORM_SETTINGS = Settings(steps=12, cfg=1.5, skip=0.0, method=BDCLS.ddpm_inversion())
