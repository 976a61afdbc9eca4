"""A run in the artist's words: its report, and a caption and file name for each picture."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from ..editing.planned_edit import PlannedEdit
from ..graph import Graph, facts_text
from ..judging.verdict import MAX_TABLE_ROWS, VerdictBrief, headline
from ..text.boxes import Box, box_text
from ..text.phrasing import excerpt, join_and, pluralize, without_article
from ..text.report import Block, Report, heading, paragraph, table, warning
from .result import EditRecord, Result, merge_warnings

_MAX_CAPTION_CHARACTERS = 200
_MAX_NAME_PART_BYTES = 48
"""File systems allow a name 255, and browsers add to it."""


def result_report(
    result: Result, warnings: Sequence[str] = (), records: Sequence[EditRecord] = ()
) -> Report:
    """Report a run's verdicts, retries, settings and cost.

    `warnings` are further ones, from whatever supplied the pictures. If the run made only some of
    the edits, `records` may give them all.
    """
    records = records or result.records
    judged = [each for each in records if each["standing"]]
    standings = [VerdictBrief(*each["standing"]) for each in judged]
    unchecked = f"{pluralize(len(records), 'edit')}, not checked: that takes a judge"
    settings, attempts = records[0]["settings_text"], sum(each["attempts"] for each in records)
    own_warnings = merge_warnings((each["picture"], each["warnings"]) for each in records)
    return Report(
        heading(headline(standings) if standings else unchecked),
        *map(warning, [*warnings, *own_warnings]),
        *_retries([each for each in judged if each["attempts"] > 1]),
        *_failures([each for each in judged if each["verdict"] == "fail"], result.can_retry),
        *([paragraph(f"{settings}.")] if settings else ()),
        *describe_boxes(each.get("boxes", {}) for each in records),
        *_sentences(records, "regions"),
        *_sentences(records, "repairs"),
        paragraph(
            f"This run took {pluralize(result.passes, 'pass')} of the model."
            if settings or result.passes
            else f"That took {pluralize(attempts, 'attempt')} by the editor."
        ),
    )


def describe_boxes(boxes: Iterable[Mapping[str, Box]]) -> list[Block]:
    """Say once, for each subject's crop, what the editor sees."""
    pairs = dict.fromkeys((subject, box_text(b)) for each in boxes for subject, b in each.items())
    return [
        paragraph(f"The editor sees {subject or 'the picture'} in the box {box}.")
        for subject, box in islice(pairs, MAX_TABLE_ROWS)
    ]


def _retries(retried: Sequence[EditRecord]) -> Iterator[Block]:
    if not retried:
        return
    mended = sum(each["is_mended"] for each in retried)
    passes = sum(passes for each in retried for *_, passes in each["attempt_log"][1:])
    cost = f" for {pluralize(passes, 'pass')}" if passes else ""
    yield paragraph(
        f"Retries mended {pluralize(mended, 'picture') if mended else 'nothing'}{cost}."
    )
    rows = [
        (each["number"], f"{at + 1} (kept)" if at == each["attempt"] else at + 1, made, found)
        for each in retried[:MAX_TABLE_ROWS]
        for at, (made, found, _) in enumerate(each["attempt_log"])
    ]
    yield table(("Variation", "Attempt", "Made", "Result"), rows)
    if len(retried) > MAX_TABLE_ROWS:
        yield paragraph(f"{len(retried) - MAX_TABLE_ROWS} more retried are not listed.")


def _failures(failing: Sequence[EditRecord], can_retry: bool) -> Iterator[Block]:
    if not failing:
        return
    if not can_retry:
        advice = "Make them again in their editor"
    elif any(each["wants_retry"] for each in failing):
        advice = "Raise retries"
    else:
        advice = "More retries would not help. Ask for each again, stronger or gentler"
    yield paragraph(
        f"These fail, and are in the output all the same. {advice}, or state more facts."
    )
    rows = ((each["number"], *each["rules"]) for each in failing[:MAX_TABLE_ROWS])
    yield table(("Variation", "Set", "Stays", "Follows", "Found"), rows)
    if len(failing) > MAX_TABLE_ROWS:
        yield paragraph(f"{len(failing) - MAX_TABLE_ROWS} more are not listed.")


def _sentences(records: Sequence[EditRecord], key: str) -> Iterator[Block]:
    """Give each distinct sentence under this key once, with the edits that it is about."""
    numbers = defaultdict(list)
    for each in records:
        numbers[each[key]].append(str(each["number"]))
    for sentence in islice(filter(None, numbers), MAX_TABLE_ROWS):
        lead = f"In {join_and(numbers[sentence], 6)}: " if len(numbers) > 1 else ""
        yield paragraph(lead + sentence)


def captions(graph: Graph, edits: Sequence[PlannedEdit]) -> list[str]:
    """Say what followed in each edit, starting with what tells the variations apart."""
    follows = graph.ordered({name for edit in edits for name in edit.drawn})
    varying = [name for name in follows if len({edit.drawn.get(name) for edit in edits}) > 1]
    names = [*varying, *(name for name in follows if name not in varying)]

    def words(name: str, value: str, names_absence: bool) -> str:
        absence = f"no {without_article(name)}" if names_absence else ""
        return graph.factors[name].words(value) or absence

    def caption(edit: PlannedEdit) -> str:
        drawn = (words(n, edit.drawn[n], n in varying) for n in names if n in edit.drawn)
        changed = (words(name, value, True) for name, value in edit.change.items())
        return ", ".join(filter(None, drawn)) or ", ".join(changed)

    return [excerpt(caption(edit), _MAX_CAPTION_CHARACTERS) for edit in edits]


def file_stem(edit: PlannedEdit, *more: str) -> str:
    """Name a file after an edit's change, in characters that any file system takes."""
    parts = (re.sub(r"[\W_]+", "-", part) for part in (facts_text(edit.change), *more) if part)
    return "_".join(
        part.encode()[:_MAX_NAME_PART_BYTES].decode(errors="ignore").strip("-") for part in parts
    )
