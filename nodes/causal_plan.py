from typing import Any

from comfy_api.latest import io

from ..causal.errors import CausalError
from ..causal.planning.choices import INSTRUCTION_PATTERN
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
            ],
            outputs=[
                sockets.Plan.Output(
                    display_name="plan", tooltip="For Causal Edit, or for any other editor."
                ),
                io.String.Output(
                    display_name="instructions", tooltip="To read: a line for each edit."
                ),
                planning.diagram_output(),
            ],
            is_output_node=True,
        )
        return sockets.found_by(schema, "diagram", "confounder", "intervention", "what if")

    @classmethod
    def execute(cls, graph: str, wired_graph: Any = None, **inputs: Any) -> io.NodeOutput:
        from ..causal.graph import read_graph
        from ..causal.inference import World

        if wired_graph is not None and graph.strip():
            raise CausalError("There are two graphs. Clear the graph box, or unplug wired_graph.")
        plan, report, diagram = planning.plan_from_inputs(
            wired_graph or World(read_graph(graph)), **inputs
        )
        lines = "\n".join(" ".join(row.instruction.splitlines()) for row in plan.rows)
        return io.NodeOutput(plan, lines, diagram, ui=shown(report))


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
        source, target, warnings = planning.encoded_plan(plan, clip)
        return io.NodeOutput(source, target, ui=shown(warnings))
