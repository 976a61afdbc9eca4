"""Settling each source's facts, and planning its edits from them."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from ..editing.planned_edit import picture_numbers
from ..errors import Mismatch
from ..graph import Facts, read_facts
from ..pictures.source import Source
from ..planning.making import facts_of, plan_pictures
from ..planning.plan import Plan
from ..planning.request import Request
from ..soundness.judging.judge import Judge
from ..soundness.judging.questions import find_disputes, read, sure_facts


def plan_sources(
    asked: Plan | Request,
    sources: Sequence[Source],
    judge: Judge | None,
    views: Sequence[Tensor],
    finished: Mapping[int, Facts],
) -> tuple[Plan, list[list[str]]]:
    """The plan, and for each source the warnings of stated facts that the judge denies.

    A source's own facts win over the plan's, and the judge fills in the rest from `views`.
    """
    request, planned = facts_of(asked, len(sources))
    graph = request.world.graph
    own = ({n: v for n, v in source.facts.items() if graph.find(n)} for source in sources)
    facts = [{**a, **read_facts(b, graph, "Facts")} for a, b in zip(planned, own, strict=True)]
    disputes: list[list[str]] = [[] for _ in sources]
    if judge is not None:
        known = (asked.world.graph if isinstance(asked, Plan) else graph).with_values(*facts)
        for at, seen in enumerate(read(judge, views, known)):
            disputes[at] = [each.warning() for each in find_disputes(at, seen, facts[at])]
            facts[at] = sure_facts(seen) | facts[at]
    keys = [at if source.key is None else source.key for at, source in enumerate(sources)]
    if len(set(keys)) < len(keys):
        raise Mismatch("Two of the sources have the same key. Give each its own, or none.")
    is_same = isinstance(asked, Plan) and (picture_numbers(asked.rows), list(asked.stated))
    if isinstance(asked, Plan) and is_same == (keys, facts) and not finished:
        return asked, disputes
    return plan_pictures(request, dict(zip(keys, facts, strict=True)), finished), disputes
