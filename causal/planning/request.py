"""What a user asks for, before any picture has been looked at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..choices import DESCENDANT_MODES
from ..errors import CausalError, check_choice
from ..graph import Factor, Facts, Graph, facts_text, read_facts
from ..graph.facts import parse_pairs
from ..graph.names import check_length
from ..inference import World
from ..text.phrasing import join_and
from .catalogue import DEFAULT_SCENE_TEXT
from .look import Look
from .prompts import expand_scene


@dataclass(frozen=True, eq=False)
class Request:
    """A change and its settings. It becomes a `Plan` once each picture's facts are known."""

    world: World
    facts: str | Facts  # What is true of every picture.
    change: str | Facts  # As typed, since `digit = other` and `age = +30` depend on the picture.
    scene: str = ""  # The text that both prompts share.
    variations: int = 1
    seed: int = 0
    descendants: str = "drawn"  # How consequences get their values: one of DESCENDANT_MODES.
    pattern: str = ""  # The wording of the instructions. Empty gives the default.
    boxes: Mapping[str, Any] = field(default_factory=dict)
    """Where to edit in every picture: a box or a mask for each subject, or for "" if none."""
    hold: str | Sequence[str] = ""  # Consequences to keep, which leaves the direct effect.
    places: Mapping[str, Any] = field(default_factory=dict)
    """Where factors show in every picture: a box or a mask. "" is the factor that is set."""
    omit: str | Sequence[str] = ""  # Consequences of which nothing is to be said or checked.
    captions: Mapping[int, str] = field(default_factory=dict)
    """By key, what a judge says that a picture shows. It fills out a drafted scene text."""
    look: Look | None = None  # Every edit gets its consequences and its grade.

    def __post_init__(self) -> None:
        check_choice("descendants", self.descendants, DESCENDANT_MODES)
        if not 0 <= self.seed < 2**64:
            raise CausalError(f"Seed: {self.seed} is out of range. Use 0 to {2**64 - 1}.")
        check_length(self.scene, "The scene text")

    @property
    def typed_facts(self) -> dict[str, str]:
        """The facts, parsed and in the graph's own spelling."""
        return read_facts(self.facts, self.world.graph, "Facts")

    @property
    def asked(self) -> str:
        """The artist's sentence, or else the change as it was typed."""
        change = self.change if isinstance(self.change, str) else facts_text(self.change)
        return str(self.world.graph.sentence) or change.strip()

    @property
    def shared_look(self) -> Look | None:
        """The look, unless it was taken for another change."""
        return self.look if self.look and self.look.of in ("", self.asked) else None

    @cached_property
    def changed(self) -> set[str]:
        """The names of the factors that the change sets."""
        graph = self.world.graph
        names = (name for name, _ in parse_pairs(self.change, graph, "Change"))
        return {(graph.find(n) or graph.factor(n.rstrip("+-"), "Change")).name for n in names}

    @cached_property
    def held(self) -> tuple[str, ...]:
        """The factors in `hold` that the change would affect. The others stay anyway."""
        graph = self.world.graph
        names = {graph.factor(name, "Hold").name for name in listed_names(self.hold, graph)}
        if not names:
            return ()
        if both := graph.ordered(names & self.changed):
            raise CausalError(
                f"Hold: the change sets {join_and(both)}. Take it out of one of them."
            )
        if hidden := [name for name in graph.ordered(names) if graph.factors[name].hidden]:
            raise CausalError(f"Hold: {join_and(hidden)} is hidden. Hold what a picture can show.")
        return graph.ordered(names & graph.descendants(self.changed))

    @cached_property
    def omitted(self) -> set[str]:
        """What is in `omit` or only offered, if it follows or has no arrows, and its effects."""
        graph = self.world.graph
        names = *listed_names(self.omit, graph), *graph.sentence.offered
        named = {factor.name for factor in map(graph.find, names) if factor}
        lone = {name for name in named if not graph.directed.degree(name)} - self.changed
        named &= graph.descendants(self.changed) | lone
        return named | graph.descendants(named, blocked=self.changed)

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subjects that the change may affect. "" stands for the whole picture."""
        graph = self.world.graph
        affected = graph.ordered(self.changed | graph.descendants(self.changed))
        return tuple(dict.fromkeys(graph.subjects[name] for name in affected))

    @cached_property
    def expanded_scene(self) -> tuple[str, list[str]]:
        """The scene text with each `{red|blue}` chosen and LoRA tags removed, and warnings."""
        return expand_scene(self.world.graph, self.scene, self.seed)

    def scene_of(self, key: int) -> str:
        """Return the text that both prompts of one picture share."""
        scene, caption = self.expanded_scene[0] or DEFAULT_SCENE_TEXT, self.captions.get(key)
        if not caption:
            return self.expanded_scene[0]
        return f"{scene}{' of' if scene == DEFAULT_SCENE_TEXT else ','} {caption}"

    def places_by_factor(self, more: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return `places`, updated with `more`, keyed by the graph's own names for the factors."""
        graph, places = self.world.graph, {}
        for name, place in {**self.places, **(more or {})}.items():
            if not name and len(self.changed) > 1:
                raise CausalError(
                    f"Place: {join_and(graph.ordered(self.changed))} are changed. Say whose place "
                    "it is, as in: umbrella = 40,10,200,90"
                )
            places[graph.factor(name or min(self.changed), "Place").name] = place
        return places


def listed_names(names: str | Sequence[str], graph: Graph) -> list[str]:
    """Split a list of factors at line breaks and commas, unless a comma is part of a name."""
    lines = names.splitlines() if isinstance(names, str) else names
    typed = (name for line in lines for name in ([line] if graph.find(line) else line.split(",")))
    return list(filter(None, map(str.strip, typed)))


def request_from_prompts(source: str, target: str, **settings: Any) -> Request:
    """Ask for an edit from one prompt to another. The whole prompt is the graph's only factor."""
    for text in (source, target):
        check_length(text, "A prompt")
    wording = {"source": source, "target": target}
    factor = Factor("prompt", values=tuple(wording), closed=True, wording=wording)
    world = World(Graph.from_factors([factor]))
    return Request(world, {"prompt": "source"}, {"prompt": "target"}, **settings)
