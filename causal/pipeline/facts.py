"""Settling what is true of each photograph, and planning its edits from that.

Facts come from four places. In order of precedence: the photograph's own (the artist's corrections,
or what an edit left), the request, still earlier edits, and the judge.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..editing.planned_edit import picture_numbers
from ..errors import CausalError, MismatchError, MissingFactError
from ..graph import Facts, Graph, read_facts
from ..graph.facts import applicable_facts, parse_pairs
from ..graph.names import check_length
from ..inference.change import reach_of
from ..judging.asked import is_wide
from ..judging.judge import CaptioningJudge, Judge, Reading
from ..judging.questions import find_disputes, read_factors, sure_facts
from ..models.detector import find_subject
from ..pictures.crops import Crop
from ..pictures.fitting import judge_view
from ..pictures.source import Source
from ..planning.catalogue import Catalogue, builtin_catalogue
from ..planning.earlier_facts import (
    also_ending,
    causes_ended_by,
)
from ..planning.instructions import belongs_to
from ..planning.plan import Plan
from ..planning.planner import implied_old_values, plan_pictures, request_and_facts, resolve_change
from ..planning.relations import thing_named
from ..planning.request import Request
from ..planning.sentences.descriptions import caption_without
from ..text.boxes import Box, read_boxes, read_places
from .places import Detector, crop_subjects

_BARE_SCENE = re.compile(r"(?:a photo(?: of an? [\w -]+)?)?")


class Findings(NamedTuple):
    """What was found out about one source before it is edited."""

    facts: Facts
    """What the judge is sure of or an earlier edit left, whether or not it was also stated."""
    crops: dict[str, Crop]
    """By subject."""
    warnings: list[str]
    doubted: Facts
    """Facts that the judge denies or the change rules out. No result passes them on."""

    @property
    def boxes(self) -> dict[str, Box]:
        """Each subject's crop, in pixels."""
        return {subject: crop.box for subject, crop in self.crops.items()}

    @property
    def chosen(self) -> dict[str, Box]:
        """Around each subject itself, where it was found or painted."""
        return {name: crop.subject for name, crop in self.crops.items() if name and crop.subject}

    def with_warnings(self, more: Iterable[str]) -> "Findings":
        """Return a copy with further warnings."""
        return self._replace(warnings=[*self.warnings, *more])


class Correction(NamedTuple):
    """The facts, boxes and places that the artist has given for one photograph, as typed."""

    own: str = ""
    """Its facts. Those that a graph has no factor for are kept for a later graph that has."""
    box: str = ""
    places: str = ""

    def apply(self, source: Source, graph: Graph, masks: list[object]) -> Source:
        """Return the source with these added. `masks` are those that its places may name."""
        own = dict(parse_pairs(self.own, graph, "This photo"))
        places = read_places(self.places, masks) if self.places.strip() else {}
        return replace(
            source,
            facts={**source.facts, **applicable_facts(own, graph)},
            earlier={**source.earlier, **own},
            within={**read_boxes(self.box.splitlines()), **source.within},
            places={n: p for n, p in places.items() if not n or graph.find(n)} | {**source.places},
        )


def parse_corrections(text: str) -> dict[str, Correction]:
    """Parse a JSON object that maps each photograph's mark to the fields of a `Correction`."""
    check_length(text, "corrections")
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        found = {mark: Correction(**each) for mark, each in json.loads(text or "{}").items()}
        if all(isinstance(part, str) for each in found.values() for part in each):
            return found
    raise CausalError(
        "corrections is damaged. Only the diagram writes it: clear it, and run again."
    )


@dataclass(frozen=True, eq=False)
class WorkflowRequest(Request):
    """A request that is planned on one node, and meets its photographs on another."""

    corrections: Mapping[str, Correction] = field(default_factory=dict)
    """By the mark of a photograph, which is a digest of its pixels."""
    place_masks: list[object] = field(default_factory=list)
    catalogue: Callable[[], Catalogue] = builtin_catalogue
    disputed: dict[int, Facts] = field(default_factory=dict)
    """By picture, the facts that a judge denied when it was planned."""


def plan_sources(
    asked: Plan | Request,
    sources: Sequence[Source],
    judge: Judge | None,
    finished: Mapping[int, Facts] | None = None,
    detector: Detector | None = find_subject,
    *,
    is_final: bool = False,
    captions: bool = True,
) -> tuple[Plan, list[Findings]]:
    """Settle each source's facts and crop its subjects. A plan that already fits is kept.

    If the plan `is_final`, what the judge reads is reported but not planned with. With
    `captions`, the judge's words for each photograph go into the prompts of a drafted scene.
    """
    request, stated = request_and_facts(asked, len(sources))
    keys = [at if source.key is None else source.key for at, source in enumerate(sources)]
    if len(set(keys)) < len(keys):
        raise MismatchError("Two of the sources have the same key. Give each its own, or none.")
    ending = _end_conflicting_causes(request, list(map(_left_by_edits, sources, stated)))
    if ending.request is not request:
        asked = request = ending.request
    graph = request.world.graph
    facts = [
        {
            **applicable_facts({**ending.usual, **source.earlier}, graph),
            **own,
            **_own_facts(source, graph),
        }
        for source, own in zip(sources, stated, strict=True)
    ]
    known = asked.world.graph.with_values(*facts)
    if (
        captions
        and not is_final
        and isinstance(judge, CaptioningJudge)
        and _wants_captions(request)
    ):
        written = {k: _caption(request, judge, s) for k, s in zip(keys, sources, strict=True)}
        if written != request.captions:
            asked = request = replace(request, captions=written)
    disputed = request.disputed if isinstance(request, WorkflowRequest) else {}
    findings = []
    for at, source in enumerate(sources):
        crops, warnings = crop_subjects(request, source, detector) if detector else ({}, [])
        readings: dict[str, Reading] = {}
        if judge is not None and not graph.sentence.photograph:  # A planner has seen more.
            parts = {"": source} | {subject: crop.of(source) for subject, crop in crops.items()}
            readings = _read_relevant(request, known, keys[at], facts[at], judge, parts)
        disputes = find_disputes(at, readings, facts[at])
        warnings = [*_overruled(source, stated[at], graph), *warnings]
        warnings += [each.warning() for each in disputes]
        doubted = {**ending.stuck, **{d.factor: d.stated for d in disputes}, **disputed.get(at, {})}
        left = applicable_facts(source.shows, graph) if source.metadata.is_edited else {}
        findings.append(Findings(sure_facts(readings) | left, crops, warnings, doubted))
        if not is_final:
            facts[at] = sure_facts(readings) | facts[at]
    planned_for = (
        (picture_numbers(asked.rows), [*asked.stated]) if isinstance(asked, Plan) else None
    )
    if isinstance(asked, Plan) and planned_for == (keys, facts) and not finished:
        return asked, findings
    return plan_pictures(request, dict(zip(keys, facts, strict=True)), finished), findings


def _wants_captions(request: Request) -> bool:
    """Whether the scene text is the bare one that a sentence was given, and not the artist's."""
    sentence = request.world.graph.sentence
    return bool(sentence and not sentence.photograph and _BARE_SCENE.fullmatch(request.scene))


def _caption(request: Request, judge: CaptioningJudge, source: Source) -> str:
    """Return the judge's caption without whatever may change, which the factors' words supply."""
    graph = request.world.graph
    changed = [graph.factors[name] for name in request.changed]
    own = [words for factor in changed for words in map(factor.words, factor.values)]
    nouns = " ".join(map(thing_named, [*own, *graph.descendants(request.changed)]))
    return caption_without(judge.caption(judge_view(source)), nouns, any(map(is_wide, own)))


class _Ending(NamedTuple):
    request: Request
    usual: Facts
    """What is true of the pictures that had nothing to end."""
    stuck: Facts
    """What should end, but cannot be added to this graph."""


def _left_by_edits(source: Source, stated: Facts) -> Facts:
    """Return the facts that earlier edits left, unless the plan or the source says otherwise."""
    left = {**source.earlier, **(source.facts if source.metadata.is_edited else {})}
    return {name: source.facts.get(name, stated.get(name, value)) for name, value in left.items()}


def _end_conflicting_causes(request: Request, left: Sequence[Facts]) -> _Ending:
    """Make the request also end what earlier edits left and it rules out, as sunshine ends rain."""
    usual, stuck = {}, {}
    if any(left):
        catalogue = (
            request.catalogue() if isinstance(request, WorkflowRequest) else builtin_catalogue()
        )
        for cause in causes_ended_by(request, left, catalogue):
            try:
                request = also_ending(request, cause, catalogue)
                usual[cause.factor] = cause.usual_value
            except CausalError:
                stuck[cause.factor] = cause.value
    return _Ending(request, usual, stuck)


def _own_facts(source: Source, graph: Graph) -> Facts:
    """An edit's facts are in the words of its own graph, so those that do not fit are no error."""
    if source.metadata.is_edited:
        return applicable_facts(source.facts, graph)
    return read_facts({n: v for n, v in source.facts.items() if graph.find(n)}, graph, "Facts")


def _overruled(source: Source, stated: Facts, graph: Graph) -> Iterator[str]:
    """Warn wherever the edit before disagrees with this graph or with the stated facts."""
    for name, value in source.facts.items() if source.metadata.is_edited else ():
        factor, now = graph.find(name), applicable_facts({name: value}, graph)
        if factor and not now:
            yield f"The edit before left {name} = {value}, which this graph has no value for."
        elif factor and stated.get(factor.name, now[factor.name]) != now[factor.name]:
            yield (
                f"The edit before left {name} = {value}, so that is used, and not "
                f"{stated[factor.name]} as the facts say."
            )


def _read_relevant(
    request: Request,
    graph: Graph,
    key: int,
    stated: Facts,
    judge: Judge,
    parts: Mapping[str, Source],
) -> dict[str, Reading]:
    """Ask the judge in rounds, since each answer spares questions: a kitchen has no cars."""
    views = {subject: judge_view(part) for subject, part in parts.items()}
    conditional = graph.conditional - stated.keys() - {*request.changed, *request.held}
    wanted, asked = set(graph.factors) - conditional, set[str]()
    readings: dict[str, Reading] = {}
    while wanted:
        for subject in dict.fromkeys(graph.subjects[name] for name in graph.ordered(wanted)):
            names = {name for name in wanted if graph.subjects[name] == subject}
            readings |= read_factors(judge, [views.get(subject, views[""])], graph, names)[0]
        asked, wanted = asked | wanted, conditional - asked - wanted
        with suppress(MissingFactError):  # The plan reports it.
            wanted = _next_questions(request, key, sure_facts(readings) | dict(stated), asked)
    return readings


def _next_questions(request: Request, key: int, facts: Facts, asked: set[str]) -> set[str]:
    """Ask the condition with the most effects, then the others, then which effects already show."""
    change = resolve_change(request, key, facts)
    world = request.world.with_values(facts, change)
    facts = implied_old_values(request.world.graph, change) | dict(facts)
    reach = reach_of(world.with_values(facts), facts, change)
    effects = Counter({name: world.graph.directed.out_degree(name) for name in reach.conditions})
    if conditions := [name for name, _ in effects.most_common() if name not in asked]:
        unstated = world.graph.conditional - request.changed - request.typed_facts.keys()
        return set(conditions[:1] if asked.isdisjoint(unstated) else conditions)
    # A small judge would see "a reflection of the boat" before there is any boat.
    factors = world.graph.factors
    coming = [name for name in change if name in facts and not factors[name].words(facts[name])]
    unsure = reach.moving - reach.surely_there - asked
    return {name for name in unsure if not belongs_to(factors[name], coming)}
