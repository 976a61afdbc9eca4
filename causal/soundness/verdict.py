"""The three rules of a causal edit (Pan and Bareinboim 2025, theorem 1), picture by picture."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from ..errors import Mismatch
from ..pictures.batch_index import BatchIndex
from ..planned_edit import PlannedEdit
from ..planning.plan import Plan
from ..planning.roles import Role, with_role
from ..text.phrasing import counted
from .judge import Judge, Readings
from .questions import read


@dataclass(frozen=True)
class Check:
    factor: str
    rule: Role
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
    row: PlannedEdit
    checks: tuple[Check, ...]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.passed is False]

    @property
    def shortfalls(self) -> list[Check]:
        """What a retry might mend."""
        return [check for check in self.checks if check.passed is False or check.half_done]

    @property
    def demerits(self) -> tuple[int, int]:
        """Of several tries at one edit, the one with the least is the best."""
        return len(self.failures), len(self.shortfalls)

    def outcome(self, rule: Role | None = None) -> str:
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


def read_for(plan: Plan, judge: Judge, pictures: Iterable[Tensor]) -> list[Readings]:
    """Ask about the plan's factors, including values that only the facts or the change name."""
    return read(judge, pictures, plan.world.graph)


def check_count(plan: Plan, edited: Tensor) -> None:
    if len(edited) != len(plan.rows):
        raise Mismatch(
            f"The plan has {counted(len(plan.rows), 'row')} "
            f"({BatchIndex.of(plan.pictures, plan.variations)}), but "
            f"{counted(len(edited), 'picture')} came in as edited. Give all of this plan's edits."
        )


def _verdict(plan: Plan, row: PlannedEdit, before: Readings, after: Readings) -> Verdict:
    """A factor that stays is compared with the source or, if the judge is unsure, the facts."""
    checks = []
    for name in with_role(plan.roles, Role.SET, Role.STAYS, Role.FOLLOWS):
        role, shown = plan.roles[name], before[name].value if name in before else None
        old, seen = shown or row.facts.get(name), after.get(name)
        expected = old if role is Role.STAYS else row.expected.get(name)
        passed = None if seen is None or expected is None else seen.shows(expected)
        said = str(seen or "not checked")
        half_done = passed is None and shown is not None and expected not in (None, old)
        checks.append(Check(name, role, expected, said, passed, expected == old, half_done))
    return Verdict(row, tuple(checks))


def verdicts(
    plan: Plan,
    rows: Sequence[PlannedEdit],
    before: Sequence[Readings] | Mapping[int, Readings],
    after: Sequence[Readings],
) -> list[Verdict]:
    """`before` has an entry for each source picture, and `after` one for each of `rows`."""
    pairs = zip(rows, after, strict=True)
    return [_verdict(plan, row, before[row.picture], seen) for row, seen in pairs]
