from typing import Any

from comfy_api.latest import io
from torch import Tensor

from . import sockets
from .host.display import shown
from .host.photos import as_seen


class CausalReadPicture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalReadPicture",
            display_name="Read Picture",
            category=sockets.CATEGORY,
            description="Fills in the facts from each picture, so that you type only the change.",
            inputs=[
                sockets.Graph.Input("graph", tooltip="Its values and words are the questions."),
                sockets.Judge.Input("judge", tooltip="Answers them, or says that it is unsure."),
                io.Image.Input("pictures", tooltip="The pictures to edit."),
                sockets.text_box(
                    "facts",
                    "What you know better. It wins, and you are told if the judge disagrees.",
                    "age = old",
                ),
            ],
            outputs=[sockets.Facts.Output(display_name="read", tooltip="For Backdoor Set.")],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, graph: Any, judge: Any, pictures: Tensor, facts: str) -> io.NodeOutput:
        from ..causal.soundness.judging.reader import read_pictures

        read = read_pictures(graph.graph, judge, as_seen(cls, pictures), facts)
        return io.NodeOutput(read, ui=shown(read.report()))
