"""Where Causal Plan's texts come from in a run: its widgets, the library, a planner or a reply.

A draft that the artist has changed stands for as long as its sentence does. A planner's draft is
written into the widgets, and stands for as long as its photograph does too.
"""

import json
from functools import cached_property
from typing import Any, NamedTuple

from ..causal.diagram_editor.document import Document
from ..causal.diagram_editor.gestures import apply_draft, apply_reply, is_changed_by_hand
from ..causal.errors import CausalError
from ..causal.graph.sentence import Sentence
from ..causal.judging.judge import CaptioningJudge
from ..causal.models.planners import PlannerFailed, fallback_warning
from ..causal.pictures.fitting import judge_view
from ..causal.pictures.source import Source
from ..causal.pipeline.facts import Correction, parse_corrections
from ..causal.planning.answers import BadReply, PlannedScene, find_answer, read_answer
from ..causal.text.boxes import places_text, rename_places
from .host.display import announce
from .host.library import library
from .host.origins import mark_of
from .host.photos import load_sources
from .host.planner import forget_server, note_encoder, planner_of, store_in_run
from .host.prompt import nodes_behind
from .loaders import usable_judge

_NO_MARK = "unknown"
_STORED = ("graph", "facts", "change", "scene", "omit")


class Drafted(NamedTuple):
    """The texts to plan with."""

    document: Document
    corrections: str
    warnings: tuple[str, ...] = ()
    stored: dict[str, str] | None = None
    """By widget, a planner's answer, which the page is to keep."""


class Drafter:
    """Drafts for one run of Causal Plan, from the node's inputs."""

    def __init__(self, node: Any, inputs: dict[str, Any]) -> None:
        self._node, self._inputs = node, inputs
        note_encoder(node, inputs.get("planner"))
        texts: dict[str, Any] = {name: inputs.get(name) or "" for name in (*_STORED, "box")}
        self._old = Sentence.in_graph(texts["graph"])
        self._document = Document(**texts, say=str(self._old))
        self._sentence = Sentence.typed(inputs.get("say") or "")
        self._corrections = inputs.get("corrections") or ""
        pictures = inputs.get("pictures")
        self._count = 0 if pictures is None else len(pictures)

    @cached_property
    def _source(self) -> Source:
        return load_sources(self._node, "pictures", [self._inputs["pictures"]]).sources[0]

    @cached_property
    def _mark(self) -> str:
        return mark_of(self._node, "pictures", self._source) if self._count == 1 else _NO_MARK

    @property
    def carries_an_answer(self) -> bool:
        """Whether the widgets hold a planner's answer for this sentence and this photograph."""
        is_planned = self._old.photograph not in ("", _NO_MARK)
        return is_planned and self._is_current and self._old.photograph == self._mark

    @property
    def _is_current(self) -> bool:
        return self._sentence.split() in ([], self._old.split())

    def draft(self) -> Drafted:
        """Return the texts, after asking any planner that has yet to be asked."""
        document, has_graph = self._document, self._inputs.get("wired_graph") is not None
        if self.carries_an_answer:
            return self._drafted(document)
        if (reply := self._inputs.get("reply")) is not None and (reply.strip() or self._sentence):
            return self._from_reply(reply)
        if not self._sentence:
            return self._drafted(document)
        if not self._old and (document.graph.strip() or has_graph):
            unused = "The sentence is not used, as there is a graph. Clear one of them."
            return self._drafted(document, unused)
        if (planner := planner_of(self._node, self._inputs.get("planner"), self._caption)) is None:
            return self._from_library()
        if self._count != 1:
            return self._from_library(
                "The planner was not asked, since it looks at one photograph. Wire one, and not a "
                "batch, into pictures."
            )
        if (
            self._is_current
            and not self._old.photograph
            and is_changed_by_hand(document, library())
        ):
            return self._from_library(
                "The planner was not asked, since the diagram has been changed. To ask it, press "
                "Start again under the sentence."
            )
        announce(self._node, "Asking the planner what follows.")
        try:
            return self._from_answer(planner.plan(self._sentence, self._source, self._mark))
        except (BadReply, PlannerFailed) as failure:
            forget_server(self._node)
            return self._from_library(fallback_warning(failure))

    def _from_library(self, *warnings: str) -> Drafted:
        is_of_another = self._old.photograph and self._count  # Its facts do not hold here.
        if self._is_current and not is_of_another:
            return self._drafted(self._document, *warnings)
        if self._is_current and not warnings:
            warnings = ("The planner's answer is for another photograph, so the library planned.",)
        scene = library().draft(self._sentence)
        return self._drafted(apply_draft(self._document, scene, library()), *warnings)

    def _from_reply(self, reply: str) -> Drafted:
        """A reply is JSON or a graph. Its sentence may be on an earlier Causal Plan."""
        earlier = (each["inputs"].get("say") for each in nodes_behind(self._node, "reply").values())
        typed = self._sentence or next((each for each in earlier if isinstance(each, str)), "")
        try:
            if find_answer(reply) is None:
                return self._drafted(apply_reply(self._document, reply))
            size = self._source.size if self._count == 1 else ()
            return self._from_answer(read_answer(reply, Sentence.typed(typed, self._mark), size))
        except CausalError as error:
            failure = error if isinstance(error, BadReply) else BadReply("gave no plan")
            if not self._sentence:
                raise CausalError(f"The reply cannot be used. {error}") from None
            return self._from_library(fallback_warning(failure))

    def _from_answer(self, scene: PlannedScene) -> Drafted:
        document = apply_draft(self._document, scene, library())
        if self._mark == _NO_MARK or not self._sentence:
            return self._drafted(document)
        graph, by_mark = document.read_graph(), parse_corrections(self._corrections)
        own = by_mark.get(self._mark, Correction())
        drawn = rename_places(own.places, lambda name: name if graph.find(name) else None)
        planned = {name: box for name, box in scene.places.items() if f"{name} =" not in drawn}
        by_mark[self._mark] = own._replace(
            places="; ".join(filter(None, [places_text(planned), drawn]))
        )
        said = {m: {k: v for k, v in each._asdict().items() if v} for m, each in by_mark.items()}
        corrections = json.dumps({m: each for m, each in said.items() if each}, ensure_ascii=False)
        stored = {name: getattr(document, name) for name in _STORED} | {"corrections": corrections}
        store_in_run(self._node, stored)
        return Drafted(document, corrections, stored=stored)

    def _drafted(self, document: Document, *warnings: str) -> Drafted:
        return Drafted(document, self._corrections, warnings)

    def _caption(self) -> str:
        judge = usable_judge(self._inputs.get("judge"))[0]
        return judge.caption(judge_view(self._source)) if isinstance(judge, CaptioningJudge) else ""
