"""Requests to make single variations again, such as `3 stronger, 5 again`."""

import re
from collections import defaultdict
from typing import NamedTuple

from ..editing.escalation import DEEPEST, GENTLEST
from ..errors import CausalError
from ..graph.names import check_length
from ..text.phrasing import excerpt
from .retry import MOST_RETRIES

_REQUEST = re.compile(r"([0-9]{1,6})\s*(stronger|gentler|again)?", re.IGNORECASE)


class Take(NamedTuple):
    """One making of a variation. The attempt picks its noise, and the rung its depth."""

    attempt: int = 0
    rung: int = 0

    def after(self, request: str) -> "Take":
        """A stronger or gentler one keeps its noise, so it stays the same picture."""
        if request == "again":
            return self._replace(attempt=max(self.attempt, MOST_RETRIES) + 1)
        rung = self.rung + (1 if request == "stronger" else -1)
        return self._replace(rung=min(max(rung, GENTLEST), DEEPEST))


def read_requests(text: str) -> dict[int, list[str]]:
    """In order, for each variation's number."""
    check_length(text, "again")
    requests = defaultdict(list)
    for typed in filter(None, map(str.strip, re.split("[,;\n]", text))):
        if not (request := _REQUEST.fullmatch(typed)):
            raise CausalError(
                f'again: "{excerpt(typed)}" cannot be read. Write a variation\'s number and what '
                "to do, like this: 3 stronger, 4 gentler, 5 again"
            )
        requests[int(request[1])].append((request[2] or "again").lower())
    return dict(requests)
