from dataclasses import replace
from functools import lru_cache
from typing import Any

from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.cache import Memo, Same
from ..causal.editing.diffusion import BDCLS, DEPTHS, Meter
from ..causal.errors import chosen
from ..causal.text.phrasing import counted
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .advice import advice
from .host.display import announce, shown
from .host.photos import as_loaded
from .host.results import for_viewer
from .host.whole_model import whole_model

REACHES = {
    "only what changes": "regions",
    "a little around it": "wide regions",
    "well beyond it": "beyond regions",
    "the whole picture": "everywhere",
}
SOLID_PAINT = 0.5
"""The mask editor's brush is 70% opaque by default. From here on, paint keeps in full."""


@lru_cache(maxsize=4)
def _memo_of(_node_id: str | None) -> Memo:
    return Memo()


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
                    default=next(iter(REACHES)),
                    tooltip="Where shapes may be redrawn. Light and colour can change anywhere.",
                ),
                io.Int.Input(
                    "retries",
                    default=2,
                    min=0,
                    max=50,
                    tooltip="With a judge: the most new attempts at each picture that fails.",
                ),
                sockets.seed("Another seed draws the same consequences in another way."),
                io.String.Input(
                    "again",
                    default="",
                    tooltip="Variations to make again, such as: 3 stronger, 4 gentler, 5 again. "
                    "The buttons beside the result fill this in.",
                ),
                io.Mask.Input(
                    "keep_mask", optional=True, tooltip="What you paint comes back pixel for pixel."
                ),
                sockets.Judge.Input(
                    "judge",
                    optional=True,
                    tooltip="Checks each edit, so that failures are retried.",
                ),
            ],
            outputs=[
                io.Image.Output(
                    display_name="pictures", tooltip="Every variation, at the photograph's size."
                ),
                sockets.report_output(),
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
        strength: float,
        reach: str,
        keep_mask: Tensor | None = None,
        judge: Any = None,
        **dials: Any,
    ) -> io.NodeOutput:
        from ..causal.pipeline.edit import check_words
        from ..causal.pipeline.remembering import Sources
        from ..causal.pipeline.running import edit_photos

        depth = DEPTHS[REACHES[chosen("reach", reach, REACHES)]]
        whole = whole_model(cls, model, clip, vae)
        method = BDCLS(strength, depth=depth)
        whole = replace(whole, settings=replace(whole.settings, method=method))
        unread = check_words(whole, plan, "Load an SDXL checkpoint, or pick this demo's own scene.")
        photos, keep = as_loaded(cls, "photo", photo, keep_mask).as_tensors()
        keep = None if keep is None else (keep / SOLID_PAINT).clamp(max=1)
        with advice("Wire the same photographs into Causal Plan and this node, or none into it."):
            finished = edit_photos(
                whole,
                plan,
                photos,
                keep=keep,
                judge=judge,
                memo=_memo_of(cls.hidden and cls.hidden.unique_id),
                sources=Sources(*map(Same, (model, clip, vae, photo, keep_mask))),
                progress=cls._progress,
                **dials,
            )
        title, *rest = finished.report.blocks
        report = Report(title, *map(warning, unread), *rest)
        viewer = for_viewer(cls, photos, finished, dials["seed"])
        return io.NodeOutput(finished.pictures, report.markdown(), ui=shown(report) | viewer)

    @classmethod
    def _progress(cls, passes: int) -> Meter:
        """With no live preview, which would push the last result aside."""
        announce(cls, Report(paragraph(f"Working: up to {counted(passes, 'pass')} of the model.")))
        bar = ProgressBar(passes)
        return Meter(lambda done, _: bar.update_absolute(min(done, passes)))
