"""Each factor's conditional probabilities ("chances"), from a table or from its rules.

A chance may be unknown. A numeric factor has chances for its intervals, not for single numbers.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ..graph import Facts, Graph, Rule, facts_text
from ..graph.factor import TOLERANCE
from ..graph.rulebook import Rulebook, StatedChances
from ..graph.writing import rule_text
from ..text.phrasing import join_and
from ..text.report import Block, code, paragraph
from .verbs import SetChances, Verbs

OTHER = ""  # stands for any value that nobody has named; no real name is empty
_MAX_ADVICE = 12  # sentences, or suggested rules, in one report

ChanceRow = tuple[float | None, ...]  # each value's chance in one situation; None if unknown
Assignment = Mapping[str, int]  # factors' values as codes, which index `Chances.values`
Floats = NDArray[np.float64]
Codes = NDArray[np.int8]  # values, as indices into their factor's list of values


@dataclass(frozen=True, eq=False)
class Table:
    """Observations of some factors: a row of codes and a weight for each."""

    values: Mapping[str, tuple[str, ...]]  # of each factor that has a column, in column order
    codes: Codes = field(repr=False)
    weights: Floats = field(repr=False)  # add up to 1
    ignored: tuple[str, ...] = ()  # the headings of unused columns
    warnings: tuple[str, ...] = ()
    _marginals: dict[tuple[str, ...], tuple[Codes, Floats]] = field(
        default_factory=dict, repr=False
    )

    def marginal(self, names: Sequence[str]) -> tuple[Codes, Floats]:
        """Return the combinations of these factors' values that occur, and the share of each."""
        key = tuple(names)
        if key not in self._marginals:
            columns = list(self.values)
            codes = self.codes[:, [columns.index(name) for name in names]]
            distinct, groups = distinct_rows(codes)
            shares = group_sums(groups, self.weights)
            self._marginals[key] = distinct[shares > 0], shares[shares > 0]
        return self._marginals[key]

    def chances(self, name: str, given: Mapping[str, int]) -> Floats | None:
        """Return P(name | given) for each value, or None if no row matches `given`."""
        codes, shares = self.marginal([*given, name])
        matching = (codes[:, :-1] == list(given.values())).all(axis=1)
        if not matching.any():
            return None
        counts = group_sums(codes[matching, -1], shares[matching], len(self.values[name]))
        return counts / counts.sum()


class Chances:
    """A graph's chances: from the table for the `tabled` factors, and else from the rules.

    A rule gives the chance of a value whatever the factor's more distant causes are. It says
    nothing of how the factor goes together with one that is not among those.
    """

    def __init__(self, graph: Graph, table: Table | None) -> None:
        self.table = table
        self.tabled = frozenset(table.values if table else ())
        # Hidden factors are projected out, except those that a rule in force depends on.
        rules = (rule for factor in graph.factors.values() for rule in factor.rules)
        used = {c for rule in rules for c in rule.conditions} - graph.with_ancestors(self.tabled)
        hidden = {name for name, factor in graph.factors.items() if factor.hidden}
        self.graph = graph.latent_projection(hidden - used)
        self._rulebooks = {
            n: Rulebook(graph, n) for n in self.graph.factors if n not in self.tabled
        }
        self.values = {name: self._values(name) for name in self.graph.factors}
        self.verbs = {
            name: Verbs(rulebook.factor, self.values[name])
            for name, rulebook in self._rulebooks.items()
            if any(rule.verb for rule in rulebook.factor.rules)
        }
        self._rows: dict[tuple[object, ...], ChanceRow] = {}

    def _values(self, name: str) -> tuple[str, ...]:
        if self.table and name in self.tabled:
            return self.table.values[name]
        rulebook = self._rulebooks[name]
        named = rulebook.factor.values
        return (*named, OTHER) if rulebook.needs_another_value else named

    def codes(self, name: str) -> range:
        """Return the codes of a factor's values."""
        return range(len(self.values[name]))

    def encode(self, facts: Facts) -> dict[str, int]:
        """Convert facts to codes. A number becomes the code of its interval."""
        classes = self.graph.classes_of(facts)
        return {name: self.values[name].index(value) for name, value in classes.items()}

    def decode(self, setting: Assignment) -> dict[str, str]:
        """Convert codes to the names of their values."""
        return {name: self.values[name][code] for name, code in setting.items()}

    def predecessors(self, name: str, among: Collection[str]) -> tuple[str, ...]:
        """Return those of `among` that a factor's chances may be conditioned on, then itself."""
        pool = self.tabled if name in self.tabled else self.graph.with_ancestors([name])
        ordered = self.graph.ordered({name, *(other for other in among if other in pool)})
        return ordered[: ordered.index(name) + 1]

    def conditioning_set(self, name: str, among: Collection[str]) -> tuple[str, ...]:
        """Return a factor's causes; in a table, also its earlier district and their causes."""
        factor = self.graph.factors[name]
        if name not in self.tabled or not factor.partners:
            return factor.causes
        district = self.graph.district([name], set(self.predecessors(name, among)))
        return self.graph.ordered((district | self.graph.causes_of(district)) - {name})

    def row(self, name: str, setting: Assignment) -> ChanceRow:
        """Return the chances given `setting`. One that depends on an omitted cause is None."""
        key = (name, *setting.items())
        if key not in self._rows:
            by_value = zip(*self.possible_rows(name, setting), strict=True)
            self._rows[key] = tuple(each[0] if len(set(each)) == 1 else None for each in by_value)
        return self._rows[key]

    def possible_rows(self, name: str, setting: Assignment) -> list[ChanceRow]:
        """Return the chances for each way to fill in the causes that `setting` omits."""
        values = self.values[name]
        if self.table and name in self.tabled:
            found = self.table.chances(name, setting)
            return [(None,) * len(values) if found is None else tuple(found.tolist())]
        known = self.decode(setting)
        if name in self.verbs and any(r.holds(known) is not False for r in self.verbs[name].rules):
            return [(None,) * len(values)]  # A verb says what happens, not how often it is seen.
        return [_as_row(stated, values) for stated in self._rulebooks[name].possible_chances(known)]

    def transition(
        self, name: str, old: Assignment, was: int, new: Assignment
    ) -> SetChances | None:
        """Return what verbs make of the value `was` as causes change, or None if none applies."""
        verbs, values = self.verbs[name], self.values[name]
        before, after = self.decode(old), self.decode(new)
        if not verbs.applies(before, after):
            return None
        row = self.row(name, new)
        usual = None if None in row else dict(zip(values, fill_evenly(row), strict=True))
        return verbs.after(before, values[was], after, usual)

    def gap(self, name: str, setting: Assignment) -> "Gap":
        """Describe the chances that `row` lacks in this setting, and how to supply them."""
        known = {cause: value for cause, value in self.decode(setting).items() if value != OTHER}
        if name in self.tabled:
            return Gap(name, unseen=facts_text(known))
        factor = self.graph.factors[name]
        used = {cause for rule in factor.rules for cause in rule.conditions}
        unknown = self.graph.ordered(used.intersection(factor.causes).difference(setting))
        if unknown and all(None not in row for row in self.possible_rows(name, setting)):
            return Gap(name, unknown=unknown)
        row = zip(self.values[name], self.row(name, setting), strict=True)
        lacking = [value for value, chance in row if chance is None]
        named = [value for value in lacking if value != OTHER] or ["yes"]
        conditions = {cause: (value,) for cause, value in known.items()}
        rules = (Rule(value, 0.5, "sometimes", conditions) for value in named)
        lines = tuple(rule_text(name, rule) for rule in rules)
        return Gap(name, lines=lines if len(lacking) > 2 else lines[-1:])


class Gap(NamedTuple):
    """Chances of a factor that a question needs and nobody gave."""

    name: str
    lines: tuple[str, ...] = ()  # rules that would supply them
    unseen: str = ""  # the situation that the table has no row for
    unknown: tuple[str, ...] = ()  # causes that the rules depend on, whose values are not known


def gap_advice(gaps: Iterable[Gap]) -> list[Block]:
    """Return report blocks that tell the user how to supply the missing chances."""
    sentences, rules = [], dict[str, None]()
    for gap in dict.fromkeys(gaps):
        rules |= dict.fromkeys(gap.lines)
        if gap.unseen:
            sentences.append(f"The table has no row with {gap.unseen}, for {gap.name}.")
        if gap.unknown:
            sentences.append(
                f"The rules for {gap.name} depend on {join_and(gap.unknown)}, which is not "
                "known. State it in the facts, or give it rules of its own."
            )
    blocks: list[Block] = list(map(paragraph, sentences[:_MAX_ADVICE]))
    lines = list(rules)
    if len(lines) > _MAX_ADVICE:
        lines[_MAX_ADVICE:] = [f"# and {len(lines) - _MAX_ADVICE} more"]
    if lines:
        lead = "To supply what is missing, add these lines with your own chances:"
        blocks += [paragraph(lead), code("\n".join(lines))]
    return blocks


def chance_range(row: ChanceRow, value: int) -> tuple[float, float]:
    """Return the least and the most that a value's chance can be."""
    chance = row[value]
    return (0.0, remainder(row)) if chance is None else (chance, chance)


def fill_evenly(row: ChanceRow) -> tuple[float, ...]:
    """Return the row with its remainder spread evenly over the values of unknown chance."""
    if None not in row:
        return cast("tuple[float, ...]", row)
    share = remainder(row) / row.count(None)
    return tuple(share if chance is None else chance for chance in row)


def remainder(row: ChanceRow) -> float:
    """Return 1 minus the known chances."""
    return max(0.0, 1 - sum(filter(None, row)))


def _as_row(stated: StatedChances, values: tuple[str, ...]) -> ChanceRow:
    """Order the rules' chances by value, and fill in any that the others determine."""
    row = tuple(map(stated.get, values))
    if remainder(row) <= TOLERANCE:
        return tuple(chance or 0.0 for chance in row)
    return fill_evenly(row) if row.count(None) == 1 else row


def unquantified_effects(chances: Chances, facts: Facts, change: Facts) -> set[str]:
    """Return the effects that may follow a number's change within one interval, by unknown chances.

    These are the effects with no column and no rule that mentions the number, and their own.
    """
    graph, direct = chances.graph, set()
    for name in _changed_within_interval(graph, facts, change):
        for effect in set(graph.directed[name]).difference(change, chances.tabled):
            if not any(name in rule.conditions for rule in graph.factors[effect].rules):
                direct.add(effect)
    return direct | graph.descendants(direct, blocked=change)


def same_interval_warnings(chances: Chances, facts: Facts, change: Facts) -> Iterator[str]:
    """Warn of effects that stay as they are, since a changed number stays in its interval."""
    graph = chances.graph
    for name in _changed_within_interval(graph, facts, change):
        free = unquantified_effects(chances, facts, change)
        if held := set(graph.directed[name]).difference(change, free):
            yield (
                f'The old and the new {name} are both in the interval "'
                f'{graph.factors[name].class_of(change[name])}", so the change does not affect '
                f"{join_and(graph.ordered(held))}. If it should, put a threshold between them."
            )


def interval_notes(graph: Graph, among: Collection[str] | None = None) -> Iterator[str]:
    """Yield a sentence on how each numeric factor, or each in `among`, is cut into intervals."""
    for name, factor in graph.factors.items():
        if factor.scale and graph.directed.degree(name) and (among is None or name in among):
            ways = {
                "the rules' thresholds": factor.scale.thresholds,
                "the stated bins": factor.scale.marks[1:-1],
            }
            cut_at = " and ".join(way for way, cuts in ways.items() if cuts) or "round numbers"
            yield (
                f"Chances treat {name} as {len(factor.values)} intervals, cut at "
                f"{cut_at}: {'; '.join(factor.values)}. Numbers in one interval "
                "count as the same."
            )


def _changed_within_interval(graph: Graph, facts: Facts, change: Facts) -> list[str]:
    new = graph.classes_of(change)
    changed = (name for name in change if facts.get(name, change[name]) != change[name])
    return [name for name in changed if graph.factors[name].class_of(facts[name]) == new[name]]


def group_sums(groups: NDArray[np.integer], amounts: Floats, count: int = 0) -> Floats:
    """Add up the amounts by group number, giving at least `count` totals."""
    return np.asarray(np.bincount(groups, amounts, count), float)


def distinct_rows(codes: Codes) -> tuple[Codes, NDArray[np.intp]]:
    """Return the sorted distinct rows and the inverse index, like a faster `np.unique(axis=0)`."""
    if not codes.shape[1]:
        return codes[:1], np.zeros(len(codes), np.intp)
    order = np.lexsort(codes.T[::-1])  # a radix sort for int8, so linear in the rows
    ordered = codes[order]
    first = np.ones(len(codes), bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    groups = np.empty(len(codes), np.intp)
    groups[order] = first.cumsum() - 1
    return ordered[first], groups
