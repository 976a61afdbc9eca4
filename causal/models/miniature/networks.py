"""The small networks around the miniature model's UNet: text encoder, VAE and classifier."""

import re
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...editing.diffusion import Conditioning

TOKENS, WIDTH = 20, 64
PAD, START = 0, 1
BLOCK = 2
FILLERS = ("a", "an", "the", "and", "with", "of", "in", "on", "image", "photo", "picture")
"""Training scatters these through its captions, so they mean nothing."""


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


class TextEncoder(nn.Module):
    """Two causal transformer layers over at most 18 words. Unknown words are dropped."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.ids = {word: i + 2 for i, word in enumerate(vocabulary)}
        self.token = nn.Embedding(len(vocabulary) + 2, WIDTH)
        self.position = nn.Parameter(torch.randn(TOKENS, WIDTH) * 0.3)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.norm = nn.LayerNorm(WIDTH)

    def knows(self, word: str) -> bool:
        return word in self.ids and word not in FILLERS

    def tokenize(self, text: str) -> list[int]:
        known = [self.ids[word] for word in words(text) if word in self.ids]
        ids = [START, *known[: TOKENS - 2]]
        return ids + [PAD] * (TOKENS - len(ids))

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The context and the pooled vector."""
        hidden = self.token(ids) + self.position
        mask = nn.Transformer.generate_square_subsequent_mask(TOKENS, ids.device)
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        hidden = self.norm(hidden)
        return hidden, hidden[:, -1]

    def encode(self, text: str) -> Conditioning:
        return Conditioning(*self(torch.tensor([self.tokenize(text)])))


class BlockVAE(nn.Module):
    """Moves each 2x2 block of pixels into channels, so encoding loses nothing.

    Like any VAE's network, it takes and gives channels first, in [-1, 1].
    """

    def encode(self, pixels: Tensor) -> Tensor:
        return F.pixel_unshuffle(pixels, BLOCK)

    def decode(self, latent: Tensor) -> Tensor:
        return F.pixel_shuffle(latent, BLOCK)


def classifier(outputs: int) -> nn.Sequential:
    """Reads 32 x 32 pictures in [0, 1], channels first."""

    def block(before: int, after: int, stride: int) -> tuple[nn.Module, ...]:
        return nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.SiLU()

    return nn.Sequential(
        *block(3, 24, 1),
        *block(24, 32, 2),
        *block(32, 48, 2),
        *block(48, 64, 2),
        nn.Flatten(),
        nn.Linear(1024, 96),
        nn.SiLU(),
        nn.Linear(96, outputs),
    )
