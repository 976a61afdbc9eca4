import json
from typing import Any

from comfy_api.latest import io

from ..causal.editing import Editor
from ..causal.errors import chosen
from ..causal.pictures import as_picture
from ..causal.report import Report, counted, paragraph
from . import sockets
from .host.display import announce, shown
from .host.files import model_folder
from .host.memory import ManagedDistance
from .host.sampling import progress
from .host.vae import StillVAE

DISTANCES = ("L1", "L1 and LPIPS")


class SoundnessMetrics(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="SoundnessMetrics",
            display_name="Soundness Metrics",
            category=sockets.CATEGORY,
            description="Shows whether the edit did what was asked, and nothing else.",
            inputs=[
                *sockets.judged_inputs(optional=True),
                io.Int.Input(
                    "null_rounds",
                    default=1,
                    min=0,
                    max=100,
                    tooltip="Edits that ask for no change, in a row [composition]. Each costs one "
                    "edit; 0 skips the test.",
                ),
                io.Int.Input(
                    "cycles",
                    default=1,
                    min=0,
                    max=100,
                    tooltip="Edits there and back [reversibility]. The first costs one edit and "
                    "each further one two; 0 skips the test.",
                ),
                io.Int.Input(
                    "trip_pictures",
                    default=1,
                    min=1,
                    max=4096,
                    tooltip="How many of the edits make those round trips. All are judged.",
                ),
                io.Combo.Input(
                    "distance",
                    list(DISTANCES),
                    default=DISTANCES[0],
                    tooltip="L1 compares pixels. LPIPS compares looks, and downloads 550 MB once.",
                ),
                io.Mask.Input(
                    "mask", optional=True, tooltip="Measure distances only in the white."
                ),
            ],
            outputs=[
                sockets.report_output(),
                io.Image.Output(display_name="sheet", tooltip="Before, after and scores."),
                io.String.Output(display_name="json", tooltip="Every score and verdict."),
            ],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        editor: Editor,
        vae: Any,
        null_rounds: int,
        cycles: int,
        trip_pictures: int,
        distance: str,
        **inputs: Any,
    ) -> io.NodeOutput:
        from ..causal.figures.sheet import draw_scores
        from ..causal.models.lpips import LPIPS
        from ..causal.soundness.distance import Distance, l1
        from ..causal.soundness.reports import scores_json, scores_report
        from ..causal.soundness.scores import Trips, score

        distances: dict[str, Distance] = {"L1": l1}
        if "LPIPS" in chosen("distance", distance, DISTANCES):
            distances["LPIPS"] = ManagedDistance(LPIPS(model_folder()))
        trips = Trips(null_rounds, cycles, trip_pictures)
        passes = trips.passes(editor)
        announce(cls, Report(paragraph(f"The round trips take up to {counted(passes, 'pass')}.")))
        meter = progress(editor.setup.backend, passes)
        scores = score(
            editor, StillVAE(vae), trips=trips, distances=distances, meter=meter, **inputs
        )
        report, sheet = scores_report(scores), as_picture(draw_scores(scores))
        as_json = json.dumps(scores_json(scores), indent=2, ensure_ascii=False)
        return io.NodeOutput(report.markdown(), sheet, as_json, ui=shown(report, sheet))
