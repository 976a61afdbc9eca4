"""The nodes that build a causal graph, and the one that bounds what follows from it."""

from collections.abc import Mapping
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.errors import CausalError
from ..causal.pictures.tensors import as_picture
from ..causal.planning.catalogue import SCENES
from . import sockets
from .host.display import report_ui
from .host.files import file_version, table_files, table_path
from .plan import complete_plan
from .sockets import advice, menu, optional, output, switch, text, text_box

_NO_PRESET = "copy a preset…"
_NO_FILE = "none"


class CausalGraph(io.ComfyNode):
    """What causes what. Draw it, type it, wire it, or paste it."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        preset = "Brings a ready-made graph, with its facts, change and scene."
        arrows = "Arrows, and optionally values and rules [causal diagram]."
        table = (
            "Optional data in place of rules: a column for each factor, and a row for each "
            "observation or a last column count or probability."
        )
        table_file = (
            "Such a table from ComfyUI's input folder. A file does not travel with the workflow; "
            "a pasted table does."
        )
        inputs = [
            menu("preset", [_NO_PRESET, *SCENES], preset),
            text_box("text", arrows, "weather -> umbrella, shadows"),
            text_box("table", table),
            menu("table_file", [_NO_FILE, *table_files()], table_file),
            *_factor_inputs("factor", "A Factor node. Its causes come with it."),
        ]
        outputs = [
            output(sockets.Graph, "graph", "For Backdoor Set."),
            output(io.Image, "diagram", "The graph as a picture."),
            output(io.String, "mermaid", "The graph as Mermaid text."),
            output(io.String, "dagitty", "The graph as dagitty text."),
        ]
        title, aliases = (
            "Causal Graph (causes, confounders)",
            ("diagram", "DAG", "confounder", "cause"),
        )
        return sockets.schema(
            cls, title, inputs, outputs, aliases=aliases, reads_prompt=False, is_output_node=True
        )

    @classmethod
    def validate_inputs(cls, table_file: str | None = None, preset: Any = None) -> bool | str:
        """Naming `preset` here stops the host from checking a value that is never read."""
        try:
            cls.fingerprint_inputs(table_file)
        except CausalError as error:
            return str(error)
        return True

    @classmethod
    def fingerprint_inputs(cls, table_file: str | None = None, **_: Any) -> str:
        """Run again when the file is saved anew. A wired name is None until the run."""
        is_known = table_file not in (None, _NO_FILE)
        return str(file_version(table_path(str(table_file)))) if is_known else ""

    @classmethod
    def execute(
        cls, preset: str, text: str, table: str, table_file: str, **factors: Any
    ) -> io.NodeOutput:
        from ..causal.figures.diagram import draw_diagram
        from ..causal.graph import read_graph, to_dagitty, to_mermaid
        from ..causal.inference import World, read_table

        if table.strip() and table_file != _NO_FILE:
            raise CausalError(
                "There are two tables. Clear the table box, or set table_file to none."
            )
        graph = read_graph(text, _wired_factors(factors))
        data = table_path(table_file) if table_file != _NO_FILE else table.strip() and table
        world = World(graph, read_table(data, graph) if data else None)
        diagram = as_picture(draw_diagram(world.graph))
        exports = to_mermaid(world.graph), to_dagitty(world.graph)
        return io.NodeOutput(world, diagram, *exports, ui=report_ui(world.report()))


class CausalFactor(io.ComfyNode):
    """One thing that a picture can show. The wires into it are its causes."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        values = "What it can be, each with its words for the prompt. Optional."
        rules = "How its causes decide it, one rule a line [conditional probabilities]."
        hidden = (
            "No picture shows it. Wired to two factors, it makes them go together [confounder]."
        )
        inputs = [
            text("name", "As facts and changes will spell it."),
            text_box("values", values, 'no "", yes "holding an umbrella"'),
            text_box("rules", rules, "yes: usually if weather = rainy"),
            switch("hidden", hidden),
            *_factor_inputs("cause", "A factor, or a group, that causes this [parent]."),
        ]
        outputs = [output(sockets.Factors, "factor", "For what it causes, or for Causal Graph.")]
        return sockets.schema(cls, "Factor", inputs, outputs, reads_prompt=False)

    @classmethod
    def execute(
        cls, name: str, values: str, rules: str, hidden: bool, **causes: Any
    ) -> io.NodeOutput:
        from ..causal.graph import WiredFactor

        return io.NodeOutput((WiredFactor(name, values, rules, hidden, _wired_factors(causes)),))


class CausalFactorGroup(io.ComfyNode):
    """Puts factors on one wire, for when a node runs out of inputs."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = _factor_inputs("factor", "A factor or another group. No arrow is added.")
        outputs = [output(sockets.Factors, "factors", "All of them.")]
        return sockets.schema(cls, "Factor Group", inputs, outputs, reads_prompt=False)

    @classmethod
    def execute(cls, **factors: Any) -> io.NodeOutput:
        return io.NodeOutput(_wired_factors(factors))


class CounterfactualBound(io.ComfyNode):
    """How often a consequence should follow, and how often it did."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        query = (
            "An outcome, such as umbrella = yes. Empty asks about each consequence, and the "
            "outputs are then the first one's."
        )
        inputs = [
            sockets.Plan.Input("plan", tooltip="From Causal Plan or Backdoor Set."),
            text("query", query),
            optional(sockets.Judge, "judge", "Counts outcomes in the edits."),
            optional(io.Image, "edited", "The decoded edits, to count in."),
        ]
        outputs = [
            output(io.Float, "lower", "The least chance, from 0 to 1."),
            output(io.Float, "upper", "The greatest chance, from 0 to 1."),
            output(io.Image, "plot", "The bounds and the measured rates."),
            sockets.report_output(),
        ]
        title = "Counterfactual Bound"
        return sockets.schema(cls, title, inputs, outputs, reads_prompt=False, is_output_node=True)

    @classmethod
    def execute(
        cls, plan: Any, query: str, judge: Any = None, edited: Tensor | None = None
    ) -> io.NodeOutput:
        from ..causal.figures.plots import draw_bounds
        from ..causal.metrics.rates import measure_rates

        with advice("Wire the whole batch that was edited with this plan."):
            comparisons, report = measure_rates(complete_plan(plan), query, judge, edited)
        plot = as_picture(draw_bounds(comparisons))
        ends = (comparisons[0].lower, comparisons[0].upper) if comparisons else (0.0, 1.0)
        return io.NodeOutput(*ends, plot, report.markdown(), ui=report_ui(report, plot))


def _factor_inputs(prefix: str, tooltip: str) -> list[Any]:
    return [optional(sockets.Factors, f"{prefix}_{n}", tooltip) for n in range(1, 5)]


def _wired_factors(wires: Mapping[str, tuple[Any, ...]]) -> tuple[Any, ...]:
    """Return the factors on all of these wires, each once."""
    return tuple(dict.fromkeys(factor for _, wire in sorted(wires.items()) for factor in wire))
