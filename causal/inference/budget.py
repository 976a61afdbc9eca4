"""The limits on work. Past one, a bound is wider or a descendant is not drawn, and says so."""

MAX_TYPES = 40_000
"""Columns of one linear programme."""
MAX_CELLS = 20_000_000
"""Its rows times its columns."""
MAX_EDGES = 100_000
"""Steps between the states that one part is summed over."""
MAX_WORK = 20_000_000
"""For one picture's draws, or one request for bounds. A unit is about a microsecond of a core."""

TOO_LARGE = (
    "The question is too large to solve exactly, so this range may be wider than the true one. "
    "State more facts, or ask about an effect nearer to the change."
)


class TooMuchWork(Exception):
    """A limit was passed. It never reaches the user, who gets a lesser answer."""


def at_most(amount: float, limit: float) -> None:
    if amount > limit:
        raise TooMuchWork


class Budget:
    """Counts work, never seconds, so that no result depends on the machine or on its load."""

    def __init__(self) -> None:
        self.spent = 0.0

    @property
    def left(self) -> float:
        return max(MAX_WORK - self.spent, 0)

    def spend(self, work: float) -> None:
        self.spent += work
        at_most(self.spent, MAX_WORK)
