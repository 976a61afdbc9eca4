from typing import Any

from comfy_api.latest import io

from ..causal.errors import CausalError
from ..causal.pictures.tensors import as_picture
from ..causal.planning.scenes import SCENES
from . import sockets
from .host.display import shown
from .host.files import table_files, table_path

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
