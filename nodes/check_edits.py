"""Checking what any editor made, and running that editor again on what failed.

A node cannot call other nodes, but it can expand into new ones. So for each further round, this
expands into a copy of the editor, with a node before it to hand out and one after it to check.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder
from torch import Tensor

from ..causal.editing.cache import IdentityKey
from ..causal.errors import CausalError
from ..causal.pictures.inputs import as_pictures
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph
from . import sockets
from .hand_out import Output, rounds_of
from .host.display import FINISHED, announce
from .host.library import find_subject
from .host.marks import tied
from .host.photos import all_loaded, in_srgb, profile_of
from .host.prompt import Loop
from .host.results import Viewed, cache_of
from .loaders import if_loaded
from .scoring import score_outputs, score_results
from .sockets import advice

ALL_WIRED = "Wire the pictures that went into Hand Out Edits to source, and all results to edited."
ONE_EACH = (
    "The editor must make one picture for each that it is handed, so set its batch size to 1. To "
    "choose among several, raise candidates on Hand Out Edits."
)


@dataclass(frozen=True, eq=False, repr=False)
class Work:
    """One run of Check Edits, as it goes from round to round."""

    viewed: Viewed
    rounds: Any
    loop: Loop | None
    warnings: list[str]
    profile: bytes | None
    """Of the editor's pictures."""
    finished: dict[str, Any] = field(default_factory=dict)
    """What the node shows in the end. The host stores a node's `ui` before its expansion runs, so
    this goes in empty, and the last round fills it."""

    def after(self, made: Sequence[Tensor], **ui: Any) -> io.NodeOutput:
        self.rounds.take([in_srgb(picture, self.profile) for picture in made])
        if not (self.loop and self.rounds.orders):
            return self._outputs()
        left = pluralize(len(self.rounds.orders), "picture")
        news = paragraph(f"Round {self.rounds.number}: making {left}.")
        announce(self.viewed.node, Report(news))
        graph = GraphBuilder()
        edited = self.loop.copied(graph, graph.node("CausalHandOutRound", work=self))
        check = graph.node("CausalCheckRound", work=self, edited=edited)
        wires = map(check.out, range(len(_outputs(are_lists=False))))
        return io.NodeOutput(*wires, ui=ui or None, expand=graph.finalize())

    def _outputs(self) -> io.NodeOutput:
        from ..causal.pipeline.evaluate import scores_of

        result, sources = self.rounds.result(), self.rounds.sources
        scores, _ = score_results(scores_of(result, sources, self.rounds.terms.judge))
        self.finished.update(self.viewed.finish(result, result.plan.seed, self.warnings)[1])
        pictures = [as_floats(each.pixels[None]) for each in result.edits]
        changed = [as_floats(each.changed[None]) for each in result.edits]
        return io.NodeOutput(pictures, *scores, changed, ui=self.finished)


class CausalCheckEdits(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalCheckEdits",
            display_name="Check Edits",
            category=sockets.CATEGORY,
            description="Puts any editor's pictures back into the photograph, holds them to the "
            "plan, and has the failures made again.",
            inputs=[
                sockets.Plan.Input("plan", tooltip="The plan that was handed out."),
                io.Image.Input(
                    "edited", tooltip="The edits in order: a batch or a list, of any size."
                ),
                io.Image.Input("source", tooltip="The pictures that went into Hand Out Edits."),
                sockets.Judge.Input("judge", optional=True, tooltip="Reads what the edits show."),
                io.Mask.Input(
                    "keep_mask", optional=True, tooltip="What you paint comes back pixel for pixel."
                ),
                sockets.retries(optional=True),
                sockets.again(optional=True),
                sockets.history(),
            ],
            outputs=_outputs(are_lists=True),
            hidden=[io.Hidden.prompt, io.Hidden.unique_id, io.Hidden.extra_pnginfo],
            is_input_list=True,
            is_output_node=True,
            enable_expand=True,
        )

    @classmethod
    def execute(
        cls,
        plan: list[Any],
        source: list[Tensor],
        edited: list[Tensor],
        judge: Sequence[Any] = (None,),
        keep_mask: Sequence[Tensor] = (),
        **dials: list[Any],
    ) -> io.NodeOutput:
        from ..causal.pipeline.options import Options

        loaded, made = all_loaded(cls, "source", source, keep_mask), as_pictures(edited, "edited")
        reader, missing = if_loaded(sockets.only_one(list(judge), "judge"))
        one = {name: sockets.only_one(each, name) for name, each in dials.items()}
        own = tied(cls, "source", plan[0], loaded.sources)
        viewed = Viewed(cls, own, plan[0], one.pop("again", ""), one.pop("history", ""))
        options = Options(**one, again=viewed.again)
        loop = Loop.before(cls)
        # The host hands over the same objects for as long as nothing before them has changed.
        inputs = [
            IdentityKey(e) for e in (*plan, *source, *edited, *keep_mask, reader) if e is not None
        ]
        edits = len(loaded.sources) * getattr(plan[0], "request", plan[0]).variations
        rounds = rounds_of(
            plan,
            own.sources,
            judge=reader,
            options=options if loop else Options(retries=0),
            candidates=(loop and loop.candidates) or max(1, len(made) // edits),
            find=find_subject if loop else None,
            takes=cache_of(cls).get("takes", inputs, dict),
            only=viewed.only,
            can_retry=loop is not None,
        )
        if loop and Output.PICTURE not in loop.outputs_used and any(s.crops for s in rounds.seen):
            raise CausalError(
                "The plan edits a crop, but the editor does not get it. Wire the picture of Hand "
                "Out Edits into the editor, in place of the photograph."
            )
        warnings = [*missing, *loaded.warnings, *_wiring(loop, options.again, rounds.terms)]
        work = Work(viewed, rounds, loop, warnings, profile_of(cls, "edited"))
        with advice(ONE_EACH if loop and len(made) > len(rounds.orders) else ALL_WIRED):
            return work.after(made, **{FINISHED: [work.finished]})


class CausalCheckRound(io.ComfyNode):
    """Stands for Check Edits after a copy of the editor."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        # The host would spread a list's items over Check Edits' outputs, so each travels as one.
        outputs = _outputs(are_lists=False)
        return sockets.internal("CausalCheckRound", [io.Image.Input("edited")], outputs)

    @classmethod
    def execute(cls, work: list[Work], edited: list[Tensor]) -> io.NodeOutput:
        with advice(
            "Let every list that the editor takes come from Hand Out Edits, or set retries to 0."
        ):
            return work[0].after(as_pictures(edited, "edited"))


def _outputs(are_lists: bool) -> list[Any]:
    tooltip = "Every variation, failing or not, at its photograph's size. They come as a list."
    pictures, changed = (
        io.Image.Output(display_name="pictures", tooltip=tooltip),
        sockets.changed_output(),
    )
    pictures.is_output_list = changed.is_output_list = are_lists
    return [pictures, *score_outputs(), changed]


def _wiring(loop: Loop | None, again: str, terms: Any) -> Iterator[str]:
    if terms.candidates > 1 and terms.judge is None:
        yield f"Choosing among {terms.candidates} candidates takes a judge. The first is kept."
    if loop is None:
        if again.strip():
            yield "These pictures do not come from one Hand Out Edits, so none can be made again."
        return
    if Output.SEED not in loop.outputs_used:
        yield "The editor does not take the seed of Hand Out Edits, so a retry has the same noise."
    if loop.outputs_used.isdisjoint({Output.INSTRUCTION, Output.DENOISE}) and again.strip():
        yield "For Stronger and Gentler, wire the instruction or the denoise of Hand Out Edits."
