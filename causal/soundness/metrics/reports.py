"""Scores as reports and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...text.phrasing import counted
from ...text.report import Report, heading, paragraph, table, warning
from ..judging.reports import FileNames, headline, verdict_json, verdict_table
from .drift import ALLOWED_SHARE
from .rates import Comparison, rate_rows
from .scores import AbsoluteError, Effectiveness, Scores


def score_tables(scores: Scores) -> list[list[tuple[str, ...]]]:
    """Each starts with its header."""

    def row(each: Effectiveness | AbsoluteError, form: str, count: int) -> tuple[str, ...]:
        means = _cell(each.editor, form), _cell(each.do_nothing, form)
        return each.factor, each.rule.value, *means, f"{count} of {len(scores.verdicts)}"

    drift = "Drift in the mask" if all(each.masked for each in scores.drift) else "Drift, estimated"
    effectiveness = [
        ("Effectiveness", "Role", "This editor", "Do nothing", "Judged"),
        *(row(each, ".0%", each.checked) for each in scores.effectiveness),
    ]
    errors = [
        ("Absolute error", "Role", "This editor", "Do nothing", "Measured"),
        *(row(each, ".4g", each.count) for each in scores.errors),
    ]
    distances = [
        ("Distance from the source", "In", "This editor", "Do nothing", "VAE alone"),
        *((d.score, d.distance, _cell(d.editor), "0", _cell(d.vae)) for d in scores.distances),
        (drift, "L1", _cell(scores.mean_drift), "0", ""),
    ]
    tables = effectiveness, errors, rate_rows(scores.rates), distances
    return [[*rows] for rows in tables if len(rows) > 1]


def _cell(number: float | None, form: str = ".3f") -> str:
    return "not checked" if number is None else format(number, form)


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
