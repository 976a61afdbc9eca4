"""What a run's manifest comes to: its verdicts, and its rates beside their bounds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..graph import Facts
from ..inference import Bound, ImpossibleFacts, World, bound
from ..soundness.rates import Comparison, Rate, rate_rows
from ..soundness.reports import outcome_counts
from ..soundness.verdict import NOT_READ
from ..text.report import Report, paragraph, table
from .planning import Pairs


def summary(world: World, entries: Iterable[dict[str, Any]]) -> Report:
    """Empty if no judge saw the edits."""
    verdicts, unread = Counter[str](), dict[str, None]()
    seen: dict[tuple[Pairs, Pairs], Counter[tuple[str, str]]] = {}
    for entry in (each for each in entries if each.get("judge")):
        verdicts[entry.get("checkable_verdict", entry["verdict"])] += 1
        read = entry.get("seen", {})
        unread |= {name: None for name, value in read.items() if value == NOT_READ}
        situation = tuple(entry["facts"].items()), tuple(entry["change"].items())
        seen.setdefault(situation, Counter()).update(read.items())
    if not verdicts:
        return Report()
    counts = outcome_counts(verdicts, some_unchecked=bool(unread))
    headline = paragraph(f"{counts}; not checked: {', '.join(unread)}." if unread else f"{counts}.")
    rates: dict[str, list[tuple[Bound, Rate]]] = {}
    for (facts, change), counted in seen.items():
        for limits, rate in _rates(world, dict(facts), dict(change), counted):
            rates.setdefault(limits.label, []).append((limits, rate))
    header, *rows = rate_rows([_pooled(each) for each in rates.values()])
    return Report(headline, table(header, rows)) if rows else Report(headline)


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
