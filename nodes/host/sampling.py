"""The adapter: a ComfyUI MODEL as a back end. All use of the host's sampling internals is here.

Only `predict_noise` and `Sampler.sample` are overridden. The host still loads and offloads the
model, prepares conditioning and applies every patch.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard, TypeVar

import comfy.conds
import comfy.latent_formats
import comfy.model_management
import comfy.samplers
import latent_preview
import torch
from torch import Tensor

from ...causal.editing import Batch, Denoiser, Meter, Prompt, Rows, Schedule
from ...causal.editing.backend import batch_limit
from ...causal.editing.job import STATEFUL_MODEL
from ...causal.editing.prompt import mix, repeat_tokens
from ...causal.errors import CausalError
from .conditioning import as_conditioning, same

T = TypeVar("T")

USABLE_MEMORY = 0.8
"""The share of the device's memory that weights and activations may plan on."""
NATIVE_SIDES = {comfy.latent_formats.SD15: 512}
NATIVE_SIDE = 1024


@dataclass(frozen=True, eq=False)
class HostBackend:
    model: Any
    """A ModelPatcher."""

    def __post_init__(self) -> None:
        if "easycache" in self.model.model_options["transformer_options"]:
            raise CausalError(STATEFUL_MODEL)  # It may sit idle at the level that edits probe.

    @property
    def native_area(self) -> int:
        form = self.model.model.latent_format
        pixels = getattr(form, "native_side", NATIVE_SIDES.get(type(form), NATIVE_SIDE))
        return (pixels // getattr(form, "spacial_downscale_ratio", 8)) ** 2

    def check_latent(self, latent: Tensor) -> None:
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
        """From total, not free, memory: a batch size that varied would vary the rounding."""
        total = comfy.model_management.get_total_memory(self.model.load_device)
        room = USABLE_MEMORY * total - self.model.model_size()
        guided_row = self.model.model.memory_required([2, *latent.shape[1:]])
        return max(1, min(batch_limit(latent), int(room / (1.5 * guided_row))))

    def unscale(self, latent: Tensor) -> Tensor:
        return self.model.model.process_latent_out(latent)

    def run(self, batch: Batch, work: Callable[[Denoiser, Tensor], T]) -> T:
        controls: dict[int, Any] = {}

        def conditioning(*prompts: Prompt) -> list[Any]:
            entries = [entry for p in prompts for entry in as_conditioning(p.pick(batch.rows))]
            for _, extras in entries:
                if extras.get("control") is not None:
                    extras["control"] = _control_for(batch.rows, extras["control"], controls)
            return entries

        guider = _MixingGuider(self.model, batch.source.repeated or batch.target.repeated)
        guider.inner_set_conds(
            {
                "positive": conditioning(batch.source),  # ControlNet looks for this name.
                "target": conditioning(batch.target),
                "negative": conditioning(*batch.negative),
            }
        )
        guider.set_cfg(batch.cfg)
        loop = _Loop(batch.latent, work)
        sigmas = torch.tensor(batch.schedule.sigmas)
        guider.sample(torch.zeros_like(batch.latent), batch.latent, loop, sigmas, seed=batch.seed)
        return loop.results[0]


def progress(backend: Any, passes: int) -> Meter:
    """Drives the progress bar and the live preview over a run of so many passes."""
    callback = latent_preview.prepare_callback(backend.model, passes)
    return Meter(lambda done, preview: callback(min(done, passes) - 1, preview, preview, passes))


class _Loop(comfy.samplers.Sampler):
    """Hands the loaded model to our own loop. KSAMPLER would noise the start itself."""

    def __init__(self, latent: Tensor, work: Callable[[Denoiser, Tensor], Any]) -> None:
        self.latent, self.work = latent, work
        self.results: list[Any] = []

    def sample(self, guider: Any, sigmas: Tensor, extra_args: Any, *_: Any, **__: Any) -> Tensor:
        def denoise(x: Tensor, sigma: float, theta: Tensor) -> Tensor:
            guider.theta = theta
            return guider(x, x.new_full((len(x),), sigma), **extra_args)

        # Scaled here because the host leaves an all-zero latent unshifted.
        latent = guider.inner_model.process_latent_in(self.latent.to(sigmas.device))
        guider.pair_up(latent.device)
        self.results.append(self.work(denoise, latent))
        return latent


class _MixingGuider(comfy.samplers.CFGGuider):
    """Guides with c + theta (c' - c) as the positive prompt."""

    theta: Tensor

    def __init__(self, model: Any, repeated: bool) -> None:
        super().__init__(model)
        self.repeated = repeated
        self.pairs: dict[str, tuple[Any, Tensor, Tensor]] = {}

    def pair_up(self, device: torch.device) -> None:
        """Find the tensors to mix, once the host has prepared them."""
        for entry in (entry for entries in self.conds.values() for entry in entries):
            # The host batches the two halves of guidance only if both are on one device.
            entry["model_conds"] = {k: _on(device, c) for k, c in entry["model_conds"].items()}
        source, target = (self.conds[name][0]["model_conds"] for name in ("positive", "target"))
        for key in source.keys() | target.keys():
            ours, theirs = (getattr(conds.get(key), "cond", None) for conds in (source, target))
            if _is_float(ours) and _is_float(theirs):
                self.pairs[key] = source[key], *self._alike(key, source[key], ours, theirs)
            elif not same(ours, theirs):
                raise CausalError(_UNMIXABLE.format(key))

    def _alike(self, key: str, kind: Any, ours: Tensor, theirs: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(kind, comfy.conds.CONDCrossAttn):
            tokens = math.lcm(ours.shape[1], theirs.shape[1])
            ours, theirs = repeat_tokens(ours, tokens), repeat_tokens(theirs, tokens)
        elif key == "c_crossattn" and (self.repeated or ours.shape[1] != theirs.shape[1]):
            raise CausalError(
                "This model attends to text and picture jointly, so prompts of different token "
                "counts cannot be blended. Shorten the prompts until all fit the text encoder's "
                "standard length."
            )
        if ours.shape[1:] != theirs.shape[1:]:
            raise CausalError(_UNMIXABLE.format(key))
        return ours, theirs

    def predict_noise(
        self, x: Tensor, timestep: Tensor, model_options: Any, seed: Any = None, **_: Any
    ) -> Tensor:
        source = self.conds["positive"][0]
        mixed = {
            key: type(kind)(mix(ours, theirs, self.theta))
            for key, (kind, ours, theirs) in self.pairs.items()
        }
        positive = [source | {"model_conds": source["model_conds"] | mixed}]
        negative = self.conds["negative"]
        return comfy.samplers.sampling_function(
            self.inner_model, x, timestep, negative, positive, self.cfg, model_options, seed
        )


_UNMIXABLE = (
    'The source and target conditioning differ in "{}", which cannot be blended. '
    "Make both with the same text encoder and the same kinds of node."
)


def _is_float(value: Any) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.is_floating_point()


def _on(device: torch.device, cond: Any) -> Any:
    return type(cond)(cond.cond.to(device)) if _is_float(cond.cond) else cond


def _control_for(rows: Rows, control: Any, made: dict[int, Any]) -> Any:
    """A copy of a ControlNet chain that holds only these rows' hints.

    The host would cut a batch of hints to the first few, and cache that. Source and negative
    get the same copy, so that they still run as one batch.
    """
    if control is None or id(control) in made:
        return made.get(id(control))

    def pick(hints: Any) -> Any:
        return hints if hints is None or len(hints) == 1 else rows.pick(hints, "ControlNet image")

    copy = made[id(control)] = control.copy()
    copy.cond_hint_original = pick(control.cond_hint_original)
    copy.extra_concat_orig = [pick(extra) for extra in control.extra_concat_orig]
    copy.set_previous_controlnet(_control_for(rows, control.previous_controlnet, made))
    return copy
