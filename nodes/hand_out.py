"""Hand Out Edits: gives the artist's own editing nodes their instructions, pictures and seeds."""

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import torch
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..causal.errors import CausalError
from ..causal.pictures.compositing.planes import resize_to_planes
from ..causal.pictures.tensors import BACKDROP, Pixels, as_floats, scaled_size
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .host.display import diagram_ui, report_ui
from .host.library import find_subject
from .host.paid import is_held_back
from .host.photos import load_sources
from .host.prompt import REFERENCES, prompt_of
from .host.viewer import apply_corrections
from .sockets import advice, only_one, optional, output

SAME_PICTURES = "Wire the same pictures into Causal Plan and this node, or none into Causal Plan."
_DENOISE = 0.6
"""For an img2img editor's first attempt."""
_DENOISE_PER_STEP = 0.1
_BATCH_AREA = 2048**2
"""In pixels, of each of `all_pictures`. The host's API nodes upload no more."""
_HELD_BACK = "The editor is paid for, so Check Edits calls it for one picture at a time."


class Handed(IntEnum):
    """The outputs of Hand Out Edits, by position."""

    INSTRUCTION, PICTURE, SEED, PROMPT, NEGATIVE, DENOISE = range(6)
    REFERENCE_1, REFERENCE_2, REFERENCE_3, ALL_PICTURES = range(6, 10)


class CausalHandOutEdits(io.ComfyNode):
    """Gives any editor, such as Qwen-Image-Edit, an instruction, a picture and a seed for each
    variation. The nodes between it and Check Edits are the editor."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            sockets.Plan.Input("plan", tooltip="From Causal Plan."),
            io.Image.Input("pictures", tooltip="The pictures to edit, as a batch or a list."),
            sockets.candidates(),
            *_reference_inputs(),
        ]
        return sockets.schema(cls, "Hand Out Edits", inputs, _handed_outputs(), is_input_list=True)

    @classmethod
    def execute(
        cls, plan: list[Any], pictures: list[Tensor], candidates: list[int], **wired: list[Tensor]
    ) -> io.NodeOutput:
        from ..causal.pipeline.edit import ExternalRun
        from ..causal.pipeline.job import Job, Options
        from ..causal.pipeline.report import describe_boxes

        references = [_reference(cls, name, wired[name]) for name in REFERENCES if name in wired]
        if (prompt := prompt_of(cls)) and is_held_back(prompt, cls.hidden.unique_id):
            lists = [[ExecutionBlocker(None)] for _ in Handed]
            lists[Handed.REFERENCE_1 : Handed.ALL_PICTURES] = _one_each(references)
            return io.NodeOutput(*lists, ui=report_ui(Report(paragraph(_HELD_BACK))))
        asked, tries = one_plan(plan), only_one(candidates, "candidates")
        sources = load_sources(cls, "pictures", pictures).sources
        photos = apply_corrections(cls, "pictures", asked, sources)
        job = Job(photos.sources, asked, Options(candidates=tries), detector=find_subject)
        with advice(SAME_PICTURES):
            run = ExternalRun(job)
        findings, count = [task.findings for task in run.tasks], len(run.requests)
        each = f", as {tries} candidates for each of {count // tries:,}" if tries > 1 else ""
        lists = _handed_lists(run.requests, references)
        first = lists[Handed.INSTRUCTION][0]
        report = Report(
            paragraph(f"The editor makes {pluralize(count, 'picture')}{each}."),
            *(warning(text) for own in findings for text in own.warnings),
            *describe_boxes(own.boxes for own in findings),
            *[paragraph(f"It is told: {first}")] * (first != run.requests[0].row.instruction),
        )
        ui = report_ui(report) | diagram_ui(photos.mark, {}, findings[0])
        return io.NodeOutput(*lists, ui=ui)


class CausalHandOutRound(io.ComfyNode):
    """Check Edits adds this before a copy of the editor. It is of no use in a workflow."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        outputs = _handed_outputs()
        return sockets.internal_schema(cls, _reference_inputs(), outputs, is_input_list=True)

    @classmethod
    def execute(cls, work: list[Any], **wired: list[Tensor]) -> io.NodeOutput:
        references = [wired[name][0] for name in REFERENCES if name in wired]
        return io.NodeOutput(*_handed_lists(work[0].requests, references))


def one_plan(plans: list[Any]) -> Any:
    """Return the plan of a node that takes lists."""
    if len(plans) > 1:
        raise CausalError(
            f"{len(plans)} plans came in, because a list is wired into Causal Plan. Unplug its "
            "pictures: a plan with typed facts serves any number."
        )
    return plans[0]


def identify_handed(request: Any, references: list[str]) -> list[Any]:
    """For each output, return plain values that tell what a request puts on it."""
    edit = request.edit
    picture = request.batch.fingerprints[edit.picture], request.source.size
    own = [[edit.instruction, len(references)], picture, edit.seed, edit.target_prompt, edit.absent]
    return [*own, edit.rung, *(each for (each,) in _one_each(references)), [picture, references]]


def _reference_inputs() -> list[Any]:
    tooltip = "A picture that your sentence can speak of, such as a hat to put on."
    return [optional(io.Image, name, tooltip) for name in REFERENCES]


def _reference(node: Any, name: str, batches: list[Tensor]) -> Tensor:
    if (count := sum(map(len, batches))) > 1:
        raise CausalError(
            f"{name} takes one picture, and {count} came in. Give each its own input."
        )
    return as_floats(load_sources(node, name, batches).sources[0].seen[None])


def _one_each(references: Sequence[Any]) -> list[list[Any]]:
    """An output with no reference gives None, which an editor takes for an input left unwired."""
    return [[each] for each in (*references, *[None] * len(REFERENCES))][: len(REFERENCES)]


def _handed_outputs() -> list[Any]:
    outputs = (
        (io.String, "For the editor's text encoder. On a retry it also names the fault."),
        (io.Image, "The picture that each instruction is about, or its subject's crop."),
        (io.Int, "For the sampler, or equal instructions give equal pictures."),
        (io.String, "The finished picture in words, for models such as SDXL."),
        (io.String, "What each edit must not show. It may be empty."),
        (io.Float, "For img2img: 0.6 at first, and 0.1 more or less for each step of a retry."),
        *((io.Image, f"For the editor's image {n}. It may stay wired if unused.") for n in "234"),
        (io.Image, "The picture and then the references, for an editor that takes one batch."),
    )
    return [
        output(kind, handed.name.lower(), tooltip, is_output_list=True)
        for handed, (kind, tooltip) in zip(Handed, outputs, strict=True)
    ]


def _handed_lists(requests: Sequence[Any], references: Sequence[Tensor]) -> list[list[Any]]:
    """Return a list for each output, with an entry for each request or one for them all."""
    from ..causal.planning.instructions import with_references

    picture = cache(lambda source: as_floats(source.seen[None]))
    batch = cache(lambda source: _batch(source.seen, references) if references else picture(source))
    edits = [request.edit for request in requests]
    return [
        [with_references(edit.instruction, len(references)) for edit in edits],
        [picture(request.source) for request in requests],
        [edit.seed for edit in edits],
        [edit.target_prompt for edit in edits],
        [edit.absent for edit in edits],
        [min(1, round(_DENOISE + _DENOISE_PER_STEP * edit.rung, 2)) for edit in edits],
        *_one_each(references),
        [batch(request.source) for request in requests],
    ]


def _batch(picture: Pixels, references: Sequence[Tensor]) -> Tensor:
    """Each reference is fitted whole into the picture's shape, with grey beside it."""
    whole = picture.shape[:2]
    size = scaled_size(whole, min(1, math.sqrt(_BATCH_AREA / math.prod(whole))))
    batch = torch.full((1 + len(references), *size, 3), BACKDROP)
    for frame, pixels in zip(batch, (picture, *(r[0].numpy() for r in references)), strict=True):
        scale = min(side / own for side, own in zip(size, pixels.shape, strict=False))
        height, width = size if pixels is picture else scaled_size(pixels.shape[:2], scale)
        top, left = (size[0] - height) // 2, (size[1] - width) // 2
        planes = torch.from_numpy(resize_to_planes(pixels, (height, width)))
        frame[top : top + height, left : left + width] = planes.movedim(0, -1)
    return batch
