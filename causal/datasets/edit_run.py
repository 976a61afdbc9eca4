"""The one writer of a run: it finds what is missing, and saves what the workers make."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CausalError
from ..pictures.files import read_bytes, without_place, write_whole
from ..pictures.listing import real_path
from ..text.phrasing import listed
from .export import DataSet
from .layout import FolderLayout, set_apart
from .manifest import Manifest, Recipe, digest
from .pools import Pool, in_batches
from .sources import SourceFile
from .worker import FileJob, Made, Remark

LONGEST_NAME = 255
"""In bytes, on most file systems."""


class _Copy(NamedTuple):
    """Of a source that waits for an edit. None is written until the manifest names it."""

    source: SourceFile
    stem: str
    data: bytes
    ending: str


@dataclass
class EditRun:
    manifest: Manifest
    recipe: Recipe
    layout: FolderLayout
    data_set: DataSet | None
    inputs: Collection[Path]
    """The real paths of the files that are read, and so never written."""
    may_replace: bool
    warn: Callable[[str], object]
    skip: Callable[[str], object]
    written: int = 0
    done_before: int = 0
    _slots: list[str] = field(default_factory=list)
    _copies: dict[str, _Copy] = field(default_factory=dict)
    """By slot."""

    @property
    def files(self) -> list[str]:
        """The edits of this run, made now or before."""
        return list(map(self.manifest.file_of, self._slots))

    def edit(self, sources: Iterable[SourceFile], pool: Pool, at_once: int) -> None:
        for result in pool.results(in_batches(self._jobs(sources), at_once)):
            if isinstance(result, Remark):
                (self.skip if result.skips else self.warn)(result.text)
                for slot in result.slots:
                    self._copies.pop(slot, None)
            else:
                self._save(result)
            del result  # Or it would still be held while the next one is made.

    def _save(self, made: Made) -> None:
        entry, slot = made.entry, made.entry["file"]
        earlier = self.manifest.file_of(slot)
        if copy := self._copies.pop(slot, None):
            entry = self._in_data_set(entry, copy)
        path = self._folder / entry["file"]
        if entry["file"] not in (slot, earlier) and path.exists():
            self.skip(f"The edit of {entry['source']} would replace {path}. Move that file.")
            return
        is_superseded = earlier != entry["file"] and self.manifest.entry_of(earlier)
        # The entry goes first: after a crash, an entry with no file is simply made again.
        self.manifest.add(entry)
        if copy and not (self._folder / entry["source_copy"]).exists():
            write_whole(self._folder / entry["source_copy"], copy.data)
        write_whole(path, made.data)
        if is_superseded:
            with suppress(OSError):
                (self._folder / earlier).unlink()
        self._slots.append(slot)
        self.written += 1

    def _in_data_set(self, entry: dict[str, Any], copy: _Copy) -> dict[str, Any]:
        assert self.data_set is not None
        slot, entry = entry["file"], set_apart(entry) | self.layout.described(copy.source, entry)
        file, stem = self.layout.file_of(slot, entry), self.layout.copy_stem(copy.stem, entry)
        name = self.data_set.copy_name(stem, copy.ending, entry["source_sha256"])
        placed = {"file": file, "source_copy": name, "columns": dict(copy.source.columns)}
        return entry | placed | ({} if file == slot else {"slot": slot})

    def _jobs(self, sources: Iterable[SourceFile]) -> Iterator[FileJob]:
        for source in sources:
            try:
                job = self._job(source)
            except CausalError as error:
                self.skip(str(error))
                continue
            if job.missing:
                yield job

    def _job(self, source: SourceFile) -> FileJob:
        stem, data = self.layout.stem(source), read_bytes(source.path)
        wanted = self.recipe.of(digest(data), source.stated) | {"source": source.name}
        names = [f"{stem}_{variation}.png" for variation in range(self.recipe.request.variations)]
        if len(Path(names[-1]).name.encode(errors="replace")) > LONGEST_NAME:
            raise CausalError(f"{source.path} has too long a name for its edits. Shorten it.")
        entries = [self._finished(self.manifest.file_of(name), wanted, source) for name in names]
        done = {variation: entry for variation, entry in enumerate(entries) if entry}
        self.done_before += len(done)
        self._slots += [names[variation] for variation in done]
        missing = {at: {"file": name} | wanted for at, name in enumerate(names) if at not in done}
        if self.data_set is not None:
            for entry in done.values():
                self._refresh(entry, source, data)
            if missing:
                copy = _Copy(source, stem, *without_place(data, source.path))
                self._copies |= {names[at]: copy for at in missing}
        # Further variations of a picture are drawn together with those that it has.
        key = next((entry["picture"] for entry in done.values()), source.key)
        return FileJob(source._replace(key=key), data, missing, {k: done[k]["drawn"] for k in done})

    def _finished(self, name: str, wanted: dict[str, Any], source: SourceFile) -> dict[str, Any]:
        """The entry of this edit if it is there, or nothing if it may be written."""
        path = self._folder / name
        is_foreign = path.exists() and name not in self.manifest.files
        # Among the inputs, a file that this run does not read may still be somebody's source.
        if real_path(path) in self.inputs or (is_foreign and self._is_among_inputs):
            raise CausalError(
                f"The edit of {source.path} would replace {path}, which may be an input. Use "
                "another --out."
            )
        entry = self.manifest.entry_of(name)
        differences = entry and self.recipe.differences(wanted, entry)
        if entry and not differences:
            return entry
        if path.exists() and not self.may_replace:
            how = f": it was made with {listed(differences)}" if differences else ""
            raise CausalError(
                f"{path} exists, and is not this edit of {source.path}{how}. Use another --out, "
                "or add --replace."
            )
        return {}

    def _refresh(self, entry: dict[str, Any], source: SourceFile, data: bytes) -> None:
        """A finished pair gets back a lost copy, and takes the columns as they are now."""
        if "source_copy" not in entry:
            return
        if not (path := self._folder / entry["source_copy"]).exists():
            write_whole(path, without_place(data, source.path)[0])
        if source.columns and json.dumps(entry.get("columns")) != json.dumps(source.columns):
            self.manifest.add(entry | {"columns": source.columns})

    @property
    def _folder(self) -> Path:
        return self.manifest.path.parent

    @cached_property
    def _is_among_inputs(self) -> bool:
        folder = real_path(self._folder)
        return self.data_set is not None or any(path.parent == folder for path in self.inputs)
