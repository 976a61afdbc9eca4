"""Showing reports and figures on the node itself. web/results/ draws the reports."""

import logging
from typing import Any

import server
from comfy_api.latest import ui
from torch import Tensor

from ...causal.text.report import Report

REPORT = "causal_report"


def shown(report: Report, figure: Tensor | None = None) -> dict[str, Any]:
    """A node's `ui` result."""
    images = {} if figure is None else ui.PreviewImage(figure).as_dict()
    return {**images, REPORT: report.as_json()}


def announce(node: Any, report: Report) -> None:
    """Show a report now, before the node's work starts."""
    logging.info("Causal Edit: %s", report)
    running = getattr(server.PromptServer, "instance", None)
    if running is not None:
        message = {"node": node.hidden.unique_id, REPORT: report.as_json()}
        running.send_sync(REPORT, message, running.client_id)
