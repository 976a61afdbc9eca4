from typing import Any

from comfy_api.latest import io

from . import sockets


class CausalFactor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalFactor",
            display_name="Factor",
            category=sockets.CATEGORY,
            description="One thing that a picture can show. The wires into it are its causes.",
            inputs=[
                io.String.Input("name", default="", tooltip="As facts and changes will spell it."),
                sockets.text_box(
                    "values",
                    "What it can be, each with its words for the prompt. Optional.",
                    'no "", yes "holding an umbrella"',
                ),
                sockets.text_box(
                    "rules",
                    "How its causes decide it, one rule a line [conditional probabilities].",
                    "yes: usually if weather = rainy",
                ),
                io.Boolean.Input(
                    "hidden",
                    default=False,
                    tooltip="No picture shows it. Wired to two factors, it makes them go together "
                    "[confounder].",
                ),
                *sockets.factor_inputs("cause", "A factor, or a group, that causes this [parent]."),
            ],
            outputs=[
                sockets.Factors.Output(
                    display_name="factor", tooltip="For what it causes, or for Causal Graph."
                )
            ],
        )

    @classmethod
    def execute(
        cls, name: str, values: str, rules: str, hidden: bool, **causes: Any
    ) -> io.NodeOutput:
        from ..causal.graph import WiredFactor

        return io.NodeOutput((WiredFactor(name, values, rules, hidden, sockets.joined(causes)),))


class CausalFactorGroup(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalFactorGroup",
            display_name="Factor Group",
            category=sockets.CATEGORY,
            description="Puts factors on one wire, for when a node runs out of inputs.",
            inputs=sockets.factor_inputs("factor", "A factor or another group. No arrow is added."),
            outputs=[sockets.Factors.Output(display_name="factors", tooltip="All of them.")],
        )

    @classmethod
    def execute(cls, **factors: Any) -> io.NodeOutput:
        return io.NodeOutput(sockets.joined(factors))
