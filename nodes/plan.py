from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import INSTRUCTION_PATTERN
from ..causal.errors import CausalError, MissingFactError
from ..causal.pictures.masks import as_masks
from ..causal.pictures.tensors import as_picture
from ..causal.text.boxes import read_boxes
from ..causal.text.phrasing import tidy
from ..causal.text.report import Report, paragraph, warning
from . import planning, sockets
from .host.display import shown
from .host.library import library
from .host.photos import as_loaded


class CausalPlan(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        pattern = io.String.Input(
            "pattern",
            multiline=True,
            default=INSTRUCTION_PATTERN,
            dynamic_prompts=False,
            tooltip="The wording of each instruction. A sentence with nothing to say is left "
            "out. {prompt} is a description of the finished picture.",
        )
        schema = io.Schema(
            node_id="CausalPlan",
            display_name="Causal Plan",
            category=sockets.CATEGORY,
            description="Say what to change. It works out what follows and what stays, for any "
            "editor.",
            inputs=[
                sockets.text_box(
                    "graph", "What causes what, with any values and rules.", "weather -> umbrella"
                ),
                *planning.question_inputs(),
                sockets.advanced(pattern),
                *planning.picture_inputs("Needed to give our sampler more than one picture."),
                sockets.Graph.Input(
                    "wired_graph",
                    optional=True,
                    tooltip="From Causal Graph, in place of the graph box: for tables and "
                    "Factor nodes.",
                ),
                planning.judge_input(),
                *_sentence_inputs(),
                io.Mask.Input(
                    "within",
                    optional=True,
                    tooltip="Edit only this subject, in a crop around it. Wire the pictures too.",
                ),
                io.String.Input(
                    "hold",
                    default="",
                    optional=True,
                    tooltip="Consequences to keep as they are, such as umbrella [direct effect].",
                ),
                *planning.place_inputs(),
            ],
            outputs=[
                sockets.Plan.Output(
                    display_name="plan", tooltip="For Causal Edit, or for any other editor."
                ),
                io.String.Output(
                    display_name="instructions", tooltip="To read: a line for each edit."
                ),
                planning.diagram_output(),
                sockets.Graph.Output(
                    display_name="graph", tooltip="For Read Picture or Survey, further on."
                ),
                io.String.Output(
                    display_name="request",
                    tooltip="Asks a language model for a graph of your sentence. Wire its answer "
                    "into reply on a second Causal Plan.",
                ),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )
        return sockets.found_by(schema, "diagram", "confounder", "intervention", "what if")

    @classmethod
    def execute(
        cls,
        graph: str,
        wired_graph: Any = None,
        say: str = "",
        box: str = "",
        reply: str = "",
        within: Tensor | None = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        from ..causal.graph import read_graph
        from ..causal.inference import World
        from ..causal.planning.chat import CHAT_PROMPT

        if wired_graph is not None and (graph.strip() or reply.strip()):
            raise CausalError("There are two graphs. Clear the graph box, or unplug wired_graph.")
        typed = {name: inputs.pop(name) for name in ("facts", "change", "scene")}
        texts, unused = _texts(typed | {"graph": graph, "box": box}, say, reply, wired_graph)
        inputs |= {name: getattr(texts, name) for name in typed}
        inputs["boxes"] = read_boxes(texts.box.splitlines()) | _painted(
            cls, inputs.get("pictures"), within
        )
        world = wired_graph or World(read_graph(texts.graph))
        request = planning.request_from_inputs(cls, world, inputs)
        try:
            plan, report, diagram, seen = planning.plan_from_inputs(cls, request, inputs)
        except MissingFactError as missing:
            if inputs.get("judge") or inputs.get("read"):
                raise
            plan, report, diagram, seen = _unfinished(request, missing)
        if request.corrections and inputs.get("pictures") is None:
            report += Report(paragraph("A photograph's own facts are added where it is edited."))
        lines = "\n".join(" ".join(r.instruction.splitlines()) for r in getattr(plan, "rows", ()))
        ui = shown(Report(*map(warning, unused)) + report) | seen
        return io.NodeOutput(plan, lines, diagram, world, CHAT_PROMPT + say, ui=ui)


def _painted(node: Any, pictures: Tensor | None, within: Tensor | None) -> dict[str, Any]:
    if within is None:
        return {}
    if pictures is None or len(as_masks(within, "subject's mask")) > 1:
        raise CausalError("within takes one mask. Wire the pictures that it lies over too.")
    (source,) = as_loaded(node, "pictures", pictures[:1], within, "within").sources
    return {} if source.keep is None else {"": source.keep}


def _sentence_inputs() -> list[Any]:
    tooltips = {
        "say": 'What to change, such as "make it a rainy night". It drafts the graph.',
        "box": "Edit only this part: x0,y0,x1,y1 in pixels. Drag it on the photograph.",
    }
    return [
        *(
            io.String.Input(name, default="", optional=True, tooltip=t)
            for name, t in tooltips.items()
        ),
        io.String.Input(
            "reply",
            optional=True,
            force_input=True,
            tooltip="A language model's answer to a request. It takes the place of the graph.",
        ),
    ]


def _texts(typed: dict[str, Any], say: str, reply: str, wired_graph: Any) -> tuple[Any, list[str]]:
    """A draft that the artist has changed stands for as long as its sentence does."""
    from ..causal.diagram_editor.document import Document
    from ..causal.diagram_editor.gestures import apply_reply, apply_sentence
    from ..causal.planning.sentences.drafting import drafted_sentence

    document = Document(**typed)
    if reply.strip():
        return apply_reply(document, reply), []
    drafted_from, sentence = drafted_sentence(document.graph), tidy(say)
    if sentence in ("", drafted_from):
        return document, []
    if drafted_from is None and (document.graph.strip() or wired_graph is not None):
        return document, ["The sentence is not used, as there is a graph. Clear one of them."]
    return apply_sentence(replace(document, say=drafted_from or ""), sentence, library()), []


def _unfinished(request: Any, missing: MissingFactError) -> planning.Planned:
    """The request alone, which Causal Edit completes with what its judge reads."""
    from ..causal.figures.diagram import draw_diagram

    report = Report(warning(str(missing)), paragraph("Or let a judge on Causal Edit read it."))
    diagram = as_picture(draw_diagram(request.world.graph))
    return planning.Planned(request, report, diagram, {})


class CausalEncodePlan(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalEncodePlan",
            display_name="Encode Plan",
            category=sockets.CATEGORY,
            description="Turns a plan into the prompts that our inversion and sampler take.",
            inputs=[
                sockets.Plan.Input("plan", tooltip="From Causal Plan."),
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                io.Image.Input(
                    "pictures", optional=True, tooltip="The plan's photographs, for their places."
                ),
            ],
            outputs=planning.conditioning_outputs(),
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(cls, plan: Any, clip: Any, pictures: Tensor | None = None) -> io.NodeOutput:
        source, target, warnings = planning.encoded_plan(
            cls, planning.complete(plan), clip, pictures
        )
        return io.NodeOutput(source, target, ui=shown(warnings))


class BackdoorSet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="BackdoorSet",
            display_name="Backdoor Set (plan and prompts)",
            category=sockets.CATEGORY,
            description="Plans the edit: what is set, what follows, what stays, and both prompts.",
            inputs=[
                sockets.Graph.Input("graph", tooltip="From Causal Graph."),
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                *planning.question_inputs(),
                *planning.picture_inputs("For finding places, and to edit more than one."),
                planning.judge_input(),
                *planning.place_inputs(),
            ],
            outputs=[
                sockets.Plan.Output(
                    display_name="plan", tooltip="For bounds, metrics and retries."
                ),
                *planning.conditioning_outputs(),
                io.String.Output(display_name="source prompt", tooltip="A line for each picture."),
                io.String.Output(display_name="target prompts", tooltip="A line for each edit."),
                planning.diagram_output(),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, graph: Any, clip: Any, **inputs: Any) -> io.NodeOutput:
        request = planning.request_from_inputs(cls, graph, inputs)
        plan, report, diagram, seen = planning.plan_from_inputs(cls, request, inputs)
        source, target, warnings = planning.encoded_plan(cls, plan, clip, inputs.get("pictures"))
        return io.NodeOutput(
            plan,
            source,
            target,
            "\n".join(row.source_prompt for row in plan.first_rows),
            "\n".join(row.target_prompt for row in plan.rows),
            diagram,
            ui=shown(warnings + report, diagram) | seen,
        )
