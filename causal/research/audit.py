"""Does a classifier depend on what a data set's edits change?

An audit's control: each source edited there and back.

It then shows what it showed before, with all that the editor leaves behind. A null edit would not
do, since ours returns the very pixels.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import median
from typing import Any

from tqdm import tqdm

from ..datasets.card import change_text, graph_file
from ..datasets.layout import has_failed, is_mislabelled
from ..datasets.manifest import Manifest
from ..errors import CausalError, did_you_mean
from ..graph import Graph, read_graph
from ..graph.names import MAX_TEXT
from ..inference import World
from ..judging.judge import Judge
from ..judging.verdict import NOT_READ
from ..models.loading import load_model
from ..models.miniature.worlds import WORLDS
from ..models.model import Model
from ..pictures.decoding import read_source
from ..pictures.files import png, read_bytes, write_whole
from ..pictures.source import Source
from ..pipeline.edit import edit_sources
from ..pipeline.options import Options
from ..planning.request import Request
from ..text.files import read_text
from ..text.phrasing import counted, listed
from ..text.report import Report, heading, paragraph, table, warning
from .classifiers import RETURN_A_LABEL, Classifier, answers_of, cut_of, label_at, named_classifier
from .flips import AuditedPair, Flips, wilson

CONTROLS = ".controls"
"""Hidden, so that no loader takes them for data."""
AT_ONCE = 16


def control_file(folder: Path, entry: dict[str, Any]) -> Path:
    return folder / CONTROLS / f"{Path(entry['sha256']).name[:24]}.png"


def make_controls(
    folder: Path,
    entries: Sequence[dict[str, Any]],
    model: Model,
    judge: Judge | None,
    graph: Graph | None,
) -> None:
    """Each is kept for later audits. One that fails its check is not."""
    if any(entry.get("weights") not in (None, "", model.weights()) for entry in entries):
        raise CausalError(
            f"The data set was made with other weights, named {entries[0]['model']}. A control "
            "needs the same editor, so give that model."
        )
    groups: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        alike = entry["graph_sha256"], entry["scene"], _back(entry), _options(entry)
        groups.setdefault(repr(alike), []).append(entry)
    with tqdm(desc="Controls", total=len(entries), unit="picture", disable=None) as bar:
        for group in groups.values():
            first = group[0]
            world = World(graph or _stored_graph(folder, first))
            request = Request(
                world, "", _back(first), first["scene"], 1, first["seed"], "likeliest"
            )
            for start in range(0, len(group), AT_ONCE):
                some = group[start : start + AT_ONCE]
                sources = list(_edits_as_sources(folder, some))
                for made in edit_sources(model, request, sources, _options(first), judge):
                    if made.verdict is None or made.verdict.outcome() != "fail":
                        write_whole(control_file(folder, some[made.edit.picture]), png(made))
                    bar.update()


def _back(entry: dict[str, Any]) -> dict[str, str]:
    """The old values of the change, and of each consequence whose old value is known."""
    moved = {*entry["change"], *entry["drawn"]} | (entry["facts"].keys() - entry["expected"].keys())
    return {name: old for name, old in entry["facts"].items() if name in moved}


def _options(entry: dict[str, Any]) -> Options:
    names = {each.name for each in fields(Options)} - {"seed", "settings", "again"}
    return Options(**{name: entry[name] for name in names if entry.get(name) is not None})


def _edits_as_sources(folder: Path, entries: Sequence[dict[str, Any]]) -> Iterator[Source]:
    for entry in entries:
        path = folder / entry["file"]
        source = read_source(read_bytes(path), path)
        unknown = {n: v for n, v in entry["facts"].items() if n not in entry["expected"]}
        boxes = {subject: tuple(box) for subject, box in entry.get("boxes", {}).items()}
        yield replace(source, facts=unknown | entry["expected"], within=boxes)


def _stored_graph(folder: Path, entry: dict[str, Any]) -> Graph:
    if not (path := graph_file(folder, entry["graph_sha256"])).is_file():
        raise CausalError("A control needs the graph, which this data set lacks. Give --graph.")
    return read_graph(read_text(path, "The data set's graph", 4 * MAX_TEXT))


MOST_GROUPS, MOST_LISTED = 12, 20
FINDINGS = {
    "change": "The classifier depends on the change.",
    "both": "The classifier depends on the change, and also on the editor's artefacts.",
    "artefacts": "The editor's artefacts explain the flips: the control flips as often.",
    "clear": "The classifier hardly depends on the change, if at all.",
    "uncontrolled": "The label flips, but with no control the editor's artefacts may be the cause.",
    "unsure": "These sources are too few to tell. Edit more pictures.",
}
Groups = Mapping[str, Flips]


@dataclass(frozen=True)
class Audit(Flips):
    by_change: Groups
    by_consequence: Groups
    by_column: Mapping[str, Groups]
    warnings: Sequence[str]

    @property
    def flipped(self) -> list[AuditedPair]:
        return [pair for pair in self.pairs if pair.before != pair.after]

    def as_json(self) -> dict[str, Any]:
        def each(groups: Groups) -> dict[str, Any]:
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
        rows = [("All", self), *self.by_change.items(), *self.by_consequence.items()]
        rows += [(f"{n}: {v}", f) for n, by in self.by_column.items() for v, f in by.items()]
        pairs = [(p.file, p.before, p.after, p.control or "") for p in self.flipped[:MOST_LISTED]]
        more = len(self.flipped) - len(pairs)
        return Report(
            heading(FINDINGS[self.finding]),
            *map(warning, self.warnings),
            table(_COLUMNS, (_cells(*row) for row in rows)),
            paragraph(
                "Intervals are at 95%, and count each source once. The control is each source "
                "edited there and back, so it has the editor's artefacts but not the change."
            ),
            *([table(("Flipped", "Source", "Edit", "Control"), pairs)] if pairs else ()),
            *([paragraph(f"The JSON lists {more} more.")] if more else ()),
        )


_COLUMNS = ("Pairs of", "Sources", "Flip rate", "The control's", "Beyond the control")


def _cells(name: str, flips: Flips) -> tuple[object, ...]:
    def said(rate: Sequence[float] | None) -> str:
        return "" if rate is None else "{:.0%} ({:.0%} to {:.0%})".format(*rate)

    own, control = ((f.flip_rate, *f.interval) if f else None for f in (flips, flips.control))
    return name, flips.sources, said(own), said(control), said(flips.beyond_control)


def audit(
    folder: str | Path,
    classifier: Classifier | str,
    *,
    by: str | Sequence[str] | None = None,
    model: Model | None = None,
    judge: Judge | None = None,
    graph: Graph | None = None,
    control: bool = True,
) -> Audit:
    """Ask a classifier about each sound pair of a data set that `causal-edit edit` made.

    `by` names the columns to group by; otherwise all with few values are used. `model` and `judge`
    make and check the controls. An embedded model is found by its name.
    """
    folder, notes = Path(folder), list[str]()
    entries = _sound_entries(folder, notes)
    columns = _groupings(entries, [by] if isinstance(by, str) else by)
    classifier = named_classifier(classifier) if isinstance(classifier, str) else classifier
    files = [folder / entry[key] for key in ("source_copy", "file") for entry in entries]
    files = list(dict.fromkeys(files))
    answers = dict(zip(files, answers_of(classifier, files), strict=True))
    cut = cut_of(answers.values())  # A fault shows before the controls take their time.
    firsts = {entry["source_sha256"]: entry for entry in entries[::-1]} if control else {}
    controls = _controls(folder, firsts, model, judge, graph, notes)
    answers |= zip(controls.values(), answers_of(classifier, controls.values()), strict=True)
    labels = {file: label_at(cut, answer) for file, answer in answers.items()}
    if len(set(labels.values())) == 1:
        notes.append(f"The classifier gave every picture the label {labels[files[0]]}.")
    of_control = {source: labels[file] for source, file in controls.items()}
    pairs = [
        AuditedPair(
            entry["file"],
            entry["source_copy"],
            entry["source_sha256"],
            labels[folder / entry["source_copy"]],
            labels[folder / entry["file"]],
            of_control.get(entry["source_sha256"]),
        )
        for entry in entries
    ]
    if cut is not None and Flips(pairs).finding in ("clear", "unsure"):
        _check_cut(cut, [(answers[folder / p.source], answers[folder / p.file]) for p in pairs])

    def grouped(names: Callable[[dict[str, Any]], Sequence[str]]) -> Groups:
        found = defaultdict(list)
        for entry, pair in zip(entries, pairs, strict=True):
            for name in names(entry):
                found[name].append(pair)
        return {name: Flips(found[name]) for name in sorted(found)}

    def by_column(name: str) -> Groups:
        return grouped(lambda entry: [_columns(entry).get(name, "")])

    by_change = grouped(lambda entry: [change_text(entry)])
    return Audit(pairs, by_change, grouped(_followed), {n: by_column(n) for n in columns}, notes)


def _check_cut(cut: float, answers: Sequence[tuple[Any, Any]]) -> None:
    """Scores that the change splits in two are no sign of a fair classifier, but of a wrong cut.

    Mere noise takes at most half of the pairs across their median.
    """
    scores = [pair for pair in answers if all(isinstance(each, float) for each in pair)]
    middle = median(each for pair in scores for each in pair) if scores else cut
    crossing = sum((old > middle) != (new > middle) for old, new in scores)
    if scores and wilson(crossing / len(scores), len(scores))[0] > 0.5:
        raise CausalError(
            f"The classifier's score depends on the change: {crossing} of {len(scores)} edits take "
            f"it across {middle:.3g}. But few cross {cut:g}, where its label is taken to flip. "
            f"{RETURN_A_LABEL}"
        )


def _sound_entries(folder: Path, notes: list[str]) -> list[dict[str, Any]]:
    if not folder.is_dir():
        raise CausalError(f"{folder} is not a folder. Give the --out of causal-edit edit.")
    everything = [entry for entry in Manifest(folder).entries() if "source_copy" in entry]
    if not everything:
        raise CausalError(
            f"{folder} is not a data set of pairs. Make one with causal-edit edit --metadata."
        )
    reasons: dict[str, Callable[[dict[str, Any]], bool]] = {
        "have a mislabelled source": is_mislabelled,
        "failed their check": has_failed,
        "ask for no change": lambda entry: entry["change"].items() <= entry["facts"].items(),
        "have lost a file": lambda entry: (
            not all((folder / entry[key]).is_file() for key in ("file", "source_copy"))
        ),
    }
    for reason, applies in reasons.items():
        sound = [entry for entry in everything if not applies(entry)]
        if left_out := len(everything) - len(sound):
            notes.append(f"Pairs that {reason} are left out: {left_out}.")
        everything = sound
    if not everything:
        raise CausalError(f"{folder} has no pair to audit. {' '.join(notes)}")
    if any(entry["verdict"] == NOT_READ for entry in everything):
        notes.append("No judge checked some edits. One that shows no change hides a flip.")
    return everything


def _controls(
    folder: Path,
    entries: Mapping[str, dict[str, Any]],
    model: Model | None,
    judge: Judge | None,
    graph: Graph | None,
    notes: list[str],
) -> dict[str, Path]:
    files = {source: control_file(folder, entry) for source, entry in entries.items()}
    lacking = [entries[source] for source, file in files.items() if not file.exists()]
    names = {entry["model"] for entry in lacking}
    if model is None and len(names) == 1 and names <= WORLDS.keys():
        model = load_model(*names)
    if lacking and model is not None:
        make_controls(folder, lacking, model, judge or model.judge, graph)
    made = {source: file for source, file in files.items() if file.exists()}
    if left := len(files) - len(made):
        why = "their way back failed" if model else f"that needs --model {listed(sorted(names))}"
        notes.append(f"There is no control for {counted(left, 'source')}, since {why}.")
    return made


def _followed(entry: Mapping[str, Any]) -> list[str]:
    """Each consequence as it was drawn, or else as the judge saw it."""
    old = entry["facts"]
    free = {name: seen for name, seen in entry["seen"].items() if name not in entry["expected"]}
    return [f"{n}: {old.get(n, '?')} -> {new}" for n, new in (free | entry["drawn"]).items()]


def _columns(entry: Mapping[str, Any]) -> dict[str, str]:
    """A factor's column is its value in the source."""
    own = {"split": entry.get("split"), "label": entry.get("source_class")}
    cells = {k: v for k, v in own.items() if v} | entry.get("columns", {}) | entry["facts"]
    return {
        k: v if isinstance(v, str) else json.dumps(v) for k, v in cells.items() if v is not None
    }


def _groupings(entries: Sequence[dict[str, Any]], asked: Sequence[str] | None) -> list[str]:
    values = defaultdict(set)
    for name, cell in (pair for entry in entries for pair in _columns(entry).items()):
        values[name].add(cell)
    if asked is None:
        most = min(MOST_GROUPS, len(entries) // 2)
        shown = {name for entry in entries for name in entry["change"]}
        return [n for n, each in values.items() if 1 < len(each) <= most and n not in shown]
    names = [name if name in values else name.removeprefix("source_") for name in asked]
    for name in (name for name in names if name not in values):
        raise CausalError(
            f'There is no column "{name}".{did_you_mean(name, values)} Use: {listed(values)}.'
        )
    return names
