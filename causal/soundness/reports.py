"""Scores and verdicts as reports and as JSON."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..editing.rungs import rung_name
from ..planning.roles import Role
from ..text.phrasing import counted, listed
from ..text.report import Block, Report, heading, paragraph, table, warning
from .drift import ALLOWED_SHARE
from .rates import Comparison, rate_rows
from .scores import Scores
from .verdict import NOT_READ, Attempt, Verdict

MOST_LISTED = 64

FileNames = Mapping[tuple[int, int], str]
"""Of edits, by picture and variation."""


def headline(verdicts: Sequence[Verdict]) -> str:
    if not verdicts:
        return "The three rules were not checked: that takes a plan and a judge"
    never = set.intersection(*(set(_uncheckable(verdict)) for verdict in verdicts))
    names = [check.factor for check in verdicts[0].checks if check.factor in never]
    if len(names) == len(verdicts[0].checks):
        return f"Nothing could be checked: the judge cannot read {listed(names, 4)}"
    outcomes = Counter(outcome_of_checkable(verdict, never) for verdict in verdicts)
    counts = outcome_counts(outcomes, some_unchecked=bool(names))
    return f"{counts}; not checked: {listed(names, 4)}" if names else counts


def outcome_counts(outcomes: Counter[str], *, some_unchecked: bool) -> str:
    others = [f"{count} {outcome}" for outcome, count in outcomes.items() if outcome != "pass"]
    what = "all that could be checked" if some_unchecked else "all three rules"
    return ", ".join([f"{outcomes['pass']} of {outcomes.total()} pass {what}", *sorted(others)])


def outcome_of_checkable(verdict: Verdict, ignored: Collection[str] | None = None) -> str:
    """The outcome without the factors that no judge's answer could have passed or failed."""
    ignored = _uncheckable(verdict) if ignored is None else ignored
    checks = tuple(check for check in verdict.checks if check.factor not in ignored)
    return replace(verdict, checks=checks).outcome() if checks or verdict.fails else "not checked"


def _uncheckable(verdict: Verdict) -> list[str]:
    """Those that have no values or no expected one, and those that the judge does not know."""
    return [c.factor for c in verdict.checks if c.expected is None or c.seen == NOT_READ]


def verdict_table(verdicts: Sequence[Verdict], files: FileNames | None = None) -> list[Block]:
    """Failures come first, so that a long batch never hides one."""
    listed = sorted(verdicts, key=lambda verdict: not verdict.fails)[:MOST_LISTED]
    rows = [(_number(v, files), *map(v.outcome, Role), v.faults) for v in listed]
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
                f"{e.checked} of {len(scores.verdicts)}",
            )
            for e in scores.effectiveness
        ),
    ]


def error_rows(scores: Scores) -> list[tuple[str, ...]]:
    def number(mean: float | None) -> str:
        return "not checked" if mean is None else f"{mean:.4g}"

    return [
        ("Absolute error", "Role", "This editor", "Do nothing", "Measured"),
        *(
            (
                e.factor,
                e.rule.value,
                number(e.editor),
                number(e.do_nothing),
                f"{e.count} of {len(scores.verdicts)}",
            )
            for e in scores.errors
        ),
    ]


def distance_rows(scores: Scores) -> list[tuple[str, ...]]:
    def number(mean: float | None) -> str:
        return "not checked" if mean is None else f"{mean:.3f}"

    masked = all(each.masked for each in scores.drift)
    drift = "Drift in the mask" if masked else "Drift, estimated"
    return [
        ("Distance from the source", "In", "This editor", "Do nothing", "VAE alone"),
        *((d.score, d.distance, number(d.editor), "0", number(d.vae)) for d in scores.distances),
        (drift, "L1", number(scores.mean_drift), "0", ""),
    ]


def score_tables(scores: Scores) -> list[list[tuple[str, ...]]]:
    """Each starts with its header."""
    tables = (
        effectiveness_rows(scores),
        error_rows(scores),
        rate_rows(scores.rates),
        distance_rows(scores),
    )
    return [rows for rows in tables if len(rows) > 1]


def scores_report(scores: Scores, files: FileNames | None = None) -> Report:
    return Report(
        heading(headline(scores.verdicts)),
        *map(warning, scores.warnings),
        *(table(header, rows) for header, *rows in score_tables(scores)),
        paragraph(" ".join(_method_notes(scores))),
        *(verdict_table(scores.verdicts, files) if scores.verdicts else ()),
    )


def _method_notes(scores: Scores) -> Iterator[str]:
    yield "L1 is on a 0 to 255 scale."
    if not all(each.masked for each in scores.drift):
        yield (
            "With no mask, drift ignores a change of light and the most changed "
            f"{ALLOWED_SHARE:.0%} of each picture."
        )
    if not scores.tripped:
        return
    yield f"Round trips ran the editor again on {counted(scores.tripped, 'edit')}."
    if scores.paper_passes:
        yield (
            f"They took {counted(scores.passes, 'pass')}; 10 rounds and 5 cycles would take up to "
            f"{scores.paper_passes:,}."
        )
    yield "Doing nothing wins every round trip, so read them beside effectiveness."


def scores_json(scores: Scores, files: FileNames | None = None) -> dict[str, Any]:
    def file(picture: int, variation: int) -> dict[str, str | None]:
        return {"file": files[picture, variation] if files else None}

    return {
        "distances": [asdict(distances) | {"do_nothing": 0.0} for distances in scores.distances],
        "effectiveness": [asdict(e) | {"rule": e.rule.value} for e in scores.effectiveness],
        "errors": [asdict(e) | {"rule": e.rule.value} for e in scores.errors],
        "pictures": [
            verdict_json(v) | file(v.row.picture, v.row.variation) for v in scores.verdicts
        ],
        "passes": scores.passes,
        "warnings": scores.warnings,
        "rates": list(map(_rate_json, scores.rates)),
        "drift": [asdict(each) | file(each.picture, each.variation) for each in scores.drift],
    }


def _rate_json(each: Comparison) -> dict[str, Any]:
    return {
        "query": dict(each.bounds[0].query),
        "lower": each.lower,
        "upper": each.upper,
        "measured": each.measured.value if each.measured else None,
        "interval": each.measured.interval if each.measured else None,
        "verdict": each.verdict,
    }


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "picture": verdict.row.picture,
        "variation": verdict.row.variation,
        "outcome": verdict.outcome(),
        "rules": {rule.value: verdict.outcome(rule) for rule in Role},
        "factors": {
            check.factor: {"expected": check.expected, "seen": check.seen, "passed": check.passed}
            | ({} if check.error is None else {"error": check.error})
            for check in verdict.checks
        },
        "stray": verdict.stray and verdict.stray.share,
    }


def candidate_notes(chosen: Sequence[int], candidates: int, *, judged: bool) -> list[Block]:
    """`chosen` is the number of the candidate that was kept, for each edit."""
    if candidates == 1:
        return []
    if not judged:
        return [
            warning(f"Choosing among {candidates} candidates takes a judge. The first is kept.")
        ]
    kept = listed((str(number + 1) for number in chosen), MOST_LISTED)
    return [paragraph(f"Each edit is the best of {candidates} candidates: number {kept}.")]


def retry_report(
    history: Sequence[Sequence[Attempt]], chosen: Sequence[int], passes: int
) -> Report:
    """`chosen` is the number of the attempt that was kept, for each picture's `history`."""
    kept = [tried[number].verdict for tried, number in zip(history, chosen, strict=True)]
    retried = [at for at, tried in enumerate(history) if len(tried) > 1]
    mended = sum(_mends(kept[at], history[at][0].verdict) for at in retried)
    failing = [verdict for verdict in kept if verdict.fails]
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
    """Whether every fault of the first attempt now passes. Becoming unsure does not count."""
    pairs = zip(first.checks, retried.checks, strict=True)
    return not retried.fails and all(now.passed for was, now in pairs if was in first.shortfalls)


def _number(verdict: Verdict, files: FileNames | None = None) -> str:
    if files:
        return files[verdict.row.picture, verdict.row.variation]
    return f"{verdict.row.picture + 1}.{verdict.row.variation + 1}"
