"""What an artist asks for, before any picture has been looked at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..errors import CausalError, chosen
from ..graph import Facts, read_facts
from ..graph.facts import typed_pairs
from ..graph.names import check_length
from ..inference import World
from .choices import DESCENDANT_MODES
from .scene_checks import read_scene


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
