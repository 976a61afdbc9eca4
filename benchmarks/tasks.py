"""The paper's two tasks on the digits world."""

from collections.abc import Mapping
from dataclasses import dataclass

from causal.graph import facts_text, read_graph
from causal.inference import World
from causal.models import digits
from causal.planning.catalogue import SCENES
from causal.planning.plan import Plan
from causal.planning.planner import make_plan

DIAGRAM = SCENES["digits"].graph
FACTORS = tuple(digits.VALUES)


@dataclass(frozen=True)
class Task:
    facts: Mapping[str, str]
    change: Mapping[str, str]
    kept: tuple[str, ...]
    queries: Mapping[str, Mapping[str, str]]

    def plan(
        self,
        pictures: int,
        variations: int,
        seed: int,
        named: tuple[str, ...] = FACTORS,
        diagram: str = DIAGRAM,
        is_drawn: bool = True,
    ) -> Plan:
        """Steered when every factor is named; otherwise consequences are left to the model."""
        return make_plan(
            World(read_graph(diagram)),
            facts_text({name: self.facts[name] for name in named}),
            facts_text(self.change),
            pictures=pictures,
            variations=variations,
            seed=seed,
            descendants="drawn" if is_drawn and named == FACTORS else "left to the model",
        )


TASKS = (
    Task(
        dict(zip(FACTORS, ("1", "red", "red", "thin"), strict=True)),
        change={"digit": "7"},
        kept=("ink", "bar_color"),
        queries={"Q1": {"bar_width": "thick"}},
    ),
    Task(
        dict(zip(FACTORS, ("0", "green", "green", "thick"), strict=True)),
        change={"ink": "red"},
        kept=("digit",),
        queries={"Q2": {"bar_color": "red"}, "Q3": {"bar_width": "thin"}},
    ),
)
