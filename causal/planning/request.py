"""What an artist asks for, before any picture has been looked at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..choices import DESCENDANT_MODES
from ..errors import CausalError, chosen
from ..graph import Factor, Facts, Graph, read_facts
from ..graph.facts import typed_pairs
from ..graph.names import check_length
from ..inference import World
from ..text.phrasing import listed
from .prompts import read_scene


@dataclass(frozen=True, eq=False)
class Request:
    """A plan is made from this and each picture's facts, which a judge may have yet to read."""

    world: World
    facts: str | Facts
    """What is true of every picture."""
    change: str | Facts
    """As it was typed. `digit = other` and `age = +30` depend on the picture."""
    scene: str = ""
    variations: int = 1
    seed: int = 0
    descendants: str = "drawn"
    pattern: str = ""
    """The wording of the instructions. Empty is the usual one."""
    boxes: Mapping[str, Any] = field(default_factory=dict)
    """Where to edit in every picture, by subject: a box or a mask. "" names none."""
    hold: str | Sequence[str] = ""
    """Consequences that keep their values, which leaves the change's direct effect."""
    places: Mapping[str, Any] = field(default_factory=dict)
    """Where factors show in every picture: a box or a mask. "" is the factor that is set."""

    def __post_init__(self) -> None:
        chosen("descendants", self.descendants, DESCENDANT_MODES)
        if not 0 <= self.seed < 2**64:
            raise CausalError(f"Seed: {self.seed} is out of range. Use 0 to {2**64 - 1}.")
        check_length(self.scene, "The scene text")

    @property
    def typed_facts(self) -> dict[str, str]:
        return read_facts(self.facts, self.world.graph, "Facts")

    @cached_property
    def changed(self) -> set[str]:
        """The factors that the change sets, whatever it sets them to."""
        graph = self.world.graph
        names = (name for name, _ in typed_pairs(self.change, graph, "Change"))
        return {(graph.find(n) or graph.factor(n.rstrip("+-"), "Change")).name for n in names}

    @cached_property
    def held(self) -> tuple[str, ...]:
        """Those of `hold` that would follow. Any other stays without being held."""
        graph, typed = self.world.graph, self.hold
        lines = typed.splitlines() if isinstance(typed, str) else typed
        typed = [n for each in lines for n in ([each] if graph.find(each) else each.split(","))]
        names = {graph.factor(name.strip(), "Hold").name for name in typed if name.strip()}
        if not names:
            return ()
        if both := graph.ordered(names & self.changed):
            raise CausalError(f"Hold: the change sets {listed(both)}. Take it out of one of them.")
        if hidden := [name for name in graph.ordered(names) if graph.factors[name].hidden]:
            raise CausalError(f"Hold: {listed(hidden)} is hidden. Hold what a picture can show.")
        return graph.ordered(names & graph.descendants(self.changed))

    def placed(self, more: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """`places` and any more, by their factors' proper names."""
        graph, found = self.world.graph, {}
        for typed, where in {**self.places, **(more or {})}.items():
            if not typed and len(self.changed) > 1:
                raise CausalError(
                    f"Place: {listed(graph.ordered(self.changed))} are changed. Say whose place it "
                    "is, as in: umbrella = 40,10,200,90"
                )
            found[graph.factor(typed or min(self.changed), "Place").name] = where
        return found

    @property
    def subjects(self) -> tuple[str, ...]:
        """Whom the change may reach. "" is the picture as a whole."""
        graph = self.world.graph
        reached = graph.ordered(self.changed | graph.descendants(self.changed))
        return tuple(dict.fromkeys(graph.subjects[name] for name in reached))

    @cached_property
    def read_scene(self) -> tuple[str, list[str]]:
        """The scene as it goes into the prompts, and warnings about what was left out."""
        return read_scene(self.world.graph, self.scene, self.seed)


def two_prompts(source: str, target: str, **planning: Any) -> Request:
    """An edit from one prompt to another, with no graph: the whole prompt is its one factor."""
    for text in (source, target):
        check_length(text, "A prompt")
    wording = {"source": source, "target": target}
    factor = Factor("prompt", values=tuple(wording), closed=True, wording=wording)
    world = World(Graph.of([factor]))
    return Request(world, {"prompt": "source"}, {"prompt": "target"}, **planning)
