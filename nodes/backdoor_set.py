from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import DESCENDANT_MODES
from ..causal.editing import Rows
from ..causal.errors import CausalError
from ..causal.pictures import as_picture
from ..causal.report import Report, counted, warning
from . import sockets
from .host.conditioning import TextEncoder, tagged
from .host.display import shown


class BackdoorSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="BackdoorSet",
            display_name="Backdoor Set",
            category=sockets.CATEGORY,
            description="Plans the edit: what is set, what follows, what stays, and both prompts.",
            inputs=[
                sockets.Graph.Input("graph", tooltip="From Causal Graph."),
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                sockets.text_box(
                    "facts", "What the picture shows now [evidence].", "weather = sunny, age = old"
                ),
                sockets.text_box("change", "What to set [intervention].", "weather = rainy"),
                sockets.text_box(
                    "scene",
                    "Text for both prompts: subject, style, trigger words. {age} places a factor.",
                    "a photo of {age} in a garden",
                ),
                io.Int.Input(
                    "variations", default=1, min=1, max=1024, tooltip="Edits of each picture."
                ),
                sockets.seed("Another seed draws the consequences anew."),
                io.Combo.Input(
                    "descendants",
                    list(DESCENDANT_MODES),
                    default=DESCENDANT_MODES[0],
                    tooltip="How consequences are chosen [descendants]: drawn at the rules' rates, "
                    "always the likeliest, or unnamed as in the paper.",
                ),
                io.Image.Input(
                    "pictures", optional=True, tooltip="Needed to edit more than one picture."
                ),
                sockets.Facts.Input(
                    "read", optional=True, tooltip="From Read Picture. Typed facts win over these."
                ),
            ],
            outputs=[
                sockets.Plan.Output(
                    display_name="plan", tooltip="For bounds, metrics and retries."
                ),
                io.Conditioning.Output(display_name="source", tooltip="For the inversion [c]."),
                io.Conditioning.Output(
                    display_name="target", tooltip="For the sampler [c'], with any absent words."
                ),
                io.String.Output(display_name="source prompt", tooltip="A line for each picture."),
                io.String.Output(display_name="target prompts", tooltip="A line for each edit."),
                io.Image.Output(display_name="diagram", tooltip="What is set, follows and stays."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        graph: Any,
        clip: Any,
        facts: str,
        change: str,
        pictures: Tensor | None = None,
        read: Any = None,
        **settings: Any,
    ) -> io.NodeOutput:
        from ..causal.encoding import encode_plan, unreadable_changes
        from ..causal.figures.diagram import draw_diagram
        from ..causal.plan import make_plan
        from ..causal.soundness.judge import disagreements

        count = 1 if pictures is None else len(pictures)
        if read is not None and pictures is not None and len(read.facts) != count:
            raise CausalError(
                f"Facts were read from {counted(len(read.facts), 'picture')}, but pictures has "
                f"{count}. Wire the same pictures into both nodes."
            )
        plan = make_plan(graph, facts, change, pictures=count, read=read and read.facts, **settings)
        rows, firsts = Rows.of(plan.pictures, plan.variations), plan.first_rows
        objections = disagreements(read.readings, [row.facts for row in firsts]) if read else []
        if knows := getattr(clip, "knows", None):  # The demo models have few words.
            objections += unreadable_changes(plan, knows).values()
        encoded = encode_plan(plan, TextEncoder(clip))
        diagram = as_picture(draw_diagram(plan.world.graph, plan))
        return io.NodeOutput(
            plan,
            tagged(encoded.source, "source", rows),
            tagged(encoded.target, "target", rows, encoded.steering),
            "\n".join(row.source_prompt for row in firsts),
            "\n".join(row.target_prompt for row in plan.rows),
            diagram,
            ui=shown(Report(*map(warning, objections)) + plan.report(), diagram),
        )
