"""The pictures in folders, and which edit belongs to which source."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import CausalError
from ..pictures.files import ENDINGS
from ..pictures.listing import pictures_in
from ..text.phrasing import listed
from .manifest import Manifest

_EDIT_NAME = re.compile(r"(?P<stem>.+)_(?P<variation>[0-9]{1,9})_?")
"""ComfyUI's Save Image puts one more underscore after its number."""


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def list_sources(
    named: Iterable[Path], manifest: Manifest, skip: Callable[[str], object]
) -> list[Path]:
    """Each file once. A folder gives its pictures by name, less the edits written into it."""
    out, found = real_path(manifest.path.parent), dict[Path, Path]()

    def is_edit(file: Path) -> bool:
        return file.name in manifest.files and real_path(file).parent == out

    for path in named:
        files = [path]
        if os.path.isdir(path):  # noqa: PTH112  (Path's raises on a name that is too long.)
            try:
                files = [file for file in pictures_in(path) if not is_edit(file)]
            except CausalError as error:
                skip(str(error))
                continue
            if not files:
                raise CausalError(f"{path} holds no pictures ({', '.join(ENDINGS)}).")
        for file in files:
            found.setdefault(real_path(file), file)
    return list(found.values())


@dataclass(frozen=True)
class Pairing:
    edits: Mapping[Path, Mapping[int, Path]]
    """Every source in order, with its edits by variation."""
    unmatched: Sequence[str]
    """A sentence for each file that has no part in a pair."""


def pair_edits(before: Path, after: Path) -> Pairing:
    """Match each `<stem>_<k>` in `after` to the `<stem>` in `before`. They may be one folder."""
    sources, results = pictures_in(before), pictures_in(after)
    if before.samefile(after):
        stems = {_folded(file.stem) for file in sources}
        results = [file for file in results if _parts(file)[0] in stems]
        sources = sorted(set(sources).difference(results))
    by_stem = defaultdict(list)
    for source in sources:
        by_stem[_folded(source.stem)].append(source)
    edits: dict[Path, dict[int, Path]] = {source: {} for source in sources}
    unmatched = []
    for file in results:
        stem, variation = _parts(file)
        owners = by_stem.get(stem, [])
        if not stem:
            unmatched.append(f"{file} is not named <stem>_<k>, such as {file.stem}_0{file.suffix}.")
        elif not owners:
            unmatched.append(f"{file} has no source in {before}.")
        elif len(owners) > 1:
            unmatched.append(f"{file} could be an edit of {listed(map(str, owners))}. Rename one.")
        elif (first := edits[owners[0]].setdefault(variation, file)) != file:
            unmatched.append(f"{file} has the same number as {first}. Rename one.")
    unmatched += [f"{source} has no edit in {after}." for source in sources if not edits[source]]
    return Pairing(
        {source: dict(sorted(each.items())) for source, each in edits.items()}, unmatched
    )


def _parts(file: Path) -> tuple[str, int]:
    """The source's stem, which is empty if the name is not an edit's, and the variation."""
    named = _EDIT_NAME.fullmatch(file.stem)
    return (_folded(named["stem"]), int(named["variation"])) if named else ("", 0)


def _folded(name: str) -> str:
    """Windows ignores letter case in file names, and macOS stores accents apart from letters."""
    return unicodedata.normalize("NFC", name).casefold()
