"""manifest.jsonl: a line for each picture written, saying how it was made."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..errors import CausalError
from ..pictures.files import read_bytes, write_whole

NAME, VERSION = "manifest.jsonl", 1
LEFT_OUT = {"depth": "off", "unguided": 0.0, "judge": None, "retries": 0}
"""What a line from version 0.1 means by not having these fields."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        if folder.exists() and not folder.is_dir():
            raise CausalError(f"{folder} is a file. Give --out a folder.")
        text = read_bytes(self.path).decode("utf-8-sig", "replace") if self.path.exists() else ""
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        self.entries = {entry["file"]: entry for entry in (self._entry(*line) for line in lines)}

    def entry_of(self, file: str) -> dict[str, Any]:
        """A file's entry. It is empty if the file is gone or has changed since."""
        entry, path = self.entries.get(file, {}), self.path.with_name(file)
        intact = entry and path.is_file() and entry.get("sha256") == digest(read_bytes(path))
        return entry if intact else {}

    def holds(self, recipe: dict[str, Any]) -> bool:
        """Whether this very recipe made the file that is there now."""
        return (LEFT_OUT | recipe).items() <= (LEFT_OUT | self.entry_of(recipe["file"])).items()

    def begun_without_depth(self, question: dict[str, Any]) -> dict[str, Any] | None:
        """A line for this very question from a run that version 0.1 began, if there is one."""
        lines = (entry for entry in self.entries.values() if "depth" not in entry)
        return next((entry for entry in lines if question.items() <= entry.items()), None)

    def add(self, entry: dict[str, Any]) -> None:
        self.entries[entry["file"]] = {"version": VERSION} | entry
        lines = (json.dumps(each) + "\n" for each in self.entries.values())
        write_whole(self.path, "".join(lines).encode())

    def _entry(self, number: int, line: str) -> dict[str, Any]:
        try:
            entry = json.loads(line)
            valid = isinstance(entry["file"], str) and entry["version"] <= VERSION
        except (ValueError, KeyError, TypeError):
            valid = False
        if not valid:
            raise CausalError(
                f"{self.path}, line {number}, is not an entry that this version of causal-edit "
                "wrote. Mend or delete that line, or use another --out."
            )
        return entry
