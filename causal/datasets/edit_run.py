"""The one writer of a run: it finds what is missing, and saves what the workers make."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import CausalError
from ..pictures.files import read_bytes, write_whole
from .folders import real_path
from .manifest import Manifest, digest
from .pools import Pool
from .sources import SourceFile
from .worker import Job, Remark

LONGEST_NAME = 255
"""In bytes, on most file systems."""


@dataclass
class EditRun:
    manifest: Manifest
    recipe: Callable[[SourceFile], dict[str, Any]]
    """All that decides a source's edits, as the manifest holds it."""
    variations: int
    inputs: Collection[Path]
    """The real paths of the files that are read, and so never written."""
    may_replace: bool
    warn: Callable[[str], object]
    skip: Callable[[str], object]
    written: int = 0
    done_before: int = 0
    _stems: dict[str, Path] = field(default_factory=dict)

    def edit(self, sources: Iterable[SourceFile], pool: Pool) -> None:
        for result in pool.results(self._jobs(sources)):
            if isinstance(result, Remark):
                (self.skip if result.skips else self.warn)(result.text)
                continue
            # The entry goes first: after a crash, an entry with no file is simply made again.
            self.manifest.add(result.entry)
            write_whole(self.manifest.path.with_name(result.entry["file"]), result.data)
            self.written += 1

    def entries_of(self, source: SourceFile) -> list[dict[str, Any]]:
        """Of the edits that are there now, and that this run's recipe made."""
        try:
            found = map(self.manifest.made_by, self._recipes(source, read_bytes(source.path)))
            return list(filter(None, found))
        except CausalError:
            return []

    def _jobs(self, sources: Iterable[SourceFile]) -> Iterator[Job]:
        for source in sources:
            try:
                job = self._job(source)
            except CausalError as error:
                self.skip(str(error))
                continue
            self.done_before += len(job.finished)
            if job.missing:
                yield job

    def _job(self, source: SourceFile) -> Job:
        data, missing, finished = read_bytes(source.path), {}, {}
        for variation, recipe in enumerate(self._recipes(source, data)):
            path = self.manifest.path.with_name(recipe["file"])
            if real_path(path) in self.inputs:
                raise CausalError(
                    f"The edit of {source.path} would replace {path}, an input. Change --out."
                )
            if entry := self.manifest.made_by(recipe):
                finished[variation] = entry.get("drawn", {})
            elif path.exists() and not self.may_replace:
                raise CausalError(
                    f"{path} exists, and is not this edit of {source.path}. Use another --out, or "
                    "add --replace."
                )
            else:
                missing[variation] = recipe
        return Job(source, data, missing, finished)

    def _recipes(self, source: SourceFile, data: bytes) -> list[dict[str, Any]]:
        if (first := self._stems.setdefault(source.stem.casefold(), source.path)) != source.path:
            raise CausalError(
                f"{source.path} and {first} would give edits of the same name. Rename one."
            )
        names = [f"{source.stem}_{variation}.png" for variation in range(self.variations)]
        if len(names[-1].encode(errors="replace")) > LONGEST_NAME:
            raise CausalError(f"{source.path} has too long a name for its edits. Shorten it.")
        shared = {"source_sha256": digest(data)} | self.recipe(source)
        return [{"file": name} | shared for name in names]
