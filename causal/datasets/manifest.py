"""manifest.jsonl: a line for each picture written, saying how it was made.

What decides a run's edits, and whether a line of a manifest is one of them.
"""

import errno
import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from filelock import FileLock, Timeout

from ..errors import CausalError
from ..graph import Facts, Graph, to_text
from ..migrations.manifests import migrated
from ..pictures.files import read_bytes, write_error, write_whole
from ..planning.making import change_of
from ..planning.planner import old_values
from ..planning.request import Request
from ..text.files import patiently

NAME, LOCK, VERSION = "manifest.jsonl", ".manifest.lock", 2
_LINE_START = b'{"version": '
_PARTIAL = f".{'[0-9a-f]' * 32}.partial"
"""What `write_whole` leaves if it is killed."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def graph_digest(graph: Graph) -> str:
    return digest(to_text(graph).encode())


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CausalError(f"{folder} is a file. Give --out a folder.")


def _stays_inside(name: str) -> bool:
    """A manifest may come from anybody."""
    return not PureWindowsPath(name).anchor and ".." not in PureWindowsPath(name).parts


def _is_torn(line: bytes) -> bool:
    """Whether a power cut came in the middle of this line. Its picture was never written."""
    if line.endswith(b"\n") or not _LINE_START.startswith(line[: len(_LINE_START)]):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


class Manifest:
    """Lines are appended, and a file's last one counts. Only their places are kept in memory."""

    def __init__(self, folder: Path, graph: Graph | None = None) -> None:
        self.path, self._graph = folder / NAME, graph
        _check_folder(folder)
        self._places: dict[str, int] = {}
        self._moved: dict[str, str] = {}
        self.copies: set[str] = set()
        """The copies of sources that any line names, even one that a newer has replaced."""
        self._superseded, self._was_added_to = 0, False
        self._torn_at: int | None = None
        for place, entry in self._read():
            self._note(entry, place)

    @classmethod
    @contextmanager
    def for_writing(cls, folder: Path, graph: Graph | None = None) -> Iterator["Manifest"]:
        """Refuses a second writer. At the end, lines that newer ones replaced are dropped."""
        _check_folder(folder)
        is_new, lock, manifest = not folder.exists(), FileLock(folder / LOCK), None
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise CausalError(
                f"Another run is writing to {folder}. Wait for it, or use another --out. To go "
                "faster, give one run --workers."
            ) from None
        except OSError as error:
            raise write_error(folder, error) from error
        try:
            manifest = cls(folder, graph)
            own = {folder / Path(name).parent for name in (*manifest.files, *manifest.copies)}
            for left in (file for each in {folder, *own} for file in each.glob(_PARTIAL)):
                with suppress(OSError):
                    left.unlink()
            yield manifest
            manifest._compact()
        finally:
            with suppress(OSError):  # Before its release, so that nobody locks a deleted file.
                Path(lock.lock_file).unlink()
            lock.release()
            if is_new and not (manifest and manifest._was_added_to):
                with suppress(OSError):
                    folder.rmdir()

    @property
    def files(self) -> Collection[str]:
        return self._places.keys()

    def entries(self) -> Iterator[dict[str, Any]]:
        return (entry for place, entry in self._read() if self._places.get(entry["file"]) == place)

    def file_of(self, slot: str) -> str:
        """Where the edit that was made for this name lies."""
        return self._moved.get(slot, slot)

    def line_of(self, file: str) -> dict[str, Any]:
        """Empty if there is none."""
        if file not in self._places:
            return {}
        with self.path.open("rb") as lines:
            lines.seek(self._places[file])
            return self._entry(0, lines.readline())

    def entry_of(self, file: str) -> dict[str, Any]:
        """A file's line. It is empty if the file is gone or has changed since."""
        entry, path = self.line_of(file), self.path.parent / file
        is_same = entry and path.is_file() and entry.get("sha256") == digest(read_bytes(path))
        return entry if is_same else {}

    def add(self, entry: dict[str, Any]) -> None:
        """The line is written whole, or not at all."""
        self._was_added_to = True
        line = (json.dumps({"version": VERSION} | entry) + "\n").encode()
        try:
            with patiently(lambda: self.path.open("a+b", buffering=0)) as file:
                if self._torn_at is not None:
                    file.truncate(self._torn_at)
                    self._torn_at = None
                end = file.seek(0, os.SEEK_END)
                file.seek(max(end - 1, 0))
                lead = b"" if file.read(1) in (b"", b"\n") else b"\n"
                try:
                    if file.write(lead + line) < len(lead + line):
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(end)
                    raise
        except OSError as error:
            if not self._places:
                self.path.unlink(missing_ok=True)
            raise write_error(self.path, error) from error
        self._note(entry, end + len(lead))

    def _note(self, entry: dict[str, Any], place: int) -> None:
        file, slot = entry["file"], entry.get("slot", entry["file"])
        self._superseded += self._places.get(earlier := self.file_of(slot)) is not None
        if earlier != file:
            self._places.pop(earlier, None)
            self._moved[slot] = file
        self._places[file] = place
        self.copies.update(filter(None, [entry.get("source_copy")]))

    def _compact(self) -> None:
        if self._superseded:
            with suppress(CausalError):  # If another program holds it open, it is right as it is.
                write_whole(self.path, self._last_lines())

    def _last_lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as lines:
            for place in sorted(self._places.values()):
                lines.seek(place)
                yield lines.readline()

    def _read(self) -> Iterator[tuple[int, dict[str, Any]]]:
        place = 0
        try:
            with self.path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if _is_torn(line):
                        self._torn_at = place
                    elif line.strip():
                        yield place, self._entry(number, line)
                    place += len(line)
        except FileNotFoundError:
            return
        except OSError as error:
            raise CausalError(f"{self.path} cannot be read: {error.strerror}.") from error

    def _entry(self, number: int, line: bytes) -> dict[str, Any]:
        try:
            entry = json.loads(line.decode("utf-8-sig", "replace"))
            names = entry["file"], entry.get("source_copy", ""), entry.get("split", "")
            if all(map(_stays_inside, names)) and entry["version"] <= VERSION:
                return migrated(entry, self._graph)
        except (ValueError, KeyError, TypeError):
            pass
        raise CausalError(
            f"{self.path}, line {number}, is not an entry that this version of causal-edit "
            "can read. Mend or delete that line, or use another --out."
        )


NOT_COMPARED = ("source", "stated", "unguided")
"""The first is only a name, the second compares by meaning, and the last follows from the model."""


@dataclass(frozen=True)
class Recipe:
    request: Request
    fields: Mapping[str, Any]
    """The options in force, and digests of the other inputs, as every line of the run has them."""

    def of(self, source_sha256: str, own_facts: Facts) -> dict[str, Any]:
        """The start of a line for one source."""
        stated = {**self.request.typed_facts, **own_facts}
        return {"source_sha256": source_sha256, "stated": stated, **self.fields}

    def differences(self, wanted: Mapping[str, Any], entry: Mapping[str, Any]) -> list[str]:
        """How an entry's edit is not the wanted one. Facts and changes compare by their meaning."""
        # Where the weights are known, they say more than the model's name.
        ignored = {*NOT_COMPARED, "model" if entry.get("weights") else "weights"}
        names = [name for name in wanted if name not in ignored and entry.get(name) != wanted[name]]
        found = [_difference(name, entry.get(name)) for name in names]
        return found or self._other_question(wanted["stated"], entry)

    def _other_question(self, stated: Facts, entry: Mapping[str, Any]) -> list[str]:
        try:
            change = change_of(self.request, entry["picture"], entry["facts"])
        except CausalError:
            change = {}
        if change != entry["change"]:
            return ["another change"]
        implied = old_values(self.request.world.graph, change)
        return [] if {**implied, **stated} == {**implied, **entry["stated"]} else ["other facts"]


def _difference(name: str, value: object) -> str:
    if name == "weights" or name.endswith("_sha256"):
        return "other weights" if name == "weights" else f"another {name.removesuffix('_sha256')}"
    if isinstance(value, list):
        return f"{name} {', '.join(value)}"
    if name in ("within", "place"):
        return "another box or mask" if name == "within" else "other places"
    return f"no {name}" if value in (None, "") else f"{name} {value}"
