"""Reading requests to make single edits again, such as `3 stronger, 5 again`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph.names import check_length
from ..text.phrasing import excerpt

_REQUEST = re.compile(r"([0-9]{1,6})\s*(stronger|gentler|again)?", re.IGNORECASE)


def read_requests(
    text: str, edits: Sequence[PlannedEdit]
) -> tuple[dict[str, list[str]], list[str]]:
    """Each edit's requests in order, by its label, and warnings of those that are for no edit.

    The text counts the edits from 1.
    """
    check_length(text, "again")
    requests, unmatched = defaultdict(list), {}
    for typed in filter(None, map(str.strip, re.split("[,;\n]", text))):
        if not (request := _REQUEST.fullmatch(typed)):
            raise CausalError(
                f'again: "{excerpt(typed)}" cannot be read. Write a variation\'s number and what '
                "to do, like this: 3 stronger, 4 gentler, 5 again"
            )
        if 1 <= (number := int(request[1])) <= len(edits):
            requests[edits[number - 1].label].append((request[2] or "again").lower())
        else:
            unmatched[number] = f"There is no variation {number} to make again."
    return dict(requests), list(unmatched.values())
