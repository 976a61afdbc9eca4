"""A comparison's result: one line for each editor, with the spread over seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ..figures.canvas import Drawing
from ..figures.plots import draw_standings
from ..metrics.rates import Comparison
from ..metrics.scores import Scores
from ..planning.roles import Role
from ..text.phrasing import with_spread
from ..text.report import Report, paragraph, table, warning

SHARES = {"set": Role.SET, "kept": Role.STAYS, "drawn": Role.FOLLOWS}
TRIPS = ("composition", "reversibility")
PLACES = {"composition": 1, "reversibility": 1, "passes": 0}
LEGEND = (
    "Set, kept and drawn are effectiveness: the share of edits that show the change, all that "
    "should stay, and their drawn consequences. Composition and reversibility are L1 distances "
    "from 0 to 255; less is better. Each rate should lie in its bound. Cost is for one edit."
)


@dataclass(frozen=True)
class Trial:
    """One editor on one seed."""

    scores: Scores = field(default_factory=Scores)
    edits: int = 0
    passes: int | None = None
    seconds: float = 0.0

    def __add__(self, other: "Trial") -> "Trial":
        passes = None if other.passes is None else (self.passes or 0) + other.passes
        sums = self.scores + other.scores, self.edits + other.edits
        return Trial(*sums, passes, self.seconds + other.seconds)

    def figures(self) -> Iterator[tuple[str, float]]:
        """An edit that the judge is unsure of is left out of that share."""
        for name, role in SHARES.items():
            each = ([c.passed for c in v.checks if c.rule is role] for v in self.scores.verdicts)
            known = [False not in checks for checks in each if set(checks) - {None}]
            yield from [(name, float(np.mean(known)))] if known else ()
        for found in self.scores.distances:
            if (name := found.score.split(",")[0].lower()) in TRIPS and found.editor is not None:
                yield name, found.editor
        for error in self.scores.errors:
            if error.editor is not None:
                yield f"{error.factor} error, {error.rule.value}", error.editor
        yield from ((r.label, r.measured.value) for r in self.scores.rates if r.measured)
        if self.edits:
            yield from () if self.passes is None else [("passes", self.passes / self.edits)]
            yield "seconds", self.seconds / self.edits


@dataclass(frozen=True)
class Standings:
    trials: Mapping[str, Sequence[Trial]]
    about: str
    notes: Sequence[str]

    @cached_property
    def figures(self) -> dict[str, dict[str, list[float]]]:
        """By editor and by column, with a value for each seed."""
        found: dict[str, dict[str, list[float]]] = {name: {} for name in self.trials}
        for name, trials in self.trials.items():
            for column, value in (pair for trial in trials for pair in trial.figures()):
                found[name].setdefault(column, []).append(value)
        return found

    @cached_property
    def rates(self) -> dict[str, dict[str, Comparison]]:
        """By editor and by outcome, over all the seeds."""
        totals = {name: reduce(add, trials).scores for name, trials in self.trials.items()}
        return {name: {rate.label: rate for rate in each.rates} for name, each in totals.items()}

    @property
    def warnings(self) -> list[str]:
        first = next(iter(self.trials.values()))[0].scores
        return list(dict.fromkeys([*self.notes, *first.warnings]))

    def report(self) -> Report:
        def cell(name: str, column: str) -> str:
            values, rate = self.figures[name].get(column), self.rates[name].get(column)
            said = with_spread(values, PLACES.get(column, 2)) if values else ""
            return f"{said} (outside)" if rate and rate.verdict == "outside" else said

        columns, bounds = self._columns, self._bounds
        rows = [[name, *(cell(name, column) for column in columns)] for name in self.trials]
        limits = ("{:.2f} to {:.2f}".format(*bounds[c]) if c in bounds else "" for c in columns)
        header = ["Editor", *(c if c in bounds else c.capitalize() for c in columns)]
        return Report(
            table(header, [*rows, *([["Bound", *limits]] if bounds else ())]),
            paragraph(f"{self.about}: mean ± standard deviation over the seeds. {LEGEND}"),
            *map(warning, self.warnings),
        )

    def as_json(self) -> dict[str, Any]:
        def spread(values: Sequence[float]) -> dict[str, Any]:
            deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
            return {"mean": float(np.mean(values)), "spread": deviation, "by_seed": values}

        def editor(name: str) -> dict[str, Any]:
            figures, rates = {k: spread(v) for k, v in self.figures[name].items()}, self.rates[name]
            own = {
                label: figures.get(label, {}) | {"bound": (r.lower, r.upper), "verdict": r.verdict}
                for label, r in rates.items()
            }
            return {k: v for k, v in figures.items() if k not in rates} | {"rates": own}

        return {"editors": {name: editor(name) for name in self.trials}, "warnings": self.warnings}

    def plot(self) -> Drawing:
        shares = [*SHARES, *self._bounds]
        return draw_standings(self.figures, self._columns, shares, self._bounds)

    @property
    def _bounds(self) -> dict[str, tuple[float, float]]:
        return {k: (r.lower, r.upper) for rates in self.rates.values() for k, r in rates.items()}

    @property
    def _columns(self) -> list[str]:
        found = dict.fromkeys(column for each in self.figures.values() for column in each)
        first, last = [*SHARES, *TRIPS], ["passes", "seconds"]
        between = sorted(found.keys() - {*first, *last})
        return [column for column in (*first, *between, *last) if column in found]
