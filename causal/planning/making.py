"""Making a whole plan from what a user typed, and checking that input.

Choosing a consequence's value in one variation, in place of the one that was drawn.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import CausalError, Mismatch, MissingFact
from ..graph import Facts, Graph, facts_text, find_backdoor, read_facts
from ..graph.lint import value_warnings
from ..inference import World
from ..inference.change import read_change
from ..inference.consequences.drawing import Consequences
from ..inference.consequences.group import fixed_rng
from ..text.phrasing import counted, listed
from .plan import Plan
from .planner import Planner, old_values
from .prompts import place_warnings, scene_warnings
from .request import Request
from .roles import Role, with_role, without_idle

MAX_ROWS = 4096
_CHANGE_STREAM = 2**32
"""No variation has this number, so the draw for `other` is apart from all the rest."""


def make_plan(
    world: World,
    facts: str | Facts | Sequence[str | Facts],
    change: str | Facts,
    *,
    scene: str = "",
    variations: int = 1,
    seed: int = 0,
    descendants: str = "drawn",
    pictures: int = 1,
    pattern: str = "",
    hold: str | Sequence[str] = "",
) -> Plan:
    """Plan `variations` edits of each picture. A picture's key is its position.

    `facts` are those of all the pictures, or a list with each picture's own, which then sets their
    number. `pattern` is the wording of the instructions, and `hold` names consequences to keep.
    """
    asked = change, scene, variations, seed, descendants, pattern
    if isinstance(facts, str | Mapping) or not isinstance(facts, Sequence):
        return for_pictures(Request(world, facts, *asked, hold=hold), pictures)
    return plan_pictures(Request(world, "", *asked, hold=hold), dict(enumerate(facts)))


def for_pictures(plan: Plan | Request, count: int) -> Plan:
    """The plan for so many pictures. One set of typed facts serves any number of them."""
    if isinstance(plan, Plan) and count == plan.pictures:
        return plan
    request, facts = facts_of(plan, count)
    return plan_pictures(request, dict(enumerate(facts)))


def facts_of(plan: Plan | Request, count: int) -> tuple[Request, Sequence[Facts]]:
    """What was asked, and the facts that were stated for each of so many pictures."""
    request = plan.request if isinstance(plan, Plan) else plan
    if isinstance(plan, Request) or plan.stated == (request.typed_facts,):
        _check_size(count, request.variations)
        return request, [request.typed_facts] * count
    if count != plan.pictures:
        raise Mismatch(
            f"The plan is for {counted(plan.pictures, 'picture')}, but {count} came in. "
            f"Make it for {count}."
        )
    return request, plan.stated


def plan_pictures(
    request: Request,
    facts: Mapping[int, str | Facts],
    finished: Mapping[int, Facts] | None = None,
) -> Plan:
    """`facts` has each picture's own, by its key. They win over the request's.

    When a run resumes one picture, `finished` has what was drawn for each variation so far.
    """
    world, typed = request.world, request.typed_facts
    _check_size(len(facts), request.variations)
    stated = [typed | read_facts(own, world.graph, "Facts") for own in facts.values()]
    changes = [change_of(request, *picture) for picture in zip(facts, stated, strict=True)]
    _check_numbers(world.graph, {"Facts": stated, "Change": changes})
    warnings = [*world.warnings, *value_warnings(world.graph, typed, changes[0])]
    each = [old_values(world.graph, new) | old for old, new in zip(stated, changes, strict=True)]
    whole = world.with_values(*each, *changes)
    each = [read_facts(old, whole.graph, "Facts") for old in each]
    changes = [read_facts(new, whole.graph, "Change") for new in changes]
    planned = [
        planner_for(request, new).picture(old, key, finished or {})
        for key, old, new in zip(facts, each, changes, strict=True)
    ]
    rows, change = tuple(edit for picture in planned for edit in picture.edits), changes[0]
    roles, always_known = planner_for(request, change).roles, set(each[0]).intersection(*each)
    idle = set.intersection(*(picture.reach.idle for picture in planned))
    roles = without_idle(roles, idle, set().union(*each))
    moving = with_role(roles, Role.SET, Role.FOLLOWS)
    scene, about_scene = request.read_scene
    warnings += [*about_scene, *scene_warnings(whole.graph, scene, moving, change)]
    warnings += place_warnings(whole.graph, scene, always_known)
    warnings += _unconnected(whole.graph, change)
    warnings += [warning for picture in planned for warning in picture.warnings]
    if len(rows) == 1 and planned[0].rare:
        warnings.append(
            f"This one variation drew a rare outcome: {listed(planned[0].rare)}. For the usual "
            "one, set descendants to likeliest, or ask for more variations."
        )
    unknown = whole.graph.ordered({n for picture in planned for n in picture.reach.waiting_for})
    warnings += [needs_to_know(unknown)] if unknown else []
    return Plan(
        request,
        whole,
        rows,
        tuple(stated),
        roles,
        find_backdoor(whole.graph, change, always_known),
        tuple(dict.fromkeys([*warnings, *_idle_warnings(rows)])),
        tuple(dict.fromkeys(gap for picture in planned for gap in picture.gaps)),
        unknown,
    )


def needs_to_know(names: Sequence[str]) -> str:
    return (
        f"More may follow, but the plan would need to know: {listed(names, len(names))}. Until a "
        "judge reads that or you state it, only what fits any picture is asked for."
    )


def planner_for(request: Request, change: Facts) -> Planner:
    """Pictures that are planned one by one, as in a data set, still share its work."""
    return _planner(request, tuple(change.items()))


@lru_cache(maxsize=256)
def _planner(request: Request, change: tuple[tuple[str, str], ...]) -> Planner:
    return Planner(request, dict(change))


def change_of(request: Request, key: int, facts: Facts) -> Facts:
    """What the request's change comes to for one picture. What is held is set to what it is."""
    seeds = np.random.SeedSequence(request.seed, spawn_key=(key, _CHANGE_STREAM))
    change = read_change(request.change, request.world, facts, np.random.default_rng(seeds))
    return change | held_values(request, facts)


def held_values(request: Request, facts: Facts) -> dict[str, str]:
    if unknown := [name for name in request.held if name not in facts]:
        raise MissingFact(
            f"Facts: to hold {listed(unknown)}, an edit needs the value that it has now. Add it to "
            "the facts."
        )
    return {name: facts[name] for name in request.held}


def _check_size(pictures: int, variations: int) -> None:
    if min(pictures, variations) < 1 or pictures * variations > MAX_ROWS:
        raise CausalError(
            f"A plan cannot have {counted(pictures, 'picture')} with "
            f"{counted(variations, 'variation')}. Use at least one of each, and at most "
            f"{MAX_ROWS:,} edits in all."
        )


def _check_numbers(graph: Graph, boxes: Mapping[str, Sequence[Facts]]) -> None:
    """A bound can do with an interval, but a prompt needs the number."""
    pairs = ((box, *pair) for box, each in boxes.items() for one in each for pair in one.items())
    for box, name, value in pairs:
        if (scale := graph.factors[name].scale) and scale.number(value) is None:
            example = facts_text({name: scale.number_in(value)})
            raise CausalError(f'{box}: an edit needs one number, not "{value}". Write {example}')


def _unconnected(graph: Graph, change: Facts) -> Iterator[str]:
    """A change to a factor with no arrows is fine, unless something else is there to be set."""
    roots = [name for name, f in graph.factors.items() if graph.directed[name] and not f.causes]
    if roots and not any(graph.directed.degree(name) for name in change):
        lone = [name for name in change if not graph.factors[name].partners]
        if lone:
            yield (
                f"No arrow leaves {listed(lone)}, so nothing follows from this change. The "
                f"graph's arrows start at {listed(roots, 4)}."
            )


def _idle_warnings(rows: Sequence[PlannedEdit]) -> Iterator[str]:
    change, everyone = rows[0].change, picture_numbers(rows)
    same = picture_numbers(row for row in rows if row.change.items() <= row.facts.items())
    if same:
        where = "" if same == everyone else f" in picture {listed(str(key + 1) for key in same)}"
        yield f"The facts already say {facts_text(change)}{where}, so there is nothing to change."
    elif any(row.source_prompt == row.target_prompt for row in rows):
        yield (
            "The source and target prompts are the same, so the picture will not change. Give the "
            f"values of {listed(change)} different words."
        )


def switchable(plan: Plan, row: PlannedEdit) -> dict[str, list[str]]:
    """The values that each of the row's consequences can take. A number has one an interval."""
    graph = plan.world.graph
    names = graph.ordered(planner_for(plan.request, row.change).moving(row.facts))
    factors = (graph.factors[name] for name in names)
    return {
        each.name: [each.example_of(value, row.drawn.get(each.name)) for value in each.values]
        for each in factors
        if len(each.values) > 1
    }


def switched(plan: Plan, row: PlannedEdit, values: Facts) -> PlannedEdit:
    """What these values cause in turn takes its likeliest value. All else stays as drawn."""
    new = {name for name, value in values.items() if value != row.drawn.get(name)}
    if not new:
        return row
    graph, planner = plan.world.graph, planner_for(plan.request, row.change)
    if others := new - (moving := planner.moving(row.facts)):
        raise CausalError(
            f"again: {listed(graph.ordered(others))} does not follow from this change. Put it in "
            f"the change, or switch one of: {listed(graph.ordered(moving)) or 'nothing'}."
        )
    below = (graph.descendants(new) & row.drawn.keys()) - values.keys()
    drawn = {name: value for name, value in row.drawn.items() if name not in below} | dict(values)
    if below:
        causes = {n: v for n, v in drawn.items() if n in graph.with_ancestors(below)}
        following = Consequences(plan.world.chances, row.facts, {**row.change, **causes})
        (likeliest,), _ = following.draw(1, fixed_rng(), likeliest=True)
        for name in below & likeliest.keys():
            drawn[name] = graph.factors[name].example_of(likeliest[name], row.facts.get(name))
    drawn = {name: drawn[name] for name in graph.ordered(drawn)}
    return replace(planner.edit(row.facts, drawn, row.picture, row.variation), replaces=row)
