"""Requests to make single edits again, such as `3 stronger, 5 again, 2 umbrella = no`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ..errors import CausalError
from ..graph import read_facts
from ..graph.names import check_length
from ..planning.plan import Plan
from ..planning.planner import switch_consequences
from ..text.phrasing import excerpt

STEPS = ("again", "stronger", "gentler")
_PART = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"|[^,;\n])+')
_TAGGED = re.compile(r"(.*?)(?:@([0-9a-f]{8}))?")
_ASK = re.compile(rf"([0-9]{{1,6}})(?:\s*({'|'.join(STEPS)})|\s([^=]+=.+))?", re.IGNORECASE)


class Ask(NamedTuple):
    number: int
    """Counts the edits from 1."""
    what: str
    """One of `STEPS`, or a value for a consequence."""
    tag: str = ""
    """Names the result that it was asked of, if it holds for that one alone."""

    def __str__(self) -> str:
        return f"{self.number} {self.what}" + (self.tag and f" @{self.tag}")


class Requested(NamedTuple):
    plan: Plan
    """With the consequences that were switched."""
    steps: dict[str, list[str]]
    """Each edit's in order, by its label."""
    warnings: list[str]


def read_asks(text: str) -> list[Ask]:
    check_length(text, "again")
    asks = []
    for typed in filter(None, map(str.strip, _PART.findall(text))):
        tagged = _TAGGED.fullmatch(typed)
        if not (tagged and (ask := _ASK.fullmatch(tagged[1].strip()))):
            raise CausalError(
                f'again: "{excerpt(typed)}" cannot be read. Write a variation\'s number and what '
                "to do, like this: 3 stronger, 4 gentler, 5 again, 6 umbrella = no"
            )
        what = (ask[3] or "").strip() or (ask[2] or "again").lower()
        asks.append(Ask(int(ask[1]), what, tagged[2] or ""))
    return asks


def asks_text(asks: Iterable[Ask]) -> str:
    return ", ".join(map(str, asks))


def read_requests(text: str, plan: Plan) -> Requested:
    steps, values = defaultdict(list), defaultdict[int, dict[str, str]](dict)
    unmatched = {}
    for number, what, _ in read_asks(text):
        if not 1 <= number <= len(plan.rows):
            unmatched[number] = f"There is no variation {number} to make again."
        elif what in STEPS:
            steps[plan.rows[number - 1].label].append(what)
        else:
            values[number - 1] |= read_facts(what, plan.world.graph, "again")
    if values:
        rows = (switch_consequences(plan, row, values[at]) for at, row in enumerate(plan.rows))
        plan = replace(plan, rows=tuple(rows))
    return Requested(plan, dict(steps), list(unmatched.values()))
