from typing import Any

from comfy_api.latest import io

from ..causal.errors import CausalError, MissingFact
from ..causal.pictures.tensors import as_picture
from ..causal.planning.choices import INSTRUCTION_PATTERN
from ..causal.text.report import Report, paragraph, warning
from . import planning, sockets
from .host.display import shown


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
            description="Works out what changes, what follows and what stays, for any editor. "
            "It needs no model.",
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
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )
        return sockets.found_by(schema, "diagram", "confounder", "intervention", "what if")

    @classmethod
    def execute(cls, graph: str, wired_graph: Any = None, **inputs: Any) -> io.NodeOutput:
        from ..causal.graph import read_graph
        from ..causal.inference import World

        if wired_graph is not None and graph.strip():
            raise CausalError("There are two graphs. Clear the graph box, or unplug wired_graph.")
        world = wired_graph or World(read_graph(graph))
        try:
            plan, report, diagram = planning.plan_from_inputs(cls, world, **inputs)
        except MissingFact as missing:
            if inputs.get("judge") or inputs.get("read"):
                raise
            return _unfinished(world, inputs, missing)
        lines = "\n".join(" ".join(row.instruction.splitlines()) for row in plan.rows)
        return io.NodeOutput(plan, lines, diagram, world, ui=shown(report))


def _unfinished(world: Any, inputs: dict[str, Any], missing: MissingFact) -> io.NodeOutput:
    """The request alone, which Causal Edit completes with what its judge reads."""
    from ..causal.figures.diagram import draw_diagram
    from ..causal.planning.request import Request

    question = {k: v for k, v in inputs.items() if k not in ("pictures", "read", "judge")}
    report = Report(warning(str(missing)), paragraph("Or let a judge on Causal Edit read it."))
    diagram = as_picture(draw_diagram(world.graph))
    return io.NodeOutput(Request(world, **question), "", diagram, world, ui=shown(report))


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
            ],
            outputs=planning.conditioning_outputs(),
        )

    @classmethod
    def execute(cls, plan: Any, clip: Any) -> io.NodeOutput:
        source, target, warnings = planning.encoded_plan(planning.complete(plan), clip)
        return io.NodeOutput(source, target, ui=shown(warnings))
