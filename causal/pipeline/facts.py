"""Settling each source's facts, and planning its edits from them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple

from torch import Tensor

from ..editing.planned_edit import picture_numbers
from ..errors import CausalError, MismatchError, MissingFactError
from ..graph import Facts, Graph, read_facts
from ..inference.change import reach_of
from ..judging.judge import Judge, Reading
from ..judging.questions import find_disputes, read_factors, sure_facts
from ..models.detector import find_subject
from ..pictures.crops import Crop
from ..pictures.fitting import judge_view
from ..pictures.source import Source
from ..planning.catalogue import builtin_catalogue
from ..planning.earlier_facts import also_ending, applicable_facts, causes_ended_by
from ..planning.plan import Plan
from ..planning.planner import implied_old_values, plan_pictures, request_and_facts, resolve_change
from ..planning.request import Request
from .subjects import Finder, locate
from .tied import TiedRequest


class Seen(NamedTuple):
    """What was found out about one source before it is edited."""

    facts: Facts
    """What the judge is sure of or an earlier edit left, whether or not it was also stated."""
    crops: dict[str, Crop]
    warnings: list[str]
    doubted: Facts = MappingProxyType({})
    """Facts that the judge denies or the change rules out. No result passes them on."""


def plan_sources(
    asked: Plan | Request,
    sources: Sequence[Source],
    judge: Judge | None,
    finished: Mapping[int, Facts] | None = None,
    find: Finder | None = find_subject,
) -> tuple[Plan, list[Seen]]:
    """A source's own facts win over the plan's, and the judge fills in the rest."""
    request, planned = request_and_facts(asked, len(sources))
    left = list(map(_left_by_edits, sources, planned))
    ending = _ending(request, left)
    if ending.request is not request:
        asked = request = ending.request
    graph = request.world.graph
    facts, doubts = [], []
    for source, stated in zip(sources, planned, strict=True):
        earlier = applicable_facts({**ending.usual, **source.earlier}, graph)
        facts.append({**earlier, **stated, **_own(source, graph)})
        doubts.append(list(_overruled(source, stated, graph)))
    keys = [at if source.key is None else source.key for at, source in enumerate(sources)]
    if len(set(keys)) < len(keys):
        raise MismatchError("Two of the sources have the same key. Give each its own, or none.")
    known = (asked.world.graph if isinstance(asked, Plan) else graph).with_values(*facts)
    seen = []
    for at, source in enumerate(sources):
        crops, warnings = locate(request, source, find) if find else ({}, [])
        readings: dict[str, Reading] = {}
        if judge is not None:
            views = {subject: judge_view(crop.of(source)) for subject, crop in crops.items()}
            views[""] = views[""] if "" in views else judge_view(source)
            readings = _read_what_matters(request, known, keys[at], facts[at], judge, views)
        disputes = find_disputes(at, readings, facts[at])
        warnings += [each.warning() for each in disputes]
        doubted = {**ending.stuck, **{each.factor: each.stated for each in disputes}}
        doubted |= request.disputed.get(at, {}) if isinstance(request, TiedRequest) else {}
        carried = applicable_facts(source.shows, graph) if source.metadata.is_edited else {}
        seen.append(Seen(sure_facts(readings) | carried, crops, [*doubts[at], *warnings], doubted))
        facts[at] = sure_facts(readings) | facts[at]
    is_same = isinstance(asked, Plan) and (picture_numbers(asked.rows), list(asked.stated))
    if isinstance(asked, Plan) and is_same == (keys, facts) and not finished:
        return asked, seen
    return plan_pictures(request, dict(zip(keys, facts, strict=True)), finished), seen


class _Ending(NamedTuple):
    request: Request
    usual: Facts
    """What is true of the pictures that had nothing to end."""
    stuck: Facts
    """What should end, but cannot be added to this graph."""


def _left_by_edits(source: Source, stated: Facts) -> Facts:
    """What earlier edits left, unless the plan or the source says otherwise."""
    left = {**source.earlier, **(source.facts if source.metadata.is_edited else {})}
    return {name: source.facts.get(name, stated.get(name, value)) for name, value in left.items()}


def _ending(request: Request, left: Sequence[Facts]) -> _Ending:
    """The request, with the end of whatever was left that cannot hold after it."""
    usual, stuck = {}, {}
    if any(left):
        catalogue = request.catalogue() if isinstance(request, TiedRequest) else builtin_catalogue()
        for cause in causes_ended_by(request, left, catalogue):
            try:
                request = also_ending(request, cause, catalogue)
                usual[cause.factor] = cause.usual_value
            except CausalError:
                stuck[cause.factor] = cause.value
    return _Ending(request, usual, stuck)


def _own(source: Source, graph: Graph) -> Facts:
    """An edit's facts are in the words of its own graph, so those that do not fit are no error."""
    if source.metadata.is_edited:
        return applicable_facts(source.facts, graph)
    return read_facts({n: v for n, v in source.facts.items() if graph.find(n)}, graph, "Facts")


def _overruled(source: Source, stated: Facts, graph: Graph) -> Iterator[str]:
    for name, value in source.facts.items() if source.metadata.is_edited else ():
        factor, now = graph.find(name), applicable_facts({name: value}, graph)
        if factor and not now:
            yield f"The edit before left {name} = {value}, which this graph has no value for."
        elif factor and stated.get(factor.name, now[factor.name]) != now[factor.name]:
            yield (
                f"The edit before left {name} = {value}, so that is used, and not "
                f"{stated[factor.name]} as the facts say."
            )


def _read_what_matters(
    request: Request,
    graph: Graph,
    key: int,
    stated: Facts,
    judge: Judge,
    views: Mapping[str, Tensor],
) -> dict[str, Reading]:
    """Round by round, since each answer spares questions: nobody asks about cars in a kitchen."""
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
    """First the commonest condition, then the others, and then what is already so."""
    change = resolve_change(request, key, facts)
    world = request.world.with_values(facts, change)
    facts = implied_old_values(request.world.graph, change) | dict(facts)
    reach = reach_of(world.with_values(facts), facts, change)
    effects = Counter({name: world.graph.directed.out_degree(name) for name in reach.conditions})
    if conditions := [name for name, _ in effects.most_common() if name not in asked]:
        is_first = asked.isdisjoint(
            world.graph.conditional - request.changed - request.typed_facts.keys()
        )
        return set(conditions[:1] if is_first else conditions)
    return reach.moving - reach.surely_there - asked
