"""Makes a `Plan` from a request and each picture's facts, and checks that input.

A picture is planned alone, from its facts and an integer key, so no other affects its edits.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..editing.planned_edit import PlannedEdit, derived_seed, picture_numbers
from ..errors import CausalError, MismatchError, MissingFactError, did_you_mean
from ..graph import Facts, Graph, facts_text, find_backdoor, read_facts
from ..graph.factor import YES_NO_PAIRS
from ..graph.facts import applicable_facts
from ..graph.lint import value_warnings
from ..graph.names import quote_if_needed
from ..inference import World
from ..inference.chances import Gap, same_interval_warnings
from ..inference.change import Reach, reach_of, read_change
from ..inference.consequences.drawing import Consequences
from ..inference.consequences.group import Findings, fixed_rng
from ..text.phrasing import excerpt, fold, join_and, pluralize
from .instructions import InstructionPattern
from .look import Look
from .plan import Plan, write_edit
from .prompts import fixed_text_warnings, placeholder_warnings
from .request import Request, listed_names
from .roles import Role, find_roles, with_role

MAX_ROWS = 4096
_CHANGE_STREAM = 2**32  # The random stream for `other`. No variation has this number.
_RARITY_DRAWS = 100  # The sample from which a drawn value's chance is estimated.
_RARE_SHARE = 1 / 3  # A value with at most this chance is rare, unless it is the likeliest.

_Items = tuple[tuple[str, str], ...]  # Facts in a form that can be a cache key.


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
    omit: str | Sequence[str] = "",
    look: Look | None = None,
) -> Plan:
    """Plan `variations` edits of each picture. A picture's key is its position.

    `facts` are those of all the pictures, or a list with each picture's own, which then sets their
    number. `pattern` is the wording of the instructions. `hold` names consequences to keep, and
    `omit` those of which nothing is to be said. Every edit shares a `look` from `look_of`.
    """
    request = Request(world, "", change, scene, variations, seed, descendants, pattern)
    request = replace(request, hold=hold, omit=omit, look=look)
    if isinstance(facts, str | Mapping) or not isinstance(facts, Sequence):
        return plan_for_count(replace(request, facts=facts), pictures)
    return plan_pictures(request, dict(enumerate(facts)))


def plan_for_count(plan: Plan | Request, count: int) -> Plan:
    """Return the plan for this many pictures. One set of typed facts serves any number of them."""
    if isinstance(plan, Plan) and count == plan.pictures:
        return plan
    request, facts = request_and_facts(plan, count)
    return plan_pictures(request, dict(enumerate(facts)))


def request_and_facts(plan: Plan | Request, count: int) -> tuple[Request, Sequence[Facts]]:
    """Return the request, and the facts that were stated for each of `count` pictures."""
    request = plan.request if isinstance(plan, Plan) else plan
    if isinstance(plan, Request) or plan.stated == (request.typed_facts,):
        _check_size(count, request.variations)
        return request, [request.typed_facts] * count
    if count != plan.pictures:
        raise MismatchError(
            f"The plan is for {pluralize(plan.pictures, 'picture')}, but {count} came in. "
            f"Make it for {count}."
        )
    return request, plan.stated


def plan_pictures(
    request: Request, facts: Mapping[int, str | Facts], finished: Mapping[int, Facts] | None = None
) -> Plan:
    """Plan the edits of pictures whose own facts, which override the request's, are given by key.

    When a run resumes one picture, `finished` has what was drawn for each variation so far.
    """
    graph, typed = request.world.graph, request.typed_facts
    _check_size(len(facts), request.variations)
    stated = [typed | read_facts(own, graph, "Facts") for own in facts.values()]
    changes = [resolve_change(request, key, old) for key, old in zip(facts, stated, strict=True)]
    _check_numbers(graph, stated, "Facts")
    _check_numbers(graph, changes, "Change")
    warnings = [*request.world.warnings, *value_warnings(graph, typed, changes[0])]
    known = [implied_old_values(graph, new) | old for old, new in zip(stated, changes, strict=True)]

    world = request.world.with_values(*known, *changes)
    graph = world.graph
    known = [read_facts(old, graph, "Facts") for old in known]
    changes = [read_facts(new, graph, "Change") for new in changes]
    each = zip(facts, changes, known, strict=True)
    pictures = [_planner(request, new, old).plan(key, finished or {}) for key, new, old in each]
    rows, change = tuple(edit for picture in pictures for edit in picture.edits), changes[0]

    # A consequence that can follow in no picture stays, or has no role if its value is unknown.
    idle = set.intersection(*(picture.reach.idle for picture in pictures))
    roles = {
        name: Role.STAYS if name in idle else role
        for name, role in find_roles(graph, change).items()
        if name not in request.omitted and (name not in idle or any(name in old for old in known))
    }
    always_known = set(known[0]).intersection(*known)
    unknown = graph.ordered({name for picture in pictures for name in picture.reach.waiting_for})

    scene, scene_warnings = request.expanded_scene
    warnings += scene_warnings
    warnings += fixed_text_warnings(graph, scene, with_role(roles, Role.SET, Role.FOLLOWS), change)
    warnings += placeholder_warnings(graph, scene, always_known)
    warnings += _unconnected_warnings(graph, change)
    warnings += [warning for picture in pictures for warning in picture.warnings]
    if len(rows) == 1 and pictures[0].rare:
        warnings.append(
            f"This one variation drew a rare outcome: {join_and(pictures[0].rare)}. For the usual "
            "one, set descendants to likeliest, or ask for more variations."
        )
    warnings += [unknown_facts_note(unknown)] if unknown else []
    warnings += _no_change_warnings(rows, graph)
    warnings += [
        f'Omit: there is no consequence "{excerpt(name)}".{did_you_mean(name, graph.factors)}'
        for name in listed_names(request.omit, graph)
        if not ((factor := graph.find(name)) and factor.name in request.omitted)
    ]
    if request.look and not request.shared_look:
        warnings.append(f'The shared look is of "{excerpt(request.look.of)}", so it is not used.')
    backdoor = find_backdoor(graph, change, always_known)
    gaps = tuple(dict.fromkeys(gap for picture in pictures for gap in picture.gaps))
    unique = tuple(dict.fromkeys(warnings))
    plan = Plan(request, world, rows, tuple(stated), roles, backdoor, unique, gaps, unknown)
    if look := request.shared_look:
        return replace(plan, rows=tuple(_with_look(plan, row, look) for row in rows))
    return plan


def _with_look(plan: Plan, row: PlannedEdit, look: Look) -> PlannedEdit:
    """Give a row those of a look's consequences that its own photograph can have."""
    movable = _planner(plan.request, row.change, row.facts).movable
    values = applicable_facts(look.consequences, plan.world.graph)
    shared = switch_consequences(plan, row, {n: values[n] for n in values if n in movable})
    return replace(shared, replaces=None)


def resolve_change(request: Request, key: int, facts: Facts) -> Facts:
    """Return one picture's change as plain values. Held factors are set to their old values."""
    seeds = np.random.SeedSequence(request.seed, spawn_key=(key, _CHANGE_STREAM))
    change = read_change(request.change, request.world, facts, np.random.default_rng(seeds))
    if unknown := [name for name in request.held if name not in facts]:
        raise MissingFactError(
            f"Facts: to hold {join_and(unknown)}, an edit needs the value that it has now. Add it "
            "to the facts."
        )
    return change | {name: facts[name] for name in request.held}


def implied_old_values(graph: Graph, change: Facts) -> dict[str, str]:
    """Return the old value of each changed factor that has only one other value."""
    old = {}
    for name, new in change.items():
        factor = graph.factors[name]
        values = factor.values
        if not factor.closed:
            named = {fold(value) for value in (*values, new)}
            pairs = (pair for pair in YES_NO_PAIRS if named <= set(pair) and pair[0].isalpha())
            values = next(pairs, values)
        others = [value for value in values if fold(value) != fold(new)]
        if len(values) == 2 and len(others) == 1 and not factor.scale:
            old[name] = factor.find(others[0]) or others[0]
    return old


def plan_edit(
    request: Request, change: Facts, facts: Facts, drawn: Facts, key: int, variation: int
) -> PlannedEdit:
    """Return one variation's edit, with its consequences given rather than drawn."""
    return _planner(request, change, facts).edit(drawn, key, variation)


def switchable_values(plan: Plan, row: PlannedEdit) -> dict[str, list[str]]:
    """Return the values that each of a row's consequences can take: for a number, one a bin."""
    movable = _planner(plan.request, row.change, row.facts).movable
    return {
        name: [factor.example_of(value, row.drawn.get(name)) for value in factor.values]
        for name, factor in plan.world.graph.factors.items()
        if name in movable and len(factor.values) > 1
    }


def switch_consequences(plan: Plan, row: PlannedEdit, values: Facts) -> PlannedEdit:
    """Give a row's consequences these values, and their own effects the likeliest ones."""
    switched = {name for name, value in values.items() if value != row.drawn.get(name)}
    if not switched:
        return row
    graph, planner = plan.world.graph, _planner(plan.request, row.change, row.facts)
    if fixed := switched - planner.movable:
        movable = join_and(graph.ordered(planner.movable))
        raise CausalError(
            f"again: {join_and(graph.ordered(fixed))} does not follow from this change. Put it in "
            f"the change, or switch one of: {movable or 'nothing'}."
        )
    effects = (graph.descendants(switched) & row.drawn.keys()) - values.keys()
    drawn = {name: value for name, value in row.drawn.items() if name not in effects} | dict(values)
    if effects:
        causes = {n: value for n, value in drawn.items() if n in graph.with_ancestors(effects)}
        consequences = Consequences(plan.world.chances, row.facts, {**row.change, **causes})
        (likeliest,), _ = consequences.draw(1, fixed_rng(), likeliest=True)
        for name in effects & likeliest.keys():
            drawn[name] = graph.factors[name].example_of(likeliest[name], row.facts.get(name))
    return replace(planner.edit(drawn, row.picture, row.variation), replaces=row)


class _PlannedPicture(NamedTuple):
    edits: list[PlannedEdit]
    warnings: list[str]
    gaps: Sequence[Gap]
    reach: Reach
    rare: list[str]  # The rare values that a first picture's only variation drew.


class _Planner:
    """Plans the pictures with one change and one set of facts, which share most of the work."""

    def __init__(self, request: Request, change: _Items, facts: _Items) -> None:
        self.request, self.change, self.facts = request, dict(change), dict(facts)
        self.world = request.world.with_values(self.change, self.facts)
        self._pattern = InstructionPattern(request.pattern)
        _check_old_values(self.world.graph, self.facts, self.change)
        self.roles = find_roles(self.world.graph, self.change)
        self.reach = reach_of(self.world, self.facts, self.change)
        self.follows = set(with_role(self.roles, Role.FOLLOWS)) - self.reach.idle - request.omitted
        self.movable = self.follows & self.reach.moving  # What can change, given the facts.
        self._cached_edit = lru_cache(maxsize=64)(self._write_edit)

    def plan(self, key: int, finished: Mapping[int, Facts]) -> _PlannedPicture:
        """Draw each variation's consequences, with random numbers from the seed and the key."""
        count, mode = self.request.variations, self.request.descendants
        mode = "likeliest" if self.request.shared_look else mode  # For what the look lacks.
        draws: Sequence[Facts] = [{}] * count
        findings, warnings, rare = Findings(), [], []
        if mode != "left to the model":
            rng = np.random.default_rng(np.random.SeedSequence(self.request.seed, spawn_key=(key,)))
            draws, findings = self._consequences.draw(count, rng, likeliest=mode == "likeliest")
            warnings = list(self._draw_warnings(findings))
            if count == 1 and key == 0 and mode == "drawn":  # A folder's keys are hashes, never 0.
                rare = list(self._rare_values(draws[0]))
        factors = self.world.graph.factors
        draws = [
            {n: factors[n].example_of(value, self.facts.get(n)) for n, value in drawn.items()}
            for drawn in draws
        ]
        draws = _keep_finished_draws(draws, finished)
        edits = [self.edit(drawn, key, variation) for variation, drawn in enumerate(draws)]
        return _PlannedPicture(edits, warnings, findings.gaps, self.reach, rare)

    def edit(self, drawn: Facts, key: int, variation: int) -> PlannedEdit:
        """Return the edit in which the consequences take these values."""
        edit = self._cached_edit(tuple(drawn.items()), self.request.scene_of(key))
        seed = derived_seed(self.request.seed, key, variation)
        return replace(edit, picture=key, variation=variation, seed=seed)

    def _write_edit(self, drawn: _Items, scene: str) -> PlannedEdit:
        values = {n: v for n, v in self.facts.items() if n not in self.reach.moving} | dict(drawn)
        values = {name: value for name, value in values.items() if name in self.follows}
        free = self.movable - values.keys()
        if self.request.descendants != "left to the model":
            free -= self.reach.left_alone - self.facts.keys()
        names = [name for name in self.roles if name not in self.request.omitted]
        facts = {n: value for n, value in self.facts.items() if n not in self.request.omitted}
        graph = self.world.graph
        return write_edit(self._pattern, scene, graph, names, facts, self.change, values, free)

    @cached_property
    def _consequences(self) -> Consequences:
        return Consequences(self.world.chances, self.facts, self.change)

    @cached_property
    def _sample_counts(self) -> Counter[tuple[str, str]]:
        draws, _ = self._consequences.draw(_RARITY_DRAWS, np.random.default_rng(0))
        return Counter(pair for drawn in draws for pair in drawn.items())

    def _rare_values(self, drawn: Facts) -> Iterator[str]:
        counts = self._sample_counts
        for name, value in (each for each in drawn.items() if each[0] in self.follows):
            most = max((count for (other, _), count in counts.items() if other == name), default=0)
            if (count := counts[name, value]) <= _RARE_SHARE * _RARITY_DRAWS and count + 1 < most:
                yield f"{facts_text({name: value})} (about {max(count, 1) / _RARITY_DRAWS:.0%})"

    def _draw_warnings(self, findings: Findings) -> Iterator[str]:
        yield from self._consequences.warnings
        if findings.over_budget:
            yield (
                "Drawing the consequences takes too much work, so some are left to the model. "
                "State more facts, or use fewer factors."
            )
        for name in findings.impossible:
            source = "table" if name in self.world.chances.tabled else "rules"
            yield (
                f"By the {source}, {name} = {self.facts[name]} cannot happen with the other facts. "
                f"The edit goes ahead, but has no bound. Correct the facts or the {source}."
            )
        yield from same_interval_warnings(self.world.chances, self.facts, self.change)


def _planner(request: Request, change: Facts, facts: Facts) -> _Planner:
    """Planners are cached, so that a data set's pictures share work though planned one by one."""
    return _planner_cache(request, tuple(change.items()))(tuple(facts.items()))


@lru_cache(maxsize=256)
def _planner_cache(request: Request, change: _Items) -> Callable[[_Items], _Planner]:
    return lru_cache(maxsize=64)(partial(_Planner, request, change))


def _keep_finished_draws(draws: Sequence[Facts], finished: Mapping[int, Facts]) -> Sequence[Facts]:
    """Rearrange the draws so that finished variations keep theirs, and the mix stays the same."""
    rest = list(draws)
    if all(draws[variation] == drawn for variation, drawn in finished.items()):
        return rest
    for drawn in finished.values():
        if drawn in rest:
            rest.remove(drawn)
    return [finished[at] if at in finished else rest.pop(0) for at in range(len(draws))]


def _check_size(pictures: int, variations: int) -> None:
    if min(pictures, variations) < 1 or pictures * variations > MAX_ROWS:
        raise CausalError(
            f"A plan cannot have {pluralize(pictures, 'picture')} with "
            f"{pluralize(variations, 'variation')}. Use at least one of each, and at most "
            f"{MAX_ROWS:,} edits in all."
        )


def _check_numbers(graph: Graph, assignments: Sequence[Facts], label: str) -> None:
    """A bound can do with an interval, but a prompt needs the number."""
    for name, value in (pair for assignment in assignments for pair in assignment.items()):
        if (scale := graph.factors[name].scale) and scale.number(value) is None:
            example = facts_text({name: scale.number_in(value)})
            raise CausalError(f'{label}: an edit needs one number, not "{value}". Write {example}')


def _check_old_values(graph: Graph, facts: Facts, change: Facts) -> None:
    for name in graph.ordered(change.keys() - facts.keys()):
        factor = graph.factors[name]
        others = (value for value in factor.values if value != factor.class_of(change[name]))
        old = next(map(factor.example_of, others), None)
        raise MissingFactError(
            f"Facts: to change {name}, an edit needs the value that it has now. Add it to the "
            f"facts, like this: {quote_if_needed(name)} = {quote_if_needed(old) if old else '...'}"
        )


def unknown_facts_note(names: Sequence[str]) -> str:
    """Return the warning that more consequences depend on these unknown facts."""
    return (
        f"More may follow, but the plan would need to know: {join_and(names, len(names))}. Until a "
        "judge reads that or you state it, only what fits any picture is asked for."
    )


def _unconnected_warnings(graph: Graph, change: Facts) -> Iterator[str]:
    """A change to a factor with no arrows is fine, unless something else is there to be set."""
    roots = [name for name, f in graph.factors.items() if graph.directed[name] and not f.causes]
    isolated = [name for name in change if not graph.factors[name].partners]
    if roots and isolated and not any(graph.directed.degree(name) for name in change):
        yield (
            f"No arrow leaves {join_and(isolated)}, so nothing follows from this change. The "
            f"graph's arrows start at {join_and(roots, 4)}."
        )


def _no_change_warnings(rows: Sequence[PlannedEdit], graph: Graph) -> Iterator[str]:
    change, all_keys = rows[0].change, picture_numbers(rows)
    if keys := picture_numbers(row for row in rows if row.change.items() <= row.facts.items()):
        where = "" if keys == all_keys else f" in picture {join_and(str(key + 1) for key in keys)}"
        yield f"The facts already say {facts_text(change)}{where}, so there is nothing to change."
    elif any(row.source_prompt == row.target_prompt for row in rows) and not graph.sentence:
        yield (
            "The source and target prompts are the same, so the picture will not change. Give the "
            f"values of {join_and(change)} different words."
        )
