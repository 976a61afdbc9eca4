"""The inputs that the inversion, the sampler and the baselines share, and what they make."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.diffusion import Setup
from ..causal.editing.diffusion.settings import SDXL_UNIFORM_SETTINGS
from ..causal.errors import CausalError
from . import sockets
from .advice import advice
from .host.conditioning import read_negative, read_source
from .host.sampling import HostBackend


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
            default=SDXL_UNIFORM_SETTINGS.steps,
            min=1,
            max=1000,
            tooltip="Noise levels before skipping. More is finer and slower.",
        ),
        io.Float.Input(
            "cfg",
            default=SDXL_UNIFORM_SETTINGS.cfg,
            min=0,
            max=100,
            step=0.1,
            round=0.01,
            tooltip="How hard the prompts pull [guidance]. 1 halves the cost.",
        ),
        io.Float.Input(
            "skip",
            default=SDXL_UNIFORM_SETTINGS.skip,
            min=0,
            max=0.95,
            step=0.05,
            round=0.01,
            tooltip="The share of the noisiest steps to leave out. More keeps the layout, but "
            "holds back consequences.",
        ),
        sockets.seed("Another seed gives other edits. Keep it fixed to reuse the inversion."),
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
    unguided: float = 0.0,
) -> Setup:
    backend, samples = HostBackend(model), latent["samples"]
    backend.check_latent(samples)
    prompt, rows = read_source(source, len(samples))
    settings = replace(
        SDXL_UNIFORM_SETTINGS,
        steps=steps,
        cfg=cfg,
        skip=skip,
        chained=chained_noise,
        unguided=unguided,
    )
    setup = settings.setup(
        backend,
        samples,
        rows,
        prompt,
        read_negative(negative),
        seed,
        sigmas=None if sigmas is None else sigmas.tolist(),
        noise_mask=latent.get("noise_mask"),
    )
    if not allow_oversize:
        with advice(
            "Put Fit Photo before VAE Encode, and Restore Photo after VAE Decode.", CausalError
        ):
            setup.check_size()
    return setup
