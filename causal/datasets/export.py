"""A run's folder as a data set of pairs, in the layout of Hugging Face's imagefolder."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import CausalError
from ..graph import Facts, Graph
from ..pictures.encoding import without_place
from ..pictures.files import read_bytes, write_whole
from ..pictures.listing import pictures_in
from .manifest import Manifest, digest, graph_digest

LABELS, SOURCES = "metadata.jsonl", "sources"
_OWN_COLUMNS = ("image", "source", "verdict", "variation", "prompt")
_SPLIT_WORD = re.compile(
    r"(?<![^-._ 0-9])(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)"
    r"(?![^-._ 0-9])"
)


def without_split_words(stem: str) -> str:
    """The `datasets` library takes steam_train.png for a whole split, but not steam_Train.png."""
    return _SPLIT_WORD.sub(lambda word: word[0].title(), stem)


class DataSet:
    """The copies of the sources, which make the folder whole by itself, and the labels."""

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        self._manifest, self._graph, self._folder = manifest, graph, manifest.path.parent
        copied = (entry for entry in manifest.entries() if "source_copy" in entry)
        self.copies = {entry["source_copy"]: entry["source_sha256"] for entry in copied}
        """The digest of the source behind each."""

    def check_folder(self, metadata: Path | None) -> None:
        """Refuse a folder in which the labels or the copies could replace somebody's own."""
        labels, sources = self._folder / LABELS, self._folder / SOURCES
        if labels.exists() and (not self.copies or (metadata and labels.samefile(metadata))):
            raise CausalError(f"The data set's labels would replace {labels}. Use another --out.")
        for file in pictures_in(sources) if sources.exists() else ():
            if f"{SOURCES}/{file.name}" not in self.copies:
                raise CausalError(
                    f"A data set copies its sources into {sources}, which already holds "
                    f"{file.name}. Use another --out."
                )

    def copy_of(self, stem: str, data: bytes, path: Path) -> tuple[str, bytes]:
        """The name and the bytes of a source's copy. Other pairs keep theirs if it has changed."""
        (copy, ending), sha256 = without_place(data, path), digest(data)
        name = f"{SOURCES}/{stem}{ending}"
        if self.copies.setdefault(name, sha256) != sha256:
            name = f"{SOURCES}/{stem}-{sha256[:8]}{ending}"
        return name, copy

    def write_labels(self) -> None:
        """Every pair in the folder keeps a row, whichever run made it."""
        path, ours = self._folder / LABELS, graph_digest(self._graph)
        before = read_bytes(path) if path.exists() else b""
        rows, columns = dict(_rows_in(before, path)), _columns(self._graph)
        for entry in map(self._manifest.entry_of, self._manifest.files):
            if "source_copy" in entry and entry["graph_sha256"] == ours:
                rows[entry["file"]] = f"{json.dumps(self._row(entry, columns))}\n".encode()
        lines = b"".join(row for file, row in rows.items() if (self._folder / file).exists())
        if lines != before:
            write_whole(path, lines)

    def _row(self, entry: dict[str, Any], columns: dict[str, str]) -> dict[str, Any]:
        def labels(values: Facts, prefix: str = "") -> dict[str, str | float | None]:
            numbers = {n: float(v) for n, v in values.items() if self._graph.factors[n].scale}
            return {prefix + c: numbers.get(name, values.get(name)) for name, c in columns.items()}

        return {
            "file_name": entry["file"],
            "source_file_name": entry["source_copy"],
            **labels(entry["expected"]),
            **labels(entry["facts"], "source_"),
            "variation": entry["variation"],
            "prompt": entry["target_prompt"],
            "verdict": entry["verdict"],
        }


def _rows_in(labels: bytes, path: Path) -> Iterator[tuple[str, bytes]]:
    for number, line in enumerate(labels.splitlines(), 1):
        try:
            if line.strip():
                yield str(json.loads(line)["file_name"]), line + b"\n"
        except (ValueError, KeyError, TypeError):
            raise CausalError(
                f"{path}, line {number}, is not a row of labels. Mend or delete that line, and "
                "run again: the edits are kept."
            ) from None


def _columns(graph: Graph) -> dict[str, str]:
    """Each visible factor's column. Its value before the edit is under source_ and the same."""
    visible = [name for name, factor in graph.factors.items() if not factor.hidden]
    columns = {name: name for name in visible if not _is_reserved(name)}
    for name in (name for name in visible if name not in columns):
        column = f"{name}_label"
        while not _both(columns.values()).isdisjoint(_both([column])):
            column += "_label"
        columns[name] = column
    return {name: columns[name] for name in visible}


def _both(columns: Iterable[str]) -> set[str]:
    return {prefix + column for column in columns for prefix in ("", "source_")}


def _is_reserved(name: str) -> bool:
    return (
        name in _OWN_COLUMNS
        or name.startswith("source_")
        or name.endswith(("file_name", "file_names"))
    )
