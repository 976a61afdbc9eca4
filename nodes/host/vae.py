"""A ComfyUI VAE that always takes and gives still pictures."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class StillVAE:
    """A video VAE, such as Wan's, would take a batch of pictures for the frames of one clip."""

    vae: Any

    def encode(self, pictures: Tensor) -> Tensor:
        batches = pictures.split(1) if self.vae.latent_dim == 3 else [pictures]
        return torch.cat([self.vae.encode(batch) for batch in batches])

    def decode(self, latent: Tensor) -> Tensor:
        return self.vae.decode(latent).flatten(0, -4)
