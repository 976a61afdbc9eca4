"""Plans one picture alone, from its facts and a key. No other picture affects the result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..editing.planned_edit import PlannedEdit, derived_seed
from ..errors import MissingFact
from ..graph import Facts, Graph, facts_text
from ..graph.factor import OPPOSITES
from ..graph.names import quote_if_needed
from ..inference import World
from ..inference.chances import Gap, same_interval_warnings
from ..inference.change import Reach, reach_of
from ..inference.consequences.drawing import Consequences
from ..inference.consequences.group import Findings
from ..text.phrasing import fold
from .instructions import Pattern
from .request import Request
from .roles import Role, find_roles, with_role
from .wording import Wording

FACTS_REMEMBERED = 64
RARE, SAMPLE = 1 / 3, 100
"""A value is rare if it is not the likeliest, and at most this share of so many draws have it."""


@dataclass(frozen=True)
class PlannedPicture:
    edits: tuple[PlannedEdit, ...]
    warnings: tuple[str, ...]
    gaps: tuple[Gap, ...]
    reach: Reach
    rare: Sequence[str]
    """The rare values that a first picture's only variation drew, each with its chance."""


class Planner:
    """Holds what a run's pictures have in common. Those with the same facts share the work."""

    def __init__(self, request: Request, change: Facts) -> None:
        self.world, self.change = request.world.with_values(change), change
        self.variations, self.seed = request.variations, request.seed
        self.descendants, self.roles = request.descendants, find_roles(request.world.graph, change)
        self._wording = request.read_scene[0], Pattern(request.pattern)
        self._situation = lru_cache(FACTS_REMEMBERED)(self._new_situation)

    def picture(self, facts: Facts, key: int, finished: Mapping[int, Facts]) -> PlannedPicture:
        """Draw each variation's consequences, with random numbers from the seed and `key`.

        The `finished` variations keep what was drawn for them before.
        """
        situation = self._situation(tuple(facts.items()))
        warnings: list[str] = []
        draws: Sequence[Facts] = [{}] * self.variations
        findings, rare = Findings(), list[str]()
        if self.descendants != "left to the model":
            rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(key,)))
            likeliest, consequences = self.descendants == "likeliest", situation.consequences
            draws, findings = consequences.draw(self.variations, rng, likeliest=likeliest)
            warnings = [*consequences.warnings, *_cautions(situation.world, facts, findings)]
            warnings += same_interval_warnings(situation.world.chances, facts, self.change)
            if self.variations == 1 and key == 0 and not likeliest:  # A folder's keys are hashes.
                rare = situation.rare_among(draws[0])
            factors = situation.world.graph.factors
            draws = [
                {
                    name: factors[name].example_of(value, facts.get(name))
                    for name, value in each.items()
                }
                for each in draws
            ]
        draws = _completing(draws, finished)
        edits = (self.edit(facts, drawn, key, variation) for variation, drawn in enumerate(draws))
        gaps = tuple(dict.fromkeys(findings.gaps))
        return PlannedPicture(tuple(edits), tuple(warnings), gaps, situation.reach, rare)

    def edit(self, facts: Facts, drawn: Facts, key: int, variation: int) -> PlannedEdit:
        """The edit in which the consequences take these values."""
        worded = self._situation(tuple(facts.items())).edit(tuple(drawn.items()))
        seed = derived_seed(self.seed, key, variation)
        return replace(worded, picture=key, variation=variation, seed=seed)

    def moving(self, facts: Facts) -> set[str]:
        """The consequences that the change can bring about in a picture with these facts."""
        situation = self._situation(tuple(facts.items()))
        return situation.follows & situation.reach.moving

    def _new_situation(self, items: Iterable[tuple[str, str]]) -> "_Situation":
        facts = dict(items)
        world = self.world.with_values(facts)
        _check_old_values(world.graph, facts, self.change)
        return _Situation(Wording(world.graph, *self._wording, self.roles), world, facts, self)


class _Situation:
    """One set of facts, and all that is worked out from it."""

    def __init__(self, wording: Wording, world: World, facts: Facts, planner: Planner) -> None:
        self.wording, self.world, self.facts, self.change = wording, world, facts, planner.change
        self.reach = reach_of(world, facts, self.change)
        self.follows = set(with_role(planner.roles, Role.FOLLOWS)) - self.reach.idle
        is_drawn = planner.descendants != "left to the model"
        self._left_alone = self.reach.left_alone if is_drawn else set()
        self.edit = lru_cache(FACTS_REMEMBERED)(self._worded)

    @cached_property
    def consequences(self) -> Consequences:
        return Consequences(self.world.chances, self.facts, self.change)

    def rare_among(self, drawn: Facts) -> list[str]:
        counts, found = self._sample, []
        for name, value in drawn.items():
            most = max((count for (other, _), count in counts.items() if other == name), default=0)
            if (count := counts[name, value]) <= RARE * SAMPLE and count + 1 < most:
                found.append(f"{facts_text({name: value})} (about {max(count, 1) / SAMPLE:.0%})")
        return found

    @cached_property
    def _sample(self) -> Counter[tuple[str, str]]:
        draws, _ = self.consequences.draw(SAMPLE, np.random.default_rng(0))
        return Counter(pair for each in draws for pair in each.items())

    def _worded(self, drawn: Iterable[tuple[str, str]]) -> PlannedEdit:
        moving = self.reach.moving
        values = {name: v for name, v in self.facts.items() if name not in moving} | dict(drawn)
        values = {name: value for name, value in values.items() if name in self.follows}
        alone = self._left_alone - self.facts.keys()
        free = self.follows.intersection(moving).difference(values, alone)
        return self.wording.edit(self.facts, self.change, values, free)


def _completing(wanted: Sequence[Facts], finished: Mapping[int, Facts]) -> Sequence[Facts]:
    """The draws, rearranged so that the new variations and the finished ones have their mix."""
    if all(wanted[at] == drawn for at, drawn in finished.items()):
        return wanted
    rest = list(wanted)
    for drawn in finished.values():
        if drawn in rest:
            rest.remove(drawn)
    return [finished[at] if at in finished else rest.pop(0) for at in range(len(wanted))]


def _cautions(world: World, facts: Facts, findings: Findings) -> Iterator[str]:
    if findings.over_budget:
        yield (
            "Drawing the consequences takes too much work, so some are left to the model. State "
            "more facts, or use fewer factors."
        )
    for name in findings.impossible:
        source = "table" if name in world.chances.tabled else "rules"
        yield (
            f"By the {source}, {name} = {facts[name]} cannot happen with the other facts. The "
            f"edit goes ahead, but has no bound. Correct the facts or the {source}."
        )


def old_values(graph: Graph, change: Facts) -> dict[str, str]:
    """What each changed factor must be now, if it has only one other value."""
    old = {}
    for name, new in change.items():
        factor = graph.factors[name]
        values = factor.values
        if not factor.closed:
            named = {fold(value) for value in (*values, new)}
            pairs = [pair for pair in OPPOSITES if named <= set(pair) and pair[0].isalpha()]
            values = pairs[0] if pairs else values
        others = [value for value in values if fold(value) != fold(new)]
        if len(values) == 2 and len(others) == 1 and not factor.scale:
            old[name] = factor.find(others[0]) or others[0]
    return old


def _check_old_values(graph: Graph, facts: Facts, change: Facts) -> None:
    for name in graph.ordered(change.keys() - facts.keys()):
        factor = graph.factors[name]
        others = (value for value in factor.values if value != factor.class_of(change[name]))
        old = next(map(factor.example_of, others), None)
        raise MissingFact(
            f"Facts: to change {name}, an edit needs the value that it has now. Add it to the "
            f"facts, like this: {quote_if_needed(name)} = {quote_if_needed(old) if old else '...'}"
        )
