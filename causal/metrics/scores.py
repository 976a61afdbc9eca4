"""An editor's scores, which add up over shards with `+`, and their report and JSON."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from statistics import fmean
from typing import Any

from ..judging.questions import Dispute, dispute_warnings
from ..judging.verdict import Check, FileNames, Verdict, headline, verdict_json, verdict_table
from ..pictures.tensors import Pictures
from ..planning.roles import Role
from ..text.phrasing import pluralize
from ..text.report import Report, heading, paragraph, table, warning
from .rates import Comparison, rate_rows

DRIFT_TRIM = 0.25  # Without a mask, the most changed share of a picture is taken to be the edit.
_SWAPPED = (
    "These look swapped: the sources already show the change, and the edits show what was there "
    "before it. Exchange the source and the edited pictures."
)


@dataclass(frozen=True)
class Distances:
    """Mean distances from the source. The do-nothing editor's are 0; None is "not checked"."""

    score: str
    distance: str
    editor: float | None = None
    vae: float | None = None
    count: int = 0


@dataclass(frozen=True)
class Effectiveness:
    """For one factor, the share of judged pictures that show what they should."""

    factor: str
    rule: Role
    checked: int
    editor: float | None
    do_nothing: float | None
    sources_checked: int  # the count behind `do_nothing`


@dataclass(frozen=True)
class AbsoluteError:
    """For one number, the mean distance between what was measured and what was planned."""

    factor: str
    rule: Role
    editor: float | None
    do_nothing: float | None
    count: int


@dataclass(frozen=True)
class Drift:
    """How much one edit changed outside what should change, in L1."""

    picture: int
    variation: int
    value: float
    masked: bool  # whether a mask said what should stay; if not, the value is an estimate


@dataclass(frozen=True, eq=False)
class Scores:
    """All that was measured of some edits (Monteiro et al. 2023), with the counts behind it."""

    samples: Sequence[Distances] = field(default=(), repr=False)  # each of a single picture
    verdicts: Sequence[Verdict] = ()
    untouched: Sequence[Verdict] = field(default=(), repr=False)  # of the sources as their edits
    rates: Sequence[Comparison] = ()
    drift: Sequence[Drift] = ()
    disputes: Sequence[Dispute] = ()
    notes: Sequence[str] = ()
    tripped: int = 0  # how many edits made the round trips
    passes: int = 0  # of the model in the round trips, if the editor counts them
    paper_passes: int = 0  # what the paper's 10 rounds and 5 cycles would cost on the same edits
    source: Pictures = field(default=(), repr=False)
    edited: Pictures = field(default=(), repr=False)

    @property
    def distances(self) -> list[Distances]:
        """The mean of each distance, for the size of the edit and for each round trip."""
        groups, found = defaultdict(list), []
        for sample in self.samples:
            groups[sample.score, sample.distance].append(sample)
        for names, samples in groups.items():
            editor, count = _mean(each.editor for each in samples)
            found.append(Distances(*names, editor, _mean(each.vae for each in samples)[0], count))
        return found

    @property
    def effectiveness(self) -> list[Effectiveness]:
        """How often each factor came out right, beside how often doing nothing does."""
        found = []
        for (factor, rule), pairs in self._checks().items():
            editor, checked = _mean(made.passed for made, _ in pairs)
            do_nothing, sources = _mean(idle.passed for _, idle in pairs)
            found.append(Effectiveness(factor, rule, checked, editor, do_nothing, sources))
        return found

    @property
    def errors(self) -> list[AbsoluteError]:
        """The mean error of each factor that the judge measured as a number."""
        found = []
        for (factor, rule), pairs in self._checks().items():
            editor, count = _mean(made.error for made, _ in pairs)
            do_nothing, _ = _mean(idle.error for made, idle in pairs if made.error is not None)
            found += [AbsoluteError(factor, rule, editor, do_nothing, count)] if count else []
        return found

    @property
    def warnings(self) -> list[str]:
        """What the reader should know before trusting these scores."""
        of_bounds = (text for rate in self.rates for b in rate.bounds for text in b.warnings)
        if self._look_swapped:
            return [_SWAPPED]
        return [*dict.fromkeys([*self.notes, *of_bounds]), *dispute_warnings(self.disputes)]

    @property
    def _look_swapped(self) -> bool:
        """Whether most sources show the change, and their edits what was there before it."""

        def shows(verdict: Verdict, values: Mapping[str, str]) -> bool:
            names = [n for n, new in verdict.row.change.items() if verdict.row.facts[n] != new]
            seen = [verdict.seen[n].shows(values[n]) for n in names if n in verdict.seen]
            return any(seen) and False not in seen

        pairs = zip(self.verdicts, self.untouched, strict=False)
        swapped = sum(shows(a, a.row.facts) and shows(b, b.row.change) for a, b in pairs)
        return swapped > len(self.verdicts) / 2

    @property
    def mean_drift(self) -> float:
        """The mean of the edits' drifts."""
        return fmean(each.value for each in self.drift)

    def __add__(self, other: "Scores") -> "Scores":
        total: dict[str, Any] = {}
        for name in (each.name for each in fields(self)):
            own, others = getattr(self, name), getattr(other, name)
            total[name] = own + others if isinstance(own, int) else [*own, *others]
        rates = {rate.label: rate for rate in self.rates}
        for rate in other.rates:
            rates[rate.label] = rates[rate.label] + rate if rate.label in rates else rate
        return replace(Scores(**total), rates=list(rates.values()))

    def _checks(self) -> dict[tuple[str, Role], list[tuple[Check, Check]]]:
        """For each factor, its check in every edit beside that in the edit's untouched source."""
        pairs = defaultdict(list)
        for verdict, untouched in zip(self.verdicts, self.untouched, strict=True):
            idle = {check.factor: check for check in untouched.checks}
            for made in verdict.checks:
                pairs[made.factor, made.rule].append((made, idle[made.factor]))
        return pairs


def _mean(values: Iterable[float | None]) -> tuple[float | None, int]:
    """Of those that are known, and their count."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None, len(known)


def score_tables(scores: Scores) -> list[list[tuple[str, ...]]]:
    """The rows of each table of scores that has any, starting with its header."""

    def row(each: Effectiveness | AbsoluteError, form: str, count: int) -> tuple[str, ...]:
        means = _cell(each.editor, form), _cell(each.do_nothing, form)
        return each.factor, each.rule.value, *means, f"{count} of {len(scores.verdicts)}"

    drift = "Drift in the mask" if all(each.masked for each in scores.drift) else "Drift, estimated"
    effectiveness = [
        ("Effectiveness", "Role", "This editor", "Do nothing", "Judged"),
        *(row(each, ".0%", each.checked) for each in scores.effectiveness),
    ]
    errors = [
        ("Absolute error", "Role", "This editor", "Do nothing", "Measured"),
        *(row(each, ".4g", each.count) for each in scores.errors),
    ]
    distances = [
        ("Distance from the source", "In", "This editor", "Do nothing", "VAE alone"),
        *((d.score, d.distance, _cell(d.editor), "0", _cell(d.vae)) for d in scores.distances),
        (drift, "L1", _cell(scores.mean_drift), "0", ""),
    ]
    tables = effectiveness, errors, rate_rows(scores.rates), distances
    return [[*rows] for rows in tables if len(rows) > 1]


def _cell(number: float | None, form: str = ".3f") -> str:
    return "not checked" if number is None else format(number, form)


def scores_report(scores: Scores, files: FileNames | None = None) -> Report:
    """The scores as a report, in which `files` names the edits."""
    notes = ["L1 is on a 0 to 255 scale."]
    if not all(each.masked for each in scores.drift):
        notes.append(
            "With no mask, drift ignores a change of light and the most changed "
            f"{DRIFT_TRIM:.0%} of each picture."
        )
    if scores.tripped:
        notes.append(f"Round trips ran the editor again on {pluralize(scores.tripped, 'edit')}.")
        if scores.paper_passes:
            took, most = pluralize(scores.passes, "pass"), scores.paper_passes
            notes.append(f"They took {took}; 10 rounds and 5 cycles would take up to {most:,}.")
        notes.append("Doing nothing wins every round trip, so read them beside effectiveness.")
    return Report(
        heading(headline(scores.verdicts)),
        *map(warning, scores.warnings),
        *(table(header, rows) for header, *rows in score_tables(scores)),
        paragraph(" ".join(notes)),
        *(verdict_table(scores.verdicts, files) if scores.verdicts else ()),
    )


def scores_json(scores: Scores, files: FileNames | None = None) -> dict[str, Any]:
    """The scores as data for JSON, in which `files` names the edits."""

    def file(picture: int, variation: int) -> dict[str, str | None]:
        return {"file": files[picture, variation] if files else None}

    return {
        "distances": [asdict(distances) | {"do_nothing": 0.0} for distances in scores.distances],
        "effectiveness": [asdict(e) | {"rule": e.rule.value} for e in scores.effectiveness],
        "errors": [asdict(e) | {"rule": e.rule.value} for e in scores.errors],
        "pictures": [
            verdict_json(v) | file(v.row.picture, v.row.variation) for v in scores.verdicts
        ],
        "passes": scores.passes,
        "warnings": scores.warnings,
        "rates": list(map(_rate_json, scores.rates)),
        "drift": [asdict(each) | file(each.picture, each.variation) for each in scores.drift],
    }


def _rate_json(each: Comparison) -> dict[str, Any]:
    return {
        "query": dict(each.bounds[0].query),
        "lower": each.lower,
        "upper": each.upper,
        "measured": each.measured.value if each.measured else None,
        "interval": each.measured.interval if each.measured else None,
        "verdict": each.verdict,
    }
