"""A whole text-to-image model as the pipeline sees it.

The default settings of each family of models, and how a model's family is told.

A digest of a model's files, by which a manifest knows that the weights have changed.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..editing.diffusion import BDCLS, SEARCH_EFFORTS, Backend, Conditioning, Settings
from ..judging.judge import Judge
from ..pictures.tensors import VAE

LARGEST_MINIATURE = 384
"""A model with a side of at most so many pixels has words that mean only what it was taught."""


@dataclass(frozen=True, eq=False)
class Model:
    backend: Backend
    vae: VAE
    encode_text: Callable[[str], Conditioning]
    settings: Settings
    """The defaults of its family."""
    side: int
    """The side in pixels of the square pictures that it was trained on."""
    multiple: int
    """What a photograph's sides are fitted to a multiple of."""
    judge: Judge | None = None
    device: str = "CPU"
    """The name of what it runs on."""
    knows: Callable[[str], bool] | None = None
    """Whether it can read a word. None for a model that reads any text."""
    weights: Callable[[], str] = str
    """A digest of the files that it was loaded from. Empty for a model that ComfyUI loaded."""

    @property
    def is_miniature(self) -> bool:
        return self.knows is not None or self.side <= LARGEST_MINIATURE


SDXL_SETTINGS = Settings(19, cfg=7.5, skip=0.2, method=BDCLS(), unguided=0.35, family="SDXL")
"""15 levels from about timestep 800, as LEDITS++ edits SDXL, after 3 deep ones."""
MINIATURE_SETTINGS = replace(SDXL_SETTINGS, steps=13, cfg=4, skip=0.4, family="miniature")
DISTILLED_SETTINGS = replace(SDXL_SETTINGS, steps=4, cfg=1, skip=0.25)
"""Timesteps 749, 500 and 250, at which 4-step models are trained."""
PAPER_METHOD = BDCLS(search=SEARCH_EFFORTS["backprop"], first_thetas="late start", depth=None)
PAPER_SETTINGS = Settings(200, cfg=7.5, skip=0, method=PAPER_METHOD, family="the paper's recipe")
"""Pan and Bareinboim's appendix D.4, for any model."""

FAMILIES = {
    "Chroma": ("Chroma", 3.5),
    "LongCatImage": ("LongCat", 4),
    "Klein": ("Flux.2 Klein", 5),
    "Flux": ("Flux", 1),
    "ZImage": ("Z-Image", 4),
    "CONST": ("flow model", 4.5),
    "SDXL": ("SDXL", 7.5),
}
"""Name and guidance, by ComfyUI's class. The first that fits wins, since several subclass Flux."""
OTHER_FAMILY = "diffusion model", 7.5

_SURE = r"\b(lcm|dmd|tcd|pcm|schnell|(sd)?xl(turbo|lightning)|turbovision\w*)\b"
_AMBIGUOUS = r"\b(turbo|lightning|flash|distill(ed)?|hyper(?! (photo|real|detail)))\b"
_DENIED = r"\b(de|un|non?|not) ?(turbo|lightning|distill)|\bsteps? cfg\b"
_TECHNICAL = r"\b(\d+|sd|sdxl|xl|flux|dev|alpha|lora|v|fp|bf|rank|dim|comfy|ui)\b"
_BASE = r"\bbase\b|^z image( (bf|fp|nvfp|q) |$)"
_NAMELESS = r"pytorch_lora_weights.*|(diffusion_pytorch_)?model\..*|snapshots|[0-9a-f]{40}|"


def miniature_settings(has_vae: bool) -> Settings:
    """One that works in SDXL's latent space is a proving ground for SDXL's own defaults."""
    return replace(SDXL_SETTINGS, family="latent miniature") if has_vae else MINIATURE_SETTINGS


def family_settings(
    kinds: Collection[str], files: Sequence[str] = (), loras: Sequence[str] = ()
) -> Settings:
    """The defaults for a model of these classes, which was loaded from these files and LoRAs.

    A distilled model has the shape of its teacher, so mostly only a file's name tells it.
    """
    name, cfg = next((FAMILIES[kind] for kind in FAMILIES if kind in kinds), OTHER_FAMILY)
    names = [_words(file) for file in files]
    is_base = any(re.search(f"{_BASE}|{_DENIED}", each) for each in names)
    is_distilled = (
        "LCM" in kinds
        or (name in ("Flux.2 Klein", "Z-Image") and not is_base)  # Their usual releases.
        or any(map(_says_distilled, names))
        or any(_is_speed_lora(_words(lora)) for lora in loras)
    )
    if is_distilled:
        return replace(DISTILLED_SETTINGS, family=f"distilled {name}")
    return replace(SDXL_SETTINGS, cfg=cfg, family=name)


def _words(path: str) -> str:
    """`xl/dreamshaperXL_v21Turbo.safetensors` gives `dreamshaper xl v 21 turbo`.

    A file with a stock name, such as `pytorch_lora_weights`, goes by its folder's.
    """
    parts = [part for part in re.split(r"[\\/]", path) if not re.fullmatch(_NAMELESS, part)]
    name = re.sub(r"\.(safetensors|sft|ckpt|gguf|pth?|bin)$", "", parts[-1] if parts else "")
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def _says_distilled(words: str) -> bool:
    return bool(re.search(f"{_SURE}|{_AMBIGUOUS}", words)) and not re.search(_DENIED, words)


def _is_speed_lora(words: str) -> bool:
    """A LoRA may be of lightning bolts or turbo cars, so such a word needs more beside it: a
    count of steps, or nothing but technical words."""
    rest = re.sub(_AMBIGUOUS, "", words).strip()
    is_technical = bool(rest) and not re.sub(_TECHNICAL, "", rest).strip()
    return _says_distilled(words) and (is_technical or bool(re.search(rf"{_SURE}|\d step", words)))


READ_WHOLE, SAMPLE = 64 * 2**20, 4096


def weights_digest(path: Path) -> str:
    """Of a safetensors file or a diffusers folder. It does not depend on where or when it lies."""
    kinds = ".safetensors", ".json", ".txt"
    parts = (file for file in path.glob("[!.]*/[!.]*") if file.suffix in kinds)
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else sorted(parts, key=Path.as_posix):
        for sample in _samples(file):
            digest.update(sample)
    return digest.hexdigest()[:16]


def _samples(path: Path) -> Iterator[bytes]:
    """A small file whole. Of a large one, the header and the middle of every tensor."""
    if path.suffix != ".safetensors" or path.stat().st_size <= READ_WHOLE:
        yield path.read_bytes()
        return
    with path.open("rb") as file:
        yield (header := file.read(int.from_bytes(file.read(8), "little")))
        spans = (v["data_offsets"] for k, v in json.loads(header).items() if k != "__metadata__")
        for start, end in sorted(spans):
            file.seek(8 + len(header) + max(start, (start + end - SAMPLE) // 2))
            yield file.read(SAMPLE)
