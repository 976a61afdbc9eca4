"""The small networks around the miniature model's UNet: text encoder, VAE and classifier.

What a miniature works on: the size of its pictures, and the latent that they become.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...editing.diffusion import Conditioning
from ...errors import CausalError
from ...judging.judge import NumberQuestion
from ...numeric import PLACE
from ..pretrained import source_of

TOKENS, WIDTH = 20, 64
PAD, START = 0, 1
BLOCK = 2
SMALL_JUDGE_SIDE = 32
LARGE_JUDGE_SIDE = 96
FILLERS = ("a", "an", "the", "and", "with", "of", "in", "on", "image", "photo", "picture")
"""Training scatters these through its captions, so they mean nothing."""
ANCHORS = 9
"""A number is one token, mixed from the two nearest of so many that span its range."""

Numbers = Mapping[str, NumberQuestion]


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


class TextEncoder(nn.Module):
    """Two causal transformer layers over at most 18 words. Unknown words are dropped."""

    def __init__(self, vocabulary: Sequence[str], numbers: Numbers | None = None) -> None:
        super().__init__()
        self.ids = {word: i + 2 for i, word in enumerate(vocabulary)}
        self.numbers = dict(numbers or {})
        self._phrases = [_phrase(each.words) for each in self.numbers.values()]
        self.token = nn.Embedding(len(vocabulary) + 2 + ANCHORS * len(self.numbers), WIDTH)
        self.position = nn.Parameter(torch.randn(TOKENS, WIDTH) * 0.3)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.norm = nn.LayerNorm(WIDTH)

    def knows(self, word: str) -> bool:
        """A number counts only inside the words that it was trained in."""
        is_number = any(phrase.search(word) for phrase in self._phrases)
        return is_number or (word in self.ids and word not in FILLERS)

    def tokenize(self, text: str) -> list[float]:
        ids = [START, *self._known(text)][: TOKENS - 1]
        return ids + [PAD] * (TOKENS - len(ids))

    def _known(self, text: str) -> Iterator[float]:
        found = [(m, at) for at, each in enumerate(self._phrases) for m in each.finditer(text)]
        ranges, done = list(self.numbers.values()), 0
        for match, at in sorted(found, key=lambda each: (each[0].start(), -each[0].end())):
            if match.start() >= done:
                yield from (self.ids[w] for w in words(text[done : match.start()]) if w in self.ids)
                low, high, _ = ranges[at]
                share = min(max((float(match[1]) - low) / (high - low), 0), 1)
                yield len(self.ids) + 2 + at * ANCHORS + share * (ANCHORS - 1)
                done = match.end()
        yield from (self.ids[word] for word in words(text[done:]) if word in self.ids)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The context and the pooled vector."""
        below, above = (self.token(each.long()) for each in (ids.floor(), ids.ceil()))
        hidden = below.lerp(above, (ids % 1).to(below.dtype)[..., None]) + self.position
        mask = nn.Transformer.generate_square_subsequent_mask(TOKENS, ids.device)
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        hidden = self.norm(hidden)
        return hidden, hidden[:, -1]

    def encode(self, text: str) -> Conditioning:
        return Conditioning(*self(torch.tensor([self.tokenize(text)])))


def _phrase(wording: str) -> re.Pattern[str]:
    """Finds a number in its words. A leading article is left out, since it varies."""
    before, _, after = re.sub(r"(?i)^an? ", "", wording).partition(PLACE)
    number = r"(-?\d+(?:\.\d+)?)"
    return re.compile(rf"(?<![\w.]){re.escape(before)}{number}{re.escape(after)}(?!\w)", re.I)


class BlockVAE(nn.Module):
    """Moves each 2x2 block of pixels into channels, so encoding loses nothing.

    Like any VAE's network, it takes and gives channels first, in [-1, 1].
    """

    def encode(self, pixels: Tensor) -> Tensor:
        return F.pixel_unshuffle(pixels, BLOCK)

    def decode(self, latent: Tensor) -> Tensor:
        return F.pixel_shuffle(latent, BLOCK)


def judge_side(side: int) -> int:
    """The side in pixels at which the judge reads a miniature's pictures of this side."""
    return SMALL_JUDGE_SIDE if side <= SMALL_JUDGE_SIDE else LARGE_JUDGE_SIDE


def classifier(outputs: int, side: int = SMALL_JUDGE_SIDE) -> nn.Sequential:
    """For a miniature of this side. It reads pictures of `judge_side` in [0, 1], channels first.

    In a larger picture a thing may be small and stand anywhere, so features are pooled over it.
    """

    def block(before: int, after: int, stride: int) -> tuple[nn.Module, ...]:
        return nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.SiLU()

    is_small = side <= SMALL_JUDGE_SIDE
    pooled = () if is_small else (*block(64, 96, 1), nn.AdaptiveMaxPool2d(1))
    return nn.Sequential(
        *block(3, 24, 1 if is_small else 2),
        *block(24, 32, 2),
        *block(32, 48, 2),
        *block(48, 64, 2 if is_small else 1),
        *pooled,
        nn.Flatten(),
        nn.Linear(1024 if is_small else 96, 96),
        nn.SiLU(),
        nn.Linear(96, outputs),
    )


SDXL_VAE = "stabilityai/sdxl-vae"
"""The only VAE that a miniature's file may name, since a shared file is untrusted."""
SDXL_VAE_FILE = "diffusion_pytorch_model.safetensors"
SDXL_VAE_SCALE = 0.13025
SDXL_VAE_STRIDE = 8
UNET_STRIDE = 4
"""The UNet halves its latent twice."""
SMALLEST_LATENT = 8
LARGEST_LATENT = 64


@dataclass(frozen=True)
class LatentSpace:
    side: int = 32
    """Of the square pictures, in pixels."""
    vae: str = ""
    """`SDXL_VAE`, or empty for a latent that is the picture with 2 x 2 blocks as channels."""

    def __post_init__(self) -> None:
        if self.vae not in ("", SDXL_VAE):
            raise CausalError(f'A miniature cannot use the VAE "{self.vae}". Use {SDXL_VAE}.')
        least, most = SMALLEST_LATENT * self.stride, LARGEST_LATENT * self.stride
        if not least <= self.side <= most or self.side % self.multiple:
            larger = "" if self.vae else f" Larger pictures need --vae {SDXL_VAE}."
            raise CausalError(
                f"A miniature cannot work at {self.side} px. Use a multiple of {self.multiple} "
                f"from {least} to {most}.{larger}"
            )

    @property
    def stride(self) -> int:
        """Pixels to each cell of the latent, each way."""
        return SDXL_VAE_STRIDE if self.vae else BLOCK

    @property
    def multiple(self) -> int:
        """What a picture's sides must be a multiple of."""
        return UNET_STRIDE * self.stride

    @property
    def channels(self) -> int:
        return 4 if self.vae else 3 * BLOCK**2

    @property
    def scale(self) -> float:
        """From the VAE's latent to the UNet's."""
        return SDXL_VAE_SCALE if self.vae else 1.0


def sdxl_vae_file(folders: Sequence[Path]) -> Path:
    """The weights of SDXL's VAE: a copy in one of these model folders, or else the hub's."""
    path = source_of("The VAE", [SDXL_VAE], folders) / SDXL_VAE_FILE
    if not path.is_file():
        raise CausalError(f"{path} is missing. Get it from https://huggingface.co/{SDXL_VAE}.")
    return path
