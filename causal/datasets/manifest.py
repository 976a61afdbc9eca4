"""manifest.jsonl, which has an entry for each picture that a run wrote, saying how it was made."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import CausalError
from ..graph import Graph, to_text
from ..migrations.manifests import migrate_entry
from ..pictures.files import atomic_write, read_bytes, write_error
from ..text.files import retry_if_locked

Entry = dict[str, Any]

_VERSION = 2
_LINE_START = b'{"version": '
_PARTIAL_FILES = f".{'[0-9a-f]' * 32}.partial"  # What an interrupted atomic write leaves behind.
_ESCAPING_PATH = re.compile(r"^[/\\]|^.:|(^|[/\\])\.\.([/\\]|$)", re.DOTALL)  # On any system.


def digest(data: bytes) -> str:
    """Return the SHA-256 of the data, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def graph_digest(graph: Graph) -> str:
    """Return the SHA-256 of the graph's canonical text."""
    return digest(to_text(graph).encode())


def slot_of(entry: Entry) -> str:
    """Return the name that an edit's source and variation give it.

    Its file has that name too, unless it was moved to another class folder or to failed/.
    """
    return entry.get("slot") or entry["file"]


class Manifest:
    """An append-only log in which a file's last entry counts. Only offsets are kept in memory."""

    def __init__(self, folder: Path, graph: Graph | None = None) -> None:
        self.folder, self.path, self._graph = folder, folder / "manifest.jsonl", graph
        self.copies: dict[str, str] = {}  # For each source's copy in a data set, its digest.
        self.splits: set[str] = set()  # Those of its pairs. "" stands for no split.
        self._offsets: dict[str, int] = {}  # By file.
        self._moved_files: dict[str, str] = {}  # By slot.
        self._has_stale_lines = self._was_written = False
        self._torn_offset: int | None = None
        for offset, entry in self._read():
            self._index(entry, offset)

    @classmethod
    @contextmanager
    def for_writing(cls, folder: Path, graph: Graph | None = None) -> Iterator["Manifest"]:
        """Open the manifest as its only writer, and drop its stale lines on closing."""
        if folder.exists() and not folder.is_dir():
            raise CausalError(f"{folder} is a file. Give --out a folder.")
        is_new, lock, manifest = not folder.exists(), FileLock(folder / ".manifest.lock"), None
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
            used = {folder / Path(name).parent for name in (*manifest.files, *manifest.copies)}
            for partial in (file for each in {folder, *used} for file in each.glob(_PARTIAL_FILES)):
                with suppress(OSError):
                    partial.unlink()
            yield manifest
            if manifest._has_stale_lines:
                with suppress(CausalError):  # If another program holds it open, it is still valid.
                    atomic_write(manifest.path, manifest._current_lines())
        finally:
            with suppress(OSError):  # Before the release, so that nobody locks a deleted file.
                Path(lock.lock_file).unlink()
            lock.release()
            if is_new and not (manifest and manifest._was_written):
                with suppress(OSError):
                    folder.rmdir()

    @property
    def files(self) -> Collection[str]:
        """The edits' paths, relative to the folder."""
        return self._offsets.keys()

    def entries(self) -> Iterator[Entry]:
        """Stream each file's current entry from disk."""
        return (entry for at, entry in self._read() if self._offsets.get(entry["file"]) == at)

    def pairs(self) -> Iterator[Entry]:
        """Stream the entries that are pairs of a data set: those with a copy of their source."""
        return (entry for entry in self.entries() if "source_copy" in entry)

    def file_in_slot(self, slot: str) -> str:
        """Return the path at which a slot's edit now lies."""
        return self._moved_files.get(slot, slot)

    def entry(self, file: str) -> Entry:
        """Return a file's entry, or {} if it has none."""
        if file not in self._offsets:
            return {}
        with self.path.open("rb") as lines:
            lines.seek(self._offsets[file])
            return self._parse(0, lines.readline())

    def verified_entry(self, file: str) -> Entry:
        """Return a file's entry, or {} if the file is missing or no longer has that digest."""
        return entry if (entry := self.entry(file)) and self.is_intact(entry) else {}

    def is_intact(self, entry: Entry) -> bool:
        """Whether an entry's file exists, and still has its digest."""
        path = self.folder / entry["file"]
        return path.is_file() and entry.get("sha256") == digest(read_bytes(path))

    def add(self, entry: Entry) -> None:
        """Append an entry and flush it to disk. If that fails, no part of it is left."""
        self._was_written = True
        line = (json.dumps({"version": _VERSION} | entry) + "\n").encode()
        try:
            with retry_if_locked(lambda: self.path.open("a+b", buffering=0)) as file:
                if self._torn_offset is not None:
                    file.truncate(self._torn_offset)
                    self._torn_offset = None
                end = file.seek(0, os.SEEK_END)
                file.seek(max(end - 1, 0))
                newline = b"" if file.read(1) in (b"", b"\n") else b"\n"
                try:
                    if file.write(newline + line) < len(newline + line):
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(end)
                    raise
        except OSError as error:
            if not self._offsets:
                self.path.unlink(missing_ok=True)
            raise write_error(self.path, error) from error
        self._index(entry, end + len(newline))

    def _index(self, entry: Entry, offset: int) -> None:
        file, slot = entry["file"], slot_of(entry)
        previous_file = self.file_in_slot(slot)
        self._has_stale_lines |= previous_file in self._offsets
        if previous_file != file:
            self._offsets.pop(previous_file, None)
            self._moved_files[slot] = file
        self._offsets[file] = offset
        if "source_copy" in entry:
            self.copies[entry["source_copy"]] = entry.get("source_sha256", "")
            self.splits.add(entry.get("split", ""))

    def _current_lines(self) -> Iterator[bytes]:
        # A line stays for every copy, or the next run would take that file for the user's own.
        by_copy = {entry["source_copy"]: at for at, entry in self._read() if "source_copy" in entry}
        with self.path.open("rb") as lines:
            for offset in sorted({*self._offsets.values(), *by_copy.values()}):
                lines.seek(offset)
                yield lines.readline()

    def _read(self) -> Iterator[tuple[int, Entry]]:
        offset = 0
        try:
            with suppress(FileNotFoundError), self.path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if _is_torn(line):
                        self._torn_offset = offset
                    elif line.strip():
                        yield offset, self._parse(number, line)
                    offset += len(line)
        except OSError as error:
            raise CausalError(f"{self.path} cannot be read: {error.strerror}.") from error

    def _parse(self, number: int, line: bytes) -> Entry:
        with suppress(ValueError, KeyError, TypeError):
            entry = json.loads(line.decode("utf-8-sig", "replace"))
            # A manifest may come from anybody, so its paths must stay inside its folder.
            names = entry["file"], entry.get("source_copy", ""), entry.get("split", "")
            if not any(map(_ESCAPING_PATH.search, names)) and entry["version"] <= _VERSION:
                return migrate_entry(entry, self._graph)
        raise CausalError(
            f"{self.path}, line {number}, is not an entry that this version of causal-edit "
            "can read. Mend or delete that line, or use another --out."
        )


def _is_torn(line: bytes) -> bool:
    """Whether a crash cut this line short. If so, its picture was never written."""
    if line.endswith(b"\n") or not _LINE_START.startswith(line[: len(_LINE_START)]):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False
