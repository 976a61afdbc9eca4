"""Causal Edit: the whole pipeline in one node, with our sampler as the editor."""

from dataclasses import replace
from typing import Any

from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.cache import IdentityKey, StageCache
from ..causal.editing.diffusion import Meter
from ..causal.errors import check_choice
from ..causal.text.phrasing import pluralize
from . import sockets
from .host.display import announce, diagram_ui
from .host.library import find_subject
from .host.model import whole_model
from .host.photos import load_sources, painted_masks, with_layers
from .host.planner import planner_behind
from .host.viewer import ViewerRun, apply_corrections, node_cache
from .loaders import usable_judge
from .sockets import advice, integer, menu, number, optional, output, text

_DEPTHS = {
    "only what changes": "regions",
    "a little around it": "wide regions",
    "well beyond it": "beyond regions",
    "the whole picture": "everywhere",
}


class CausalEdit(io.ComfyNode):
    """Carries out a plan on your photograph, and shows whether it worked."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        reach = "How far beyond its place a change may reach. Light falls everywhere."
        judge = "Reads the facts that you left out, and has failed edits retried."
        guidance = "How hard the prompts pull [cfg]. 0 is automatic: what suits the model."
        steps = "More is finer and slower. 0 is automatic: what suits the model."
        negative = "What to steer away from. What the plan withholds or removes is added to it."
        within = "Edit only this subject, in a crop around it at the model's full size."
        inputs = [
            io.Model.Input("model", tooltip="An SDXL model, with any LoRAs."),
            io.Clip.Input("clip", tooltip="Its text encoder."),
            io.Vae.Input("vae", tooltip="Its VAE."),
            io.Image.Input("photo", tooltip="One or more photographs, of any size."),
            sockets.Plan.Input("plan", tooltip="From Causal Plan."),
            sockets.strength("0 returns your photograph, and 1 is the full edit."),
            menu("reach", _DEPTHS, reach, display_name="depth"),
            sockets.retries(),
            sockets.seed("0 uses the plan's seed. Another draws the same consequences anew."),
            sockets.again(),
            sockets.keep_mask(),
            optional(sockets.Judge, "judge", judge),
            number("guidance", 0.0, (0, 100), 0.5, guidance, optional=True),
            integer("steps", 0, (0, 1000), steps, optional=True),
            text("negative", negative, optional=True),
            optional(io.Mask, "within", within),
            sockets.history(),
            sockets.candidates(optional=True),
        ]
        outputs = [
            output(io.Image, "pictures", "Every variation, at the photograph's size."),
            sockets.report_output(),
            sockets.changed_output(),
            output(sockets.Plan, "plan", "As carried out, with the facts that were read."),
        ]
        aliases = "counterfactual", "edit photo", "what if", "img2img"
        return sockets.schema(
            cls, "Causal Edit", inputs, outputs, aliases=aliases, is_output_node=True
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        clip: Any,
        vae: Any,
        photo: Tensor,
        plan: Any,
        keep_mask: Tensor | None = None,
        judge: Any = None,
        within: Tensor | None = None,
        again: str = "",
        history: str = "",
        **dials: Any,
    ) -> io.NodeOutput:
        from ..causal.pipeline.edit import edit_job
        from ..causal.pipeline.editors import SamplerEditor
        from ..causal.pipeline.job import Job
        from ..causal.pipeline.result import Result
        from ..causal.pipeline.run import OutputCache

        loaded = load_sources(cls, "photo", [photo], keep_mask)
        sources, (judge, missing) = loaded.sources, usable_judge(judge)
        if within is not None:
            pairs = zip(sources, painted_masks(cls, "photo", photo, within, "within"), strict=True)
            sources = [s if mask is None else replace(s, within={"": mask}) for s, mask in pairs]
        photos = apply_corrections(cls, "photo", plan, sources)
        if judge is not None and any(source.within for source in photos.sources):
            plan = getattr(plan, "request", plan)  # Its facts were read from the whole picture.
        viewer = ViewerRun(cls, photos, plan, again, history)
        options = _options(**dials, again=viewer.again)
        job = Job(photos.sources, plan, options, viewer.only, detector=find_subject)
        job = replace(job, planner=planner_behind(cls))
        cache = node_cache(cls).get("model", [*map(IdentityKey, (model, clip, vae))], StageCache)
        editor = SamplerEditor(whole_model(cls, model, clip, vae), options, _meter(cls), cache)
        with advice("Wire the same photographs into Causal Plan and this node, or none into it."):
            edits = edit_job(job, editor, judge, cache.get("outputs", None, OutputCache))
            result = Result.collect(edits)
        report, ui = viewer.finish(result, dials["seed"], [*missing, *loaded.warnings])
        first = result.edits[0]
        ui |= diagram_ui(photos.mark, first.read, first, places=first.place_boxes)
        pictures = with_layers(result.pictures.as_subclass(Tensor), result.edits)
        return io.NodeOutput(pictures, report.markdown(), result.changed, result.plan, ui=ui)


def _options(
    reach: str, seed: int, guidance: float = 0, steps: int = 0, negative: str = "", **same: Any
) -> Any:
    """Turn the node's dials into `Options`. A dial at 0 or empty is automatic."""
    from ..causal.pipeline.job import Options

    dials: Any = {"seed": seed, "cfg": guidance, "steps": steps, "negative": negative}
    depth = _DEPTHS[check_choice("depth", reach, _DEPTHS)]
    return Options(depth=depth, **{name: value for name, value in dials.items() if value}, **same)


def _meter(node: Any) -> Meter:
    """Drive the progress bar with no live preview, which would push the last result aside."""
    bar = ProgressBar(1)
    meter = Meter(
        lambda done, _: bar.update_absolute(done, max(done, meter.expected)),
        lambda passes: announce(node, f"Working: up to {pluralize(passes, 'pass')} of the model."),
    )
    return meter
