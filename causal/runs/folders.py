"""The pictures in folders, and which edit belongs to which source."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import CausalError
from ..pictures.files import ENDINGS
from ..pictures.listing import pictures_in
from ..text.phrasing import listed
from .manifest import Manifest

_EDIT_NAME = re.compile(r"(?P<stem>.+)_(?P<variation>[0-9]{1,9})_?")
"""ComfyUI's Save Image puts one more underscore after its number."""


def list_sources(named: Iterable[Path], manifest: Manifest) -> list[Path]:
    """Each file once. A folder gives its pictures by name, less the edits written into it."""
    edits = {manifest.path.parent.resolve() / name for name in manifest.entries}
    found: dict[Path, Path] = {}
    for path in named:
        files = [path]
        if path.is_dir():
            files = [file for file in pictures_in(path) if file.resolve() not in edits]
            if not files:
                raise CausalError(f"{path} holds no pictures ({', '.join(ENDINGS)}).")
        for file in files:
            found.setdefault(file.resolve(), file)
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
