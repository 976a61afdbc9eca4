"""Scores and verdicts as reports and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..editing.ladder import rung_name
from ..report import Block, Report, counted, heading, paragraph, table, warning
from .scores import Scores
from .verdict import Attempt, Rule, Verdict

MOST_LISTED = 64


def headline(verdicts: Sequence[Verdict]) -> str:
    if not verdicts:
        return "The three rules were not checked: that takes a plan and a judge"
    outcomes = Counter(verdict.outcome() for verdict in verdicts)
    others = [f"{count} {outcome}" for outcome, count in outcomes.items() if outcome != "pass"]
    passed = f"{outcomes['pass']} of {len(verdicts)} pass all three rules"
    return ", ".join([passed, *sorted(others)])


def verdict_table(verdicts: Sequence[Verdict]) -> list[Block]:
    """Failures come first, so that a long batch never hides one."""
    listed = sorted(verdicts, key=lambda verdict: not verdict.failures)[:MOST_LISTED]
    rows = [(_number(v), *map(v.outcome, Rule), v.faults) for v in listed]
    blocks: list[Block] = [table(("Picture", "Set", "Stays", "Follows", "Fault"), rows)]
    if len(verdicts) > len(listed):
        blocks.append(paragraph(f"{len(verdicts) - len(listed)} more are not listed."))
    return blocks


def effectiveness_rows(scores: Scores) -> list[tuple[str, ...]]:
    def percent(share: float | None) -> str:
        return "not checked" if share is None else f"{share:.0%}"

    return [
        ("Effectiveness", "Role", "This editor", "Do nothing", "Judged"),
        *(
            (
                e.factor,
                e.rule.value,
                percent(e.editor),
                percent(e.do_nothing),
                f"{e.checked} of {len(scores.rows)}",
            )
            for e in scores.effectiveness
        ),
    ]


def distance_rows(scores: Scores) -> list[tuple[str, ...]]:
    return [
        ("Distance from the source", "In", "This editor", "Do nothing", "VAE alone"),
        *((d.score, d.distance, f"{d.editor:.3f}", "0", f"{d.vae:.3f}") for d in scores.distances),
    ]


def scores_report(scores: Scores) -> Report:
    blocks: list[Block] = [heading(headline(scores.verdicts)), *map(warning, scores.warnings)]
    for header, *rows in (effectiveness_rows(scores), distance_rows(scores)):
        if rows:
            blocks.append(table(header, rows))
    tripped = len(scores.trips.chosen(len(scores.rows)))
    blocks.append(
        paragraph(
            f"L1 is on a 0 to 255 scale. Round trips on {counted(tripped, 'edit')} took "
            f"{counted(scores.passes, 'pass')}; 10 rounds and 5 cycles would take up to "
            f"{scores.paper_passes:,}. Doing nothing wins every round trip, so read them beside "
            "effectiveness."
        )
    )
    return Report(*blocks, *(verdict_table(scores.verdicts) if scores.verdicts else ()))


def scores_json(scores: Scores) -> dict[str, Any]:
    return {
        "distances": [asdict(distances) | {"do_nothing": 0.0} for distances in scores.distances],
        "effectiveness": [asdict(e) | {"rule": e.rule.value} for e in scores.effectiveness],
        "pictures": [verdict_json(verdict) for verdict in scores.verdicts],
        "passes": scores.passes,
        "warnings": list(scores.warnings),
    }


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "picture": verdict.row.picture,
        "variation": verdict.row.variation,
        "outcome": verdict.outcome(),
        "rules": {rule.value: verdict.outcome(rule) for rule in Rule},
        "factors": {
            check.factor: {"expected": check.expected, "seen": check.seen, "passed": check.passed}
            for check in verdict.checks
        },
    }


def retry_report(
    history: Sequence[Sequence[Attempt]], chosen: Sequence[int], passes: int
) -> Report:
    """`chosen` is the number of the attempt that was kept, for each picture's `history`."""
    kept = [tried[number].verdict for tried, number in zip(history, chosen, strict=True)]
    retried = [at for at, tried in enumerate(history) if len(tried) > 1]
    mended = sum(_mends(kept[at], history[at][0].verdict) for at in retried)
    failing = [verdict for verdict in kept if verdict.failures]
    blocks: list[Block] = [
        heading(headline(kept)),
        paragraph(f"Retries mended {counted(mended, 'picture')} for {counted(passes, 'pass')}."),
    ]
    attempts = [
        (
            _number(each.verdict),
            f"{number} (kept)" if number == chosen[at] else number,
            rung_name(each.rung),
            each.verdict.faults or each.verdict.outcome(),
        )
        for at in retried[:MOST_LISTED]
        for number, each in enumerate(history[at])
    ]
    if attempts:
        blocks.append(table(("Picture", "Attempt", "Made", "Result"), attempts))
    if len(retried) > MOST_LISTED:
        blocks.append(paragraph(f"{len(retried) - MOST_LISTED} more retried are not listed."))
    if failing:
        blocks.append(
            warning(
                "These still fail, and are in the output all the same. Raise retries, or state "
                "more of the facts."
            )
        )
    return Report(*blocks, *(verdict_table(failing) if failing else ()))


def _mends(retried: Verdict, first: Verdict) -> bool:
    """A fault that the judge has merely become unsure of is not mended."""
    pairs = zip(first.checks, retried.checks, strict=True)
    return not retried.failures and all(now.passed for was, now in pairs if was in first.shortfalls)


def _number(verdict: Verdict) -> str:
    return f"{verdict.row.picture + 1}.{verdict.row.variation + 1}"
