"""What Causal Plan, Encode Plan and Backdoor Set share. The last is the other two in one."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.errors import CausalError
from ..causal.pictures.batch_index import BatchIndex
from ..causal.pictures.tensors import as_picture
from ..causal.planning.choices import DESCENDANT_MODES
from ..causal.text.phrasing import counted
from ..causal.text.report import Report, warning
from . import sockets
from .host.conditioning import TextEncoder, tagged


def question_inputs() -> list[Any]:
    return [
        sockets.text_box(
            "facts", "What the picture shows now [evidence].", "weather = sunny, age = old"
        ),
        sockets.text_box("change", "What to set [intervention].", "weather = rainy"),
        sockets.text_box(
            "scene",
            "Text for both prompts: subject, style, trigger words. {age} places a factor.",
            "a photo of {age} in a garden",
        ),
        io.Int.Input("variations", default=1, min=1, max=1024, tooltip="Edits of each picture."),
        sockets.seed("Another seed draws the consequences anew."),
        io.Combo.Input(
            "descendants",
            list(DESCENDANT_MODES),
            default=DESCENDANT_MODES[0],
            tooltip="How consequences are chosen [descendants]: drawn at the rules' rates, "
            "always the likeliest, or unnamed as in the paper.",
        ),
    ]


def picture_inputs(tooltip: str) -> list[Any]:
    return [
        io.Image.Input("pictures", optional=True, tooltip=tooltip),
        sockets.Facts.Input(
            "read", optional=True, tooltip="From Read Picture. Typed facts win over these."
        ),
    ]


def conditioning_outputs() -> list[Any]:
    return [
        io.Conditioning.Output(display_name="source", tooltip="For the inversion [c]."),
        io.Conditioning.Output(
            display_name="target", tooltip="For the sampler [c'], with any absent words."
        ),
    ]


def diagram_output() -> Any:
    return io.Image.Output(display_name="diagram", tooltip="What is set, follows and stays.")


def plan_from_inputs(
    world: Any, pictures: Tensor | None = None, read: Any = None, **question: Any
) -> tuple[Any, Report, Tensor]:
    """The plan, its report and its diagram."""
    from ..causal.figures.diagram import draw_diagram
    from ..causal.planning.making import make_plan
    from ..causal.soundness.judging.questions import disagreements

    count = 1 if pictures is None else len(pictures)
    if read is not None and pictures is not None and len(read.facts) != count:
        raise CausalError(
            f"Facts were read from {counted(len(read.facts), 'picture')}, but pictures has "
            f"{count}. Wire the same pictures into both nodes."
        )
    plan = make_plan(world, pictures=count, read=read and read.facts, **question)
    facts = [row.facts for row in plan.first_rows]
    objections = map(warning, disagreements(read.readings, facts) if read else [])
    return (
        plan,
        Report(*objections) + plan.report(),
        as_picture(draw_diagram(plan.world.graph, plan)),
    )


def encoded_plan(plan: Any, clip: Any) -> tuple[Any, Any, Report]:
    """The source and target conditioning, and warnings of words that a demo model lacks."""
    from ..causal.models.encoding import encode_plan, unreadable_changes

    knows = getattr(clip, "knows", None)
    unreadable = unreadable_changes(plan, knows).values() if knows else ()
    encoded, rows = (
        encode_plan(plan, TextEncoder(clip)),
        BatchIndex.of(plan.pictures, plan.variations),
    )
    return (
        tagged(encoded.source, "source", rows, seed=plan.seed),
        tagged(encoded.target, "target", rows, encoded.steering, plan.seed),
        Report(*map(warning, unreadable)),
    )
