"""The inputs that the inversion, the sampler and the baselines share, and what they make."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.diffusion import Settings, Setup
from ..causal.errors import CausalError
from ..causal.migrations.workflows import unguided_meant
from . import sockets
from .advice import advice
from .host.conditioning import read_negative, read_source
from .host.sampling import HostBackend, differ_by_variation
from .host.whole_model import default_settings


def setup_inputs() -> list[Any]:
    return [
        io.Model.Input("model", tooltip="The model, with any LoRAs and patches."),
        io.Latent.Input("latent", tooltip="The pictures to edit, from VAE Encode."),
        io.Conditioning.Input(
            "source", tooltip="What the picture shows now [c]. Apply any ControlNet to this."
        ),
        io.Conditioning.Input("negative", tooltip="What to steer away from. It may be empty text."),
        io.Int.Input(
            "steps",
            default=0,
            min=0,
            max=1000,
            tooltip="Noise levels before skipping. More is finer and slower. 0 is automatic: "
            "what suits the model.",
        ),
        io.Float.Input(
            "cfg",
            default=0.0,
            min=0,
            max=100,
            step=0.1,
            round=0.01,
            tooltip="How hard the prompts pull [guidance]. 1 halves the cost. 0 is automatic: "
            "what suits the model.",
        ),
        io.Float.Input(
            "skip",
            default=-1.0,
            min=-1,
            max=0.95,
            step=0.05,
            round=0.01,
            tooltip="The share of the noisiest steps to leave out. More keeps the layout, but "
            "holds back consequences. -1 is automatic: what suits the model.",
        ),
        sockets.seed("0 uses the plan's seed. Another gives other edits of the same plan."),
        io.Sigmas.Input(
            "sigmas", optional=True, tooltip="A scheduler's levels in place of steps; skip applies."
        ),
        sockets.advanced(
            io.Boolean.Input(
                "allow_oversize",
                default=False,
                tooltip="Run even on a picture far larger than the model was trained on.",
            )
        ),
    ]


def unguided_input() -> Any:
    return sockets.advanced(
        io.Float.Input(
            "unguided",
            default=-1.0,
            min=-1,
            max=1,
            step=0.01,
            round=0.01,
            optional=True,
            tooltip="The cleanest share of the noise levels runs at cfg 1, at half the cost. "
            "Those only settle detail. -1 is automatic: what suits the model.",
        )
    )


def target_input() -> Any:
    return io.Conditioning.Input("target", tooltip="What the picture should show [c'].")


def keep_input() -> Any:
    return io.Mask.Input(
        "keep_mask", optional=True, tooltip="White stays as it is, and grey changes less."
    )


def edit_outputs() -> list[Any]:
    return [
        io.Latent.Output(display_name="latent", tooltip="The edits, picture by picture."),
        sockets.Editor.Output(
            display_name="editor", tooltip="The edit's recipe, for metrics and retries [f]."
        ),
    ]


def make_setup(
    node: Any,
    model: Any,
    latent: dict[str, Any],
    source: Any,
    negative: Any,
    steps: int,
    cfg: float,
    skip: float,
    seed: int,
    allow_oversize: bool,
    sigmas: Tensor | None = None,
    chained_noise: bool = False,
    unguided: float | None = None,
    usual: Settings | None = None,
) -> Setup:
    """What is left automatic comes from `usual`, or else suits the model."""
    backend, samples = HostBackend(model), latent["samples"]
    backend.check_latent(samples)
    prompt, rows, plan_seed = read_source(source, len(samples))
    usual = usual or default_settings(node, model)
    unguided = unguided_meant(steps) if unguided is None else unguided
    settings = replace(
        usual,
        steps=steps or usual.steps,
        cfg=cfg or usual.cfg,
        skip=usual.skip if skip < 0 else skip,
        chained=chained_noise,
        unguided=usual.unguided if unguided < 0 else unguided,
    )
    setup = settings.setup(
        backend,
        samples,
        rows,
        prompt,
        read_negative(negative),
        seed or plan_seed,
        sigmas=None if sigmas is None else sigmas.tolist(),
        noise_mask=latent.get("noise_mask"),
    )
    if not allow_oversize:
        with advice(
            "Put Fit Photo before VAE Encode, and Restore Photo after VAE Decode.", CausalError
        ):
            setup.check_size()
    return replace(setup, varied=differ_by_variation(rows, [prompt, *setup.negative]))
