"""Handing a plan's edits to any editor as lists, and checking what comes back."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ..causal.errors import CausalError
from ..causal.pictures.compositing import composite
from ..causal.pictures.given import as_pictures
from ..causal.pictures.masks import as_masks
from ..causal.pictures.source import Source
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import counted
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .advice import advice
from .host.display import shown
from .host.photos import as_loaded, check_mask_count
from .judge_loader import if_loaded
from .score_outputs import score_outputs, score_results

MOST_CANDIDATES = 16
NO_CROPS = (
    "This editor gets the whole picture, and finds a subject by its words. Boxes are not used."
)


class CausalHandOutEdits(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def listed(kind: Any, name: str, tooltip: str) -> Any:
            return kind.Output(display_name=name, tooltip=tooltip, is_output_list=True)

        return io.Schema(
            node_id="CausalHandOutEdits",
            display_name="Hand Out Edits",
            category=sockets.CATEGORY,
            description="Gives any editor, such as Qwen-Image-Edit, an instruction, a picture and "
            "a seed for each variation. The nodes after it run once for each.",
            inputs=[
                sockets.Plan.Input("plan", tooltip="From Causal Plan."),
                io.Image.Input("pictures", tooltip="The pictures to edit, as a batch or a list."),
                io.Int.Input(
                    "candidates",
                    default=1,
                    min=1,
                    max=MOST_CANDIDATES,
                    tooltip="Tries at each variation, of which Check Edits keeps the best.",
                ),
            ],
            outputs=[
                listed(io.String, "instruction", "For the editor's text encoder."),
                listed(io.Image, "picture", "The picture that each instruction is about."),
                listed(
                    io.Int, "seed", "For the sampler, or equal instructions give equal pictures."
                ),
                listed(
                    io.String, "prompt", "The finished picture in words, for models such as SDXL."
                ),
                listed(io.String, "negative", "What each edit must not show. It may be empty."),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_input_list=True,
        )

    @classmethod
    def execute(
        cls, plan: list[Any], pictures: list[Tensor], candidates: list[int]
    ) -> io.NodeOutput:
        sources = as_pictures(_floats(_loaded(cls, "pictures", pictures)), "pictures")
        tries = range(sockets.only_one(candidates, "candidates"))
        planned = _plan_for(plan, sources)
        rows = planned.rows
        edits = [row.for_attempt(attempt) for row in rows for attempt in tries]
        is_pointed = planned.request.boxes or planned.subjects != ("",)
        each = f", as {len(tries)} candidates for each of {len(rows):,}" if len(tries) > 1 else ""
        return io.NodeOutput(
            [edit.instruction for edit in edits],
            [sources[edit.picture][None] for edit in edits],
            [edit.seed for edit in edits],
            [edit.target_prompt for edit in edits],
            [edit.absent for edit in edits],
            ui=shown(
                Report(paragraph(f"The editor makes {counted(len(edits), 'picture')}{each}."))
                + Report(*[warning(NO_CROPS)] * bool(is_pointed))
            ),
        )


class CausalCheckEdits(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalCheckEdits",
            display_name="Check Edits",
            category=sockets.CATEGORY,
            description="Holds pictures from any editor to the plan, and keeps the best candidate "
            "for each variation.",
            inputs=[
                sockets.Plan.Input("plan", tooltip="The plan that was handed out."),
                io.Image.Input(
                    "edited", tooltip="The edits in order: a batch or a list, of any size."
                ),
                io.Image.Input("source", tooltip="The pictures that went into Hand Out Edits."),
                sockets.Judge.Input("judge", optional=True, tooltip="Reads what the edits show."),
                io.Mask.Input(
                    "keep_mask",
                    optional=True,
                    tooltip="White on what should stay. Drift is measured there.",
                ),
            ],
            outputs=[
                io.Image.Output(
                    display_name="pictures",
                    tooltip="The best for each variation, failing or not, composited into its "
                    "source. They come as a list.",
                    is_output_list=True,
                ),
                *score_outputs(),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_input_list=True,
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        plan: list[Any],
        source: list[Tensor],
        edited: list[Tensor],
        judge: list[Any] | None = None,
        keep_mask: list[Tensor] | None = None,
    ) -> io.NodeOutput:
        from ..causal.soundness.judging.reports import candidate_notes
        from ..causal.soundness.metrics.measuring import Scorer, Shard

        photos = _loaded(cls, "source", source, keep_mask or ())
        sources, candidates = as_pictures(_floats(photos), "source"), as_pictures(edited, "edited")
        planned, painted = _plan_for(plan, sources), _paint(photos)
        reader, missing = if_loaded(sockets.only_one(judge or [None], "judge"))
        scorer = Scorer(planned, reader)
        with advice(
            "Wire the pictures that went into Hand Out Edits to source, and all results to edited."
        ):
            shard = Shard.of(planned.rows, sources, painted)
            chosen, scores = scorer.best_of(shard, _composited(sources, candidates))
        notes = candidate_notes(
            chosen, len(candidates) // len(chosen), judged=bool(scores.verdicts)
        )
        outputs, ui = score_results(scores, *map(warning, missing), *notes)
        pictures = [
            torch.cat([picture, as_floats(photos[row.picture].pixels[..., 3:])], -1)[None]
            for row, picture in zip(planned.rows, scores.edited, strict=True)
        ]
        return io.NodeOutput(pictures, *outputs, ui=ui)


def _loaded(
    node: Any, name: str, batches: Sequence[Tensor], keep_masks: Sequence[Tensor] = ()
) -> list[Source]:
    """There may be one mask for all the pictures, or one for each."""
    masks = [mask for batch in keep_masks for mask in as_masks(batch, "keep mask")]
    check_mask_count(len(masks), sum(map(len, batches)))
    each, sources = cycle(masks), []
    for batch in batches:
        own = torch.stack(list(islice(each, len(batch)))) if masks else None
        sources += as_loaded(node, name, batch, own).sources
    return sources


def _floats(photos: Sequence[Source]) -> list[Tensor]:
    return [as_floats(photo.pixels) for photo in photos]


def _paint(photos: Sequence[Source]) -> list[Tensor] | None:
    if all(photo.keep is None for photo in photos):
        return None
    return [torch.zeros(photo.size) if photo.keep is None else photo.keep for photo in photos]


def _composited(sources: Sequence[Tensor], candidates: Sequence[Tensor]) -> list[Tensor]:
    """Each source's candidates follow one another."""
    photos = [Source.of(each) for each in sources]
    owners = (photos[at * len(photos) // len(candidates)] for at in range(len(candidates)))
    return [as_floats(composite(*pair).pixels) for pair in zip(owners, candidates, strict=True)]


def _plan_for(plans: list[Any], sources: Sequence[Tensor]) -> Any:
    from ..causal.planning.making import for_pictures

    if len(plans) > 1:
        raise CausalError(
            f"{len(plans)} plans came in, because a list is wired into Causal Plan. Unplug its "
            "pictures: a plan with typed facts serves any number."
        )
    with advice("Wire the same pictures into Causal Plan and this node, or none into Causal Plan."):
        return for_pictures(plans[0], len(sources))
