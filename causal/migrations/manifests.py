"""Migrates the manifests and data sets of earlier releases as they are opened."""

import hashlib
from pathlib import PureWindowsPath
from typing import Any

from ..graph import Graph, to_text

_VERSION_1_DEFAULTS = {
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


def migrate_entry(entry: dict[str, Any], graph: Graph | None) -> dict[str, Any]:
    """Return a manifest entry in today's form. `graph` is that of the run that reads it, if any."""
    if entry["version"] < 2:
        entry = _from_version_1(entry, graph)
    if "source_copy" in entry:  # Early data sets did not keep the metadata's other columns.
        entry.setdefault("columns", {})
    entry.setdefault("candidates", 1)
    return entry


def _from_version_1(line: dict[str, Any], graph: Graph | None) -> dict[str, Any]:
    entry: dict[str, Any] = _VERSION_1_DEFAULTS | line | {"version": 2}
    entry["verdict"] = entry.pop("checkable_verdict", entry["verdict"])
    entry["model"] = entry["model"] or "digits"
    for field in ("source", "model", "judge"):  # They were paths, as typed.
        entry[field] = entry[field] and PureWindowsPath(entry[field]).name
    if "stated" in line:  # Only a data set's lines had it.
        # The edit of in/train/a.png was train-a_0.png, which shows that its name is train/a.png.
        stem, source = line["file"].rpartition("_")[0], PureWindowsPath(line["source"])
        for start in range(len(source.parts)):
            if "-".join(source.parts[start:]).casefold() == (stem + source.suffix).casefold():
                entry["source"] = "/".join(source.parts[start:])
        return entry | {"source_copy": f"sources/{stem}{source.suffix}"}
    # The others' digest was of the graph with any values that only the facts or the change name.
    if graph and _digest(graph.with_values(line["facts"], line["change"])) == line["graph_sha256"]:
        entry["graph_sha256"] = _digest(graph)
    return entry | {"stated": line["facts"]}


def _digest(graph: Graph) -> str:
    return hashlib.sha256(to_text(graph).encode()).hexdigest()
