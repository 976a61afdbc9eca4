"""One run of a node that has the viewer: what was asked of it, and keeping what it made.

What a node remembers from its last run. The host's own cache keeps only whole outputs.
"""

import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...causal.editing.cache import Cache
from ...causal.errors import CausalError
from ...causal.text.report import Report, warning
from .carried import remember
from .display import shown
from .history import STAMP, history_of, tell_pages, user_behind
from .marks import Tied
from .prompt import nodes_behind

RESULTS, STORED = "causal_results", "causal_stored"
NOT_OF_THE_PICTURES = ("again", "history", "variations", "corrections", STAMP)
LATER_INPUTS = ("places",)
"""While empty they are no part of a setup, so that requests from before them keep their tags."""


class Viewed:
    def __init__(self, node: Any, tied: Tied, plan: Any, again: str, key: str) -> None:
        """`key` names the node's history. `key#3@tag` asks for that result's variation 3 alone."""
        from ...causal.history.recording import Origin
        from ...causal.pipeline.again import asks_text

        self.node, (self.key, _, only) = node, key.partition("#")
        only, _, tag = only.partition("@")
        self.only = int(only) if only.isdecimal() else None
        setup = {name: _setup_of(each) for name, each in nodes_behind(node).items()}
        setup |= {"corrections": tied.corrections} if any(tied.corrections) else {}
        variations = getattr(plan, "request", plan).variations
        self.origin = Origin(setup, tied.sources, variations, again)
        self.mark = tied.mark
        self.again = asks_text(self.origin.asks)
        if self.only:
            self.origin.check_remake(self.only, tag)

    def finish(self, result: Any, seed: int, warnings: list[str]) -> tuple[Report, dict[str, Any]]:
        """The report, and the node's `ui`. A history that fails costs no picture."""
        from ...causal.history.recording import descriptions, record
        from ...causal.pipeline.report import result_report

        report, stored = result_report(result, warnings), []
        for each in result.edits:
            remember(each.pixels, each.shows)
        if self.key and self.node.hidden.prompt:
            try:
                run, user = self._run() | {"seed": str(seed)}, user_behind(self.node)
                run["mark"] = self.mark
                stored = [record(history_of(user), self.key, self.origin, result, run, warnings)]
                tell_pages(user, node=self.key, run=stored[0])
            except Exception as error:
                logging.exception("Causal Edit: the history did not take a run")
                cause = error if isinstance(error, CausalError) else f"It failed with {error!r}."
                lost = f"These pictures are only in the output, and not in the history. {cause}"
                report += Report(warning(lost))
        return report, shown(report) | {RESULTS: descriptions(result), STORED: stored}

    def _run(self) -> dict[str, Any]:
        hidden = self.node.hidden
        prompt = {name: _without(each, ["is_changed"]) for name, each in hidden.prompt.items()}
        if own := prompt.get(hidden.unique_id):
            own["inputs"] = own["inputs"] | {"history": self.key}
        workflow = (hidden.extra_pnginfo or {}).get("workflow")
        return {"node": self.key, "path": hidden.unique_id, "prompt": prompt, "workflow": workflow}


def _setup_of(node: dict[str, Any]) -> list[Any]:
    empty = [name for name in LATER_INPUTS if node["inputs"].get(name) == ""]
    return [node["class_type"], _without(node["inputs"], [*NOT_OF_THE_PICTURES, *empty])]


def _without(values: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def cache_of(node: Any) -> Cache:
    return _cache_at(node.hidden and node.hidden.unique_id)


@lru_cache(maxsize=4)
def _cache_at(_node_id: str | None) -> Cache:
    return Cache()
