"""Scores as reports and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...text.phrasing import counted
from ...text.report import Report, heading, paragraph, table, warning
from ..judging.reports import FileNames, headline, verdict_json, verdict_table
from .drift import ALLOWED_SHARE
from .rates import Comparison, rate_rows
from .scores import Scores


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
