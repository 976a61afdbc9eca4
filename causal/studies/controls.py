"""An audit's control: each source edited there and back.

It then shows what it showed before, with all that the editor leaves behind. A null edit would not
do, since ours returns the very pixels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..datasets.card import graph_file
from ..errors import CausalError
from ..graph import Graph, read_graph
from ..graph.names import MAX_TEXT
from ..inference import World
from ..models.model import Model
from ..pictures.decoding import read_source
from ..pictures.encoding import png
from ..pictures.files import read_bytes, write_whole
from ..pictures.source import Source
from ..pipeline.edit import edit_sources
from ..pipeline.options import Options
from ..planning.request import Request
from ..soundness.judging.judge import Judge
from ..text.files import read_text

CONTROLS = ".controls"
"""Hidden, so that no loader takes them for data."""
AT_ONCE = 16


def control_file(folder: Path, entry: dict[str, Any]) -> Path:
    return folder / CONTROLS / f"{Path(entry['sha256']).name[:24]}.png"


def make_controls(
    folder: Path,
    entries: Sequence[dict[str, Any]],
    model: Model,
    judge: Judge | None,
    graph: Graph | None,
) -> None:
    """Each is kept for later audits. One that fails its check is not."""
    if any(entry.get("weights") not in (None, "", model.weights()) for entry in entries):
        raise CausalError(
            f"The data set was made with other weights, named {entries[0]['model']}. A control "
            "needs the same editor, so give that model."
        )
    groups: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        alike = entry["graph_sha256"], entry["scene"], _back(entry), _options(entry)
        groups.setdefault(repr(alike), []).append(entry)
    with tqdm(desc="Controls", total=len(entries), unit="picture", disable=None) as bar:
        for group in groups.values():
            first = group[0]
            world = World(graph or _stored_graph(folder, first))
            request = Request(
                world, "", _back(first), first["scene"], 1, first["seed"], "likeliest"
            )
            for start in range(0, len(group), AT_ONCE):
                some = group[start : start + AT_ONCE]
                sources = list(_edits_as_sources(folder, some))
                for made in edit_sources(model, request, sources, _options(first), judge):
                    if made.verdict is None or made.verdict.outcome() != "fail":
                        write_whole(control_file(folder, some[made.edit.picture]), png(made))
                    bar.update()


def _back(entry: dict[str, Any]) -> dict[str, str]:
    """The old values of the change, and of each consequence whose old value is known."""
    moved = {*entry["change"], *entry["drawn"]} | (entry["facts"].keys() - entry["expected"].keys())
    return {name: old for name, old in entry["facts"].items() if name in moved}


def _options(entry: dict[str, Any]) -> Options:
    names = {each.name for each in fields(Options)} - {"seed", "settings", "again"}
    return Options(**{name: entry[name] for name in names if entry.get(name) is not None})


def _edits_as_sources(folder: Path, entries: Sequence[dict[str, Any]]) -> Iterator[Source]:
    for entry in entries:
        path = folder / entry["file"]
        source = read_source(read_bytes(path), path)
        unknown = {n: v for n, v in entry["facts"].items() if n not in entry["expected"]}
        boxes = {subject: tuple(box) for subject, box in entry.get("boxes", {}).items()}
        yield replace(source, facts=unknown | entry["expected"], within=boxes)


def _stored_graph(folder: Path, entry: dict[str, Any]) -> Graph:
    if not (path := graph_file(folder, entry["graph_sha256"])).is_file():
        raise CausalError("A control needs the graph, which this data set lacks. Give --graph.")
    return read_graph(read_text(path, "The data set's graph", 4 * MAX_TEXT))
