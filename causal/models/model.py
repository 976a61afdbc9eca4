"""A text-to-image model as the pipeline sees it, and the default settings of each family."""

import re
import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from torch import nn

from ..editing.diffusion import BDCLS, SEARCH_EFFORTS, Backend, Conditioning, Settings
from ..judging.judge import Judge
from ..pictures.tensors import VAE

# 15 levels from about timestep 800, as LEDITS++ edits SDXL, after 3 deep ones.
SDXL_SETTINGS = Settings(19, cfg=7.5, skip=0.2, method=BDCLS(), unguided=0.35, family="SDXL")
MINIATURE_SETTINGS = replace(SDXL_SETTINGS, steps=13, cfg=4, skip=0.4, family="miniature")
# Timesteps 749, 500 and 250, at which 4-step models are trained.
DISTILLED_SETTINGS = replace(SDXL_SETTINGS, steps=4, cfg=1, skip=0.25)
# Pan and Bareinboim's appendix D.4, for any model.
PAPER_METHOD = BDCLS(search=SEARCH_EFFORTS["backprop"], first_thetas="late start", depth=None)
PAPER_SETTINGS = Settings(200, cfg=7.5, skip=0, method=PAPER_METHOD, family="the paper's recipe")

LOADED_UNETS: weakref.WeakSet[nn.Module] = weakref.WeakSet()  # a judge may move them off the GPU
BATCH_PIXELS = 2**16  # of the small pictures that a model is given together
_MAX_MINIATURE_SIDE = 384  # in pixels
_FAMILIES = {  # name and cfg by ComfyUI's class; the first match wins, as several subclass Flux
    "Chroma": ("Chroma", 3.5),
    "LongCatImage": ("LongCat", 4),
    "Klein": ("Flux.2 Klein", 5),
    "Flux": ("Flux", 1),
    "ZImage": ("Z-Image", 4),
    "CONST": ("flow model", 4.5),
    "SDXL": ("SDXL", 7.5),
}
_OTHER_FAMILY = ("diffusion model", 7.5)

# Patterns in the words of a file's name.
_DISTILLED = r"\b(lcm|dmd|tcd|pcm|schnell|(sd)?xl(turbo|lightning)|turbovision\w*)\b"
_MAYBE_DISTILLED = r"\b(turbo|lightning|flash|distill(ed)?|hyper(?! (photo|real|detail)))\b"
_NOT_DISTILLED = r"\b(de|un|non?|not) ?(turbo|lightning|distill)|\bsteps? cfg\b"
_TECHNICAL = r"\b(\d+|sd|sdxl|xl|flux|dev|alpha|lora|v|fp|bf|rank|dim|comfy|ui)\b"
_BASE_MODEL = r"\bbase\b|^z image( (bf|fp|nvfp|q) |$)"
_STOCK_NAME = r"pytorch_lora_weights.*|(diffusion_pytorch_)?model\..*|snapshots|[0-9a-f]{40}|"


@dataclass(frozen=True, eq=False)
class Model:
    """A denoiser with its VAE, its text encoder and its default settings."""

    backend: Backend
    vae: VAE
    encode_text: Callable[[str], Conditioning]
    settings: Settings
    side: int  # in pixels, of the square pictures that it was trained on
    multiple: int  # a picture's sides are fitted to a multiple of this
    judge: Judge | None = None
    device: str = "CPU"  # its name, for reports
    knows: Callable[[str], bool] | None = None  # whether it can read a word; None if it reads any
    weights: Callable[[], str] = str  # gives a digest of its files, or "" if ComfyUI loaded it

    @property
    def batch_size(self) -> int:
        """How many pictures of its own size it is given together."""
        return max(1, BATCH_PIXELS // self.side**2)

    @property
    def is_miniature(self) -> bool:
        """Whether it is a small model of one world, whose words mean only what it was taught."""
        return self.knows is not None or self.side <= _MAX_MINIATURE_SIDE


def weight_bytes(network: nn.Module) -> int:
    """The memory that a network's parameters take."""
    return sum(weight.nbytes for weight in network.parameters())


def miniature_settings(has_vae: bool) -> Settings:
    """The defaults for a miniature. One in SDXL's latent space has SDXL's, so as to test them."""
    return replace(SDXL_SETTINGS, family="latent miniature") if has_vae else MINIATURE_SETTINGS


def family_settings(
    kinds: Collection[str], files: Sequence[str] = (), loras: Sequence[str] = ()
) -> Settings:
    """The defaults for a model of these classes, which was loaded from these files and LoRAs.

    A distilled model has the shape of its teacher, so mostly only a file's name tells it.
    """
    name, cfg = next((_FAMILIES[kind] for kind in _FAMILIES if kind in kinds), _OTHER_FAMILY)
    names = [_name_words(file) for file in files]
    is_base = any(re.search(f"{_BASE_MODEL}|{_NOT_DISTILLED}", each) for each in names)
    if (
        "LCM" in kinds
        or (name in ("Flux.2 Klein", "Z-Image") and not is_base)  # as they are usually released
        or any(map(_says_distilled, names))
        or any(_is_speed_lora(_name_words(lora)) for lora in loras)
    ):
        return replace(DISTILLED_SETTINGS, family=f"distilled {name}")
    return replace(SDXL_SETTINGS, cfg=cfg, family=name)


def _name_words(path: str) -> str:
    """`xl/dreamXL_v21Turbo.ckpt` gives `dream xl v 21 turbo`. A stock name goes by its folder's."""
    parts = [part for part in re.split(r"[\\/]", path) if not re.fullmatch(_STOCK_NAME, part)]
    name = re.sub(r"\.(safetensors|sft|ckpt|gguf|pth?|bin)$", "", parts[-1] if parts else "")
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def _says_distilled(words: str) -> bool:
    is_denied = re.search(_NOT_DISTILLED, words)
    return not is_denied and bool(re.search(f"{_DISTILLED}|{_MAYBE_DISTILLED}", words))


def _is_speed_lora(words: str) -> bool:
    """A LoRA may draw lightning, so that word needs a step count, or only jargon, beside it."""
    rest = re.sub(_MAYBE_DISTILLED, "", words).strip()
    is_technical = bool(rest) and not re.sub(_TECHNICAL, "", rest).strip()
    is_explicit = bool(re.search(rf"{_DISTILLED}|\d step", words))
    return _says_distilled(words) and (is_technical or is_explicit)
