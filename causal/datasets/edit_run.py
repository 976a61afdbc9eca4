"""The one writer of a run: it finds what is missing, and saves what the workers make."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import CausalError
from ..pictures.files import read_bytes, write_whole
from ..text.phrasing import listed
from .export import DataSet, without_split_words
from .folders import real_path
from .manifest import Manifest, digest
from .pools import Pool, in_batches
from .recipe import Recipe
from .sources import SourceFile
from .worker import Job, Made, Remark

LONGEST_NAME = 255
"""In bytes, on most file systems."""


@dataclass
class EditRun:
    manifest: Manifest
    recipe: Recipe
    data_set: DataSet | None
    inputs: Collection[Path]
    """The real paths of the files that are read, and so never written."""
    may_replace: bool
    warn: Callable[[str], object]
    skip: Callable[[str], object]
    written: int = 0
    done_before: int = 0
    files: list[str] = field(default_factory=list)
    """The edits of this run, made now or before."""
    _stems: dict[str, Path] = field(default_factory=dict)
    _copies: dict[str, bytes] = field(default_factory=dict)
    """Those of sources that have no edit yet. None is written until the manifest names it."""

    def edit(self, sources: Iterable[SourceFile], pool: Pool, at_once: int) -> None:
        for result in pool.results(in_batches(self._jobs(sources), at_once)):
            if isinstance(result, Remark):
                (self.skip if result.skips else self.warn)(result.text)
            else:
                self._save(result)
            del result  # Or it would still be held while the next one is made.

    def _save(self, made: Made) -> None:
        # The entry goes first: after a crash, an entry with no file is simply made again.
        self.manifest.add(made.entry)
        if copy := self._copies.pop(made.entry.get("source_copy", ""), None):
            write_whole(self._folder / made.entry["source_copy"], copy)
        write_whole(self._folder / made.entry["file"], made.data)
        self.files.append(made.entry["file"])
        self.written += 1

    def _jobs(self, sources: Iterable[SourceFile]) -> Iterator[Job]:
        for source in sources:
            try:
                job = self._job(source)
            except CausalError as error:
                self.skip(str(error))
                continue
            if job.missing:
                yield job

    def _job(self, source: SourceFile) -> Job:
        stem, data = self._stem(source), read_bytes(source.path)
        wanted = self.recipe.of(digest(data), source.stated) | {"source": source.name}
        names = [f"{stem}_{variation}.png" for variation in range(self.recipe.request.variations)]
        if len(names[-1].encode(errors="replace")) > LONGEST_NAME:
            raise CausalError(f"{source.path} has too long a name for its edits. Shorten it.")
        entries = [self._finished(name, wanted, source) for name in names]
        done = {variation: entry for variation, entry in enumerate(entries) if entry}
        if self.data_set is not None:
            wanted["source_copy"] = self._copy(stem, data, source, list(done.values()))
        self.done_before += len(done)
        self.files += [entry["file"] for entry in done.values()]
        missing = {at: {"file": name} | wanted for at, name in enumerate(names) if at not in done}
        # Further variations of a picture are drawn together with those that it has.
        key = next((entry["picture"] for entry in done.values()), source.key)
        return Job(source._replace(key=key), data, missing, {k: done[k]["drawn"] for k in done})

    def _stem(self, source: SourceFile) -> str:
        """What the names of a source's edits start with."""
        stem = "-".join(PurePosixPath(source.name).with_suffix("").parts)
        if self.data_set is not None and f"{stem}_0.png" not in self.manifest.files:
            stem = without_split_words(stem)
        if (first := self._stems.setdefault(stem.casefold(), source.path)) != source.path:
            raise CausalError(
                f"{source.path} and {first} would give edits of the same name. Rename one."
            )
        return stem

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

    def _copy(self, stem: str, data: bytes, source: SourceFile, done: list[dict[str, Any]]) -> str:
        assert self.data_set is not None
        name = next((entry["source_copy"] for entry in done if "source_copy" in entry), None)
        if name and (self._folder / name).exists():
            return name
        new_name, copy = self.data_set.copy_of(stem, data, source.path)
        if name:
            write_whole(self._folder / name, copy)
        elif not (self._folder / new_name).exists():
            self._copies[new_name] = copy
        return name or new_name

    @property
    def _folder(self) -> Path:
        return self.manifest.path.parent

    @cached_property
    def _is_among_inputs(self) -> bool:
        folder = real_path(self._folder)
        return self.data_set is not None or any(path.parent == folder for path in self.inputs)
