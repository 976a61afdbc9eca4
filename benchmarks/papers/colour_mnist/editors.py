"""The paper's editors, each trained into a function of pictures, old parents and new parents."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..descent import Descent
from .data import PARENTS, Rows, parents
from .networks import BATCH, fit, painter, reader

LATENT, WIDTH = 16, 32
PIXEL_VARIANCE = 0.01
"""The Normal VAE's. We do not know the paper's."""
GAN_BATCH, NULL_WEIGHT, LATENT_NOISE = 32, 150, 0.3

Mechanism = Callable[[Tensor, Tensor, Tensor], Tensor]


def identity(pictures: Tensor, old: Tensor, new: Tensor) -> Tensor:
    return pictures


class Autoencoder(nn.Module):
    """Reads a picture given its parents, and paints one given any."""

    def __init__(self, codes: int) -> None:
        super().__init__()
        self.read = reader(3, WIDTH, 128)
        self.mix = nn.Sequential(
            nn.Linear(128 + PARENTS, 256), nn.LeakyReLU(0.1), nn.Linear(256, codes)
        )
        self.paint = painter(LATENT + PARENTS, WIDTH)
        self.to(memory_format=torch.channels_last)

    def encode(self, pictures: Tensor, given: Tensor) -> Tensor:
        return self.mix(torch.cat([self.read(pictures), given], 1))

    def decode(self, latent: Tensor, given: Tensor) -> Tensor:
        return self.paint(torch.cat([latent, given], 1))


def train_vae(
    rows: Rows, steps: int, beta: float = 1, encodes: bool = True, is_normal: bool = False
) -> Mechanism:
    """With Bernoulli or Normal pixels. Without its encoder, it paints from fresh noise."""
    network = Autoencoder(2 * LATENT)

    def posterior(pictures: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = network.encode(pictures, given).chunk(2, 1)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        return mean + (log_variance / 2).exp() * torch.randn_like(mean), divergence

    def loss() -> Tensor:
        pictures, *labels = rows.batch(BATCH)
        latent, divergence = posterior(pictures, given := parents(*labels))
        logits = network.decode(latent, given)
        if is_normal:
            error = (logits - pictures).square().sum() / (2 * PIXEL_VARIANCE)
        else:
            error = F.binary_cross_entropy_with_logits(logits, pictures, reduction="sum")
        return (error + beta * divergence) / BATCH

    def mechanism(pictures: Tensor, old: Tensor, new: Tensor) -> Tensor:
        latent = posterior(pictures, old)[0] if encodes else torch.randn(len(new), LATENT)
        painted = network.decode(latent, new)
        return painted.clamp(0, 1) if is_normal else painted.sigmoid()

    fit(network, loss, steps)
    return mechanism


def train_gan(rows: Rows, steps: int) -> Mechanism:
    """The generator is the editor. Its null edits must also return their pictures.

    Three things let it learn in few steps: its code is noisy, so it must rely on the parents; the
    critic also sees real pictures under wrong parents; and null edits are scored by cross-entropy,
    since under L1 it settles on black pictures.
    """
    generator, critic = Autoencoder(LATENT), _Critic()
    editing, judging = (Descent(each, 1e-3, steps, 0.5) for each in (generator, critic))

    def code(pictures: Tensor, given: Tensor) -> Tensor:
        return F.layer_norm(generator.encode(pictures, given), [LATENT])

    def mechanism(pictures: Tensor, old: Tensor, new: Tensor) -> Tensor:
        return generator.decode(code(pictures, old), new).sigmoid()

    for step in range(steps):
        pictures, digit, hue = rows.batch(GAN_BATCH)
        old, others = parents(digit, hue), torch.randperm(GAN_BATCH)
        new = parents(digit[others], hue) if step % 2 else parents(digit, hue[others])
        latent = code(pictures, old) + LATENT_NOISE * torch.randn(GAN_BATCH, LATENT)
        edited, null = generator.decode(latent.repeat(2, 1), torch.cat([new, old])).chunk(2)
        edited, seen = edited.sigmoid(), critic.read(pictures)
        wrong = critic(critic.read(edited.detach()), new), critic(seen, new)
        mistakes = F.softplus(-critic(seen, old)) + F.softplus(torch.stack(wrong)).mean(0)
        judging.step(mistakes.mean())
        fooling = F.softplus(-critic(critic.read(edited), new)).mean()
        editing.step(fooling + NULL_WEIGHT * F.binary_cross_entropy_with_logits(null, pictures))
    return mechanism


class _Critic(nn.Module):
    """Tells real pictures and their parents from edits and the parents that they were given."""

    def __init__(self) -> None:
        super().__init__()
        self.read = reader(3, WIDTH, 128)
        self.wanted = nn.Sequential(nn.Linear(PARENTS, 128), nn.LeakyReLU(0.1), nn.Linear(128, 128))
        self.to(memory_format=torch.channels_last)

    def forward(self, seen: Tensor, given: Tensor) -> Tensor:
        return (seen * self.wanted(given)).sum(1) / 128**0.5
