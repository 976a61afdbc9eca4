"""Describes a run: a summary of its verdicts and rates, and a data set's card and review page."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from ..editing.diffusion.editor import settings_line
from ..graph import Facts, facts_text, to_text
from ..inference import Bound, ImpossibleFacts, World, bound
from ..judging.verdict import NOT_READ, outcome_counts
from ..metrics.rates import Comparison, Rate, rate_rows
from ..pictures.files import atomic_write, read_bytes
from ..text.phrasing import join_and, pluralize
from ..text.report import Block, Report, TableBlock, code, heading, paragraph, table
from .export import FAILED_LABELS, LabelRow
from .layout import FAILED, disputed_facts
from .manifest import Entry, Manifest, digest, graph_digest
from .metadata import Notify
from .review import REVIEW, ReviewPage

CARD = "README.md"
_FRONT_MATTER = "---\ntask_categories:\n- image-to-image\ntags:\n- counterfactual\n---\n\n"
_CHECKSUMMED = re.compile(rb"(.*)<!-- causal-edit (\w+) -->\n", re.DOTALL)
_SHOWN_SETTINGS = ("steps", "cfg", "skip", "strength", "search", "depth", "seed", "descendants")


def summary(world: World, entries: Iterable[Entry]) -> Report:
    """Report a run's verdicts, its rates beside their bounds, and its errors, if it was judged."""
    totals = _RunSummary(world)
    for entry in filter(None, entries):
        totals.add(entry)
    return totals.report()


class _RunSummary:
    """Counts verdicts, rates of consequences and errors of numbers, one entry at a time."""

    def __init__(self, world: World) -> None:
        self._world, self._graph = world, world.graph
        self._regions, self._verdicts = Counter[str](), Counter[str]()
        self._unread: dict[str, None] = {}
        # For edits that share their bounds: one's facts and change, and the values seen in all.
        self._situations: dict[Hashable, tuple[Facts, Facts, Counter[tuple[str, str]]]] = {}
        self._errors: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def add(self, entry: Entry) -> None:
        if entry.get("regions"):
            self._regions[entry["regions"]] += 1
        if entry["judge"]:
            self._verdicts[entry["verdict"]] += 1
        if not entry["judge"] or disputed_facts(entry):  # Its bounds would be for other facts.
            return
        graph, seen, facts, change = self._graph, entry["seen"], entry["facts"], entry["change"]
        self._unread |= {name: None for name, value in seen.items() if value == NOT_READ}
        # Bounds depend on the interval that a number is in, not on the number.
        classes = (frozenset(graph.classes_of(each).items()) for each in (facts, change))
        key = *classes, frozenset(name for name in change if facts.get(name) == change[name])
        *_, counts = self._situations.setdefault(key, (facts, change, Counter()))
        counts.update(graph.classes_of(seen).items())
        for name, planned in entry.get("expected", {}).items():
            if scale := graph.factors[name].scale:
                aim, new, old = map(
                    scale.number, (planned, seen.get(name, ""), facts.get(name, ""))
                )
                if aim is not None and new is not None and old is not None:
                    self._errors[name].append((float(abs(new - aim)), float(abs(old - aim))))

    def report(self) -> Report:
        common = self._regions.most_common(8)
        regions = [paragraph(f"In {pluralize(count, 'edit')}: {text}") for text, count in common]
        if not self._verdicts:
            return Report(*regions)
        rates = self._rates()
        errors = [("Absolute error", "These edits", "Do nothing", "Measured")]
        for name, pairs in self._errors.items():
            edited, untouched = (f"{fmean(each):.4g}" for each in zip(*pairs, strict=True))
            errors.append((name, edited, untouched, str(len(pairs))))
        return Report(
            paragraph(f"{outcome_counts(self._verdicts, self._unread)}."),
            *(table(header, rows) for header, *rows in (rate_rows(rates), errors) if rows),
            *map(paragraph, dict.fromkeys(t for each in rates for t in each.bounds[0].intervals)),
            *regions,
        )

    def _rates(self) -> list[Comparison]:
        bounds: dict[str, list[Bound]] = defaultdict(list)  # By outcome, one for each edit.
        rates: dict[str, Rate] = defaultdict(lambda: Rate(0, 0))
        for facts, change, seen in self._situations.values():
            graph = self._world.with_values(facts, change).graph
            for name in graph.ordered(graph.descendants(change).difference(change)):
                values = graph.factors[name].values
                total = sum(n for (each, v), n in seen.items() if each == name and v != NOT_READ)
                for value in (values[1:] if len(values) == 2 else values) if total else ():
                    with suppress(ImpossibleFacts):
                        limits = bound(self._world, given=facts, do=change, query={name: value})
                        bounds[limits.label] += [limits] * total
                        rates[limits.label] += Rate(seen[name, value], total, seen[name, "unsure"])
        return [
            Comparison(tuple(bounds[label]), rate if rate.unsure < rate.total else None)
            for label, rate in rates.items()
        ]


def write_documents(
    manifest: Manifest, world: World, rows: Mapping[str, LabelRow], warn: Notify
) -> None:
    """Write a data set's graph, card and review page. A page that the user has edited is kept."""
    if not rows:
        return
    folder, graph = manifest.folder, world.graph
    atomic_write(graph_file(folder, graph_digest(graph)), to_text(graph).encode())
    review = ReviewPage()

    def entries() -> Iterator[Entry]:  # One reading of the manifest serves both pages.
        for entry in (entry for entry in manifest.entries() if entry["file"] in rows):
            review.add(entry, rows[entry["file"]])
            yield entry

    card = Report(*_card(world, entries(), rows)).markdown()
    pages: dict[Path, Iterable[str]] = {
        folder / CARD: [f"{_FRONT_MATTER}# Counterfactual pairs\n\n{card}\n\n"],
        folder / REVIEW: review.html(),
    }
    for path, parts in pages.items():
        if path.exists() and not _has_valid_checksum(read_bytes(path)):
            warn(f"{path} is yours, so it is not brought up to date. Delete it to get a new one.")
        else:
            atomic_write(path, _with_checksum(parts))


def graph_file(folder: Path, sha256: str) -> Path:
    """Return where a data set stores the graph with this digest."""
    return folder / "graphs" / f"{digest(sha256.encode())[:8]}.graph"


def change_text(entry: Entry) -> str:
    """Describe an entry's change, as in `weather = rainy, holding umbrella`."""
    held = entry.get("hold") or ()
    change = facts_text({name: new for name, new in entry["change"].items() if name not in held})
    return f"{change}, holding {join_and(held, len(held))}" if held else change


def _with_checksum(parts: Iterable[str]) -> Iterator[bytes]:
    """Append the page's own digest, which later shows whether anybody has edited it."""
    checksum = hashlib.sha256()
    for data in (part.encode(errors="replace") for part in parts):
        checksum.update(data)
        yield data
    yield f"<!-- causal-edit {checksum.hexdigest()} -->\n".encode()


def _has_valid_checksum(data: bytes) -> bool:
    match = _CHECKSUMMED.fullmatch(data.replace(b"\r\n", b"\n"))
    return match is not None and digest(match[1]) == match[2].decode()


def _card(world: World, entries: Iterable[Entry], rows: Mapping[str, LabelRow]) -> Iterator[Block]:
    """Yield the card's blocks. The entries are read once, and none is held."""
    totals, our_graph = _RunSummary(world), graph_digest(world.graph)
    by_split: dict[str, Counter[str]] = defaultdict(Counter)
    sources, changes, recipes, mislabelled = set(), Counter[str](), Counter[str](), Counter[str]()
    has_copied_labels, unknown_classes = False, 0
    for entry in entries:
        if entry["graph_sha256"] == our_graph:
            totals.add(entry)
        by_split[entry.get("split") or "train"][entry["verdict"]] += 1
        sources.add(entry["source_sha256"])
        changes[change_text(entry)] += 1
        recipes[_recipe_text(entry)] += 1
        if disputed_facts(entry):
            mislabelled[entry["source"]] += 1
        has_copied_labels |= bool(entry["columns"]) or "class" in entry
        unknown_classes += entry.get("class", "") is None
    verdicts = sum(by_split.values(), Counter())
    size = f"{pluralize(len(rows), 'edit')} of {pluralize(len(sources), 'picture')}"
    yield paragraph(f"{size}, made with Causal Edit.")
    yield code('datasets.load_dataset("imagefolder", data_dir=THIS_FOLDER)')

    yield heading("Are the labels right?")
    yield from map(paragraph, _reliability_notes(verdicts, mislabelled))
    counts = (
        [split, *(by_split[split][v] for v in sorted(verdicts))] for split in sorted(by_split)
    )
    yield table(["Split", *sorted(verdicts)], counts)
    yield from (block for block in totals.report().blocks if isinstance(block, TableBlock))

    yield heading("Columns")
    names = dict.fromkeys(name for row in rows.values() for name in row if "file_name" not in name)
    yield paragraph(f"image, source, {', '.join(names)}.")
    yield paragraph(
        "image is the edit. A factor's column has its value after the edit, and the column that "
        "starts with source_ its value before."
    )
    if has_copied_labels:
        yield paragraph(
            "A class or column that is no factor is copied from the source, and no judge checks "
            "it. If its words or its spread tie it to something that the edit changes, it is "
            "empty, or else has the class that is now shown. The source's is then under source_."
        )
    if unknown_classes:
        edits = pluralize(unknown_classes, "edit")
        yield paragraph(f"The class of {edits} is not known. See unknown/.")

    yield heading("How it was made")
    yield table(["Change", "Edits"], changes.most_common(20))
    yield from map(paragraph, recipes)
    yield code(to_text(world.graph))
    yield paragraph("The edits are synthetic. The sources' own licence and consent still apply.")


def _reliability_notes(verdicts: Counter[str], mislabelled: Counter[str]) -> Iterator[str]:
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
            f"{pluralize(failed, 'pair')} failed. Those are in {FAILED}/ and {FAILED_LABELS}, and "
            "are not loaded, so hard cases are rarer here than among the sources."
        )
    if mislabelled:
        yield (
            f"The judge is sure that the labels of {pluralize(len(mislabelled), 'source')} are "
            f"wrong: {join_and(mislabelled, 20)}. Their pairs are set apart as failed."
        )
    yield f"Open {REVIEW} in a browser to see every pair with its verdict."


def _recipe_text(entry: Entry) -> str:
    settings = settings_line({name: entry[name] for name in _SHOWN_SETTINGS if name in entry})
    judge = f"judge {entry['judge']}" if entry["judge"] else "no judge"
    return f"Model {entry['model']}, {judge}; {settings}."
