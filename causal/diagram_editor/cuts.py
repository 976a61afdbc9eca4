"""Moving the places where a number is cut into intervals. Its chances move with them."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

from ..errors import CausalError
from ..graph import Factor, Graph, Rule
from ..numeric.ranges import Cut, Range, number_text, read_number
from ..numeric.scale import Scale


def cuts_of(scale: Scale) -> list[Decimal]:
    return sorted({each.start.at for each in scale.intervals.values()} - {scale.low, scale.high})


def move_cut(graph: Graph, factor: Factor, old: str, new: str) -> Graph:
    scale, at, to = factor.scale, read_number(old), read_number(new)
    if scale is None or at is None or at not in (cuts := cuts_of(scale)):
        raise CausalError(f"{factor.name} is not cut at {old}. Move one of its cuts.")
    low, _, high = [scale.low, *cuts, scale.high][cuts.index(at) :][:3]
    if to is None or not low < to < high:
        between = f"{number_text(low)} and {number_text(high)}"
        raise CausalError(f"That cut can move to a number between {between}.")
    edges = scale.marks[1:-1] or (() if scale.thresholds else cuts)
    marks = scale.low, *(to if edge == at else edge for edge in edges), scale.high
    return with_cuts_moved(graph, factor, replace(scale, marks=marks), {at: to})


def with_cuts_moved(
    graph: Graph, factor: Factor, scale: Scale, moves: Mapping[Decimal, Decimal]
) -> Graph:
    """The number gets this scale, and every rule that names one of `moves` follows it."""

    def cut(old: Cut) -> Cut:
        return old._replace(at=moves.get(old.at, old.at))

    def value(text: str) -> str:
        old = Range.read(text)
        return text if old is None or (new := Range(*map(cut, old))) == old else str(new)

    def rule(old: Rule, is_own: bool) -> Rule:
        conditions = {
            cause: tuple(map(value, values)) if cause == factor.name else values
            for cause, values in old.conditions.items()
        }
        return replace(old, value=value(old.value) if is_own else old.value, conditions=conditions)

    thresholds = frozenset(map(cut, factor.scale.thresholds if factor.scale else ()))
    scale = scale.cut_by(Range(each) for each in thresholds)
    own = replace(factor, scale=scale, values=tuple(scale.intervals))
    return Graph.of(
        replace(each, rules=tuple(rule(old, each is own) for old in each.rules))
        for each in {**graph.factors, factor.name: own}.values()
    )
