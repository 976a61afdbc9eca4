"""Check Edits: the pipeline with the artist's own nodes as the editor.

A node cannot call other nodes, but it can expand into new ones. So for each further round, Check
Edits expands into a copy of the editor, with a node before it to hand out and one after to check.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder
from torch import Tensor

from ..causal.choices import DEFAULT_PAID_CALLS
from ..causal.editing.cache import IdentityKey
from ..causal.errors import CausalError
from ..causal.pictures.inputs import as_pictures
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import pluralize
from . import sockets
from .hand_out import SAME_PICTURES, Handed, identify_handed, one_plan
from .host.display import announce
from .host.library import find_subject
from .host.paid import PaidChain, is_held_back, signature
from .host.photos import editor_pictures_to_srgb, load_sources, with_layers
from .host.planner import planner_behind
from .host.prompt import REFERENCES, EditorChain, wires_into
from .host.viewer import ViewerRun, apply_corrections, node_cache
from .loaders import usable_judge
from .scoring import score_outputs, score_values
from .sockets import advice, integer, only_one, optional, output

_ALL_WIRED = "Wire the pictures that went into Hand Out Edits to source, and all results to edited."
_ONE_EACH = (
    "The editor must make one picture for each that it is handed, so set its batch size to 1. To "
    "choose among several, raise candidates on Hand Out Edits."
)
_STOPPED = (
    "The limit on paid calls was reached, so not every failure was tried again. Raise max_calls "
    "to go on. Whatever was paid for is kept, and costs nothing again."
)


class CausalCheckEdits(io.ComfyNode):
    """Puts any editor's pictures back into the photograph, holds them to the plan, and has the
    failures made again."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        edited = "The edits in order: a batch or a list, of any size."
        calls = "With a paid editor: the most calls for all variations, candidates and retries."
        inputs = [
            sockets.Plan.Input("plan", tooltip="The plan that was handed out."),
            io.Image.Input("edited", tooltip=edited, lazy=True),
            io.Image.Input("source", tooltip="The pictures that went into Hand Out Edits."),
            optional(sockets.Judge, "judge", "Reads what the photograph and the edits show."),
            sockets.keep_mask(),
            sockets.retries(optional=True),
            sockets.again(optional=True),
            sockets.history(),
            integer("max_calls", DEFAULT_PAID_CALLS, (0, 10_000), calls, optional=True),
        ]
        flags: Any = dict.fromkeys(("is_input_list", "is_output_node", "enable_expand"), True)
        return sockets.schema(cls, "Check Edits", inputs, _checked_outputs(are_lists=True), **flags)

    @classmethod
    def check_lazy_status(cls, **_: Any) -> list[str]:
        """A paid editor never runs as it stands."""
        chain = EditorChain.before(cls)
        return [] if chain and is_held_back(chain.prompt, chain.start) else ["edited"]

    @classmethod
    def execute(
        cls,
        plan: list[Any],
        source: list[Tensor],
        edited: list[Tensor],
        judge: Sequence[Any] = (None,),
        keep_mask: Sequence[Tensor] = (),
        **lists: list[Any],
    ) -> io.NodeOutput:
        from ..causal.pipeline.edit import ExternalRun
        from ..causal.pipeline.job import Job, Options
        from ..causal.pipeline.run import OutputCache

        asked, dials = one_plan(plan), {name: only_one(each, name) for name, each in lists.items()}
        loaded = load_sources(cls, "source", source, *keep_mask)
        chain, max_calls = EditorChain.before(cls), dials.pop("max_calls", DEFAULT_PAID_CALLS)
        paid = _paid_chain(chain)
        made = [] if paid else as_pictures(edited, "edited")
        reader, missing = usable_judge(only_one(judge, "judge"))
        photos = apply_corrections(cls, "source", asked, loaded.sources)
        viewer = ViewerRun(cls, photos, asked, dials.pop("again", ""), dials.pop("history", ""))
        edits = len(photos.sources) * getattr(asked, "request", asked).variations
        tries = (chain and chain.candidates) or max(1, len(made) // edits)
        if chain:
            options = Options(**dials, candidates=tries, again=viewer.again)
            job = Job(photos.sources, asked, options, viewer.only, detector=find_subject)
        else:  # The pictures are whole, and cannot be made again.
            options = Options(candidates=tries, retries=0)
            job = Job(photos.sources, asked, options, viewer.only, detector=None, is_final=True)
        job = replace(job, planner=planner_behind(cls))
        # The host hands over the same objects for as long as nothing before them has changed.
        inputs: list[Any] = [IdentityKey(each) for each in (asked, *source, *keep_mask)]
        editor = paid.editor(cls.hidden.unique_id, max_calls) if paid else None
        inputs += (
            [signature(paid.chain.prompt, paid.chain.end[0])] if paid else map(IdentityKey, edited)
        )
        cache = node_cache(cls).get("outputs", inputs, OutputCache)
        with advice(SAME_PICTURES):
            run = ExternalRun(job, reader, cache, editor)
        is_cropped = any(task.findings.crops for task in run.tasks)
        is_wired_to_the_photograph = chain and chain.outputs_used.isdisjoint(
            {Handed.PICTURE, Handed.ALL_PICTURES}
        )
        if is_wired_to_the_photograph:
            run.forbid_repairs()
        if is_wired_to_the_photograph and is_cropped:
            raise CausalError(
                "The plan edits a crop, but the editor does not get it. Wire the picture of Hand "
                "Out Edits into the editor, in place of the photograph."
            )
        warnings = [*missing, *loaded.warnings, *_wiring_warnings(chain, viewer.again)]
        to_srgb = editor_pictures_to_srgb(cls, "edited")
        rounds = _Rounds(viewer, run, chain, warnings, to_srgb, paid, editor)
        ui = {"causal_finished": [rounds.final_ui]}
        if paid:
            run.start()
            return rounds.expand(ui)
        with advice(_ONE_EACH if chain and len(made) > len(run.requests) else _ALL_WIRED):
            return rounds.advance(made, ui)


@dataclass(frozen=True, eq=False, repr=False)
class _Rounds:
    """One run of Check Edits, as it is passed from expansion to expansion."""

    viewer: ViewerRun
    run: Any
    """An `ExternalRun`."""
    chain: EditorChain | None
    warnings: list[str]
    to_srgb: Callable[[Tensor], Tensor]
    paid: PaidChain | None
    editor: Any
    """The `PaidEditor`, if there is one."""
    made: list[Tensor] = field(default_factory=list)
    """A paid editor's pictures of this round so far."""
    final_ui: dict[str, Any] = field(default_factory=dict)
    """The host stores a node's `ui` before its expansion runs, so the last round fills this in."""

    @property
    def requests(self) -> Sequence[Any]:
        """What the next copy of the editor is to make."""
        return self.run.requests[len(self.made) :][:1] if self.paid else self.run.requests

    def advance(self, made: Sequence[Tensor], ui: dict[str, Any] | None = None) -> io.NodeOutput:
        """Take the editor's pictures, and check them once the round has all of its own."""
        # A paid editor may add drafts before its answer, and refusing them would waste the call.
        self.made.extend(map(self.to_srgb, made[-1:] if self.paid else made))
        if not self.paid or len(self.made) == len(self.run.requests):
            self.run.send(self.made)
            self.made.clear()
        return self.expand(ui)

    def expand(self, ui: dict[str, Any] | None = None) -> io.NodeOutput:
        """Expand into a copy of the editor, or finish if nothing is left to make."""
        if not (self.chain and self.requests):
            return self._finish()
        graph, tap = GraphBuilder(), None
        news = f"Round {self.run.round}: making {pluralize(len(self.run.requests), 'picture')}."
        if self.paid:
            (request,) = self.requests
            self.editor.limit.begin(self.paid.cost(request))
            tap = self.paid.tap(graph, request)
            news += f" This run makes at most {pluralize(self.editor.most_calls, 'paid call')}."
        announce(self.viewer.node, news)
        given = range(len(_references(self.chain)))
        references = {REFERENCES[n]: [self.chain.start, Handed.REFERENCE_1 + n] for n in given}
        start = graph.node("CausalHandOutRound", work=self, **references)
        edited = self.chain.copy_into(graph, start, tap)
        check = graph.node("CausalCheckRound", work=self, edited=edited)
        wires = map(check.out, range(len(_checked_outputs(are_lists=False))))
        return io.NodeOutput(*wires, ui=ui, expand=graph.finalize())

    def _finish(self) -> io.NodeOutput:
        from ..causal.pipeline.scoring import score_result

        run = self.run
        result, warnings = run.result(can_retry=bool(self.chain)), self.warnings + run.warnings
        warnings += [_STOPPED] if self.paid and self.editor.was_stopped else []
        scores, _ = score_values(score_result(result, run.job.sources, run.judge))
        self.final_ui.update(self.viewer.finish(result, result.plan.seed, warnings)[1])
        pictures = [with_layers(as_floats(each.pixels[None]), [each]) for each in result.edits]
        changed = [as_floats(each.changed[None]) for each in result.edits]
        return io.NodeOutput(pictures, *scores, changed, ui=self.final_ui)


class CausalCheckRound(io.ComfyNode):
    """Check Edits adds this after a copy of the editor. It is of no use in a workflow."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        # The host would spread a list's items over Check Edits' outputs, so each travels as one.
        inputs, outputs = [io.Image.Input("edited")], _checked_outputs(are_lists=False)
        return sockets.internal_schema(cls, inputs, outputs, is_input_list=True, enable_expand=True)

    @classmethod
    def execute(cls, work: list[_Rounds], edited: list[Tensor]) -> io.NodeOutput:
        with advice(
            "Let every list that the editor takes come from Hand Out Edits, or set retries to 0."
        ):
            return work[0].advance(as_pictures(edited, "edited"))


def _references(chain: EditorChain) -> list[list[Any]]:
    """Return the wires of the references that go into Hand Out Edits."""
    wires = wires_into(chain.prompt, chain.start)
    return [wires[name] for name in REFERENCES if name in wires]


def _paid_chain(chain: EditorChain | None) -> PaidChain | None:
    if not (chain and is_held_back(chain.prompt, chain.start)):
        return None
    if chain.candidates is None:
        raise CausalError("With a paid editor, candidates cannot come over a wire. Type it.")
    references = [f"{signature(chain.prompt, node)} {at}" for node, at in _references(chain)]
    return PaidChain(chain, partial(identify_handed, references=references))


def _checked_outputs(are_lists: bool) -> list[Any]:
    tooltip = "Every variation, failing or not, at its photograph's size. They come as a list."
    pictures = output(io.Image, "pictures", tooltip, is_output_list=are_lists)
    return [pictures, *score_outputs(), sockets.changed_output(is_output_list=are_lists)]


def _wiring_warnings(chain: EditorChain | None, again: str) -> Iterator[str]:
    if chain is None:
        if again.strip():
            yield "These pictures do not come from one Hand Out Edits, so none can be made again."
        return
    if Handed.SEED not in chain.outputs_used:
        yield "The editor does not take the seed of Hand Out Edits, so a retry has the same noise."
    if chain.outputs_used.isdisjoint({Handed.INSTRUCTION, Handed.DENOISE}) and again.strip():
        yield "For Stronger and Gentler, wire the instruction or the denoise of Hand Out Edits."
    references = range(Handed.REFERENCE_1, Handed.REFERENCE_1 + len(_references(chain)))
    if Handed.ALL_PICTURES not in chain.outputs_used and not chain.outputs_used >= {*references}:
        yield "The editor does not get every reference. Wire them to it from Hand Out Edits."
