"""Matches edits to their sources: by the manifest where there is one, and otherwise by name."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..errors import CausalError
from ..pictures.files import read_bytes
from ..pictures.listing import find_pictures, normalize_name, real_path
from ..text.phrasing import join_and
from .manifest import Manifest, digest

_WORD_EDGE = re.compile(r"(?<![^\W_])|(?![^\W_])")
_PLAIN_PATTERN = re.compile(r"\*(?:[\W_]+#[\W_]*)?")  # The source's name, alone or with a number.
_SAVE_IMAGE_COUNTER = re.compile(r"_\d{5}_$")

_NameIndex = Mapping[str, Sequence[Path]]  # Sources, by each name that an edit may call them.


class Pairing(NamedTuple):
    """Which edits belong to which source."""

    edits: dict[Path, dict[int, Path]]  # Every source in order, with its edits by variation.
    notes: list[str]  # A sentence for each file that has no part in a pair.


class _Match(NamedTuple):
    source: Path
    pattern: str  # The edit's name, with * for the source's name and # for each number.
    number: int | None


def pair_edits(before: Path | None, after: Path, manifest: Manifest | None) -> Pairing:
    """Pair the pictures of two folders, which may be one. A data set needs no `before`."""
    files, notes = find_pictures(after), list[str]()
    sources = [] if before is None else find_pictures(before, after)
    recorded = dict(_recorded_pairs(manifest, sources, before is None)) if manifest else {}
    recorded_sources = [source for source, _ in recorded.values()]
    ours = {*recorded, *(after / name for name in (manifest.copies if manifest else ()))}
    files = [file for file in files if file not in ours]
    if before is not None and before.samefile(after):
        sources = [file for file in sources if file not in recorded]
        files = _edits_among(files, _index(sources), set(recorded_sources), notes)
        taken = set(files)
        sources = [file for file in sources if file not in taken]
    edits: dict[Path, dict[int, Path]] = {source: {} for source in (*sources, *recorded_sources)}
    matches = _without_extras(_match_by_name(files, [*edits], notes, before or after, after), notes)
    for file, (source, variation) in (*recorded.items(), *_number_variations(matches)):
        if (first := edits[source].setdefault(variation, file)) != file:
            notes.append(f"{file} has the same number as {first}. Rename one.")
    notes += [f"{source} has no edit in {after}." for source, own in edits.items() if not own]
    return Pairing({source: dict(sorted(own.items())) for source, own in edits.items()}, notes)


def _recorded_pairs(
    manifest: Manifest, sources: Sequence[Path], uses_copies: bool
) -> Iterator[tuple[Path, tuple[Path, int]]]:
    """Yield each recorded edit with its source and variation, even if the source was renamed."""
    folder, by_path = manifest.folder, {real_path(source): source for source in sources}

    @cache
    def by_digest() -> dict[str, dict[str, Path]]:
        found: dict[str, dict[str, Path]] = defaultdict(dict)
        for source in sources:
            with suppress(CausalError):
                found[digest(read_bytes(source))][source.name] = source
        return found

    for entry in manifest.entries():
        copy = folder / entry["source_copy"] if "source_copy" in entry else None
        source = copy and (copy if uses_copies else by_path.get(real_path(copy)))
        if source is None and (same := by_digest().get(entry["source_sha256"])):
            source = same.get(entry["source"].rpartition("/")[2]) or next(iter(same.values()))
        if (source := source or copy) and (folder / entry["file"]).is_file():
            yield folder / entry["file"], (source, entry["variation"])


def _index(sources: Sequence[Path]) -> _NameIndex:
    index = defaultdict(list)
    for source in sources:
        for name in (source.stem, *(f"{source.stem}{mark}{source.suffix[1:]}" for mark in ".-_")):
            index[normalize_name(name)].append(source)
    return index


def _name_matches(file: Path, index: _NameIndex) -> Iterator[_Match]:
    """Yield the sources whose names occur in this file's name as whole words."""
    name = normalize_name(file.stem)
    for start, end in combinations((edge.start() for edge in _WORD_EDGE.finditer(name)), 2):
        if not (start and name[start:end].isdecimal()):  # A number after the start is a counter.
            rest = f"{name[:start]}*{name[end:]}"
            for source in index.get(name[start:end], ()):
                yield _Match(source, re.sub("[0-9]+", "#", rest), _last_number(rest))


def _last_number(text: str) -> int | None:
    numbers = re.findall(r"[0-9]{1,9}", text)
    return int(numbers[-1]) if numbers else None


def _edits_among(
    files: Sequence[Path], index: _NameIndex, known_sources: set[Path], notes: list[str]
) -> list[Path]:
    """Pick the edits from a folder that also has sources. IMG_7 is a source if IMG_7_0 exists."""

    def names_an_edit(pattern: str) -> bool:
        return pattern != "*" and bool(_PLAIN_PATTERN.fullmatch(pattern) or "edit" in pattern)

    found = {f: [m for m in _name_matches(f, index) if names_an_edit(m.pattern)] for f in files}
    edited = {match.source for matches in found.values() for match in matches} | known_sources
    sources = {f for f in edited if found.get(f) and all("edit" not in m.pattern for m in found[f])}
    notes += [
        f"{file} has edits of its own, so it is not taken for an edit of {found[file][0].source}."
        for file in sorted(sources)
    ]
    return [file for file in files if found[file] and file not in sources]


def _match_by_name(
    files: Sequence[Path], sources: Sequence[Path], notes: list[str], before: Path, after: Path
) -> dict[Path, _Match]:
    index = _index(sources)
    found = {f: _candidates(f, index, before / f.parent.relative_to(after)) for f in files}
    if len(sources) == 1 and not any(found.values()):
        return {file: _Match(sources[0], "*_#", _last_number(file.stem)) for file in files}
    # Files that can mean only one source show how this folder's edits are named.
    patterns = {candidates[0].pattern for candidates in found.values() if len(candidates) == 1}
    matches = {}
    for file, candidates in found.items():
        candidates = [match for match in candidates if match.pattern in patterns] or candidates
        if len(candidates) == 1:
            matches[file] = candidates[0]
        elif candidates:
            names = join_and(dict.fromkeys(str(match.source) for match in candidates))
            notes.append(f"{file} could be an edit of {names}. Rename one.")
        else:
            notes.append(f"{file} has no source in {before}.")
    return matches


def _candidates(file: Path, index: _NameIndex, twin_folder: Path) -> list[_Match]:
    """Return the likeliest sources. `twin_folder` is the file's own subfolder among the sources."""
    found = list(_name_matches(file, index))
    if len(loaded := _loaded_by_workflow(file, index)) == 1:
        by_number = _Match(min(loaded), "*_#", _last_number(file.stem))
        return [next((match for match in found if match.source in loaded), by_number)]
    found = [match for match in found if match.source.parent == twin_folder] or found
    shortest = min((len(match.pattern) for match in found), default=0)
    plain = [match for match in found if _PLAIN_PATTERN.fullmatch(match.pattern)]
    return plain or [match for match in found if len(match.pattern) == shortest]


def _loaded_by_workflow(file: Path, index: _NameIndex) -> set[Path]:
    """Return the sources that are named in the workflow which ComfyUI saved in this picture."""
    with suppress(Exception), Image.open(file) as picture:  # Any fault is reported on loading it.
        nodes = json.loads(picture.info["prompt"]).values()
        texts = (v for node in nodes for v in node["inputs"].values() if isinstance(v, str))
        names = (
            normalize_name(re.split(r"[\\/]", text.removesuffix(" [input]"))[-1]) for text in texts
        )
        return {
            each
            for name in names
            for each in index.get(name, ())
            if normalize_name(each.name) == name
        }
    return set()


def _without_extras(matches: dict[Path, _Match], notes: list[str]) -> dict[Path, _Match]:
    """Drop a file such as park_mask.png if its source also has files that are named otherwise."""
    words = {file: re.sub(r"[\W_]", "", match.pattern) for file, match in matches.items()}
    kinds = defaultdict(set)
    for file, match in matches.items():
        kinds[match.source].add(words[file])
    extras = {f: m.source for f, m in matches.items() if words[f] and len(kinds[m.source]) > 1}
    notes += [
        f"{file} may be no edit of {source}. If it is, name it as {source.stem}_0{file.suffix}."
        for file, source in extras.items()
    ]
    return {file: match for file, match in matches.items() if file not in extras}


def _number_variations(matches: Mapping[Path, _Match]) -> Iterator[tuple[Path, tuple[Path, int]]]:
    """Number each source's edits from 0. Save Image counts from 1, and on from its last run."""
    by_source: dict[Path, dict[Path, int | None]] = defaultdict(dict)
    for file, match in matches.items():
        by_source[match.source][file] = match.number
    all_numbers = {match.number for match in matches.values()}
    for source, files in by_source.items():
        numbers = [number for number in files.values() if number is not None]
        if len(numbers) < len(files):
            order = sorted(files, key=lambda file: files[file] or 0)
            yield from ((file, (source, at)) for at, file in enumerate(order))
        else:
            is_counter = all(_SAVE_IMAGE_COUNTER.search(file.stem) for file in files)
            first = min(numbers) if is_counter else int(1 in all_numbers and 0 not in all_numbers)
            yield from ((file, (source, n - first)) for file, n in zip(files, numbers, strict=True))
