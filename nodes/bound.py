from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.pictures.tensors import as_picture
from . import sockets
from .advice import advice
from .host.display import shown
from .planning import complete


class CounterfactualBound(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CounterfactualBound",
            display_name="Counterfactual Bound",
            category=sockets.CATEGORY,
            description="How often a consequence should follow, and how often it did.",
            inputs=[
                sockets.Plan.Input("plan", tooltip="From Causal Plan or Backdoor Set."),
                io.String.Input(
                    "query",
                    default="",
                    tooltip="An outcome, such as umbrella = yes. Empty asks about each "
                    "consequence, and the outputs are then the first one's.",
                ),
                sockets.Judge.Input(
                    "judge", optional=True, tooltip="Counts outcomes in the edits."
                ),
                io.Image.Input("edited", optional=True, tooltip="The decoded edits, to count in."),
            ],
            outputs=[
                io.Float.Output(display_name="lower", tooltip="The least chance, from 0 to 1."),
                io.Float.Output(display_name="upper", tooltip="The greatest chance, from 0 to 1."),
                io.Image.Output(display_name="plot", tooltip="The bounds and the measured rates."),
                sockets.report_output(),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls, plan: Any, query: str, judge: Any = None, edited: Tensor | None = None
    ) -> io.NodeOutput:
        from ..causal.figures.bound import draw_bounds
        from ..causal.soundness.metrics.rates import measure_rates

        with advice("Wire the whole batch that was edited with this plan."):
            comparisons, report = measure_rates(complete(plan), query, judge, edited)
        plot = as_picture(draw_bounds(comparisons))
        ends = (comparisons[0].lower, comparisons[0].upper) if comparisons else (0.0, 1.0)
        return io.NodeOutput(*ends, plot, report.markdown(), ui=shown(report, plot))
