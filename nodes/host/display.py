"""Showing reports and figures on the node itself. web/results/ draws the reports."""

import logging
from collections.abc import Mapping
from typing import Any

import server
from comfy_api.latest import ui
from torch import Tensor

from ...causal.text.boxes import Box
from ...causal.text.report import Report, paragraph

_REPORT_KEY = "causal_report"


def report_ui(report: Report, figure: Tensor | None = None) -> dict[str, Any]:
    """Return the `ui` result that shows a report, and a figure if there is one."""
    images = {} if figure is None else ui.PreviewImage(figure).as_dict()
    return {**images, _REPORT_KEY: report.as_json()}


def diagram_ui(
    mark: str,
    read: Mapping[str, str],
    found: Any,
    rates: Mapping[str, str] | None = None,
    places: Mapping[str, Box] | None = None,
) -> dict[str, Any]:
    """Return the `ui` result that tells the diagram editor what was found in the first picture.

    `found` has its subjects' crops as `boxes`, and the subjects themselves as `chosen`, or is None.
    """
    from ...causal.graph import facts_text

    seen = {name: dict(getattr(found, name, {})) for name in ("boxes", "chosen")}
    seen |= {"places": dict(places or {}), "rates": dict(rates or {})}
    return {"causal_seen": [{"mark": mark, "read": facts_text(read), **seen}]}


def announce(node: Any, news: str | Report) -> None:
    """Show a sentence or a report on a node now, before its work starts."""
    report = Report(paragraph(news)) if isinstance(news, str) else news
    logging.info("Causal Edit: %s", report)
    if running := getattr(server.PromptServer, "instance", None):
        message = {"node": node.hidden.unique_id, _REPORT_KEY: report.as_json()}
        running.send_sync(_REPORT_KEY, message, running.client_id)
