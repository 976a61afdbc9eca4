"""What a data set says of itself: its card, its page for review, and the graph that made it.

A page for looking through a data set. It needs no server, and labels stay text in it.

What a run's manifest comes to: its verdicts, its rates beside their bounds, and its errors.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import Any

from ..editing.diffusion.settings import settings_line
from ..graph import Facts, Graph, facts_text, to_text
from ..inference import Bound, ImpossibleFacts, World, bound
from ..judging.verdict import NOT_READ, outcome_counts
from ..metrics.rates import Comparison, Rate, rate_rows
from ..pictures.files import read_bytes, write_whole
from ..text.phrasing import counted, listed
from ..text.report import Block, Report, TableBlock, code, heading, paragraph, table
from .export import FAILED_LABELS, LabelRow
from .layout import FAILED, is_mislabelled
from .manifest import Manifest, digest, graph_digest
from .sources import Tell


def review_page(pairs: Iterable[tuple[dict[str, Any], LabelRow]]) -> Iterator[str]:
    """In parts, from each pair's entry and row."""
    page, script = (
        (files(__package__) / name).read_text(encoding="utf-8")
        for name in ("review.html", "review.mjs")
    )
    start, end = page.split("</body>")
    yield f'{start}<script id="pairs" type="application/json">['
    for at, pair in enumerate(pairs):
        yield "," * (at > 0) + json.dumps(_shown(*pair)).replace("<", "\\u003c")
    yield f']</script>\n<script type="module">\n{script}</script>\n</body>{end}'


def _shown(entry: dict[str, Any], row: LabelRow) -> dict[str, Any]:
    cells = {"split": entry.get("split"), **row}
    old, new = entry["facts"], entry["expected"]
    return {
        "edit": cells.pop("file_name"),
        "source": cells.pop("source_file_name"),
        "changes": [f"{n}: {old.get(n, '?')} → {v}" for n, v in new.items() if old.get(n) != v],
        "faults": entry["faults"],
        "cells": {
            key: cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
            for key, cell in cells.items()
            if cell is not None
        },
    }


Pairs = tuple[tuple[str, str], ...]


def summary(world: World, entries: Iterable[dict[str, Any]]) -> Report:
    """The verdicts, rates and errors need a judge."""
    regions = Counter[str]()
    graph, verdicts, unread = world.graph, Counter[str](), dict[str, None]()
    seen: dict[tuple[Pairs, Pairs], Counter[tuple[str, str]]] = {}
    alike: dict[Hashable, tuple[Pairs, Pairs]] = {}
    errors: dict[str, list[tuple[float, float]]] = {}
    for entry in filter(None, entries):
        regions.update(filter(None, [entry.get("regions")]))
        if not entry["judge"]:
            continue
        verdicts[entry["verdict"]] += 1
        if is_mislabelled(entry):  # Its bounds would be those of other facts.
            continue
        read, facts, change = entry["seen"], entry["facts"], entry["change"]
        unread |= {name: None for name, value in read.items() if value == NOT_READ}
        situation = tuple(facts.items()), tuple(change.items())
        situation = alike.setdefault(_as_chances_see(graph, facts, change), situation)
        seen.setdefault(situation, Counter()).update(graph.classes_of(read).items())
        for name, pair in _errors(graph, read, facts, entry.get("expected", {})):
            errors.setdefault(name, []).append(pair)
    found = [paragraph(f"In {counted(n, 'edit')}: {text}") for text, n in regions.most_common(8)]
    if not verdicts:
        return Report(*found)
    headline = paragraph(f"{outcome_counts(verdicts, unread)}.")
    rates: dict[str, list[tuple[Bound, Rate]]] = {}
    for (facts, change), counts in seen.items():
        for limits, rate in _rates(world, dict(facts), dict(change), counts):
            rates.setdefault(limits.label, []).append((limits, rate))
    tables = rate_rows([_pooled(each) for each in rates.values()]), _error_rows(errors)
    notes = dict.fromkeys(text for each in rates.values() for text in each[0][0].intervals)
    shown = (table(header, rows) for header, *rows in tables if rows)
    return Report(headline, *shown, *map(paragraph, notes), *found)


def _as_chances_see(graph: Graph, facts: Facts, change: Facts) -> Hashable:
    """Edits that are the same in this have the same bounds, whatever their exact numbers."""
    classes = (frozenset(graph.classes_of(each).items()) for each in (facts, change))
    return *classes, frozenset(name for name in change if facts.get(name) == change[name])


def _errors(
    graph: Graph, seen: Facts, facts: Facts, expected: Facts
) -> Iterator[tuple[str, tuple[float, float]]]:
    """How far each measured number is from its plan, and how far its old value is."""
    for name, planned in expected.items():
        if scale := graph.factors[name].scale:
            texts = planned, seen.get(name, ""), facts.get(name, "")
            wanted, measured, old = map(scale.number, texts)
            if wanted is not None and measured is not None and old is not None:
                yield name, (float(abs(measured - wanted)), float(abs(old - wanted)))


def _error_rows(errors: Mapping[str, list[tuple[float, float]]]) -> list[tuple[str, ...]]:
    rows = (
        (name, *(f"{fmean(each):.4g}" for each in zip(*pairs, strict=True)), str(len(pairs)))
        for name, pairs in errors.items()
    )
    return [("Absolute error", "These edits", "Do nothing", "Measured"), *rows]


def _rates(
    world: World, facts: Facts, change: Facts, seen: Counter[tuple[str, str]]
) -> Iterator[tuple[Bound, Rate]]:
    graph = world.with_values(facts, change).graph
    for name in graph.ordered(graph.descendants(change).difference(change)):
        values = graph.factors[name].values
        total = sum(
            n for (factor, value), n in seen.items() if factor == name and value != NOT_READ
        )
        for value in (values[1:] if len(values) == 2 else values) if total else ():
            with suppress(ImpossibleFacts):
                limits = bound(world, given=facts, do=change, query={name: value})
                yield limits, Rate(seen[name, value], total, seen[name, "unsure"])


def _pooled(parts: list[tuple[Bound, Rate]]) -> Comparison:
    """The bound of a mixed batch is the mean of its pictures' bounds."""
    rate = sum((each for _, each in parts), Rate(0, 0))
    lower = sum(limits.lower * each.total for limits, each in parts) / rate.total
    upper = sum(limits.upper * each.total for limits, each in parts) / rate.total
    mean = replace(parts[0][0], lower=lower, upper=upper)
    return Comparison((mean,), rate if rate.unsure < rate.total else None)


CARD, REVIEW = "README.md", "review.html"

_FRONT = "---\ntask_categories:\n- image-to-image\ntags:\n- counterfactual\n---\n\n"
_SEAL = re.compile(rb"(.*)<!-- causal-edit (\w+) -->\n", re.DOTALL)
_SETTINGS = ("steps", "cfg", "skip", "strength", "search", "depth", "seed", "descendants")


def graph_file(folder: Path, sha256: str) -> Path:
    return folder / "graphs" / f"{digest(sha256.encode())[:8]}.graph"


@dataclass(frozen=True)
class _Entries:
    """Those that have a row. They are read anew for each pass, so that none is held."""

    manifest: Manifest
    rows: Mapping[str, LabelRow]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (entry for entry in self.manifest.entries() if entry["file"] in self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def describe(manifest: Manifest, world: World, rows: Mapping[str, LabelRow], warn: Tell) -> None:
    """A folder that holds only what an earlier release wrote is left as it is."""
    folder, entries = manifest.path.parent, _Entries(manifest, rows)
    if not any("columns" in entry for entry in entries):
        return
    write_whole(graph_file(folder, graph_digest(world.graph)), to_text(world.graph).encode())
    card = f"{_FRONT}# Counterfactual pairs\n\n{_card(world, entries).markdown()}\n\n"
    page = review_page((entry, rows[entry["file"]]) for entry in entries)
    for path, parts in ((folder / CARD, iter([card])), (folder / REVIEW, page)):
        if path.exists() and not _is_untouched(read_bytes(path)):
            warn(f"{path} is yours, so it is not brought up to date. Delete it to get a new one.")
        else:
            write_whole(path, _sealed(parts))


def _sealed(parts: Iterable[str]) -> Iterator[bytes]:
    """It ends with its own digest, which shows whether anybody has changed it."""
    whole = hashlib.sha256()
    for data in (part.encode(errors="replace") for part in parts):
        whole.update(data)
        yield data
    yield f"<!-- causal-edit {whole.hexdigest()} -->\n".encode()


def _is_untouched(data: bytes) -> bool:
    sealed = _SEAL.fullmatch(data.replace(b"\r\n", b"\n"))
    return sealed is not None and digest(sealed[1]) == sealed[2].decode()


def _card(world: World, entries: _Entries) -> Report:
    ours = graph_digest(world.graph)
    counts = Counter((entry.get("split") or "train", entry["verdict"]) for entry in entries)
    splits, verdicts = (sorted(set(each)) for each in zip(*counts, strict=True))
    rates = summary(world, (each for each in entries if each["graph_sha256"] == ours))
    changes = Counter(map(change_text, entries))
    sources = counted(len({entry["source_sha256"] for entry in entries}), "picture")
    mislabelled = list({entry["source"]: None for entry in entries if is_mislabelled(entry)})
    return Report(
        paragraph(f"{counted(len(entries), 'edit')} of {sources}, made with Causal Edit."),
        code('datasets.load_dataset("imagefolder", data_dir=THIS_FOLDER)'),
        heading("Are the labels right?"),
        *map(paragraph, _checking(Counter(v for _, v in counts.elements()), mislabelled)),
        table(["Split", *verdicts], ([s, *(counts[s, v] for v in verdicts)] for s in splits)),
        *(block for block in rates.blocks if isinstance(block, TableBlock)),
        heading("Columns"),
        *_columns(entries),
        heading("How it was made"),
        table(["Change", "Edits"], changes.most_common(20)),
        *map(paragraph, dict.fromkeys(map(_recipe, entries))),
        code(to_text(world.graph)),
        paragraph("The edits are synthetic. The sources' own licence and consent still apply."),
    )


def change_text(entry: dict[str, Any]) -> str:
    held = entry.get("hold") or ()
    change = facts_text({name: new for name, new in entry["change"].items() if name not in held})
    return f"{change}, holding {listed(held, len(held))}" if held else change


def _checking(verdicts: Counter[str], mislabelled: list[str]) -> Iterator[str]:
    unchecked, total = verdicts[NOT_READ], verdicts.total()
    if unchecked:
        which = "The labels" if unchecked == total else f"The labels of {unchecked} pairs"
        yield f"{which} are unchecked: they say what was planned, and no judge has confirmed it."
    if unchecked < total:
        yield (
            "A judge read the edits. It is a model too, and can be wrong. Partly checked means "
            "that it found no fault, but could not read everything."
        )
    if failed := verdicts["fail"]:
        yield (
            f"{counted(failed, 'pair')} failed. Those are in {FAILED}/ and {FAILED_LABELS}, and "
            "are not loaded, so hard cases are rarer here than among the sources."
        )
    if mislabelled:
        yield (
            f"The judge is sure that the labels of {counted(len(mislabelled), 'source')} are "
            f"wrong: {listed(mislabelled, 20)}. Their pairs are set apart as failed."
        )
    yield f"Open {REVIEW} in a browser to see every pair with its verdict."


def _columns(entries: _Entries) -> Iterator[Block]:
    names = dict.fromkeys(
        name for row in entries.rows.values() for name in row if "file_name" not in name
    )
    yield paragraph(f"image, source, {', '.join(names)}.")
    yield paragraph(
        "image is the edit. A factor's column has its value after the edit, and the column that "
        "starts with source_ its value before."
    )
    if any(entry["columns"] or "class" in entry for entry in entries if "columns" in entry):
        yield paragraph(
            "A class or column that is no factor is copied from the source, and no judge checks "
            "it. If its words or its spread tie it to something that the edit changes, it is "
            "empty, or else has the class that is now shown. The source's is then under source_."
        )
    if count := sum(entry.get("class", "") is None for entry in entries):
        yield paragraph(f"The class of {counted(count, 'edit')} is not known. See unknown/.")


def _recipe(entry: dict[str, Any]) -> str:
    settings = settings_line({name: entry[name] for name in _SETTINGS if name in entry})
    judge = f"judge {entry['judge']}" if entry["judge"] else "no judge"
    return f"Model {entry['model']}, {judge}; {settings}."
