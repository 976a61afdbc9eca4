"""Our loop inside ComfyUI's guider. All use of the host's sampling internals is here.

Only `predict_noise` and `Sampler.sample` are overridden.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeGuard, TypeVar

import comfy.conds
import comfy.model_management
import comfy.samplers
import torch
from comfy.patcher_extension import WrappersMP, add_wrapper_with_key
from torch import Tensor

from ...causal.editing.diffusion import BatchPrompts, Conditioning, Setup
from ...causal.editing.diffusion.backend import MEMORY_MARGIN, Ends, Loaded
from ...causal.editing.diffusion.conditioning import (
    Theta,
    is_exactly,
    mix,
    mix_tokens,
    repeat_tokens,
    same,
)
from ...causal.errors import CausalError

T = TypeVar("T")
POST_CFG = "sampler_post_cfg_function"
Conds = dict[str, Any]
"""An entry's `model_conds`: what the network is given, by argument name."""


class EditGuider(comfy.samplers.CFGGuider):
    """Guides with c + theta (c' - c) as the positive prompt, and likewise for the negative."""

    def __init__(
        self, model: Any, setup: Setup, batch: BatchPrompts, conditioning: Callable[..., list[Any]]
    ) -> None:
        super().__init__(model)
        self.setup = setup
        self.batch, self.names = batch, {p: f"other {n}" for n, p in enumerate(batch.others)}
        self.theta: Theta = 0.0
        self.ends: Ends | None = None
        self.contrasts = False
        """Whether the ends are a positive and a negative prompt, and not two to blend."""
        conds = {
            "positive": conditioning(batch.source),  # ControlNet looks for this name.
            "target": conditioning(batch.target),
            "negative": conditioning(*batch.negative),
        }
        if batch.target_negative is not batch.negative:
            conds["target negative"] = conditioning(*batch.target_negative)
        for prompt, name in self.names.items():
            conds[name] = conditioning(replace(prompt, extras=batch.target.extras))
        self.inner_set_conds(conds)

    def run(self, work: Callable[[Loaded], T]) -> T:
        """Have the host load the model, and then call `work` with it."""
        latent, loop = self.setup.latent, _OwnSampler(work)
        sigmas = torch.tensor(self.setup.schedule.sigmas)
        # The host reads only the shape of the noise.
        self.sample(latent, latent, loop, sigmas, seed=self.setup.seed)
        return loop.results[0]

    def prepare(self, device: torch.device) -> None:
        """Move the network's arguments to the device, and refuse prompts that cannot be blended."""
        for entry in (entry for entries in self.conds.values() for entry in entries):
            # The host batches the two halves of guidance only if both are on one device.
            entry["model_conds"] = {
                k: _to_device(device, c) for k, c in entry["model_conds"].items()
            }
        if self.batch.blends and (
            fault := _why_unblendable(self._arguments("positive"), self._arguments("target"))
        ):
            raise CausalError(fault)

    def fits_joined(self, latent: Tensor) -> bool:
        """Whether both halves of guidance fit in one pass, by the host's own test."""
        shapes = {key: [cond.size()] * 2 for key, cond in self._arguments("positive").items()}
        shape = [2 * len(latent), *latent.shape[1:]]
        needed = MEMORY_MARGIN * self.inner_model.memory_required(shape, cond_shapes=shapes)
        # A newer host's patcher adds what dynamic VRAM could give up.
        free = getattr(
            self.model_patcher, "get_free_memory", comfy.model_management.get_free_memory
        )
        return needed < free(latent.device)

    def predict_noise(
        self, x: Tensor, timestep: Tensor, model_options: Any, seed: Any = None, **_: Any
    ) -> Tensor:
        """Denoise with the blend of prompts that `theta`, `ends` and `contrasts` now select."""
        ends = (self._arguments("positive"), self._arguments("target"))
        old, new = map(self._arguments_by_row, self.ends) if self.ends else ends
        entry, negative = self.conds["positive"][0], self.conds["negative"]
        positive = [
            entry | {"model_conds": old if self.contrasts else _blend(old, new, self.theta)}
        ]
        if self.contrasts:  # The words of the negative's other entries are already in `new`.
            pairs = zip(negative, self.batch.negative, strict=False)
            timed = [each for each, prompt in pairs if prompt.is_timed]
            negative = [entry | {"model_conds": new, "uuid": negative[0]["uuid"]}, *timed]
        elif "target negative" in self.conds:
            negative = [
                ours
                | {"model_conds": _blend(ours["model_conds"], theirs["model_conds"], self.theta)}
                for ours, theirs in zip(negative, self.conds["target negative"], strict=True)
            ]
        return comfy.samplers.sampling_function(
            self.inner_model, x, timestep, negative, positive, self.cfg, model_options, seed
        )

    def _arguments(self, name: str) -> Conds:
        return self.conds[name][0]["model_conds"]

    def _arguments_by_row(self, prompts: Sequence[Conditioning]) -> Conds:
        """Return the network's arguments that give each row its own one of these prompts."""
        each = [self._arguments(self.names[prompt]) for prompt in prompts]
        if len(set(prompts)) == 1:
            return each[0]

        def joined(key: str, cond: Any) -> Any:
            if not _is_float(cond.cond):
                return cond
            tensors = [conds[key].cond for conds in each]
            own = [t if len(t) == 1 else t[row : row + 1] for row, t in enumerate(tensors)]
            if isinstance(cond, comfy.conds.CONDCrossAttn):
                own = [repeat_tokens(t, math.lcm(*(t.shape[1] for t in own))) for t in own]
            return type(cond)(torch.cat(own))

        return {key: joined(key, cond) for key, cond in each[0].items()}


class _OwnSampler(comfy.samplers.Sampler):
    """Hands the loaded model to our own loop. KSAMPLER would noise the start itself."""

    def __init__(self, work: Callable[[Loaded], Any]) -> None:
        self.work = work
        self.results: list[Any] = []

    def sample(self, guider: Any, sigmas: Tensor, extra_args: Any, *_: Any, **__: Any) -> Tensor:
        def denoise(
            x: Tensor, sigma: float, theta: Theta, cfg: float, ends: Ends | None = None
        ) -> Tensor:
            guider.theta, guider.cfg, guider.ends, guider.contrasts = theta, cfg, ends, False
            return guider(x, x.new_full((len(x),), sigma), **extra_args)

        def contrast(x: Tensor, sigma: float, cfg: float, ends: Ends) -> tuple[Tensor, Tensor]:
            negatives: list[Tensor] = []

            def capture_negative(arguments: dict[str, Tensor]) -> Tensor:
                # Keeping all the arguments would make a cycle, which holds tensors until collected.
                negatives.append(arguments["uncond_denoised"])
                return arguments["denoised"]

            guider.cfg, guider.ends, guider.contrasts = cfg, ends, True
            capturing = options | {POST_CFG: [*options.get(POST_CFG, ()), capture_negative]}
            guided = guider(
                x, x.new_full((len(x),), sigma), **extra_args | {"model_options": capturing}
            )
            gap = (guided - negatives[-1]) / cfg
            return negatives[-1] + gap, gap

        def with_fixed_batching(calculate: Any, _: Any, *arguments: Any, **options: Any) -> Any:
            return calculate(fixed, *arguments, **options)

        # Scaled here because the host leaves an all-zero latent unshifted.
        latent = guider.inner_model.process_latent_in(guider.setup.latent.to(sigmas.device))
        guider.prepare(latent.device)
        fixed = _FixedBatchingModel(guider.inner_model, guider.fits_joined(latent))
        options = extra_args["model_options"]
        add_wrapper_with_key(
            WrappersMP.CALC_COND_BATCH, "causal_edit", with_fixed_batching, options, True
        )
        self.results.append(self.work(Loaded(denoise, contrast, latent)))
        return latent


class _FixedBatchingModel:
    """A model whose halves of guidance are joined for a whole batch, or split for all of it.

    The host would decide at every call, by comparing `memory_required` with what is then free.
    """

    def __init__(self, model: Any, joined: bool) -> None:
        self._model, self.joined = model, joined

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def memory_required(self, *_: Any, **__: Any) -> float:
        return -math.inf if self.joined else math.inf


def _blend(old: Conds, new: Conds, theta: Theta) -> Conds:
    """Blend two prompts' arguments. If their shapes differ, the new one is taken whole."""
    if is_exactly(theta, 0):
        return old
    if is_exactly(theta, 1) or not _alike(old, new):
        return new

    def mixed(ours: Any, theirs: Any) -> Any:
        if not _is_float(ours.cond):
            return ours
        how = mix_tokens if isinstance(ours, comfy.conds.CONDCrossAttn) else mix
        return type(ours)(how(ours.cond, theirs.cond, theta))

    return {key: mixed(cond, new[key]) for key, cond in old.items()}


def _alike(old: Conds, new: Conds) -> bool:
    return old.keys() == new.keys() and all(_same_shape(old[key], new[key]) for key in old)


def _same_shape(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, comfy.conds.CONDCrossAttn) or not _is_float(ours.cond):
        return True
    return _is_float(theirs.cond) and ours.cond.shape[1:] == theirs.cond.shape[1:]


def _why_unblendable(old: Conds, new: Conds) -> str | None:
    """Why the source and the target cannot be blended, if they cannot."""
    whole = "Set search to off, first_thetas to full and strength to 1, which blend nothing"
    if "c_crossattn" in old and not _same_shape(old["c_crossattn"], new["c_crossattn"]):
        return (
            "This model attends to text and picture jointly, so prompts of different token "
            f"counts cannot be blended. {whole}."
        )
    for key in sorted(old.keys() | new.keys()):
        ours, theirs = old.get(key), new.get(key)
        if ours is not None and theirs is not None:
            floats = _is_float(ours.cond)
            if _same_shape(ours, theirs) if floats else same(ours.cond, theirs.cond):
                continue
        return (
            f'The source and target conditioning differ in "{key}", which cannot be blended. '
            f"{whole}, or make both with the same text encoder and the same kinds of node."
        )
    return None


def _is_float(value: Any) -> TypeGuard[Tensor]:
    return isinstance(value, Tensor) and value.is_floating_point()


def _to_device(device: torch.device, cond: Any) -> Any:
    return type(cond)(cond.cond.to(device)) if _is_float(cond.cond) else cond
