"""Audits a classifier: how often do a data set's edits flip its label?

The *control* is each source edited there and back, so it has the editor's artefacts but not the
change. A null edit would not do, since ours returns the very same pixels.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from tqdm import tqdm

from ..datasets.card import change_text, graph_file
from ..datasets.labels import cell_text
from ..datasets.layout import disputed_facts, has_failed
from ..datasets.manifest import Entry, Manifest
from ..editing.interface import grouped
from ..errors import CausalError, did_you_mean
from ..graph import read_graph
from ..graph.names import MAX_TEXT
from ..inference import World
from ..judging.judge import Judge
from ..judging.verdict import NOT_READ
from ..models.loading import load_model
from ..models.miniature import WORLDS
from ..models.model import Model
from ..pictures.files import atomic_write, encode_png
from ..pictures.inputs import as_sources
from ..pipeline.edit import edit_job
from ..pipeline.editors import SamplerEditor
from ..pipeline.job import Job, Options
from ..planning.request import Request
from ..text.files import read_text
from ..text.phrasing import join_and, pluralize
from ..text.report import Report, heading, paragraph, table, warning
from .classifiers import (
    RETURN_A_LABEL,
    Classifier,
    classify_files,
    infer_threshold,
    load_classifier,
    to_label,
)

_Z = 1.96  # The normal quantile of a 95% interval.
_MAX_CLEAR_RATE = 0.1  # A classifier is cleared only if its flip rate is surely below this.
_MAX_GROUPS = 12  # A column with more values is not grouped by, unless the user asks.
_MAX_LISTED_FLIPS = 20
_CONTROL_BATCH_SIZE = 16
_RATE_TEXT = "{:.0%} ({:.0%} to {:.0%})"  # A rate, and the ends of its interval.
_FINDINGS = {
    "change": "The classifier depends on the change.",
    "both": "The classifier depends on the change, and also on the editor's artefacts.",
    "artefacts": "The editor's artefacts explain the flips: the control flips as often.",
    "clear": "The classifier hardly depends on the change, if at all.",
    "uncontrolled": "The label flips, but with no control the editor's artefacts may be the cause.",
    "unsure": "These sources are too few to tell. Edit more pictures.",
}


class AuditedPair(NamedTuple):
    """The classifier's labels for a source, its edit and, if it has one, its control."""

    file: str
    source: str
    source_id: str
    before: str
    after: str
    control: str | None


@dataclass(frozen=True)
class Flips:
    """How often the label flips in some pairs. Each source counts once, however many its edits."""

    pairs: Sequence[AuditedPair]

    @property
    def sources(self) -> int:
        """The number of distinct sources."""
        return len(self._by_source)

    @property
    def flip_rate(self) -> float:
        """The mean, over the sources, of the share of their edits that flip the label."""
        return fmean(rate for _, rate in self._by_source)

    @property
    def interval(self) -> tuple[float, float]:
        """The flip rate's 95% interval."""
        return _wilson_interval(self.flip_rate, self.sources)

    @cached_property
    def control(self) -> "Flips | None":
        """The flips between each source and its control. None if no source has one."""
        pairs = [p._replace(after=p.control) for p, _ in self._by_source if p.control is not None]
        return Flips(pairs) if pairs else None

    @property
    def beyond_control(self) -> tuple[float, float, float] | None:
        """The flip rate less the control's, source by source, and the ends of its 95% interval.

        That is Agresti and Min's (2005): two imagined sources keep it wide when none disagree.
        """
        gaps = [r - (p.control != p.before) for p, r in self._by_source if p.control is not None]
        if not gaps:
            return None
        count = len(gaps) + 2
        mean, square = sum(gaps) / count, (sum(gap**2 for gap in gaps) + 1) / count
        half = _Z * math.sqrt((square - mean**2) / count)
        return fmean(gaps), max(-1, mean - half), min(1, max(fmean(gaps), mean + half))

    @property
    def finding(self) -> str:
        """The conclusion: `change`, `artefacts`, `both`, `clear`, `uncontrolled` or `unsure`."""
        control, beyond = self.control, self.beyond_control
        has_artefacts = control is not None and control.interval[0] > _MAX_CLEAR_RATE / 2
        if beyond and beyond[1] > 0:
            return "both" if has_artefacts else "change"
        if has_artefacts:
            return "artefacts"
        if self.interval[1] < _MAX_CLEAR_RATE:
            return "clear"
        return "uncontrolled" if control is None and self.flip_rate else "unsure"

    def as_json(self) -> dict[str, Any]:
        """Return the rates, their intervals and the finding."""
        names, beyond = ("flip_rate", "interval", "sources"), self.beyond_control
        return {name: getattr(self, name) for name in names} | {
            "pairs": len(self.pairs),
            "control": self.control and {name: getattr(self.control, name) for name in names},
            "beyond_control": beyond and {"flip_rate": beyond[0], "interval": beyond[1:]},
            "finding": self.finding,
        }

    @cached_property
    def _by_source(self) -> list[tuple[AuditedPair, float]]:
        """Each source's first pair, and the share of its pairs that flip."""
        groups = grouped(self.pairs, (pair.source_id for pair in self.pairs))
        return [(own[0], fmean(pair.before != pair.after for pair in own)) for own in groups]


@dataclass(frozen=True)
class Audit(Flips):
    """The flips of a whole data set, and of its groups."""

    by_change: Mapping[str, Flips]
    by_consequence: Mapping[str, Flips]
    by_column: Mapping[str, Mapping[str, Flips]]
    warnings: Sequence[str]

    @property
    def flipped(self) -> list[AuditedPair]:
        """The pairs whose edit has another label than its source."""
        return [pair for pair in self.pairs if pair.before != pair.after]

    def as_json(self) -> dict[str, Any]:
        """Return the figures of the whole and of each group, and every flipped pair."""

        def each(groups: Mapping[str, Flips]) -> dict[str, Any]:
            return {name: flips.as_json() for name, flips in groups.items()}

        shown = ("file", "source", "before", "after", "control")
        return super().as_json() | {
            "by_change": each(self.by_change),
            "by_consequence": each(self.by_consequence),
            "by_column": {name: each(groups) for name, groups in self.by_column.items()},
            "flipped": [{name: getattr(pair, name) for name in shown} for pair in self.flipped],
            "warnings": list(self.warnings),
        }

    def report(self) -> Report:
        """Return the finding, a table of the groups, and the first pairs that flipped."""

        def cells(name: str, flips: Flips) -> list[object]:
            rates = [each and (each.flip_rate, *each.interval) for each in (flips, flips.control)]
            rates.append(flips.beyond_control)
            return [name, flips.sources, *(_RATE_TEXT.format(*r) if r else "" for r in rates)]

        header = ("Pairs of", "Sources", "Flip rate", "The control's", "Beyond the control")
        groups = [("All", self), *self.by_change.items(), *self.by_consequence.items()]
        groups += [(f"{n}: {v}", f) for n, by in self.by_column.items() for v, f in by.items()]
        pairs = [(p.file, p.before, p.after, p.control or "") for p in self.flipped]
        pairs, unlisted = pairs[:_MAX_LISTED_FLIPS], pairs[_MAX_LISTED_FLIPS:]
        return Report(
            heading(_FINDINGS[self.finding]),
            *map(warning, self.warnings),
            table(header, (cells(*group) for group in groups)),
            paragraph(
                "Intervals are at 95%, and count each source once. The control is each source "
                "edited there and back, so it has the editor's artefacts but not the change."
            ),
            *([table(("Flipped", "Source", "Edit", "Control"), pairs)] if pairs else ()),
            *([paragraph(f"The JSON lists {len(unlisted)} more.")] if unlisted else ()),
        )


def audit(
    folder: str | Path,
    classifier: Classifier | str,
    *,
    by: str | Sequence[str] | None = None,
    model: Model | None = None,
    judge: Judge | None = None,
    control: bool = True,
) -> Audit:
    """Ask a classifier about each sound pair of a data set that `causal-edit edit` made.

    `by` names the columns to group by; otherwise all with few values are used. `model` and `judge`
    make and check the controls; an embedded model is found by its name.
    """
    folder, notes = Path(folder), list[str]()
    entries = _sound_entries(folder, notes)
    columns = _grouping_columns(entries, [by] if isinstance(by, str) else by)
    classifier = load_classifier(classifier) if isinstance(classifier, str) else classifier
    files = [*{folder / entry[key]: None for key in ("source_copy", "file") for entry in entries}]
    answers = dict(zip(files, classify_files(classifier, files), strict=True))
    threshold = infer_threshold(answers.values())  # It may refuse, so it precedes the controls.
    controls = _controls(folder, entries, model, judge, notes) if control else {}
    answers |= zip(controls.values(), classify_files(classifier, controls.values()), strict=True)
    labels = {file: to_label(threshold, answer) for file, answer in answers.items()}
    if len(set(labels.values())) == 1:
        notes.append(f"The classifier gave every picture the label {labels[files[0]]}.")
    pairs = []
    for entry in entries:
        file, source, source_id = entry["file"], entry["source_copy"], entry["source_sha256"]
        before, after = labels[folder / source], labels[folder / file]
        of_control = labels[controls[source_id]] if source_id in controls else None
        pairs.append(AuditedPair(file, source, source_id, before, after, of_control))
    if threshold is not None and Flips(pairs).finding in ("clear", "unsure"):
        scores = [(answers[folder / pair.source], answers[folder / pair.file]) for pair in pairs]
        _check_threshold(threshold, scores)

    def group_by(names_of_each_pair: Iterable[Sequence[str]]) -> dict[str, Flips]:
        groups = defaultdict(list)
        for names, pair in zip(names_of_each_pair, pairs, strict=True):
            for name in names:
                groups[name].append(pair)
        return {name: Flips(groups[name]) for name in sorted(groups)}

    by_change = group_by([change_text(entry)] for entry in entries)
    by_column = {name: group_by([_cells(e).get(name, "")] for e in entries) for name in columns}
    return Audit(pairs, by_change, group_by(map(_consequences, entries)), by_column, notes)


def _sound_entries(folder: Path, notes: list[str]) -> list[Entry]:
    if not folder.is_dir():
        raise CausalError(f"{folder} is not a folder. Give the --out of causal-edit edit.")
    entries = list(Manifest(folder).pairs())
    if not entries:
        raise CausalError(
            f"{folder} is not a data set of pairs. Make one with causal-edit edit --metadata."
        )
    reasons: dict[str, Callable[[Entry], object]] = {
        "have a mislabelled source": disputed_facts,
        "failed their check": has_failed,
        "ask for no change": lambda entry: entry["change"].items() <= entry["facts"].items(),
        "have lost a file": lambda entry: (
            not all((folder / entry[key]).is_file() for key in ("file", "source_copy"))
        ),
    }
    for reason, applies in reasons.items():
        sound = [entry for entry in entries if not applies(entry)]
        if left_out := len(entries) - len(sound):
            notes.append(f"Pairs that {reason} are left out: {left_out}.")
        entries = sound
    if not entries:
        raise CausalError(f"{folder} has no pair to audit. {' '.join(notes)}")
    if any(entry["verdict"] == NOT_READ for entry in entries):
        notes.append("No judge checked some edits. One that shows no change hides a flip.")
    return entries


def _grouping_columns(entries: Sequence[Entry], asked: Sequence[str] | None) -> list[str]:
    values = defaultdict(set)
    for name, cell in (pair for entry in entries for pair in _cells(entry).items()):
        values[name].add(cell)
    if asked is None:
        most = min(_MAX_GROUPS, len(entries) // 2)
        changed = {name for entry in entries for name in entry["change"]}
        return [n for n, each in values.items() if 1 < len(each) <= most and n not in changed]
    names = [name if name in values else name.removeprefix("source_") for name in asked]
    for name in (name for name in names if name not in values):
        raise CausalError(
            f'There is no column "{name}".{did_you_mean(name, values)} Use: {join_and(values)}.'
        )
    return names


def _cells(entry: Entry) -> dict[str, str]:
    """Return a pair's cells by column. A factor's is its value in the source."""
    own = {"split": entry.get("split"), "label": entry.get("source_class")}
    cells = {key: cell for key, cell in own.items() if cell} | entry["columns"] | entry["facts"]
    return {key: cell_text(cell) for key, cell in cells.items() if cell is not None}


def _consequences(entry: Entry) -> list[str]:
    """Describe each consequence as it was drawn, or else as the judge saw it."""
    free = {name: seen for name, seen in entry["seen"].items() if name not in entry["expected"]}
    return [f"{n}: {entry['facts'].get(n, '?')} -> {v}" for n, v in (free | entry["drawn"]).items()]


def _check_threshold(threshold: float, answers: Sequence[tuple[Any, Any]]) -> None:
    """Refuse scores that the change splits in two: their threshold must be wrong.

    Mere noise takes at most half of the pairs across their median.
    """
    scores = [pair for pair in answers if all(isinstance(each, float) for each in pair)]
    middle = median(each for pair in scores for each in pair) if scores else threshold
    crossing = sum((old > middle) != (new > middle) for old, new in scores)
    if scores and _wilson_interval(crossing / len(scores), len(scores))[0] > 0.5:
        raise CausalError(
            f"The classifier's score depends on the change: {crossing} of {len(scores)} edits take "
            f"it across {middle:.3g}. But few cross {threshold:g}, where its label is taken to "
            f"flip. {RETURN_A_LABEL}"
        )


def _wilson_interval(share: float, count: int) -> tuple[float, float]:
    """Unlike SciPy's, it takes a mean of shares, which varies no more than a count does."""
    scale = 1 + _Z**2 / count
    middle = (share + _Z**2 / (2 * count)) / scale
    half = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / scale
    return max(0, min(share, middle - half)), min(1, max(share, middle + half))


def _controls(
    folder: Path, entries: list[Entry], model: Model | None, judge: Judge | None, notes: list[str]
) -> dict[str, Path]:
    """Return each source's control, by the source's digest. Missing ones are made if possible."""
    firsts = {entry["source_sha256"]: entry for entry in reversed(entries)}
    files = {source: _control_file(folder, entry) for source, entry in firsts.items()}
    missing = [firsts[source] for source, file in files.items() if not file.exists()]
    names = {entry["model"] for entry in missing}
    if model is None and len(names) == 1 and names <= WORLDS.keys():
        model = load_model(*names)
    if missing and model is not None:
        _make_controls(folder, missing, model, judge or model.judge)
    made = {source: file for source, file in files.items() if file.exists()}
    if left := len(files) - len(made):
        why = "their way back failed" if model else f"that needs --model {join_and(sorted(names))}"
        notes.append(f"There is no control for {pluralize(left, 'source')}, since {why}.")
    return made


def _control_file(folder: Path, entry: Entry) -> Path:
    """The folder is hidden, so that no loader takes the controls for data."""
    return folder / ".controls" / f"{Path(entry['sha256']).name[:24]}.png"


def _make_controls(folder: Path, entries: list[Entry], model: Model, judge: Judge | None) -> None:
    """Edit each edit back to its source's facts, and save those that do not fail their check."""
    if any(entry.get("weights") not in (None, "", model.weights()) for entry in entries):
        raise CausalError(
            f"The data set was made with other weights, named {entries[0]['model']}. A control "
            "needs the same editor, so give that model."
        )
    keys = (repr((e["graph_sha256"], e["scene"], _reverse_change(e), _options(e))) for e in entries)
    groups, size = grouped(entries, keys), _CONTROL_BATCH_SIZE
    with tqdm(desc="Controls", total=len(entries), unit="picture", disable=None) as bar:
        for batch in (own[at : at + size] for own in groups for at in range(0, len(own), size)):
            job = _reverse_job(folder, batch)
            for result in edit_job(job, SamplerEditor(model, job.options), judge):
                if result.verdict is None or result.verdict.outcome() != "fail":
                    file = _control_file(folder, batch[result.edit.picture])
                    atomic_write(file, encode_png(result))
                bar.update()


def _reverse_job(folder: Path, entries: Sequence[Entry]) -> Job:
    """Return the job that undoes these edits, which share their graph, change and options."""
    first, sources = entries[0], []
    if not (path := graph_file(folder, first["graph_sha256"])).is_file():
        raise CausalError(
            "A control needs the graph, which this data set lacks. Run its edit command again, "
            f"which skips what is done, or save the graph as {path}."
        )
    for entry in entries:
        boxes = {subject: tuple(box) for subject, box in entry.get("boxes", {}).items()}
        (edited,) = as_sources(folder / entry["file"])
        sources.append(replace(edited, facts=entry["facts"] | entry["expected"], within=boxes))
    world = World(read_graph(read_text(path, "The data set's graph", 4 * MAX_TEXT)))
    request = Request(world, "", _reverse_change(first), first["scene"], seed=first["seed"])
    return Job(sources, replace(request, descendants="likeliest"), _options(first))


def _reverse_change(entry: Entry) -> dict[str, str]:
    """Return the old values of the change, and of each consequence whose old value is known."""
    moved = {*entry["change"], *entry["drawn"]} | (entry["facts"].keys() - entry["expected"].keys())
    return {name: old for name, old in entry["facts"].items() if name in moved}


def _options(entry: Entry) -> Options:
    names = {each.name for each in fields(Options)} - {"seed", "settings", "again"}
    return Options(**{name: entry[name] for name in names if entry.get(name) is not None})
