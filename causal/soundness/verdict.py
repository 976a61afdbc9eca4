"""The three rules of a causal edit (Pan and Bareinboim 2025, theorem 1), picture by picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from torch import Tensor

from ..editing import Rows
from ..errors import CausalError
from ..plan import Plan, Row
from ..report import counted
from .judge import Judge, Readings, read


class Rule(Enum):
    SET = "set"
    STAYS = "stays"
    FOLLOWS = "follows"


@dataclass(frozen=True)
class Check:
    factor: str
    rule: Rule
    expected: str | None
    """None for a descendant left to the model, or a factor whose old value is unknown."""
    seen: str
    passed: bool | None
    """None is "not checked", which never counts as a pass."""
    already_shown: bool = False
    """Whether the source had the expected value, so that a failure means that it moved."""
    half_done: bool = False
    """Whether the judge was sure of the old value, and is unsure that it has changed."""


@dataclass(frozen=True)
class Verdict:
    row: Row
    checks: tuple[Check, ...]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]

    @property
    def shortfalls(self) -> list[Check]:
        """What a retry might mend."""
        return [check for check in self.checks if check.passed is False or check.half_done]

    def outcome(self, rule: Rule | None = None) -> str:
        """Of one rule, or of all three: pass, fail, partly checked or not checked."""
        results = [check.passed for check in self.checks if rule in (None, check.rule)]
        if False in results:
            return "fail"
        if all(results):
            return "pass"
        return "partly checked" if any(results) else "not checked"

    @property
    def faults(self) -> str:
        return "; ".join(f"{c.factor} is {c.seen}, not {c.expected}" for c in self.failures)


@dataclass(frozen=True)
class Attempt:
    rung: int
    """How much deeper than the editor's own settings it was made; below 0 is gentler."""
    verdict: Verdict
    passes: int = 0
    """What a retry cost. The first attempt was paid for before the check."""


def read_for(plan: Plan, judge: Judge, pictures: Tensor) -> list[Readings]:
    """The plan's graph also knows the values that only the facts or the change name."""
    return read(judge, pictures, plan.world.graph)


def check_count(plan: Plan, edited: Tensor) -> None:
    if len(edited) != len(plan.rows):
        raise CausalError(
            f"The plan has {counted(len(plan.rows), 'row')} "
            f"({Rows.of(plan.pictures, plan.variations)}), but {counted(len(edited), 'picture')} "
            "came in as edited. Wire the whole batch that was edited with this plan."
        )


def _verdict(plan: Plan, row: Row, before: Readings, after: Readings) -> Verdict:
    """What should stay is held to what the source shows, and to the facts if that is unsure."""
    checks = []
    roles = ((Rule.SET, plan.change), (Rule.STAYS, plan.stays), (Rule.FOLLOWS, plan.follows))
    for rule, names in roles:
        for name in names:
            shown = before[name].value if name in before else None
            old, seen = shown or row.facts.get(name), after.get(name)
            expected = old if rule is Rule.STAYS else row.expected.get(name)
            passed = None if seen is None or expected is None else seen.shows(expected)
            said = str(seen or "not checked")
            half_done = passed is None and shown is not None and expected not in (None, old)
            checks.append(Check(name, rule, expected, said, passed, expected == old, half_done))
    return Verdict(row, tuple(checks))


def verdicts(
    plan: Plan,
    rows: Sequence[Row],
    before: Sequence[Readings] | Mapping[int, Readings],
    after: Sequence[Readings],
) -> list[Verdict]:
    """`before` has an entry for each source picture, and `after` one for each of `rows`."""
    pairs = zip(rows, after, strict=True)
    return [_verdict(plan, row, before[row.picture], seen) for row, seen in pairs]
