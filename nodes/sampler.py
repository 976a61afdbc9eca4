"""Our sampler as separate nodes: the inversion, the BD-CLS edit, and the paper's baselines."""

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
    Edited,
    Inversion,
    Method,
    SDEdit,
    Settings,
    Setup,
)
from ..causal.editing.diffusion.editor import edit_report, inversion_report
from ..causal.errors import CausalError, check_choice
from ..causal.models.model import PAPER_METHOD, PAPER_SETTINGS
from ..causal.pictures.masks import resize_masks
from ..causal.pictures.tensors import as_picture
from ..causal.text.report import Report
from . import sockets
from .host.backend import HostBackend, differs_by_variation, picture_size, progress_meter
from .host.conditioning import WiredEditor, read_editor, read_negative, read_source
from .host.display import announce, report_ui
from .host.model import default_settings
from .sockets import advanced, advice, integer, menu, number, optional, output, switch

_BASELINES = ("DDPM inversion", "SDEdit", "DDS")
_AUTOMATIC = "is automatic: what suits the model."


class DDPMInvertNoise(io.ComfyNode):
    """Finds noise that rebuilds your picture exactly. Variations share it."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        chained = "Consequences left to the model follow more freely, and the rest drifts more."
        inputs = [*_setup_inputs(), advanced(switch("chained_noise", chained)), _unguided_input()]
        outputs = [
            output(sockets.Inversion, "inversion", "The noise, with all that it was made with.")
        ]
        return sockets.schema(cls, "DDPM Invert Noise", inputs, outputs)

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        setup = _make_setup(cls, **inputs)
        inversion = Inversion(setup, partial(_make_setup, cls, **inputs))
        return io.NodeOutput(inversion, ui=report_ui(inversion_report(setup)))


class BDCLSEditSampler(io.ComfyNode):
    """Rebuilds the picture from its own noise, turning toward the target."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        search = (
            "How long to look for the best blend of the two prompts [theta]. Quick costs half as "
            "much again as off, and paper 15 times as much. Backprop is paper by backpropagation, "
            "and needs about 15 GB for SDXL."
        )
        first_thetas = (
            "The blend before any search. A gentle or late start keeps the layout; full lets large "
            "things change."
        )
        depth = (
            "Regions: make each change in its own place, so that a thing can appear or vanish "
            "while the rest stays. Later choices change more."
        )
        recipe = (
            "Paper: whatever you have not changed, here or on the inversion, is as published. It "
            "costs over 100 edits. Also leave descendants to the model on the plan."
        )
        inputs = [
            sockets.Inversion.Input("inversion", tooltip="From DDPM Invert Noise."),
            _target_input(),
            sockets.strength("0 returns your picture and 1 is the full edit [multiplies theta]."),
            menu("search", SEARCH_EFFORTS, search, default="off"),
            advanced(menu("first_thetas", FIRST_THETAS, first_thetas, default="full")),
            advanced(switch("hold", "Damp the edit where both prompts agree about the picture.")),
            _keep_input(),
            menu("depth", DEPTHS, depth, default="regions", optional=True),
            advanced(menu("recipe", RECIPES, recipe, optional=True)),
        ]
        outputs = [
            *_edit_outputs(),
            output(io.Image, "theta plot", "The blend at each step."),
            output(io.Mask, "regions", "White where shapes could be redrawn."),
        ]
        return sockets.schema(cls, "BD-CLS Edit Sampler", inputs, outputs)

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
        depth: str = "regions",
        recipe: str = "default",
    ) -> io.NodeOutput:
        from ..causal.figures.plots import draw_thetas

        setup = inversion.setup
        if check_choice("recipe", recipe, RECIPES) == "paper":
            assert inversion.under is not None
            setup = inversion.under(defaults=PAPER_SETTINGS)
            search = "backprop" if search == "off" else search
            first_thetas = PAPER_METHOD.first_thetas if first_thetas == "full" else first_thetas
            depth = "off" if depth == "regions" else depth
        effort = SEARCH_EFFORTS[check_choice("search", search, SEARCH_EFFORTS)]
        method = BDCLS(
            strength, effort, first_thetas, hold, DEPTHS[check_choice("depth", depth, DEPTHS)]
        )
        editor, edited, report = _run(cls, read_editor(setup, target, method, keep_mask))
        plot = as_picture(draw_thetas(edited.thetas, effort.searched(len(setup.schedule))))
        regions = resize_masks(edited.regions, picture_size(setup.backend, setup.latent))
        latent = {"samples": edited.latent}
        return io.NodeOutput(latent, editor, plot, regions, ui=report_ui(report, plot))


class CausalBaselineEditor(io.ComfyNode):
    """The editors that the paper compares with, to score beside ours."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        method = (
            "DDPM inversion swaps the prompt, SDEdit is img2img, and DDS nudges the picture by the "
            "difference between the prompts."
        )
        inputs = [
            menu("method", _BASELINES, method),
            *_setup_inputs(),
            _target_input(),
            integer("dds_rounds", DDS.rounds, (1, 2000), "DDS's nudges."),
            number("dds_rate", DDS.rate, (0, 2), 0.05, "The size of each of DDS's nudges."),
            _keep_input(),
            _unguided_input(),
        ]
        return sockets.schema(cls, "Baseline Editor", inputs, _edit_outputs())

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
        methods: list[Method] = [BDCLS.ddpm_inversion(), SDEdit(), DDS(dds_rounds, dds_rate)]
        baseline = methods[_BASELINES.index(check_choice("method", method, _BASELINES))]
        setup = _make_setup(cls, **inputs)
        editor, edited, report = _run(cls, read_editor(setup, target, baseline, keep_mask))
        return io.NodeOutput({"samples": edited.latent}, editor, ui=report_ui(report))


def _run(node: Any, editor: WiredEditor) -> tuple[WiredEditor, Edited, Report]:
    """Announce the edit's cost, make it with a progress bar, and report what it really took."""
    announce(node, edit_report(editor))
    edited = editor.run(progress_meter(editor.setup.backend, editor.passes()))
    return replace(editor, reach=edited.reach), edited, edit_report(editor, edited)


def _make_setup(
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
    unguided: float = -1,
    defaults: Settings | None = None,
) -> Setup:
    """Turn a node's inputs into a setup. Automatic dials come from `defaults`, or the model's."""
    backend, samples = HostBackend(model), latent["samples"]
    backend.check_latent(samples)
    prompt, rows, plan_seed = read_source(source, len(samples))
    defaults = defaults or default_settings(node, model)
    settings = replace(
        defaults,
        steps=steps or defaults.steps,
        cfg=cfg or defaults.cfg,
        skip=defaults.skip if skip < 0 else skip,
        chained=chained_noise,
        unguided=defaults.unguided if unguided < 0 else unguided,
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
        fix = "Put Fit Photo before VAE Encode, and Restore Photo after VAE Decode."
        with advice(fix, CausalError):
            setup.check_size()
    return replace(setup, varied=differs_by_variation(rows, [prompt, *setup.negative]))


def _setup_inputs() -> list[Any]:
    source = "What the picture shows now [c]. Apply any ControlNet to this."
    steps = f"Noise levels before skipping. More is finer and slower. 0 {_AUTOMATIC}"
    cfg = f"How hard the prompts pull [guidance]. 1 halves the cost. 0 {_AUTOMATIC}"
    skip = (
        "The share of the noisiest steps to leave out. More keeps the layout, but holds back "
        f"consequences. -1 {_AUTOMATIC}"
    )
    oversize = "Run even on a picture far larger than the model was trained on."
    return [
        io.Model.Input("model", tooltip="The model, with any LoRAs and patches."),
        io.Latent.Input("latent", tooltip="The pictures to edit, from VAE Encode."),
        io.Conditioning.Input("source", tooltip=source),
        io.Conditioning.Input("negative", tooltip="What to steer away from. It may be empty text."),
        integer("steps", 0, (0, 1000), steps),
        number("cfg", 0.0, (0, 100), 0.1, cfg),
        number("skip", -1.0, (-1, 0.95), 0.05, skip),
        sockets.seed("0 uses the plan's seed. Another gives other edits of the same plan."),
        optional(io.Sigmas, "sigmas", "A scheduler's levels in place of steps; skip applies."),
        advanced(switch("allow_oversize", oversize)),
    ]


def _unguided_input() -> Any:
    tooltip = (
        "The cleanest share of the noise levels runs at cfg 1, at half the cost. Those only settle "
        f"detail, so a change of a quality, such as age, is still guided there. -1 {_AUTOMATIC}"
    )
    return advanced(number("unguided", -1.0, (-1, 1), 0.01, tooltip, optional=True))


def _target_input() -> Any:
    return io.Conditioning.Input("target", tooltip="What the picture should show [c'].")


def _keep_input() -> Any:
    return optional(io.Mask, "keep_mask", "White stays as it is, and grey changes less.")


def _edit_outputs() -> list[Any]:
    return [
        output(io.Latent, "latent", "The edits, picture by picture."),
        output(sockets.Editor, "editor", "The edit's recipe, for metrics and retries [f]."),
    ]
