"""Making a whole plan from what a user typed, and checking that input."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from ..choices import DESCENDANT_MODES
from ..errors import CausalError, Mismatch, did_you_mean
from ..graph import Facts, Graph, facts_text, find_backdoor, read_facts
from ..graph.formats.language import check_length
from ..inference import World
from ..inference.change import read_change
from ..planned_edit import PlannedEdit
from ..text.phrasing import counted, listed
from ..text.spelling import fold
from .plan import Plan
from .planner import Planner
from .prompts import scene_warnings
from .roles import Role, with_role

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
    typed, new = read_facts(facts, world.graph, "Facts"), read_change(change, world)
    each = [read_facts(seen, world.graph, "Facts read") | typed for seen in read or [{}]]
    warnings = [*world.warnings, *_near_values(world.graph, [typed, new])]
    whole = world.with_values(*each, new)
    new, each = read_change(new, whole), [read_facts(f, whole.graph, "Facts") for f in each]
    settings: dict[str, Any] = {"variations": variations, "seed": seed, "descendants": descendants}
    settings |= {"scene": scene, "pattern": pattern}
    planner = Planner(world, new, **settings)
    planned = [planner.picture(each[key % len(each)], key) for key in range(pictures)]
    rows = tuple(edit for picture in planned for edit in picture.edits)
    moving = with_role(planner.roles, Role.SET, Role.FOLLOWS)
    warnings += scene_warnings(whole.graph, scene, moving, new)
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
    return replace(again, warnings=tuple(dict.fromkeys([*plan.warnings, *again.warnings])))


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


def _near_values(graph: Graph, assignments: Sequence[Facts]) -> Iterator[str]:
    """Warn of likely typos. A factor with no declared values accepts any, so none is an error."""
    for name, value in (pair for assignment in assignments for pair in assignment.items()):
        factor = graph.factors[name]
        near = get_close_matches(fold(value), map(fold, factor.values), 1, 0.8)
        if near and not factor.find(value):
            yield f'No rule names {name} = {value}. Did you mean "{factor.find(near[0])}"?'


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
