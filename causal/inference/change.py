"""Reads a change (an intervention), and finds the factors that it affects."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import CausalError, MissingFactError
from ..graph import Factor, Facts, Graph
from ..graph.factor import MAY_BRING, YES_NO_PAIRS
from ..graph.facts import parse_pairs, spell_facts
from ..numeric import number_text, read_number
from ..text.phrasing import excerpt, fold
from .chances import unquantified_effects
from .world import World

ANY_OTHER = "other"  # as in `digit = other`
_MAX_OTHER_NUMBERS = 1000  # that `other` chooses among; a finer scale is thinned out evenly


class Variable(NamedTuple):
    """A factor as it is now, or as it would be after the change."""

    name: str
    after: bool


def downstream(graph: Graph, facts: Mapping[str, object], change: Mapping[str, object]) -> set[str]:
    """Return the descendants of a change. A factor that is set to its old value has none."""
    changed = [name for name, value in change.items() if facts.get(name) != value]
    return graph.descendants(changed, blocked=change)


class Reach(NamedTuple):
    """Which factors a change affects in one picture."""

    moving: set[str]  # may differ afterwards
    idle: set[str]  # descend from the change, but no verb moves them in this picture
    left_alone: set[str]  # those of `moving` that stay as they are unless a value is drawn
    waiting_for: tuple[str, ...]  # unstated facts on which further consequences depend
    conditions: tuple[str, ...]  # those, and the facts that tell if there is anything to remove
    surely_there: set[str]  # brought for certain by the facts, such as the shadow of a thing


def reach_of(world: World, facts: Facts, change: Facts) -> Reach:
    """Follow a change through the graph. A verb acts only where its conditions may hold."""
    graph, chances = world.graph, world.chances
    old, new = graph.classes_of(facts), graph.classes_of({**facts, **change})
    unquantified = unquantified_effects(chances, facts, change)
    changed = {name for name in change if old.get(name) != new[name]}
    reached, moving = downstream(graph, old, graph.classes_of(change)), set[str]()
    open_causes, left_alone, waiting = set[str](), set[str](), set[str]()
    telling = {name for v in chances.verbs.values() for name in v.unknown_origins(old, new)}
    there = {name for name, verbs in chances.verbs.items() if verbs.surely_brought(old)}
    for name, factor in graph.factors.items():
        verbs, moved = chances.verbs.get(name), (changed | moving).intersection(factor.causes)
        is_moving = name in reached and bool(moved)
        if name in unquantified:
            is_moving = True
        elif is_moving and verbs and verbs.has_only_verbs and moved <= verbs.causes:
            acting = verbs.acting(old, old.get(name), new, moving | open_causes)
            waiting |= verbs.waiting_for(old, new, moving | open_causes)
            is_moving = bool(acting)
            left_alone |= {name} if MAY_BRING not in acting and len(factor.values) == 2 else set()
        if is_moving:
            moving.add(name)
            new.pop(name, None)
        elif name not in new and (factor.rules or name in chances.tabled):
            open_causes.add(name)  # It has chances of its own, so it can be drawn.
    unknown = graph.ordered(waiting), graph.ordered(waiting | telling)
    return Reach(moving, reached - moving, left_alone & moving, *unknown, there)


def read_change(
    source: str | Facts, world: World, facts: Facts, rng: np.random.Generator | None = None
) -> dict[str, str]:
    """Read a change to a picture with these facts, which `age = +30` and `age -= 30` count from.

    `digit = other` is any value but the picture's own, each as likely, and `rng` draws it.
    """
    graph = world.graph
    pairs = (
        _resolve_relative(*pair, graph, facts) for pair in parse_pairs(source, graph, "Change")
    )
    change = spell_facts(
        (_resolve_other(*pair, graph, facts, rng) for pair in pairs), graph, "Change"
    )
    if not change:
        raise CausalError("Change: say what to change, such as weather = rainy.")
    return change


def _resolve_other(
    name: str, value: str, graph: Graph, facts: Facts, rng: np.random.Generator | None
) -> tuple[str, str]:
    """Replace the value `other`, unless the factor has a value of that name."""
    factor = graph.factor(name, "Change")
    if fold(value) != ANY_OTHER or factor.find(value):
        return name, value
    if factor.name not in facts:
        raise MissingFactError(
            f"Change: {factor.name} = {ANY_OTHER} needs the value that it has now. State it in "
            "the facts."
        )
    others = _other_values(factor, facts[factor.name])
    if not others:
        raise CausalError(
            f"Change: the graph gives {factor.name} no other value. List its values, like this: "
            f"{factor.name}: {facts[factor.name]}, ..."
        )
    if rng is None and len(others) > 1:
        raise CausalError(
            f"Change: a bound is about one change, and {factor.name} has several other values. "
            f"Ask about one of them, such as {factor.name} = {others[0]}"
        )
    return name, others[int(rng.integers(len(others))) if rng else 0]


def _other_values(factor: Factor, old: str) -> Sequence[str]:
    values: Iterable[str] = factor.values
    if scale := factor.scale:
        steps = int((scale.high - scale.low) / scale.step)
        marks = range(0, steps + 1, 1 + steps // _MAX_OTHER_NUMBERS)
        numbers = (scale.low + at * scale.step for at in marks)
        return [number_text(number) for number in numbers if number != scale.number(old)]
    if not factor.closed and all(fold(value) == fold(old) for value in values):
        values = next((pair for pair in YES_NO_PAIRS if fold(old) in pair), ())
    return [value for value in values if fold(value) != fold(old)]


def _resolve_relative(name: str, value: str, graph: Graph, facts: Facts) -> tuple[str, str]:
    """Turn `age = +30`, `age -= 30` or `age = -50%` into the new number.

    In a list of values, `+5` is itself if it is one of them, or if the old value has a sign.
    """
    has_operator = name.endswith(("+", "-")) and not graph.find(name)
    name, step = (name[:-1], name[-1] + value) if has_operator else (name, value)
    factor = graph.factor(name, "Change")
    old, scale = facts.get(factor.name, ""), factor.scale
    is_listed = not scale and (factor.find(value) or old.startswith(("+", "-")))
    if percentage := scale and re.fullmatch(r"([+-])\s*([\d.]+)\s*%", step):
        step = f"{percentage[1]}{percentage[2]}%"
    elif not has_operator and (is_listed or not re.match(r"\+\s*\.?\d", value)):
        if scale and value.startswith("-") and not factor.find(value):
            raise CausalError(
                f"Change: {factor.name} cannot be {excerpt(value)}. To count down from its present "
                f"value, write {name} -= {excerpt(value[1:])}"
            )
        return name, value
    start = read_number(old)
    amount = read_number(step[:-1] if percentage else step.replace(" ", ""))
    if start is None or amount is None:
        raise (CausalError if old else MissingFactError)(
            f"Change: {excerpt(step)} counts from the present {factor.name}, so both must be plain "
            "numbers. State it in the facts, or write the new value itself."
        )
    new = scale.rounded(start * (1 + amount / 100)) if scale and percentage else start + amount
    return name, number_text(new)
