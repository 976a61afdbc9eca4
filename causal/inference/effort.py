"""The limits on work. Past one, a bound is wider or a descendant is not drawn, and says so."""

import time

MAX_TYPES = 40_000
"""Columns of one linear programme."""
MAX_CELLS = 20_000_000
"""Its rows times its columns."""
MAX_EDGES = 100_000
"""Steps between the states that one part is summed over."""
MAX_SECONDS = 20.0

TOO_LARGE = (
    "The question is too large to solve exactly, so this range may be wider than the true one. "
    "State more facts, or ask about an effect nearer to the change."
)


class TooMuchWork(Exception):
    """A limit was passed. It never reaches the user, who gets a lesser answer."""


def at_most(amount: float, limit: float) -> None:
    if amount > limit:
        raise TooMuchWork


class Deadline:
    def __init__(self) -> None:
        self._end = time.monotonic() + MAX_SECONDS

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def check(self) -> float:
        """The seconds that are left, if there are any."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise TooMuchWork
        return left
