"""A run in plain words: its verdicts, what it used, and what its retries did."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from ..judging.verdict import MAX_TABLE_ROWS, headline
from ..text.boxes import Box, box_text
from ..text.phrasing import join_and, pluralize
from ..text.report import Block, Report, heading, paragraph, table, warning
from .account import Account
from .result import Result, by_picture


def result_report(result: Result, warnings: Sequence[str] = ()) -> Report:
    """`warnings` are further ones, from whatever supplied the pictures."""
    return report_of(list(map(Account.of, result.edits, result.numbers)), warnings, result)


def report_of(accounts: Sequence[Account], warnings: Sequence[str], run: Result) -> Report:
    """`run` may have made only some of the edits that are accounted for."""
    passes = run.passes
    failing = [each for each in accounts if each.standing and each.standing.outcome == "fail"]
    standings = [each.standing for each in accounts if each.standing]
    unchecked = f"{pluralize(len(accounts), 'edit')}, not checked: that takes a judge"
    settings, attempts = accounts[0].settings, sum(len(each.attempts) for each in accounts)
    own = by_picture((each.picture, each.warnings) for each in accounts)
    return Report(
        heading(headline(standings) if standings else unchecked),
        *map(warning, [*warnings, *own]),
        *_retries([each for each in accounts if each.standing and len(each.attempts) > 1]),
        *_failures(failing, run.can_retry),
        *([paragraph(f"{settings}.")] if settings else ()),
        *box_notes(each.boxes for each in accounts),
        *_sentences(accounts, lambda each: each.regions),
        *_sentences(accounts, lambda each: each.repairs),
        paragraph(
            f"This run took {pluralize(passes, 'pass')} of the model."
            if settings or passes
            else f"That took {pluralize(attempts, 'attempt')} by the editor."
        ),
    )


def box_notes(each: Iterable[Mapping[str, Box]]) -> list[Block]:
    pairs = dict.fromkeys(pair for boxes in each for pair in boxes.items())
    notes = (
        f"The editor sees {whom or 'the picture'} in the box {box_text(b)}." for whom, b in pairs
    )
    return [paragraph(text) for text in islice(notes, MAX_TABLE_ROWS)]


def _retries(retried: Sequence[Account]) -> Iterator[Block]:
    if not retried:
        return
    mended = sum(each.is_mended for each in retried)
    passes = sum(passes for each in retried for *_, passes in each.attempts[1:])
    cost = f" for {pluralize(passes, 'pass')}" if passes else ""
    yield paragraph(
        f"Retries mended {pluralize(mended, 'picture') if mended else 'nothing'}{cost}."
    )
    rows = [
        (each.number, f"{at + 1} (kept)" if at == each.kept else at + 1, made, found)
        for each in retried[:MAX_TABLE_ROWS]
        for at, (made, found, _) in enumerate(each.attempts)
    ]
    yield table(("Variation", "Attempt", "Made", "Result"), rows)
    if len(retried) > MAX_TABLE_ROWS:
        yield paragraph(f"{len(retried) - MAX_TABLE_ROWS} more retried are not listed.")


def _failures(failing: Sequence[Account], can_retry: bool) -> Iterator[Block]:
    if not failing:
        return
    if not can_retry:
        advice = "Make them again in their editor"
    elif any(each.wants_retry for each in failing):
        advice = "Raise retries"
    else:
        advice = "More retries would not help. Ask for each again, stronger or gentler"
    yield paragraph(
        f"These fail, and are in the output all the same. {advice}, or state more facts."
    )
    rows = ((each.number, *each.rules) for each in failing[:MAX_TABLE_ROWS])
    yield table(("Variation", "Set", "Stays", "Follows", "Found"), rows)
    if len(failing) > MAX_TABLE_ROWS:
        yield paragraph(f"{len(failing) - MAX_TABLE_ROWS} more are not listed.")


def _sentences(accounts: Sequence[Account], about: Callable[[Account], str]) -> Iterator[Block]:
    numbers = defaultdict(list)
    for each in accounts:
        numbers[about(each)].append(str(each.number))
    for sentence in islice(filter(None, numbers), MAX_TABLE_ROWS):
        lead = f"In {join_and(numbers[sentence], 6)}: " if len(numbers) > 1 else ""
        yield paragraph(lead + sentence)
