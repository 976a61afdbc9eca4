"""What is known of each factor's chances, from the table or from its rules.

Chances know a number only by its interval. What follows from that, and how to say it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

from ..graph import Facts, Graph, Rule, facts_text
from ..graph.diagram import reachable
from ..graph.factor import TOLERANCE
from ..graph.rulebook import Rulebook, StatedChances
from ..graph.writing import rule_text
from ..text.phrasing import join_and
from ..text.report import Block, code, paragraph
from .tables.table import Table
from .verbs import Shares, Verbs

OTHER = ""
"""Stands for the values that nobody has named. No name is empty, so it clashes with none."""

ChanceRow = tuple[float | None, ...]
"""The chance of each value in one situation; None where it is not known."""

Assignment = Mapping[str, int]
"""Values of factors, as their places in `Chances.values`."""


class Chances:
    """Factors with a column take their chances from the table, and the others from their rules.

    A rule gives the chance of a value whatever the factor's more distant causes are. It says
    nothing of how the factor goes together with one that is not among those.
    """

    def __init__(self, graph: Graph, table: Table | None) -> None:
        self.table = table
        self.tabled = frozenset(table.values if table else ())
        self.graph = graph.latent_projection(_unmodelled(graph, self.tabled))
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

    def setting(self, facts: Facts) -> dict[str, int]:
        classes = self.graph.classes_of(facts)
        return {name: self.values[name].index(value) for name, value in classes.items()}

    def facts(self, setting: Assignment) -> dict[str, str]:
        return {name: self.values[name][code] for name, code in setting.items()}

    def before(self, name: str, among: Collection[str]) -> tuple[str, ...]:
        """Those of `among` that the factor's chances take into account, ending with itself."""
        pool = self.tabled if name in self.tabled else self.graph.with_ancestors([name])
        ordered = self.graph.ordered({name, *(other for other in among if other in pool)})
        return ordered[: ordered.index(name) + 1]

    def given(self, name: str, among: Collection[str]) -> tuple[str, ...]:
        """What the chances depend on: in a table, the earlier district and all of its causes."""
        factor = self.graph.factors[name]
        if name not in self.tabled or not factor.partners:
            return factor.causes
        district = self.graph.district([name], set(self.before(name, among)))
        return self.graph.ordered((district | self.graph.causes_of(district)) - {name})

    def row(self, name: str, setting: Assignment) -> ChanceRow:
        """The chances given `setting`. Of rules, only what holds for any causes left out."""
        key = (name, *setting.items())
        if key not in self._rows:
            rows = self.possible_rows(name, setting)
            self._rows[key] = rows[0] if len(rows) == 1 else _agreed(rows)
        return self._rows[key]

    def possible_rows(self, name: str, setting: Assignment) -> list[ChanceRow]:
        values = self.values[name]
        if self.table and name in self.tabled:
            found = self.table.chances(name, setting)
            return [(None,) * len(values) if found is None else tuple(found.tolist())]
        known = self.facts(setting)
        if name in self.verbs and any(r.holds(known) is not False for r in self.verbs[name].rules):
            return [(None,) * len(values)]  # A verb says what happens, not how often it is seen.
        return [_as_row(stated, values) for stated in self._rulebooks[name].possible_chances(known)]

    def transition(self, name: str, old: Assignment, was: int, new: Assignment) -> Shares | None:
        """What a factor's verbs make of it as its causes change. None if they do not decide."""
        verbs, values = self.verbs[name], self.values[name]
        before, after = self.facts(old), self.facts(new)
        if not verbs.governs(before, after):
            return None
        row = self.row(name, new)
        usual = None if None in row else dict(zip(values, completed(row), strict=True))
        return verbs.after(before, values[was], after, usual)

    def gap(self, name: str, setting: Assignment) -> "Gap":
        """How to supply the chances that `row` lacks."""
        known = {cause: value for cause, value in self.facts(setting).items() if value != OTHER}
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


@dataclass(frozen=True)
class Gap:
    """Chances of a factor that a question needs and nobody gave."""

    name: str
    lines: tuple[str, ...] = ()
    """Rules that would supply them."""
    unseen: str = ""
    """The situation that the table has no row for."""
    unknown: tuple[str, ...] = ()
    """Causes that the rules depend on, and whose values are not known."""


def gap_advice(gaps: Iterable[Gap], most: int = 12) -> list[Block]:
    gaps = list(dict.fromkeys(gaps))
    blocks: list[Block] = []
    for gap in gaps:
        if gap.unseen:
            blocks.append(paragraph(f"The table has no row with {gap.unseen}, for {gap.name}."))
        if gap.unknown:
            blocks.append(
                paragraph(
                    f"The rules for {gap.name} depend on {join_and(gap.unknown)}, which is not "
                    "known. State it in the facts, or give it rules of its own."
                )
            )
    del blocks[most:]
    if lines := list(dict.fromkeys(line for gap in gaps for line in gap.lines)):
        more = [f"# and {len(lines) - most} more"] if len(lines) > most else []
        blocks.append(
            paragraph("To supply what is missing, add these lines with your own chances:")
        )
        blocks.append(code("\n".join(lines[:most] + more)))
    return blocks


def span(row: ChanceRow, value: int) -> tuple[float, float]:
    """The least and the most that a value's chance can be."""
    chance = row[value]
    return (0.0, rest(row)) if chance is None else (chance, chance)


def completed(row: ChanceRow) -> tuple[float, ...]:
    """The row with what is left spread evenly over the values of unknown chance."""
    if None not in row:
        return cast("tuple[float, ...]", row)
    share = rest(row) / row.count(None)
    return tuple(share if chance is None else chance for chance in row)


def rest(row: ChanceRow) -> float:
    """What the known chances leave over."""
    return max(0.0, 1 - sum(filter(None, row)))


def _as_row(stated: StatedChances, values: tuple[str, ...]) -> ChanceRow:
    row = tuple(map(stated.get, values))
    if None not in row:
        return row
    if row.count(None) == 1 and rest(row) > TOLERANCE:
        return completed(row)
    return tuple(chance or 0.0 for chance in row) if rest(row) <= TOLERANCE else row


def _agreed(rows: list[ChanceRow]) -> ChanceRow:
    return tuple(each[0] if len(set(each)) == 1 else None for each in zip(*rows, strict=True))


def _unmodelled(graph: Graph, tabled: frozenset[str]) -> set[str]:
    """The hidden factors to project out: all but those that a rule in force depends on."""
    used = {
        c for factor in graph.factors.values() for rule in factor.rules for c in rule.conditions
    }
    used -= graph.with_ancestors(tabled)
    return {name for name, factor in graph.factors.items() if factor.hidden and name not in used}


def untold(chances: Chances, facts: Facts, change: Facts) -> set[str]:
    """What a change inside one interval may move: the effects whose chances do not mention it."""
    graph = chances.graph

    def effects(name: str) -> Iterator[str]:
        return (effect for effect in graph.directed.successors(name) if effect not in change)

    def is_told(effect: str, cause: str) -> bool:
        rules = graph.factors[effect].rules
        return effect in chances.tabled or any(cause in rule.conditions for rule in rules)

    nudged = _nudged(graph, facts, change)
    return reachable((e for name in nudged for e in effects(name) if not is_told(e, name)), effects)


def same_interval_warnings(chances: Chances, facts: Facts, change: Facts) -> Iterator[str]:
    graph = chances.graph
    for name in _nudged(graph, facts, change):
        held = set(graph.directed.successors(name)) - untold(chances, facts, change) - set(change)
        if held:
            yield (
                f'The old and the new {name} are both in the interval "'
                f'{graph.factors[name].class_of(change[name])}", so the change does not affect '
                f"{join_and(graph.ordered(held))}. If it should, put a threshold between them."
            )


def interval_notes(graph: Graph, among: Collection[str] | None = None) -> Iterator[str]:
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


def _nudged(graph: Graph, facts: Facts, change: Facts) -> list[str]:
    """The numbers that change, but stay in their interval."""
    new = graph.classes_of(change)
    changed = (name for name in change if facts.get(name, change[name]) != change[name])
    return [name for name in changed if graph.factors[name].class_of(facts[name]) == new[name]]
