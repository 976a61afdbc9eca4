"""A run's folder as a data set of pairs, in the layout of Hugging Face's imagefolder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..graph import Facts, Graph
from ..pictures.files import read_bytes, write_whole
from .sources import SourceFile

LABELS, SOURCES = "metadata.jsonl", "sources"
_OWN_COLUMNS = ("image", "source", "verdict", "variation", "prompt")


def write_data_set(
    folder: Path, graph: Graph, made: Iterable[tuple[SourceFile, list[dict[str, Any]]]]
) -> None:
    """Each source is copied in, so that the folder is whole by itself."""
    visible = [name for name, factor in graph.factors.items() if not factor.hidden]
    columns = {name: f"{name}_label" if _is_taken(name) else name for name in visible}

    def labels(values: Facts, prefix: str = "") -> dict[str, str | float | None]:
        numbers = {name: float(v) for name, v in values.items() if graph.factors[name].scale}
        return {prefix + c: numbers.get(name, values.get(name)) for name, c in columns.items()}

    def lines() -> Iterator[bytes]:
        for source, entries in (pair for pair in made if pair[1]):
            copy, data = f"{SOURCES}/{source.stem}{source.path.suffix}", read_bytes(source.path)
            if not (folder / copy).is_file() or read_bytes(folder / copy) != data:
                write_whole(folder / copy, data)
            for entry in entries:
                row = {
                    "file_name": entry["file"],
                    "source_file_name": copy,
                    **labels(entry["expected"]),
                    **labels(entry["facts"], "source_"),
                    "variation": entry["variation"],
                    "prompt": entry["target_prompt"],
                    "verdict": entry["checkable_verdict"],
                }
                yield f"{json.dumps(row)}\n".encode()

    write_whole(folder / LABELS, lines())


def _is_taken(name: str) -> bool:
    return (
        name in _OWN_COLUMNS
        or name.startswith("source_")
        or name.endswith(("file_name", "file_names"))
    )
