"""Handing a plan's edits to any editor, as lists."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.errors import CausalError
from ..causal.pictures.source import Source
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .host.display import for_diagram, shown
from .host.library import find_subject
from .host.marks import tied
from .host.photos import all_loaded
from .sockets import advice

MOST_CANDIDATES = 16
DENOISE, DENOISE_A_STEP = 0.6, 0.1


class Output(IntEnum):
    INSTRUCTION, PICTURE, SEED, PROMPT, NEGATIVE, DENOISE = range(6)


class CausalHandOutEdits(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalHandOutEdits",
            display_name="Hand Out Edits",
            category=sockets.CATEGORY,
            description="Gives any editor, such as Qwen-Image-Edit, an instruction, a picture and "
            "a seed for each variation. The nodes between it and Check Edits are the editor.",
            inputs=[
                sockets.Plan.Input("plan", tooltip="From Causal Plan."),
                io.Image.Input("pictures", tooltip="The pictures to edit, as a batch or a list."),
                io.Int.Input(
                    "candidates",
                    default=1,
                    min=1,
                    max=MOST_CANDIDATES,
                    tooltip="First tries at each variation, of which Check Edits keeps the best.",
                ),
            ],
            outputs=_outputs(),
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_input_list=True,
        )

    @classmethod
    def execute(
        cls, plan: list[Any], pictures: list[Tensor], candidates: list[int]
    ) -> io.NodeOutput:
        from ..causal.pipeline.report import box_notes

        tries = sockets.only_one(candidates, "candidates")
        loaded = all_loaded(cls, "pictures", pictures)
        sources, _, mark = tied(cls, "pictures", plan[0], loaded.sources)
        rounds = rounds_of(plan, sources, candidates=tries, find=find_subject)
        each = f", as {tries} candidates for each of {len(rounds.plan.rows):,}" if tries > 1 else ""
        report = Report(
            paragraph(f"The editor makes {pluralize(len(rounds.orders), 'picture')}{each}."),
            *(warning(text) for seen in rounds.seen for text in seen.warnings),
            *box_notes({whom: c.box for whom, c in seen.crops.items()} for seen in rounds.seen),
        )
        boxes = {whom: crop.box for whom, crop in rounds.seen[0].crops.items()}
        seen = for_diagram(mark, {}, boxes)
        return io.NodeOutput(*_lists(rounds.orders), ui=shown(report) | seen)


class CausalHandOutRound(io.ComfyNode):
    """Stands for Hand Out Edits in a copy of the editor."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return sockets.internal("CausalHandOutRound", [], _outputs())

    @classmethod
    def execute(cls, work: list[Any]) -> io.NodeOutput:
        return io.NodeOutput(*_lists(work[0].rounds.orders))


def rounds_of(plans: list[Any], sources: Sequence[Source], **terms: Any) -> Any:
    from ..causal.pipeline.rounds import Rounds, Terms

    if len(plans) > 1:
        raise CausalError(
            f"{len(plans)} plans came in, because a list is wired into Causal Plan. Unplug its "
            "pictures: a plan with typed facts serves any number."
        )
    with advice("Wire the same pictures into Causal Plan and this node, or none into Causal Plan."):
        return Rounds(plans[0], sources, Terms(**terms))


def _outputs() -> list[Any]:
    outputs = (
        (io.String, "For the editor's text encoder. On a retry it also names the fault."),
        (io.Image, "The picture that each instruction is about, or its subject's crop."),
        (io.Int, "For the sampler, or equal instructions give equal pictures."),
        (io.String, "The finished picture in words, for models such as SDXL."),
        (io.String, "What each edit must not show. It may be empty."),
        (io.Float, "For img2img: 0.6 at first, and 0.1 more or less for each step of a retry."),
    )
    return [
        kind.Output(display_name=output.name.lower(), tooltip=tooltip, is_output_list=True)
        for output, (kind, tooltip) in zip(Output, outputs, strict=True)
    ]


def _lists(orders: Sequence[Any]) -> list[list[Any]]:
    sources = dict.fromkeys(order.source for order in orders)
    pictures = {source: as_floats(source.seen[None]) for source in sources}
    rows = (
        (e.instruction, pictures[source], e.seed, e.target_prompt, e.absent, _denoise(e.rung))
        for source, e in orders
    )
    return [list(column) for column in zip(*rows, strict=True)]


def _denoise(rung: int) -> float:
    return min(1, round(DENOISE + DENOISE_A_STEP * rung, 2))
