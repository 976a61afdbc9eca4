"""Plans a run's pictures one at a time, so that its length has no limit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import CausalError
from ..graph import Facts
from ..graph.facts import typed_pairs
from ..inference import World
from ..numeric.ranges import number_text
from ..planning.making import make_plan, planner_of
from ..planning.plan import Plan
from ..planning.planner import Planner
from ..text.spelling import fold

ANY_OTHER = "other"
_OTHERS_STREAM = 2**32
"""No variation has this number, so these draws are apart from all others."""

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class RunPlanner:
    """Holds what a run asks of every picture."""

    world: World
    change: str
    settings: Mapping[str, Any]
    """Those of `make_plan`: the scene, variations, seed and descendants."""

    def plan(self, facts: Facts, key: int, finished: Mapping[int, Facts] | None = None) -> Plan:
        """One picture's. `finished` has the draws of its variations that are already made."""
        usual, planner = _planned(self, tuple(facts.items()), self._change(facts, key))
        edits = list(planner.picture(usual.rows[0].facts, key).edits)
        if finished and any(edits[at].drawn != drawn for at, drawn in finished.items()):
            draws = _completing([edit.drawn for edit in edits], finished)
            edits = [planner.edit(edits[0].facts, each, key, at) for at, each in enumerate(draws)]
        return replace(usual, rows=tuple(edits))

    def _change(self, facts: Facts, key: int) -> Pairs:
        """`digit = other` is any value but the picture's own, each as likely. A number is any."""
        seeds = np.random.SeedSequence(self.settings["seed"], spawn_key=(key, _OTHERS_STREAM))
        rng, graph = np.random.default_rng(seeds), self.world.graph

        def settled(name: str, value: str) -> tuple[str, str]:
            factor = graph.find(name)
            if (
                factor is None
                or fold(value) != ANY_OTHER
                or factor.find(value)
                or not factor.closed
            ):
                return name, value
            if scale := factor.scale:
                anywhere = scale.low + Decimal(rng.random()) * (scale.high - scale.low)
                return name, number_text(scale.rounded(anywhere))
            others = [each for each in factor.values if each != facts.get(factor.name)]
            if factor.name not in facts or not others:
                raise CausalError(
                    f"{factor.name} = {ANY_OTHER} needs the value that it has now, and another "
                    "to change to. State it in the facts."
                )
            return name, others[rng.integers(len(others))]

        return tuple(settled(*pair) for pair in typed_pairs(self.change, graph, "Change"))


@lru_cache(maxsize=1024)
def _planned(question: RunPlanner, facts: Pairs, change: Pairs) -> tuple[Plan, Planner]:
    if len(dict(change)) < len(set(change)):
        raise CausalError("Change: a factor is given two values. Keep one.")
    plan = make_plan(question.world, dict(facts), dict(change), **question.settings)
    return plan, planner_of(plan)


def _completing(wanted: Sequence[Facts], finished: Mapping[int, Facts]) -> list[Facts]:
    """When a run resumes with more variations, the new ones make up the mix of the whole."""
    left = Counter(frozenset(each.items()) for each in wanted)
    left.subtract(frozenset(each.items()) for each in finished.values())
    rest = []
    for each in wanted:
        if left[key := frozenset(each.items())] > 0:
            left[key] -= 1
            rest.append(each)
    return [finished[at] if at in finished else rest.pop(0) for at in range(len(wanted))]
