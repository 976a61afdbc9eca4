"""A limit on computation. Past it, a bound is wider or an effect is not drawn, and says so."""

MAX_WORK = 20_000_000  # about a microsecond of one core each; for one picture's draws or its bounds


class TooMuchWork(Exception):
    """A limit was passed. It never reaches the user, who gets a lesser answer."""


def check_limit(amount: float, limit: float) -> None:
    """Raise TooMuchWork if the amount is over the limit."""
    if amount > limit:
        raise TooMuchWork


class Budget:
    """Counts work, never seconds, so that no result depends on the machine or on its load."""

    def __init__(self) -> None:
        self.spent = 0.0

    @property
    def left(self) -> float:
        """The units of work that remain."""
        return max(MAX_WORK - self.spent, 0)

    def spend(self, work: float) -> None:
        """Count some work, and raise TooMuchWork once the total is over MAX_WORK."""
        self.spent += work
        check_limit(self.spent, MAX_WORK)
