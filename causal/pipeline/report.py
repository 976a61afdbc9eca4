"""A run in plain words: its verdicts, what it used, and what its retries did."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from ..editing.escalation import rung_name
from ..soundness.judging.reports import MOST_LISTED, headline, verdict_table
from ..soundness.judging.verdict import Verdict
from ..text.boxes import Box, box_text
from ..text.phrasing import counted, listed
from ..text.report import Block, Report, heading, paragraph, table, warning
from .result import EditResult, Result


def result_report(result: Result, warnings: Sequence[str] = ()) -> Report:
    """`warnings` are further ones, from whatever supplied the pictures."""
    verdicts, settings = result.verdicts, result.edits[0].settings
    unchecked = f"{counted(len(result.edits), 'edit')}, not checked: that takes a judge"
    return Report(
        heading(headline(verdicts) if verdicts else unchecked),
        *map(warning, [*warnings, *result.warnings]),
        *_retries([each for each in result.edits if len(each.attempts) > 1]),
        *_failures([verdict for verdict in verdicts if verdict.fails]),
        *([paragraph(f"{settings}.")] if settings else ()),
        *box_notes(each.boxes for each in result.edits),
        *_sentences(result.edits, lambda each: each.regions),
        *_sentences(result.edits, lambda each: " ".join(dict.fromkeys(each.repairs))),
        paragraph(_cost(result)),
    )


def _cost(result: Result) -> str:
    if result.edits[0].settings or result.passes:
        return f"This run took {counted(result.passes, 'pass')} of the model."
    attempts = sum(len(each.attempts) for each in result.edits)
    return f"That took {counted(attempts, 'attempt')} by the editor."


def box_notes(each: Iterable[Mapping[str, Box]]) -> list[Block]:
    pairs = dict.fromkeys(pair for boxes in each for pair in boxes.items())
    notes = (
        f"The editor sees {whom or 'the picture'} in the box {box_text(b)}." for whom, b in pairs
    )
    return [paragraph(text) for text in islice(notes, MOST_LISTED)]


def _retries(retried: Sequence[EditResult]) -> Iterator[Block]:
    if not any(each.verdict for each in retried):
        return
    mended = sum(_mends(each.verdict, each.attempts[0].verdict) for each in retried)
    passes = sum(attempt.passes for each in retried for attempt in each.attempts[1:])
    cost = f" for {counted(passes, 'pass')}" if passes else ""
    yield paragraph(f"Retries mended {counted(mended, 'picture') if mended else 'nothing'}{cost}.")
    rows = [
        (
            each.edit.label,
            f"{at + 1} (kept)" if at == each.kept else at + 1,
            rung_name(attempt.rung),
            attempt.verdict.faults or attempt.verdict.outcome(),
        )
        for each in retried[:MOST_LISTED]
        for at, attempt in enumerate(each.attempts)
        if attempt.verdict
    ]
    yield table(("Picture", "Attempt", "Made", "Result"), rows)
    if len(retried) > MOST_LISTED:
        yield paragraph(f"{len(retried) - MOST_LISTED} more retried are not listed.")


def _mends(kept: Verdict | None, first: Verdict | None) -> bool:
    """Whether the first attempt had faults, and all now pass. Becoming unsure does not count."""
    if not (kept and first and (first.shortfalls or first.has_strayed)):
        return False
    pairs = zip(first.checks, kept.checks, strict=True)
    return not kept.fails and all(now.passed for was, now in pairs if was in first.shortfalls)


def _failures(failing: Sequence[Verdict]) -> Iterator[Block]:
    if failing:
        yield paragraph(
            "These fail, and are in the output all the same. Raise retries, or state more facts."
        )
        yield from verdict_table(failing)


def _sentences(edits: Sequence[EditResult], about: Callable[[EditResult], str]) -> Iterator[Block]:
    labels = defaultdict(list)
    for each in edits:
        labels[about(each)].append(each.edit.label)
    for sentence in islice(filter(None, labels), MOST_LISTED):
        lead = f"In {listed(labels[sentence], 6)}: " if len(labels) > 1 else ""
        yield paragraph(lead + sentence)
