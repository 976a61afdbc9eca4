"""The limits on the work for a bound. Past one, the answer is wider and says so."""

import time

MAX_TYPES = 40_000
"""Columns of one linear programme."""
MAX_CELLS = 20_000_000
"""Its rows times its columns."""
MAX_EDGES = 100_000
"""Steps between the states that one part is summed over."""
MAX_SECONDS = 20.0


class TooMuchWork(Exception):
    """A limit was passed. It never reaches the user, who gets a wider bound."""


def at_most(amount: float, limit: float) -> None:
    if amount > limit:
        raise TooMuchWork


class Deadline:
    def __init__(self) -> None:
        self._end = time.monotonic() + MAX_SECONDS

    def check(self) -> float:
        """The seconds that are left, if there are any."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise TooMuchWork
        return left
