"""Survey: learning a graph's chances by judging pictures."""

from typing import Any

from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import SURVEY_COUNT, SURVEY_STEPS
from ..causal.editing.diffusion import Meter
from ..causal.errors import CausalError, check_choice
from ..causal.pictures.inputs import as_pictures
from . import sockets
from .host.display import announce, report_ui
from .host.files import input_folder, picture_folders
from .host.model import whole_model
from .sockets import integer, menu, optional, output, text

_NO_FOLDER = "none"


class CausalSurvey(io.ComfyNode):
    """Learns a graph's chances by judging pictures: yours, or the model's own."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        drawn = "To survey the pictures that the model draws."
        folder = "A folder of your pictures, inside ComfyUI's input folder."
        count = (
            "The model's pictures for each setting of the causes. 100 give each chance to within "
            "10 points, and 400 to within 5."
        )
        inputs = [
            sockets.Graph.Input("graph", tooltip="From Causal Graph. It needs no chances."),
            sockets.Judge.Input("judge", tooltip="Reads each picture."),
            menu("folder", [_NO_FOLDER, *picture_folders()], folder),
            integer("count", SURVEY_COUNT, (1, 100_000), count),
            integer("steps", SURVEY_STEPS, (1, 1000), "For each of them."),
            sockets.seed("Another seed draws other pictures."),
            text("scene", "Text for every prompt."),
            text("facts", "With change: survey only what that edit needs."),
            text("change", "See facts."),
            optional(io.Image, "pictures", "In place of a folder."),
            optional(io.Model, "model", drawn),
            optional(io.Clip, "clip", drawn),
            optional(io.Vae, "vae", drawn),
        ]
        outputs = [
            output(sockets.Graph, "graph", "With the learnt chances."),
            output(io.String, "table", "The counts, as CSV."),
            sockets.report_output(),
        ]
        title, aliases = "Survey (learn the chances)", ("probabilities", "estimate", "dataset")
        return sockets.schema(
            cls, title, inputs, outputs, aliases=aliases, is_input_list=True, is_output_node=True
        )

    @classmethod
    def fingerprint_inputs(cls, folder: list[str] | None = None, **_: Any) -> str:
        """Run again when a file in the folder changes."""
        if not folder or folder[0] not in picture_folders():
            return ""
        files = sorted((input_folder() / folder[0]).iterdir())
        return str([(file.name, file.lstat().st_mtime_ns) for file in files])

    @classmethod
    def execute(cls, pictures: list[Tensor] | None = None, **lists: list[Any]) -> io.NodeOutput:
        from ..causal.research.survey import survey_of
        from ..causal.research.tally import Tally, surveyed_graph

        inputs = {name: sockets.only_one(values, name) for name, values in lists.items()}
        tally = Tally(surveyed_graph(inputs.pop("graph").graph), inputs.pop("judge"))
        source = _picture_source(cls, tally.graph, pictures, **inputs)
        announce(cls, source.cost)
        source.count_into(tally, ProgressBar(source.total).update)
        survey = survey_of(tally, source)
        ui = report_ui(survey.report) | {"causal_table": [survey.csv]}
        return io.NodeOutput(survey.world, survey.csv, survey.report.markdown(), ui=ui)


def _picture_source(
    node: Any, graph: Any, pictures: Any, folder: str, facts: str, change: str, **rest: Any
) -> Any:
    from ..causal.research.survey import from_files, from_model, from_pictures

    parts = [rest.pop(name, None) for name in ("model", "clip", "vae")]
    own = (folder != _NO_FOLDER) + (pictures is not None)  # Either wins over a model that is wired.
    if own > 1 or (not own and any(part is None for part in parts)):
        raise CausalError(
            "Give the survey one source: a folder, or pictures, or a model with its clip and vae."
        )
    if pictures is not None:
        return from_pictures(as_pictures(pictures, "pictures"))
    if folder != _NO_FOLDER:
        return from_files(input_folder() / check_choice("folder", folder, picture_folders()))
    meter = Meter(lambda *_: throw_exception_if_processing_interrupted())
    return from_model(whole_model(node, *parts), graph, meter, given=facts, do=change, **rest)
