"""Runs edits over files: finds which are still to make, and saves what the workers return."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import CausalError
from ..pictures.files import atomic_write, read_bytes, strip_private_metadata
from ..pictures.listing import real_path
from ..planning.planner import implied_old_values, resolve_change
from ..planning.request import Request
from ..text.phrasing import join_and
from .layout import FolderLayout
from .manifest import Entry, Manifest, digest
from .metadata import Notify
from .pools import Pool, in_batches
from .sources import SourceFile
from .worker import FileJob, Made, Remark

_MAX_NAME_BYTES = 255  # On most file systems.
# In turn: only a name, compared by meaning, follows from the model, and shows in the graph.
_UNCOMPARED_FIELDS = ("source", "stated", "unguided", "planner")


@dataclass
class EditRun:
    """The only writer of a run's folder. It skips the edits that an earlier run finished."""

    manifest: Manifest
    request: Request
    recipe: Entry  # The fields that all entries share: options, and digests of the other inputs.
    layout: FolderLayout
    inputs: Collection[Path]  # The real paths of the files that are read, and so never written.
    may_replace: bool
    warn: Notify
    skip: Notify
    plan_for: Callable[[SourceFile, bytes, Entry], tuple[Request, Entry]] | None = None
    """Gives a source its own request and fields, from its data and any earlier entry."""
    written: int = 0
    done_before: int = 0
    _slots: list[str] = field(default_factory=list)
    # By slot: the source, and the data and suffix of its copy, which is written after its entry.
    _copies: dict[str, tuple[SourceFile, bytes, str]] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """The paths of this run's edits, whether they were made now or before."""
        return list(map(self.manifest.file_in_slot, self._slots))

    def edit(self, sources: Iterable[SourceFile], pool: Pool, batch_size: int) -> None:
        """Make and save each source's missing variations. A bad source is reported and skipped."""
        for result in pool.results(in_batches(self._jobs(sources), batch_size)):
            if isinstance(result, Remark):
                (self.skip if result.skips else self.warn)(result.text)
                for slot in result.slots:
                    self._copies.pop(slot, None)
            else:
                self._save(result)
            del result  # Or it would still be held while the next one is made.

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
        slots = [f"{stem}_{at}{self.layout.ending}" for at in range(self.request.variations)]
        request, own = self.request, dict[str, Any]()
        if self.plan_for:
            earlier = self.manifest.entry(self.manifest.file_in_slot(slots[0]))
            request, own = self.plan_for(source, data, earlier)
        stated = {**request.typed_facts, **source.stated}
        wanted = {"source_sha256": digest(data), "stated": stated, **self.recipe, **own}
        wanted["source"] = source.name
        if len(Path(slots[-1]).name.encode(errors="replace")) > _MAX_NAME_BYTES:
            raise CausalError(f"{source.path} has too long a name for its edits. Shorten it.")
        entries = [self._finished_entry(slot, wanted, source, request) for slot in slots]
        done = {variation: entry for variation, entry in enumerate(entries) if entry}
        self.done_before += len(done)
        self._slots += [slots[variation] for variation in done]
        missing = {at: {"file": slot} | wanted for at, slot in enumerate(slots) if at not in done}
        for entry in done.values():
            self._refresh_pair(entry, source, data)
        if missing and self.layout.is_data_set:
            copy = source, *strip_private_metadata(data, source.path)
            self._copies |= {slots[variation]: copy for variation in missing}
        # Further variations of a picture are drawn with the key of those that it already has.
        key = next((entry["picture"] for entry in done.values()), source.key)
        drawn = {variation: entry["drawn"] for variation, entry in done.items()}
        return FileJob(source._replace(key=key), data, missing, drawn, request if own else None)

    def _finished_entry(
        self, slot: str, wanted: Entry, source: SourceFile, request: Request
    ) -> Entry:
        """Return the entry if this edit is finished, or {} if its file may be written."""
        file = self.manifest.file_in_slot(slot)
        path = self.manifest.folder / file
        is_foreign = path.exists() and file not in self.manifest.files
        # Among the inputs, even a file that this run does not read may be somebody's source.
        if real_path(path) in self.inputs or (is_foreign and self._writes_among_inputs):
            raise CausalError(
                f"The edit of {source.path} would replace {path}, which may be an input. Use "
                "another --out."
            )
        entry = self.manifest.verified_entry(file)
        differences = entry and self._differences(wanted, entry, request)
        if entry and not differences:
            return entry
        if path.exists() and not self.may_replace:
            how = f": it was made with {join_and(differences)}" if differences else ""
            raise CausalError(
                f"{path} exists, and is not this edit of {source.path}{how}. Use another --out, "
                "or add --replace."
            )
        return {}

    @cached_property
    def _writes_among_inputs(self) -> bool:
        folder = real_path(self.manifest.folder)
        return self.layout.is_data_set or any(path.parent == folder for path in self.inputs)

    def _differences(self, wanted: Entry, entry: Entry, request: Request) -> list[str]:
        """List how an entry's edit is not the wanted one. Facts and changes compare by meaning."""
        # Where the weights are known, they say more than the model's name.
        ignored = {*_UNCOMPARED_FIELDS, "model" if entry.get("weights") else "weights"}
        if names := [n for n in wanted if n not in ignored and entry.get(n) != wanted[n]]:
            return [_describe_field(name, entry.get(name)) for name in names]
        try:
            change = resolve_change(request, entry["picture"], entry["facts"])
        except CausalError:
            change = {}
        if change != entry["change"]:
            return ["another change"]
        implied = implied_old_values(request.world.graph, change)
        is_same = {**implied, **wanted["stated"]} == {**implied, **entry["stated"]}
        return [] if is_same else ["other facts"]

    def _refresh_pair(self, entry: Entry, source: SourceFile, data: bytes) -> None:
        """Restore a finished pair's lost copy, and update its columns from the metadata."""
        if "source_copy" not in entry:
            return
        if not (path := self.manifest.folder / entry["source_copy"]).exists():
            atomic_write(path, strip_private_metadata(data, source.path)[0])
        if source.columns and json.dumps(entry["columns"]) != json.dumps(source.columns):
            self.manifest.add(entry | {"columns": source.columns})

    def _save(self, made: Made) -> None:
        entry, slot = made.entry, made.entry["file"]
        folder, old_file = self.manifest.folder, self.manifest.file_in_slot(slot)
        source, copy, suffix = self._copies.pop(slot, (None, b"", ""))
        if source is not None:
            entry = self.layout.as_pair(entry, source, suffix)
        path = folder / entry["file"]
        if entry["file"] not in (slot, old_file) and path.exists():
            self.skip(f"The edit of {entry['source']} would replace {path}. Move that file.")
            return
        is_superseded = old_file != entry["file"] and self.manifest.verified_entry(old_file)
        # The entry goes first: after a crash, an entry with no file is simply made again.
        self.manifest.add(entry)
        if copy and not (folder / entry["source_copy"]).exists():
            atomic_write(folder / entry["source_copy"], copy)
        atomic_write(path, made.data)
        if is_superseded:
            with suppress(OSError):
                (folder / old_file).unlink()
        self._slots.append(slot)
        self.written += 1


def _describe_field(name: str, value: object) -> str:
    """Complete the sentence "It was made with ..." for a field that differs."""
    phrases = {"weights": "other weights", "within": "another box or mask", "place": "other places"}
    if name.endswith("_sha256"):
        return f"another {name.removesuffix('_sha256')}"
    if isinstance(value, list):
        value = ", ".join(value)
    return phrases.get(name, f"no {name}" if value in (None, "") else f"{name} {value}")
