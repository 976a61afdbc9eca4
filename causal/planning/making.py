"""Making a whole plan from what a user typed, and checking that input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError, Mismatch, did_you_mean
from ..graph import Facts, Graph, facts_text, find_backdoor, read_facts
from ..graph.lint import value_warnings
from ..graph.names import check_length
from ..inference import World
from ..inference.change import read_change
from ..text.phrasing import counted, listed
from .choices import DESCENDANT_MODES
from .plan import Plan
from .planner import Planner, old_values
from .roles import Role, with_role
from .scene_checks import place_warnings, read_scene, scene_warnings

MAX_ROWS = 4096


def make_plan(
    world: World,
    facts: str | Facts,
    change: str | Facts,
    *,
    scene: str = "",
    variations: int = 1,
    seed: int = 0,
    descendants: str = "drawn",
    pictures: int = 1,
    read: Sequence[Mapping[str, str]] | None = None,
    pattern: str = "",
) -> Plan:
    """Plan `variations` edits of each picture. A picture's key is its position.

    `read` holds the facts that a judge read, one mapping for each picture, and then sets their
    number. Typed facts win over them. `pattern` is the wording of the instructions.
    """
    pictures = pictures if read is None else len(read)
    _check_settings(pictures, variations, seed, descendants)
    check_length(scene, "The scene text")
    scene, about_scene = read_scene(world.graph, scene, seed)
    typed = read_facts(facts, world.graph, "Facts")
    stated = [read_facts(seen, world.graph, "Facts read") | typed for seen in read or [{}]]
    new = read_change(change, world, stated)
    _check_numbers(world.graph, {"Facts": stated, "Change": [new]})
    assumed = old_values(world.graph, new)
    warnings = [*world.warnings, *value_warnings(world.graph, typed, new)]
    each = [assumed | facts for facts in stated]
    if read is not None:
        _check_read(each, new)
    whole = world.with_values(*each, new)
    new = read_facts(new, whole.graph, "Change")
    each = [read_facts(facts, whole.graph, "Facts") for facts in each]
    settings: dict[str, Any] = {"variations": variations, "seed": seed, "descendants": descendants}
    settings |= {"scene": scene, "pattern": pattern}
    planner = Planner(world, new, **settings)
    planned = [planner.picture(each[key % len(each)], key) for key in range(pictures)]
    rows = tuple(edit for picture in planned for edit in picture.edits)
    moving = with_role(planner.roles, Role.SET, Role.FOLLOWS)
    warnings += about_scene
    warnings += scene_warnings(whole.graph, scene, moving, new)
    warnings += place_warnings(whole.graph, scene, set(each[0]).intersection(*each))
    warnings += _unconnected(whole.graph, new)
    warnings += [warning for picture in planned for warning in picture.warnings]
    return Plan(
        whole,
        new,
        rows,
        pictures,
        roles=planner.roles,
        backdoor=find_backdoor(whole.graph, new, set(each[0]).intersection(*each)),
        warnings=tuple(dict.fromkeys([*warnings, *_idle_warnings(rows, new)])),
        gaps=tuple(dict.fromkeys(gap for picture in planned for gap in picture.gaps)),
        facts_were_read=read is not None,
        inferred=tuple(name for name in assumed if any(name not in facts for facts in stated)),
        **settings,
    )


def for_pictures(plan: Plan, count: int) -> Plan:
    """The plan for so many pictures. One picture's typed facts serve any number of them."""
    if count == plan.pictures:
        return plan
    if plan.pictures > 1 or plan.facts_were_read:
        raise Mismatch(
            f"The plan is for {counted(plan.pictures, 'picture')}, but {count} came in. "
            f"Make it for {count}."
        )
    again = make_plan(
        plan.world, plan.rows[0].facts, plan.change, pictures=count, **_settings(plan)
    )
    warnings = tuple(dict.fromkeys([*plan.warnings, *again.warnings]))
    return replace(again, warnings=warnings, inferred=plan.inferred)


def planner_of(plan: Plan) -> Planner:
    """Plans further pictures, or edits with given consequences, as this plan's were."""
    return Planner(plan.world, plan.change, **_settings(plan))


def _settings(plan: Plan) -> dict[str, Any]:
    names = ("scene", "variations", "seed", "descendants", "pattern")
    return {name: getattr(plan, name) for name in names}


def _check_settings(pictures: int, variations: int, seed: int, descendants: str) -> None:
    if descendants not in DESCENDANT_MODES:
        raise CausalError(
            f'Descendants: "{descendants}" is not a choice.'
            f"{did_you_mean(descendants, DESCENDANT_MODES)} There are {listed(DESCENDANT_MODES)}."
        )
    if min(pictures, variations) < 1 or pictures * variations > MAX_ROWS:
        raise CausalError(
            f"A plan cannot have {counted(pictures, 'picture')} with "
            f"{counted(variations, 'variation')}. Use at least one of each, and at most "
            f"{MAX_ROWS:,} edits in all."
        )
    if not 0 <= seed < 2**64:
        raise CausalError(f"Seed: {seed} is out of range. Use 0 to {2**64 - 1}.")


def _check_numbers(graph: Graph, boxes: Mapping[str, Sequence[Facts]]) -> None:
    """A bound can do with an interval, but a prompt needs the number."""
    pairs = ((box, *pair) for box, each in boxes.items() for one in each for pair in one.items())
    for box, name, value in pairs:
        if (scale := graph.factors[name].scale) and scale.number(value) is None:
            example = facts_text({name: scale.number_in(value)})
            raise CausalError(f'{box}: an edit needs one number, not "{value}". Write {example}')


def _check_read(each: Sequence[Facts], change: Facts) -> None:
    for name in change:
        if unsure := [str(at) for at, facts in enumerate(each, 1) if name not in facts]:
            raise CausalError(
                f"Facts: the judge is unsure of the {name} in picture {listed(unsure)}, and an "
                f"edit needs the value that it has now. Type it in the facts: {name} = ..."
            )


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


def _idle_warnings(rows: Sequence[PlannedEdit], change: Facts) -> Iterator[str]:
    same = {row.picture + 1 for row in rows if change.items() <= row.facts.items()}
    if same:
        everywhere = len(same) == rows[-1].picture + 1
        where = "" if everywhere else f" in picture {listed(map(str, sorted(same)))}"
        yield f"The facts already say {facts_text(change)}{where}, so there is nothing to change."
    elif any(row.source_prompt == row.target_prompt for row in rows):
        yield (
            "The source and target prompts are the same, so the picture will not change. Give the "
            f"values of {listed(change)} different words."
        )
