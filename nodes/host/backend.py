"""A ComfyUI MODEL as our sampler's back end.

The host still loads and offloads the model, prepares conditioning and applies every patch.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import comfy.latent_formats
import comfy.model_management
import latent_preview
import torch
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from torch import Tensor

from ...causal.editing.diffusion import (
    BatchPrompts,
    Conditioning,
    Meter,
    Schedule,
    Setup,
)
from ...causal.editing.diffusion.backend import Loaded, rows_that_fit, torch_ran_out_of_memory
from ...causal.editing.diffusion.batch import STATEFUL_MODEL
from ...causal.errors import CausalError
from ...causal.pictures.batch_index import BatchIndex
from .conditioning import as_conditioning
from .guider import EditGuider

T = TypeVar("T")

NATIVE_SIDES = {comfy.latent_formats.SD15: 512}
NATIVE_SIDE = 1024
PICTURE_EXTRAS = {
    "reference_latents": "reference picture",
    "concat_latent_image": "inpainting picture",
    "concat_mask": "inpainting mask",
}
"""What conditioning may hold for each picture. The host would deal them out as 0, 1, 0, 1."""
_PROBED: WeakKeyDictionary[Any, set[Hashable]] = WeakKeyDictionary()
"""By ModelPatcher. A node that patches a model makes a new one."""


@dataclass(frozen=True, eq=False)
class HostBackend:
    """Implements `Backend`, whose docstrings describe the methods, on a ModelPatcher."""

    model: Any

    def __post_init__(self) -> None:
        if "easycache" in self.model.model_options["transformer_options"]:
            raise CausalError(STATEFUL_MODEL)  # It may sit idle at the level that edits probe.

    @property
    def probed(self) -> set[Hashable]:
        return _PROBED.setdefault(self.model, set())

    @property
    def native_area(self) -> int:
        return (self.native_side // _pixels_per_latent(self.model)) ** 2

    @property
    def native_side(self) -> int:
        """The side in pixels of the pictures that the model was trained on."""
        usual = NATIVE_SIDES.get(type(self.model.model.latent_format), NATIVE_SIDE)
        return self.miniature_space.side if self.miniature_space else usual

    @property
    def miniature_space(self) -> Any:
        """The `LatentSpace` of a miniature, and otherwise None."""
        return getattr(self.model.model.latent_format, "miniature_space", None)

    def check_latent(self, latent: Tensor) -> None:
        """Refuse a latent from another model's VAE."""
        channels = self.model.model.latent_format.latent_channels
        if latent.shape[1] != channels:
            raise CausalError(
                f"The latent has {latent.shape[1]} channels, but this model works on {channels}. "
                "Encode the picture with the VAE that belongs to the model."
            )

    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        sampling = self.model.get_model_object("model_sampling")

        def scaling(sigma: float) -> tuple[float, float]:
            noise, clean = torch.tensor([0.0, 1.0]), torch.tensor([1.0, 0.0])
            signal, spread = sampling.noise_scaling(torch.tensor(sigma), noise, clean, False)
            return signal.item(), spread.item()

        return Schedule.make(sampling.sigmas.tolist(), steps, skip, sigmas, scaling)

    def passes_per_call(self, cfg: float) -> int:
        always_guided = self.model.model_options.get("disable_cfg1_optimization", False)
        return 1 if math.isclose(cfg, 1) and not always_guided else 2

    def rows_at_once(self, latent: Tensor) -> int:
        if not isinstance(self.model.model.diffusion_model, UNetModel):
            return 1  # A transformer reads repeated tokens as more text, so no prompt is filled.
        total = comfy.model_management.get_total_memory(self.model.load_device)
        guided_row = self.model.model.memory_required([2, *latent.shape[1:]])
        return rows_that_fit(latent, total, self.model.model_size(), guided_row)

    def is_out_of_memory(self, error: Exception) -> bool:
        # Newer hosts have a test of their own, which also clears CUDA's pending error.
        hosts_test = getattr(comfy.model_management, "is_oom", torch_ran_out_of_memory)
        return hosts_test(error) or torch_ran_out_of_memory(error)

    def unscale(self, latent: Tensor) -> Tensor:
        return self.model.model.process_latent_out(latent)

    def run(self, setup: Setup, batch: BatchPrompts, work: Callable[[Loaded], T]) -> T:
        controls: dict[int, Any] = {}

        def conditioning(*prompts: Conditioning) -> list[Any]:
            own = (replace(p, extras=_extras_for(setup.rows, p.extras, controls)) for p in prompts)
            return [entry for prompt in own for entry in as_conditioning(prompt)]

        return EditGuider(self.model, setup, batch, conditioning).run(work)


def picture_size(backend: Any, latent: Tensor) -> tuple[int, ...]:
    """Return the height and width in pixels of what a latent decodes to."""
    return tuple(side * _pixels_per_latent(backend.model) for side in latent.shape[-2:])


def _pixels_per_latent(model: Any) -> int:
    return getattr(model.model.latent_format, "spacial_downscale_ratio", 8)


def progress_meter(backend: Any, passes: int) -> Meter:
    """Return a meter that drives the progress bar and the live preview over so many passes."""
    callback = latent_preview.prepare_callback(backend.model, passes)
    return Meter(lambda done, preview: callback(min(done, passes) - 1, preview, preview, passes))


def differs_by_variation(rows: BatchIndex, prompts: Sequence[Conditioning]) -> bool:
    """Whether the prompts carry a hint or a reference for each variation."""

    def pictures(extra: Any) -> Iterator[Tensor]:
        if isinstance(extra, Tensor):
            yield extra
        elif isinstance(extra, list):
            yield from (picture for each in extra for picture in pictures(each))
        elif hasattr(extra, "previous_controlnet"):
            parts = extra.cond_hint_original, extra.extra_concat_orig, extra.previous_controlnet
            yield from pictures(list(parts))

    extras = [prompt.extras.get(key) for prompt in prompts for key in (*PICTURE_EXTRAS, "control")]
    return any(each.ndim >= 3 and len(each) > rows.pictures for each in pictures(extras))


def _extras_for(
    rows: BatchIndex, extras: Mapping[str, Any], controls: dict[int, Any]
) -> dict[str, Any]:
    """Return a prompt's extras, with only these rows' pictures in them."""
    own = {
        key: _pick(rows, extras[key], name) for key, name in PICTURE_EXTRAS.items() if key in extras
    }
    if extras.get("control") is not None:
        own["control"] = _control_for(rows, extras["control"], controls)
    return {**extras, **own}


def _pick(rows: BatchIndex, pictures: Any, name: str) -> Any:
    if isinstance(pictures, list):
        return [_pick(rows, each, name) for each in pictures]
    whole = not isinstance(pictures, Tensor) or pictures.ndim < 3 or len(pictures) == 1
    return pictures if whole else rows.pick(pictures, name)


def _control_for(rows: BatchIndex, control: Any, made: dict[int, Any]) -> Any:
    """A copy of a ControlNet chain that holds only these rows' hints.

    The host would cut a batch of hints to the first few, and cache that. Source and negative
    get the same copy, so that they still run as one batch.
    """
    if control is None or id(control) in made:
        return made.get(id(control))

    copy = made[id(control)] = control.copy()
    copy.cond_hint_original = _pick(rows, control.cond_hint_original, "ControlNet image")
    copy.extra_concat_orig = _pick(rows, control.extra_concat_orig, "ControlNet image")
    copy.set_previous_controlnet(_control_for(rows, control.previous_controlnet, made))
    return copy
