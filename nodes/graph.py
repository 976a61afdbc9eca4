from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.errors import CausalError
from ..causal.pictures.tensors import as_picture
from ..causal.planning.catalogue import SCENES
from . import sockets
from .host.display import shown
from .host.files import table_files, table_path
from .planning import complete
from .sockets import advice

NO_PRESET, NO_FILE = "copy a preset…", "none"


class CausalGraph(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        preset = io.Combo.Input(
            "preset",
            [NO_PRESET, *SCENES],
            default=NO_PRESET,
            tooltip="Brings a ready-made graph, with its facts, change and scene.",
        )
        schema = io.Schema(
            node_id="CausalGraph",
            display_name="Causal Graph (causes, confounders)",
            category=sockets.CATEGORY,
            description="What causes what. Draw it, type it, wire it, or paste it.",
            inputs=[
                preset,
                sockets.text_box(
                    "text",
                    "Arrows, and optionally values and rules [causal diagram].",
                    "weather -> umbrella, shadows",
                ),
                sockets.text_box(
                    "table",
                    "Optional data in place of rules: a column for each factor, and a row for each "
                    "observation or a last column count or probability.",
                ),
                io.Combo.Input(
                    "table_file",
                    [NO_FILE, *table_files()],
                    default=NO_FILE,
                    tooltip="Such a table from ComfyUI's input folder. A file does not travel "
                    "with the workflow; a pasted table does.",
                ),
                *sockets.factor_inputs("factor", "A Factor node. Its causes come with it."),
            ],
            outputs=[
                sockets.Graph.Output(display_name="graph", tooltip="For Backdoor Set."),
                io.Image.Output(display_name="diagram", tooltip="The graph as a picture."),
                io.String.Output(display_name="mermaid", tooltip="The graph as Mermaid text."),
                io.String.Output(display_name="dagitty", tooltip="The graph as dagitty text."),
            ],
            is_output_node=True,
        )
        return sockets.found_by(schema, "diagram", "DAG", "confounder", "cause")

    @classmethod
    def validate_inputs(cls, table_file: str | None = None, preset: Any = None) -> bool | str:
        """Naming `preset` here stops the host from checking a value that is never read."""
        try:
            if table_file not in (None, NO_FILE):  # None: it is wired, and known only later.
                table_path(str(table_file))
        except CausalError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, table_file: str | None = None, **_: Any) -> str:
        """Run again when the file is saved anew."""
        if table_file in (None, NO_FILE):
            return ""
        status = table_path(str(table_file)).stat()
        return f"{status.st_mtime_ns} {status.st_size}"

    @classmethod
    def execute(
        cls, preset: str, text: str, table: str, table_file: str, **factors: Any
    ) -> io.NodeOutput:
        from ..causal.figures.diagram import draw_diagram
        from ..causal.graph import read_graph, to_dagitty, to_mermaid
        from ..causal.inference import World, read_table

        if table.strip() and table_file != NO_FILE:
            raise CausalError(
                "There are two tables. Clear the table box, or set table_file to none."
            )
        graph = read_graph(text, sockets.joined(factors))
        data = table_path(table_file) if table_file != NO_FILE else table.strip() and table
        world = World(graph, read_table(data, graph) if data else None)
        diagram = as_picture(draw_diagram(world.graph))
        exports = to_mermaid(world.graph), to_dagitty(world.graph)
        return io.NodeOutput(world, diagram, *exports, ui=shown(world.report()))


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
        from ..causal.figures.plots import draw_bounds
        from ..causal.metrics.rates import measure_rates

        with advice("Wire the whole batch that was edited with this plan."):
            comparisons, report = measure_rates(complete(plan), query, judge, edited)
        plot = as_picture(draw_bounds(comparisons))
        ends = (comparisons[0].lower, comparisons[0].upper) if comparisons else (0.0, 1.0)
        return io.NodeOutput(*ends, plot, report.markdown(), ui=shown(report, plot))
