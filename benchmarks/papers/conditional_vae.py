"""Monteiro et al.'s editor at 32 px: encode with the old factors, and decode with the new."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from causal import PlannedEdit
from causal.graph import Facts
from causal.models.miniature.networks import BlockVAE
from causal.pictures.tensors import from_vae_output, to_vae_input
from causal.research.train import LabelSchema, TrainingSet

from .descent import Descent

LATENT, WIDTH, BATCH = 64, 48, 64
PIXEL_VARIANCE = 0.64
"""On a scale of -1 to 1. With 0.16 or 0.04, the latent holds the factors, and fewer edits show."""


class ConditionalVAE(nn.Module):
    """It reads and paints pixels in blocks of 2 x 2, as a miniature does."""

    def __init__(self, schema: LabelSchema) -> None:
        super().__init__()
        self.schema = schema
        given = sum(map(len, schema.phrases.values())) + len(schema.numbers)
        widths = (12, WIDTH), (WIDTH, WIDTH)
        down = (layer for pair in widths for layer in (nn.Conv2d(*pair, 4, 2, 1), nn.SiLU()))
        self.read = nn.Sequential(*down, nn.Flatten())
        self.mix = nn.Sequential(
            nn.Linear(16 * WIDTH + given, 512), nn.SiLU(), nn.Linear(512, 2 * LATENT)
        )
        up = (
            layer
            for _ in widths
            for layer in (nn.SiLU(), nn.ConvTranspose2d(WIDTH, WIDTH, 4, 2, 1))
        )
        self.paint = nn.Sequential(
            nn.Linear(LATENT + given, 512),
            nn.SiLU(),
            nn.Linear(512, 16 * WIDTH),
            nn.Unflatten(1, (WIDTH, 4, 4)),
            *up,
            nn.SiLU(),
            nn.Conv2d(WIDTH, 12, 3, 1, 1),
        )

    def fit(self, data: TrainingSet, steps: int) -> None:
        self.to(data.device)
        blocks, given = data.latents.to(data.device), self._given(data.labels).to(data.device)
        descent = Descent(self, 1e-3, steps)
        for _ in range(steps):
            drawn = torch.randint(len(given), (BATCH,), device=data.device)
            real = blocks[drawn].float()
            painted, divergence = self._repaint(real, given[drawn], given[drawn])
            error = (painted - real).square().sum() / (2 * PIXEL_VARIANCE)
            descent.step((error + divergence) / BATCH)
        self.cpu()

    @torch.no_grad()
    def forward(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        old, new = self._given([e.facts for e in edits]), self._given([e.expected for e in edits])
        painted, _ = self._repaint(BlockVAE().encode(to_vae_input(pictures)), old, new)
        return from_vae_output(BlockVAE().decode(painted)).clamp(0, 1)

    def _repaint(self, blocks: Tensor, old: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.mix(torch.cat([self.read(blocks), old], 1)).chunk(2, 1)
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        return self.paint(torch.cat([latent, new], 1)), divergence

    def _given(self, labels: Sequence[Facts]) -> Tensor:
        targets, classes = self.schema.targets(labels), self.schema.phrases.values()
        hot = [F.one_hot(targets[:, at].long(), len(own)) for at, own in enumerate(classes)]
        return torch.cat([*hot, targets[:, len(hot) :]], 1)
