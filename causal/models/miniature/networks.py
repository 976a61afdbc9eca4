"""The parts of a miniature around its UNet: its latent space, its text encoder and its judge."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...editing.diffusion import Conditioning
from ...errors import CausalError
from ...judging.judge import NumberQuestion, Question
from ...numeric import PLACEHOLDER
from ...pictures.tensors import resize_pictures
from ..pretrained import find_model

TOKENS = 20  # the length of a context
WIDTH = 64  # of each token's features
BLOCK = 2  # the side in pixels of a cell of `BlockVAE`'s latent
# Training scatters these through its captions, so they mean nothing.
FILLERS = ("a", "an", "the", "and", "with", "of", "in", "on", "image", "photo", "picture")
_PAD_ID = 0
_START_ID = 1
_ANCHORS = 9  # a number is one token, mixed from the two nearest of so many that span its range
_SMALL_JUDGE_SIDE = 32  # in pixels
_LARGE_JUDGE_SIDE = 96
_SDXL_VAE = "stabilityai/sdxl-vae"  # the only one that a file may name, as files are untrusted
_LATENT_SIDES = (8, 64)  # the least and the most, in cells

Numbers = Mapping[str, NumberQuestion]
Phrases = Mapping[str, Sequence[Sequence[str]]]  # for each head, the wordings of each class


@dataclass(frozen=True)
class LatentSpace:
    """The size of a miniature's pictures, and the VAE that encodes them."""

    side: int = 32  # of the square pictures, in pixels
    vae: str = ""  # the hub id of SDXL's, or empty for `BlockVAE`

    def __post_init__(self) -> None:
        if self.vae not in ("", _SDXL_VAE):
            raise CausalError(f'A miniature cannot use the VAE "{self.vae}". Use {_SDXL_VAE}.')
        least, most = (cells * self.stride for cells in _LATENT_SIDES)
        if not least <= self.side <= most or self.side % self.multiple:
            larger = "" if self.vae else f" Larger pictures need --vae {_SDXL_VAE}."
            raise CausalError(
                f"A miniature cannot work at {self.side} px. Use a multiple of {self.multiple} "
                f"from {least} to {most}.{larger}"
            )

    @property
    def stride(self) -> int:
        """The side in pixels of a cell of the latent."""
        return 8 if self.vae else BLOCK

    @property
    def multiple(self) -> int:
        """What a picture's sides must be a multiple of, as the UNet halves its latent twice."""
        return 4 * self.stride

    @property
    def channels(self) -> int:
        """The number of the latent's channels."""
        return 4 if self.vae else 3 * BLOCK**2

    @property
    def scale(self) -> float:
        """The factor from the VAE's latent to the UNet's."""
        return 0.13025 if self.vae else 1.0


class BlockVAE(nn.Module):
    """A lossless stand-in for a VAE's network. Its pixels are channels first, in [-1, 1]."""

    def encode(self, pixels: Tensor) -> Tensor:
        """Move each 2 x 2 block of pixels into channels."""
        return F.pixel_unshuffle(pixels, BLOCK)

    def decode(self, latent: Tensor) -> Tensor:
        """Move the channels back into blocks of pixels."""
        return F.pixel_shuffle(latent, BLOCK)


def sdxl_vae_file(folders: Sequence[Path]) -> Path:
    """The weights of SDXL's VAE: a copy in one of these model folders, or else the hub's."""
    path = find_model("The VAE", [_SDXL_VAE], folders) / "diffusion_pytorch_model.safetensors"
    if not path.is_file():
        raise CausalError(f"{path} is missing. Get it from https://huggingface.co/{_SDXL_VAE}.")
    return path


def words(text: str) -> list[str]:
    """Split a text into lower-case words, as a miniature reads it."""
    return re.findall(r"[^\W_]+", text.lower())


class TextEncoder(nn.Module):
    """Two causal transformer layers over at most 18 words. Unknown words are dropped."""

    def __init__(self, vocabulary: Sequence[str], numbers: Numbers | None = None) -> None:
        super().__init__()
        self.ids = {word: i + 2 for i, word in enumerate(vocabulary)}
        self.numbers = dict(numbers or {})
        self._number_patterns = [_number_pattern(each.words) for each in self.numbers.values()]
        self.token = nn.Embedding(len(vocabulary) + 2 + _ANCHORS * len(self.numbers), WIDTH)
        self.position = nn.Parameter(torch.randn(TOKENS, WIDTH) * 0.3)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.norm = nn.LayerNorm(WIDTH)

    def knows(self, word: str) -> bool:
        """Whether it reads a word. A number counts only inside the words it was trained in."""
        is_number = any(pattern.search(word) for pattern in self._number_patterns)
        return is_number or (word in self.ids and word not in FILLERS)

    def encode(self, text: str) -> Conditioning:
        """Encode one prompt."""
        return Conditioning(*self(torch.tensor([self.tokenize(text)])))

    def tokenize(self, text: str) -> list[float]:
        """The padded ids of a text. A number has a fractional id between two of its anchors."""
        ids = [_START_ID, *self._known_ids(text)][: TOKENS - 1]
        return ids + [_PAD_ID] * (TOKENS - len(ids))

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The context and the pooled vector of a batch of ids."""
        below, above = (self.token(each.long()) for each in (ids.floor(), ids.ceil()))
        hidden = below.lerp(above, (ids % 1).to(below.dtype)[..., None]) + self.position
        mask = nn.Transformer.generate_square_subsequent_mask(TOKENS, ids.device)
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        hidden = self.norm(hidden)
        return hidden, hidden[:, -1]

    def _known_ids(self, text: str) -> Iterator[float]:
        found = [(m, at) for at, p in enumerate(self._number_patterns) for m in p.finditer(text)]
        ranges, done = list(self.numbers.values()), 0
        for match, at in sorted(found, key=lambda each: (each[0].start(), -each[0].end())):
            if match.start() >= done:
                yield from (self.ids[w] for w in words(text[done : match.start()]) if w in self.ids)
                low, high, _ = ranges[at]
                share = min(max((float(match[1]) - low) / (high - low), 0), 1)
                yield len(self.ids) + 2 + at * _ANCHORS + share * (_ANCHORS - 1)
                done = match.end()
        yield from (self.ids[word] for word in words(text[done:]) if word in self.ids)


def _number_pattern(wording: str) -> re.Pattern[str]:
    """Match a number in its words. A leading article is left out, since it varies."""
    before, _, after = map(re.escape, re.sub(r"(?i)^an? ", "", wording).partition(PLACEHOLDER))
    return re.compile(rf"(?<![\w.]){before}(-?\d+(?:\.\d+)?){after}(?!\w)", re.I)


@dataclass(frozen=True, eq=False)
class MiniJudge:
    """A miniature's judge: a classifier, asked in the words that the model was trained on."""

    network: nn.Module
    phrases: Phrases
    numbers: Numbers = field(default_factory=dict)  # outputs after the classes, from -1 to 1
    side: int = _SMALL_JUDGE_SIDE  # in pixels, at which its network reads a picture

    def __str__(self) -> str:
        names = [*self.phrases, *self.numbers]
        return f"Miniature judge of {', '.join(names) or 'no named factor'}"

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """The chances of each factor whose words fit a head. The head of its own name wins."""
        sizes = [len(classes) for classes in self.phrases.values()]
        heads = self._outputs(pictures)[:, : sum(sizes)].split(sizes, 1) if sizes else ()
        answers, settled = {}, set()
        for logits, (head, classes) in zip(heads, self.phrases.items(), strict=True):
            for name, question in questions.items():
                if name not in settled and (members := _classes_of([*question.values()], classes)):
                    chances = logits.softmax(1)
                    answers[name] = torch.stack([chances[:, each].sum(1) for each in members], 1)
                    settled |= {name} & {head}
        return answers

    def measure(self, pictures: Tensor, questions: Numbers) -> dict[str, Tensor]:
        """For each number whose words it was trained on, the value in each picture."""
        outputs = self.measure_unnamed(pictures).T
        return {
            name: own.low + (output + 1) / 2 * (own.high - own.low)
            for own, output in zip(self.numbers.values(), outputs, strict=False)
            for name, asked in questions.items()
            if words(asked.words) == words(own.words)
        }

    def measure_unnamed(self, pictures: Tensor) -> Tensor:
        """The raw outputs after the classes, such as where the garden's lady stands."""
        return self._outputs(pictures)[:, sum(map(len, self.phrases.values())) :]

    def _outputs(self, pictures: Tensor) -> Tensor:
        return self.network(as_judged(pictures, self.side).movedim(-1, 1))


def as_judged(pictures: Tensor, side: int) -> Tensor:
    """Resize pictures to the square that a judge reads."""
    return resize_pictures(pictures, (side, side), "area")


def judge_side(side: int) -> int:
    """The side in pixels at which the judge reads a miniature's pictures of this side."""
    return _SMALL_JUDGE_SIDE if side <= _SMALL_JUDGE_SIDE else _LARGE_JUDGE_SIDE


def classifier(outputs: int, side: int = _SMALL_JUDGE_SIDE) -> nn.Sequential:
    """The judge's network for a miniature of this side. It reads [0, 1], channels first.

    In a larger picture a thing may be small and stand anywhere, so features are pooled over it.
    """

    def block(before: int, after: int, stride: int) -> tuple[nn.Module, ...]:
        return nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.SiLU()

    is_small = side <= _SMALL_JUDGE_SIDE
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


def _classes_of(texts: Sequence[str], classes: Sequence[Sequence[str]]) -> list[list[int]] | None:
    """The classes that each value's words stand for. A value with none takes all that are left."""
    if len(set(texts)) < len(texts):
        return None
    named = {text: _class_named(text, classes) for text in texts if text.strip()}
    rest = [at for at in range(len(classes)) if at not in named.values()]
    distinct = None not in named.values() and len(rest) + len(named) == len(classes)
    if not named or not distinct or len(texts) - len(named) > bool(rest):
        return None
    return [rest if (at := named.get(text)) is None else [at] for text in texts]


def _class_named(text: str, classes: Sequence[Sequence[str]]) -> int | None:
    """The one class with this very wording, or else with one that the text contains."""
    said = set(words(text))
    wordings = [(at, set(words(each))) for at, some in enumerate(classes) for each in some]
    exact = {at for at, own in wordings if own == said}
    named = exact or {at for at, own in wordings if own <= said}
    return named.pop() if len(named) == 1 else None
