"""Lines of manifest version 1, as version 2 has them."""

import hashlib
from pathlib import PureWindowsPath
from typing import Any

from ..graph import Graph, to_text

_LEFT_OUT = {
    "depth": "off",
    "unguided": 0.0,
    "judge": None,
    "retries": 0,
    "absent": "",
    "verdict": "not checked",
    "faults": "",
    "summary": "",
    "seen": {},
    "attempt": 0,
    "weights": None,
}
"""What a line means by not having these fields."""


def migrated(line: dict[str, Any], graph: Graph | None) -> dict[str, Any]:
    """`graph` is that of the run which reads the line, if it has one."""
    if line["version"] > 1:
        return line
    entry: dict[str, Any] = _LEFT_OUT | line | {"version": 2}
    entry["verdict"] = entry.pop("checkable_verdict", entry["verdict"])
    entry["model"] = entry["model"] or "digits"
    for field in ("source", "model", "judge"):  # They were paths, as typed.
        entry[field] = entry[field] and PureWindowsPath(entry[field]).name
    if "stated" in line:  # Only a data set's lines had it.
        stem, ending = line["file"].rpartition("_")[0], PureWindowsPath(line["source"]).suffix
        return entry | {"source_copy": f"sources/{stem}{ending}"}
    # The others' digest was of the graph with any values that only the facts or the change name.
    if graph and _digest(graph.with_values(line["facts"], line["change"])) == line["graph_sha256"]:
        entry["graph_sha256"] = _digest(graph)
    return entry | {"stated": line["facts"]}


def _digest(graph: Graph) -> str:
    return hashlib.sha256(to_text(graph).encode()).hexdigest()
