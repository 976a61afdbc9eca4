"""Hand Out Edits and Check Edits: the pipeline with the artist's own nodes as the editor.

A node cannot call other nodes, but it can expand into new ones. So for each further round, Check
Edits expands into a copy of the editor, with a node before it to hand out and one after to check.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder
from torch import Tensor

from ..causal.editing.cache import IdentityKey
from ..causal.errors import CausalError
from ..causal.pictures.inputs import as_pictures
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .host.display import announce, diagram_ui, report_ui
from .host.library import find_subject
from .host.photos import editor_pictures_to_srgb, load_sources
from .host.planner import planner_behind
from .host.prompt import EditorChain
from .host.viewer import ViewerRun, apply_corrections, node_cache
from .loaders import usable_judge
from .scoring import score_outputs, score_values
from .sockets import advice, only_one, optional, output

_DENOISE = 0.6
"""For an img2img editor's first attempt."""
_DENOISE_PER_STEP = 0.1
_SAME_PICTURES = "Wire the same pictures into Causal Plan and this node, or none into Causal Plan."
_ALL_WIRED = "Wire the pictures that went into Hand Out Edits to source, and all results to edited."
_ONE_EACH = (
    "The editor must make one picture for each that it is handed, so set its batch size to 1. To "
    "choose among several, raise candidates on Hand Out Edits."
)


class _Handed(IntEnum):
    """The outputs of Hand Out Edits, by position."""

    INSTRUCTION, PICTURE, SEED, PROMPT, NEGATIVE, DENOISE = range(6)


class CausalHandOutEdits(io.ComfyNode):
    """Gives any editor, such as Qwen-Image-Edit, an instruction, a picture and a seed for each
    variation. The nodes between it and Check Edits are the editor."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            sockets.Plan.Input("plan", tooltip="From Causal Plan."),
            io.Image.Input("pictures", tooltip="The pictures to edit, as a batch or a list."),
            sockets.candidates(),
        ]
        return sockets.schema(cls, "Hand Out Edits", inputs, _handed_outputs(), is_input_list=True)

    @classmethod
    def execute(
        cls, plan: list[Any], pictures: list[Tensor], candidates: list[int]
    ) -> io.NodeOutput:
        from ..causal.pipeline.edit import ExternalRun
        from ..causal.pipeline.job import Job, Options
        from ..causal.pipeline.report import describe_boxes

        asked, tries = _one_plan(plan), only_one(candidates, "candidates")
        sources = load_sources(cls, "pictures", pictures).sources
        photos = apply_corrections(cls, "pictures", asked, sources)
        job = Job(photos.sources, asked, Options(candidates=tries), detector=find_subject)
        with advice(_SAME_PICTURES):
            run = ExternalRun(job)
        findings, count = [task.findings for task in run.tasks], len(run.requests)
        each = f", as {tries} candidates for each of {count // tries:,}" if tries > 1 else ""
        report = Report(
            paragraph(f"The editor makes {pluralize(count, 'picture')}{each}."),
            *(warning(text) for own in findings for text in own.warnings),
            *describe_boxes(own.boxes for own in findings),
        )
        ui = report_ui(report) | diagram_ui(photos.mark, {}, findings[0])
        return io.NodeOutput(*_handed_lists(run.requests), ui=ui)


class CausalCheckEdits(io.ComfyNode):
    """Puts any editor's pictures back into the photograph, holds them to the plan, and has the
    failures made again."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            sockets.Plan.Input("plan", tooltip="The plan that was handed out."),
            io.Image.Input("edited", tooltip="The edits in order: a batch or a list, of any size."),
            io.Image.Input("source", tooltip="The pictures that went into Hand Out Edits."),
            optional(sockets.Judge, "judge", "Reads what the photograph and the edits show."),
            sockets.keep_mask(),
            sockets.retries(optional=True),
            sockets.again(optional=True),
            sockets.history(),
        ]
        flags: Any = dict.fromkeys(("is_input_list", "is_output_node", "enable_expand"), True)
        return sockets.schema(cls, "Check Edits", inputs, _checked_outputs(are_lists=True), **flags)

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

        asked, dials = _one_plan(plan), {name: only_one(each, name) for name, each in lists.items()}
        loaded = load_sources(cls, "source", source, *keep_mask)
        made = as_pictures(edited, "edited")
        reader, missing = usable_judge(only_one(judge, "judge"))
        photos = apply_corrections(cls, "source", asked, loaded.sources)
        viewer = ViewerRun(cls, photos, asked, dials.pop("again", ""), dials.pop("history", ""))
        chain = EditorChain.before(cls)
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
        inputs = [IdentityKey(each) for each in (asked, *source, *edited, *keep_mask)]
        with advice(_SAME_PICTURES):
            run = ExternalRun(job, reader, node_cache(cls).get("outputs", inputs, OutputCache))
        is_cropped = any(task.findings.crops for task in run.tasks)
        is_wired_to_the_photograph = chain and _Handed.PICTURE not in chain.outputs_used
        if is_wired_to_the_photograph:
            run.forbid_repairs()
        if is_wired_to_the_photograph and is_cropped:
            raise CausalError(
                "The plan edits a crop, but the editor does not get it. Wire the picture of Hand "
                "Out Edits into the editor, in place of the photograph."
            )
        warnings = [*missing, *loaded.warnings, *_wiring_warnings(chain, viewer.again)]
        rounds = _Rounds(viewer, run, chain, warnings, editor_pictures_to_srgb(cls, "edited"))
        with advice(_ONE_EACH if chain and len(made) > len(run.requests) else _ALL_WIRED):
            return rounds.advance(made, {"causal_finished": [rounds.final_ui]})


@dataclass(frozen=True, eq=False, repr=False)
class _Rounds:
    """One run of Check Edits, as it is passed from expansion to expansion."""

    viewer: ViewerRun
    run: Any
    """An `ExternalRun`."""
    chain: EditorChain | None
    warnings: list[str]
    to_srgb: Callable[[Tensor], Tensor]
    final_ui: dict[str, Any] = field(default_factory=dict)
    """The host stores a node's `ui` before its expansion runs, so the last round fills this in."""

    def advance(self, made: Sequence[Tensor], ui: dict[str, Any] | None = None) -> io.NodeOutput:
        """Check this round's pictures, and either finish or expand into the next round."""
        self.run.send(list(map(self.to_srgb, made)))
        if not (self.chain and self.run.requests):
            return self._finish()
        count = pluralize(len(self.run.requests), "picture")
        announce(self.viewer.node, f"Round {self.run.round}: making {count}.")
        graph = GraphBuilder()
        edited = self.chain.copy_into(graph, graph.node("CausalHandOutRound", work=self))
        check = graph.node("CausalCheckRound", work=self, edited=edited)
        wires = map(check.out, range(len(_checked_outputs(are_lists=False))))
        return io.NodeOutput(*wires, ui=ui, expand=graph.finalize())

    def _finish(self) -> io.NodeOutput:
        from ..causal.pipeline.scoring import score_result

        run = self.run
        result, warnings = run.result(can_retry=bool(self.chain)), self.warnings + run.warnings
        scores, _ = score_values(score_result(result, run.job.sources, run.judge))
        self.final_ui.update(self.viewer.finish(result, result.plan.seed, warnings)[1])
        pictures = [as_floats(each.pixels[None]) for each in result.edits]
        changed = [as_floats(each.changed[None]) for each in result.edits]
        return io.NodeOutput(pictures, *scores, changed, ui=self.final_ui)


class CausalHandOutRound(io.ComfyNode):
    """Check Edits adds this before a copy of the editor. It is of no use in a workflow."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return _internal_schema(cls, [], _handed_outputs())

    @classmethod
    def execute(cls, work: list[_Rounds]) -> io.NodeOutput:
        return io.NodeOutput(*_handed_lists(work[0].run.requests))


class CausalCheckRound(io.ComfyNode):
    """Check Edits adds this after a copy of the editor. It is of no use in a workflow."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        # The host would spread a list's items over Check Edits' outputs, so each travels as one.
        return _internal_schema(cls, [io.Image.Input("edited")], _checked_outputs(are_lists=False))

    @classmethod
    def execute(cls, work: list[_Rounds], edited: list[Tensor]) -> io.NodeOutput:
        with advice(
            "Let every list that the editor takes come from Hand Out Edits, or set retries to 0."
        ):
            return work[0].advance(as_pictures(edited, "edited"))


def _internal_schema(node: type, inputs: list[Any], outputs: list[Any]) -> io.Schema:
    """Editors keep deprecated nodes out of their menus."""
    inputs = [io.Custom("CAUSAL_WORK").Input("work"), *inputs]
    flags: Any = dict.fromkeys(("is_input_list", "is_deprecated", "enable_expand"), True)
    flags |= {"category": f"{sockets.CATEGORY}/internal", "reads_prompt": False}
    return sockets.schema(node, "Check Edits (internal)", inputs, outputs, **flags)


def _one_plan(plans: list[Any]) -> Any:
    if len(plans) > 1:
        raise CausalError(
            f"{len(plans)} plans came in, because a list is wired into Causal Plan. Unplug its "
            "pictures: a plan with typed facts serves any number."
        )
    return plans[0]


def _handed_outputs() -> list[Any]:
    outputs = (
        (io.String, "For the editor's text encoder. On a retry it also names the fault."),
        (io.Image, "The picture that each instruction is about, or its subject's crop."),
        (io.Int, "For the sampler, or equal instructions give equal pictures."),
        (io.String, "The finished picture in words, for models such as SDXL."),
        (io.String, "What each edit must not show. It may be empty."),
        (io.Float, "For img2img: 0.6 at first, and 0.1 more or less for each step of a retry."),
    )
    return [
        output(kind, handed.name.lower(), tooltip, is_output_list=True)
        for handed, (kind, tooltip) in zip(_Handed, outputs, strict=True)
    ]


def _handed_lists(requests: Sequence[Any]) -> list[list[Any]]:
    """Return a list for each output of Hand Out Edits, with an entry for each request."""
    sources = dict.fromkeys(request.source for request in requests)
    pictures = {source: as_floats(source.seen[None]) for source in sources}
    edits = [request.edit for request in requests]
    return [
        [edit.instruction for edit in edits],
        [pictures[request.source] for request in requests],
        [edit.seed for edit in edits],
        [edit.target_prompt for edit in edits],
        [edit.absent for edit in edits],
        [min(1, round(_DENOISE + _DENOISE_PER_STEP * edit.rung, 2)) for edit in edits],
    ]


def _checked_outputs(are_lists: bool) -> list[Any]:
    tooltip = "Every variation, failing or not, at its photograph's size. They come as a list."
    pictures = output(io.Image, "pictures", tooltip, is_output_list=are_lists)
    return [pictures, *score_outputs(), sockets.changed_output(is_output_list=are_lists)]


def _wiring_warnings(chain: EditorChain | None, again: str) -> Iterator[str]:
    if chain is None:
        if again.strip():
            yield "These pictures do not come from one Hand Out Edits, so none can be made again."
        return
    if _Handed.SEED not in chain.outputs_used:
        yield "The editor does not take the seed of Hand Out Edits, so a retry has the same noise."
    if chain.outputs_used.isdisjoint({_Handed.INSTRUCTION, _Handed.DENOISE}) and again.strip():
        yield "For Stronger and Gentler, wire the instruction or the denoise of Hand Out Edits."
