from typing import Any

from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.cache import Cache, IdentityKey
from ..causal.editing.diffusion import Meter
from ..causal.errors import check_choice
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph
from . import sockets
from .host.display import announce, for_diagram
from .host.library import find_subject
from .host.marks import tied
from .host.model import whole_model
from .host.photos import as_loaded, pointed
from .host.results import Viewed, cache_of
from .loaders import if_loaded
from .sockets import advice

REACHES = {
    "only what changes": "regions",
    "a little around it": "wide regions",
    "well beyond it": "beyond regions",
    "the whole picture": "everywhere",
}


class CausalEdit(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        schema = io.Schema(
            node_id="CausalEdit",
            display_name="Causal Edit",
            category=sockets.CATEGORY,
            description="Carries out a plan on your photograph, and shows whether it worked.",
            inputs=[
                io.Model.Input("model", tooltip="An SDXL model, with any LoRAs."),
                io.Clip.Input("clip", tooltip="Its text encoder."),
                io.Vae.Input("vae", tooltip="Its VAE."),
                io.Image.Input("photo", tooltip="One or more photographs, of any size."),
                sockets.Plan.Input("plan", tooltip="From Causal Plan."),
                sockets.strength("0 returns your photograph, and 1 is the full edit."),
                io.Combo.Input(
                    "reach",
                    list(REACHES),
                    display_name="depth",
                    default=next(iter(REACHES)),
                    tooltip="How far beyond its place a change may reach. Light falls everywhere.",
                ),
                sockets.retries(),
                sockets.seed("0 uses the plan's seed. Another draws the same consequences anew."),
                sockets.again(),
                io.Mask.Input(
                    "keep_mask", optional=True, tooltip="What you paint comes back pixel for pixel."
                ),
                sockets.Judge.Input(
                    "judge",
                    optional=True,
                    tooltip="Reads the facts that you left out, and has failed edits retried.",
                ),
                *_sampler_inputs(),
                io.Mask.Input(
                    "within",
                    optional=True,
                    tooltip="Edit only this subject, in a crop around it at the model's full size.",
                ),
                sockets.history(),
            ],
            outputs=[
                io.Image.Output(
                    display_name="pictures", tooltip="Every variation, at the photograph's size."
                ),
                sockets.report_output(),
                sockets.changed_output(),
                sockets.Plan.Output(
                    display_name="plan", tooltip="As carried out, with the facts that were read."
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.prompt, io.Hidden.extra_pnginfo],
            is_output_node=True,
        )
        return sockets.found_by(schema, "counterfactual", "edit photo", "what if", "img2img")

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
        from ..causal.pipeline.edit import edit_sources
        from ..causal.pipeline.result import Result

        whole = whole_model(cls, model, clip, vae)
        loaded = as_loaded(cls, "photo", photo, keep_mask)
        inputs = [IdentityKey(each) for each in (model, clip, vae)]
        cache = cache_of(cls).get("model", inputs, Cache)
        own = tied(cls, "photo", plan, pointed(cls, loaded.sources, photo, within))
        sources, (judge, missing) = own.sources, if_loaded(judge)
        if judge is not None and any(source.within for source in sources):
            plan = getattr(plan, "request", plan)  # Its facts were read from the whole picture.
        viewed = Viewed(cls, own, plan, again, history)
        asked = whole, plan, sources, _options(**dials, again=viewed.again), judge
        with advice("Wire the same photographs into Causal Plan and this node, or none into it."):
            how: Any = {"meter": _meter(cls), "cache": cache, "only": viewed.only}
            result = Result(list(edit_sources(*asked, **how, find=find_subject)))
        report, ui = viewed.finish(result, dials["seed"], [*missing, *loaded.warnings])
        first = result.edits[0]
        ui |= for_diagram(own.mark, first.read, first.boxes, places=first.place_boxes)
        pictures = result.pictures.as_subclass(Tensor)
        return io.NodeOutput(pictures, report.markdown(), result.changed, result.plan, ui=ui)


def _sampler_inputs() -> list[Any]:
    return [
        io.Float.Input(
            "guidance",
            default=0.0,
            min=0,
            max=100,
            step=0.5,
            round=0.01,
            optional=True,
            tooltip="How hard the prompts pull [cfg]. 0 is automatic: what suits the model.",
        ),
        io.Int.Input(
            "steps",
            default=0,
            min=0,
            max=1000,
            optional=True,
            tooltip="More is finer and slower. 0 is automatic: what suits the model.",
        ),
        io.String.Input(
            "negative",
            default="",
            optional=True,
            tooltip="What to steer away from. What the plan withholds or removes is added to it.",
        ),
    ]


def _options(
    reach: str, seed: int, guidance: float = 0, steps: int = 0, negative: str = "", **same: Any
) -> Any:
    from ..causal.pipeline.options import Options

    depth = REACHES[check_choice("depth", reach, REACHES)]
    return Options(
        depth=depth,
        seed=seed or None,
        cfg=guidance or None,
        steps=steps or None,
        negative=negative or None,
        **same,
    )


def _meter(node: Any) -> Meter:
    """With no live preview, which would push the last result aside."""

    def tell(passes: int) -> None:
        announce(
            node, Report(paragraph(f"Working: up to {pluralize(passes, 'pass')} of the model."))
        )

    bar = ProgressBar(1)
    meter = Meter(lambda done, _: bar.update_absolute(done, max(done, meter.expected)), tell)
    return meter
