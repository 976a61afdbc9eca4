"""One run of a node that has the viewer: what the artist asked of it, and keeping what it made."""

import logging
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ...causal.editing.cache import StageCache
from ...causal.errors import CausalError
from ...causal.pictures.source import Source
from ...causal.text.report import Report, warning
from .display import report_ui
from .history import STAMP, history_of, notify_pages, user_behind
from .origins import mark_of
from .photos import remember_facts
from .prompt import nodes_behind

_NOT_IN_SETUP = ("again", "history", "variations", "corrections", "max_calls", STAMP)
"""Inputs that leave each existing variation's picture as it is."""
_LATER_INPUTS = {
    ("CausalEdit", "candidates"): 1,
    ("CausalPlan", "places"): "",
    ("CausalPlan", "omit"): "",
    ("CausalPlan", "look"): "",
    ("BackdoorSet", "places"): "",
}
"""At these defaults they are no part of a setup, so that takes from before them are still found."""
_CACHED_NODES = 4


class CorrectedPhotos(NamedTuple):
    """An input's sources, each with what the diagram editor holds for it alone."""

    sources: list[Source]
    corrections: list[Any]
    """Each source's `Correction`, or None."""
    mark: str
    """The first source's."""


def apply_corrections(
    node: Any, name: str, plan: Any, sources: Sequence[Source]
) -> CorrectedPhotos:
    """Give the sources on this input the facts, boxes and places that the plan has for them."""
    request = getattr(plan, "request", plan)
    known = getattr(request, "corrections", {})
    marks = [mark_of(node, name, each) for each in (sources if known else sources[:1])]
    found = [known.get(mark) for mark in marks] if known else [None] * len(sources)
    applied = [
        own.apply(source, request.world.graph, request.place_masks) if own else source
        for source, own in zip(sources, found, strict=True)
    ]
    return CorrectedPhotos(applied, found, next(iter(marks), ""))


class ViewerRun:
    """Reads the viewer's requests before a run, and stores the run in the history after it."""

    def __init__(self, node: Any, photos: CorrectedPhotos, plan: Any, again: str, key: str) -> None:
        """`key` names the node's history. `key#3@tag` asks for that result's variation 3 alone."""
        from ...causal.history.recording import Origin

        self.node, self._mark = node, photos.mark
        self._key, _, only = key.partition("#")
        only, _, tag = only.partition("@")
        self.only = int(only) if only.isdecimal() else None
        setup = {name: _setup_of(each) for name, each in nodes_behind(node).items()}
        setup |= {"corrections": photos.corrections} if any(photos.corrections) else {}
        variations = getattr(plan, "request", plan).variations
        self._origin = Origin(setup, photos.sources, variations, again)
        self.again = ", ".join(map(str, self._origin.remakes))
        if self.only:
            self._origin.check_remake(self.only, tag)

    def finish(self, result: Any, seed: int, warnings: list[str]) -> tuple[Report, dict[str, Any]]:
        """Return the report and the node's `ui`. A history that fails costs no picture."""
        from ...causal.history.recording import captioned_records, store_run
        from ...causal.pipeline.report import result_report

        report, stored = result_report(result, warnings), []
        remember_facts(result.edits)
        if self._key and self.node.hidden.prompt:
            try:
                run, user = self._run(seed), user_behind(self.node)
                stored = [
                    store_run(history_of(user), self._key, self._origin, result, run, warnings)
                ]
                notify_pages(user, node=self._key, run=stored[0])
            except Exception as error:
                logging.exception("Causal Edit: the history did not take a run")
                cause = error if isinstance(error, CausalError) else f"It failed with {error!r}."
                lost = f"These pictures are only in the output, and not in the history. {cause}"
                report += Report(warning(lost))
        ui = {"causal_results": captioned_records(result), "causal_stored": stored}
        return report, report_ui(report) | ui

    def _run(self, seed: int) -> dict[str, Any]:
        """Return what the history needs to open this run's workflow, and to queue it again."""
        hidden = self.node.hidden
        prompt = {name: _without(each, ["is_changed"]) for name, each in hidden.prompt.items()}
        if own := prompt.get(hidden.unique_id):
            own["inputs"] = own["inputs"] | {"history": self._key}
        workflow = (hidden.extra_pnginfo or {}).get("workflow")
        run = {"node": self._key, "path": hidden.unique_id, "prompt": prompt, "workflow": workflow}
        return run | {"seed": str(seed), "mark": self._mark}


def _setup_of(node: dict[str, Any]) -> list[Any]:
    kind, inputs = node["class_type"], node["inputs"]
    unused = [n for n, value in inputs.items() if _LATER_INPUTS.get((kind, n), ...) == value]
    return [kind, _without(inputs, [*_NOT_IN_SETUP, *unused])]


def _without(values: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def node_cache(node: Any) -> StageCache:
    """Return what a node keeps between runs. The host's own cache keeps only whole outputs."""
    return _cache_at(node.hidden and node.hidden.unique_id)


@lru_cache(maxsize=_CACHED_NODES)
def _cache_at(_node_id: str | None) -> StageCache:
    return StageCache()
