from comfy_api.latest import io

from ..causal.errors import chosen
from ..causal.models.judges.catalogue import HUB_JUDGES
from . import sockets
from .host.files import local_judges, model_folders
from .host.memory import ManagedJudge, judge_dtype


def _judges() -> list[str]:
    return [*HUB_JUDGES, *local_judges()]


class CausalJudgeLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalJudgeLoader",
            display_name="Load Judge",
            category=sockets.CATEGORY,
            description="A model that reads factors from photographs, in the graph's own words.",
            inputs=[
                io.Combo.Input(
                    "name",
                    _judges(),
                    default=HUB_JUDGES[0],
                    tooltip="SmolVLM-500M is the best that we measured. It works with the first "
                    "SigLIP: 2.5 GB in all, downloaded once. Your own go in models/causal_edit.",
                )
            ],
            outputs=[
                sockets.Judge.Output(
                    display_name="judge", tooltip="For reading, checking and scoring [oracle]."
                )
            ],
        )

    @classmethod
    def execute(cls, name: str) -> io.NodeOutput:
        from ..causal.models.judges.loading import judge_on_cpu

        judge = judge_on_cpu(chosen("The judge", name, _judges()), model_folders(), judge_dtype())
        return io.NodeOutput(ManagedJudge(judge))
