"""The inputs that the inversion, the sampler and the baselines share, and what they make."""

from dataclasses import replace
from functools import partial
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import RECIPES
from ..causal.editing.diffusion import (
    BDCLS,
    DDS,
    DEPTHS,
    FIRST_THETAS,
    SEARCH_EFFORTS,
    Inversion,
    SDEdit,
    Settings,
    Setup,
)
from ..causal.editing.diffusion.editor import Method, inversion_report
from ..causal.errors import CausalError, check_choice
from ..causal.migrations.workflows import depth_meant, unguided_meant
from ..causal.models.model import PAPER_METHOD, PAPER_SETTINGS
from ..causal.pictures.masks import resize_masks
from ..causal.pictures.tensors import as_picture
from . import sockets
from .host.conditioning import read_editor, read_negative, read_source
from .host.display import shown
from .host.model import default_settings
from .host.sampling import HostBackend, differ_by_variation, picture_size, run_edit
from .sockets import advice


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


class DDPMInvertNoise(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        chained = io.Boolean.Input(
            "chained_noise",
            default=False,
            tooltip="Consequences left to the model follow more freely, and the rest drifts more.",
        )
        return io.Schema(
            node_id="DDPMInvertNoise",
            display_name="DDPM Invert Noise",
            category=sockets.CATEGORY,
            description="Finds noise that rebuilds your picture exactly. Variations share it.",
            inputs=[*setup_inputs(), sockets.advanced(chained), unguided_input()],
            outputs=[
                sockets.Inversion.Output(
                    display_name="inversion", tooltip="The noise, with all that it was made with."
                )
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.prompt],
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        setup = make_setup(cls, **inputs)
        inversion = Inversion(setup, partial(make_setup, cls, **inputs))
        return io.NodeOutput(inversion, ui=shown(inversion_report(setup)))


class BDCLSEditSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="BDCLSEditSampler",
            display_name="BD-CLS Edit Sampler",
            category=sockets.CATEGORY,
            description="Rebuilds the picture from its own noise, turning toward the target.",
            inputs=[
                sockets.Inversion.Input("inversion", tooltip="From DDPM Invert Noise."),
                target_input(),
                sockets.strength(
                    "0 returns your picture and 1 is the full edit [multiplies theta]."
                ),
                io.Combo.Input(
                    "search",
                    list(SEARCH_EFFORTS),
                    default="off",
                    tooltip="How long to look for the best blend of the two prompts [theta]. "
                    "Quick costs half as much again as off, and paper 15 times as much. "
                    "Backprop is paper by backpropagation, and needs about 15 GB for SDXL.",
                ),
                sockets.advanced(
                    io.Combo.Input(
                        "first_thetas",
                        list(FIRST_THETAS),
                        default="full",
                        tooltip="The blend before any search. A gentle or late start keeps the "
                        "layout; full lets large things change.",
                    )
                ),
                sockets.advanced(
                    io.Boolean.Input(
                        "hold",
                        default=False,
                        tooltip="Damp the edit where both prompts agree about the picture.",
                    )
                ),
                keep_input(),
                io.Combo.Input(
                    "depth",
                    list(DEPTHS),
                    default="regions",
                    optional=True,
                    tooltip="Regions: make each change in its own place, so that a thing can "
                    "appear or vanish while the rest stays. Later choices change more.",
                ),
                sockets.advanced(
                    io.Combo.Input(
                        "recipe",
                        list(RECIPES),
                        default="default",
                        optional=True,
                        tooltip="Paper: whatever you have not changed, here or on the inversion, "
                        "is as published. It costs over 100 edits. Also leave descendants to the "
                        "model on the plan.",
                    )
                ),
            ],
            outputs=[
                *edit_outputs(),
                io.Image.Output(display_name="theta plot", tooltip="The blend at each step."),
                io.Mask.Output(
                    display_name="regions", tooltip="White where shapes could be redrawn."
                ),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        inversion: Inversion,
        target: Any,
        strength: float,
        search: str,
        first_thetas: str,
        hold: bool,
        keep_mask: Tensor | None = None,
        depth: str | None = None,
        recipe: str = "default",
    ) -> io.NodeOutput:
        from ..causal.figures.plots import draw_thetas

        setup, depth = inversion.setup, depth or depth_meant(search)
        if check_choice("recipe", recipe, RECIPES) == "paper":
            assert inversion.under is not None
            setup = inversion.under(usual=PAPER_SETTINGS)
            search = "backprop" if search == "off" else search
            first_thetas = PAPER_METHOD.first_thetas if first_thetas == "full" else first_thetas
            depth = "off" if depth == "regions" else depth
        effort = SEARCH_EFFORTS[check_choice("search", search, SEARCH_EFFORTS)]
        method = BDCLS(
            strength, effort, first_thetas, hold, DEPTHS[check_choice("depth", depth, DEPTHS)]
        )
        editor = read_editor(setup, target, method, keep_mask)
        edited, report = run_edit(cls, editor)
        plot = as_picture(draw_thetas(edited.thetas, effort.searched(len(setup.schedule))))
        regions = resize_masks(edited.regions, picture_size(setup.backend, setup.latent))
        return io.NodeOutput(
            {"samples": edited.latent}, editor, plot, regions, ui=shown(report, plot)
        )


METHODS = ("DDPM inversion", "SDEdit", "DDS")


class CausalBaselineEditor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalBaselineEditor",
            display_name="Baseline Editor",
            category=sockets.CATEGORY,
            description="The editors that the paper compares with, to score beside ours.",
            inputs=[
                io.Combo.Input(
                    "method",
                    list(METHODS),
                    tooltip="DDPM inversion swaps the prompt, SDEdit is img2img, and DDS nudges "
                    "the picture by the difference between the prompts.",
                ),
                *setup_inputs(),
                target_input(),
                io.Int.Input(
                    "dds_rounds", default=DDS.rounds, min=1, max=2000, tooltip="DDS's nudges."
                ),
                io.Float.Input(
                    "dds_rate",
                    default=DDS.rate,
                    min=0,
                    max=2,
                    step=0.05,
                    round=0.01,
                    tooltip="The size of each of DDS's nudges.",
                ),
                keep_input(),
                unguided_input(),
            ],
            outputs=edit_outputs(),
            hidden=[io.Hidden.unique_id, io.Hidden.prompt],
        )

    @classmethod
    def execute(
        cls,
        method: str,
        target: Any,
        dds_rounds: int,
        dds_rate: float,
        keep_mask: Tensor | None = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        made: list[Method] = [BDCLS.ddpm_inversion(), SDEdit(), DDS(dds_rounds, dds_rate)]
        picked = made[METHODS.index(check_choice("method", method, METHODS))]
        editor = read_editor(make_setup(cls, **inputs), target, picked, keep_mask)
        edited, report = run_edit(cls, editor)
        return io.NodeOutput({"samples": edited.latent}, editor, ui=shown(report))
