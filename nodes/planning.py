"""What Causal Plan, Encode Plan and Backdoor Set share. The last is the other two in one."""

from itertools import zip_longest
from typing import Any, NamedTuple

from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import DESCENDANT_MODES
from ..causal.errors import CausalError
from ..causal.pictures.masks import as_masks
from ..causal.pictures.tensors import as_picture
from ..causal.text.boxes import read_places
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, warning
from . import sockets
from .host.conditioning import TextEncoder, tagged
from .host.display import for_diagram
from .host.library import find_subject, library
from .host.marks import tied
from .host.photos import as_loaded
from .loaders import if_loaded

PICTURE_INPUTS = "pictures", "read", "judge"
PLACE_INPUTS = "places", "place_mask", "corrections"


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


def judge_input() -> Any:
    return sockets.Judge.Input(
        "judge", optional=True, tooltip="Reads the facts that you leave out, from the pictures."
    )


def place_inputs() -> list[Any]:
    return [
        io.String.Input(
            "places",
            default="",
            optional=True,
            tooltip="Where things are, or are to be, in pixels of the pictures: umbrella = "
            "40,10,200,90; dog = mask. The others are found for you.",
        ),
        io.Mask.Input(
            "place_mask",
            optional=True,
            tooltip="The place of what you change, or of what places gives as mask, mask 2 and so "
            "on. Wire the pictures too.",
        ),
        io.String.Input(
            "corrections",
            default="",
            optional=True,
            tooltip="Each photograph's own facts, boxes and places. The diagram fills this in.",
        ),
    ]


def request_from_inputs(node: Any, world: Any, inputs: dict[str, Any]) -> Any:
    from ..causal.pipeline.tied import TiedRequest, read_corrections

    question = {k: v for k, v in inputs.items() if k not in (*PICTURE_INPUTS, *PLACE_INPUTS)}
    masks = _place_masks(node, inputs.get("pictures"), inputs.get("place_mask"))
    corrections = read_corrections(inputs.get("corrections", ""))
    places = inputs.get("places", "")
    # A mask that one photograph's places name is not also the change's place in all the others.
    is_named = not places.strip() and any("mask" in each.places for each in corrections.values())
    return TiedRequest(
        world,
        **question,
        places=read_places(places, [] if is_named else masks),
        corrections=corrections,
        place_masks=masks,
        catalogue=library().catalogue,
    )


def _place_masks(node: Any, pictures: Tensor | None, place_mask: Tensor | None) -> list[Any]:
    """The mask editor's paint is put where it belongs on the photograph."""
    if place_mask is None:
        return []
    if pictures is None:
        raise CausalError("Wire the pictures that place_mask lies over too.")
    masks = as_masks(place_mask, "place mask")
    loaded = (as_loaded(node, "pictures", pictures[:1], m[None], "place_mask") for m in masks)
    return [each.sources[0].keep for each in loaded]


class Planned(NamedTuple):
    plan: Any
    report: Report
    diagram: Tensor
    seen: dict[str, Any]
    """For the diagram editor."""


def plan_from_inputs(node: Any, request: Any, inputs: dict[str, Any]) -> Planned:
    from ..causal.diagram_editor.view import consequence_summaries
    from ..causal.figures.diagram import draw_diagram
    from ..causal.judging.questions import disagreements, find_disputes
    from ..causal.pipeline.facts import plan_sources
    from ..causal.pipeline.report import box_notes
    from ..causal.planning.earlier_facts import applicable_facts
    from ..causal.planning.planner import plan_for_count, plan_pictures

    pictures, read, judge = map(inputs.get, PICTURE_INPUTS)
    judge, warnings = if_loaded(judge)
    sources = [] if pictures is None else as_loaded(node, "pictures", pictures, None).sources
    sources, own, mark = tied(node, "pictures", request, sources)
    request.places_by_factor()  # Refuses a name that the graph lacks.
    facts: Any = {}
    boxes: Any = {}
    if read is not None:
        _check_count(read, pictures)
        corrected = [s.facts if c else {} for s, c in zip(sources, own, strict=True)]
        each = [
            seen | request.typed_facts | applicable_facts(more or {}, request.world.graph)
            for seen, more in zip_longest(read.facts, corrected)
        ]
        plan, facts = plan_pictures(request, dict(enumerate(each))), read.facts[0]
        warnings += disagreements(read.readings, each)
        for at, pair in enumerate(zip(read.readings, each, strict=True)):
            request.disputed[at] = {one.factor: one.stated for one in find_disputes(at, *pair)}
    elif sources and (
        judge or any(request.subjects) or any(own) or any(s.facts or s.earlier for s in sources)
    ):
        plan, seen = plan_sources(request, sources, judge, find=find_subject)
        request.disputed.update(enumerate(each.doubted for each in seen))
        facts, boxes = seen[0].facts, {whom: crop.box for whom, crop in seen[0].crops.items()}
        lead = "Picture {}: " * (len(seen) > 1)
        warnings += [
            lead.format(n) + text for n, one in enumerate(seen, 1) for text in one.warnings
        ]
    elif judge is not None:
        raise CausalError("The judge has nothing to read. Wire the pictures too, or unplug it.")
    else:
        plan = plan_for_count(request, 1 if pictures is None else len(pictures))
    report = Report(*map(warning, warnings), *box_notes([boxes])) + plan.report()
    diagram = as_picture(draw_diagram(plan.world.graph, plan))
    rates = consequence_summaries(plan) if request.world.table else {}
    return Planned(plan, report, diagram, for_diagram(mark, facts, boxes, rates))


def _check_count(read: Any, pictures: Tensor | None) -> None:
    if pictures is not None and len(read.facts) != len(pictures):
        raise CausalError(
            f"Facts were read from {pluralize(len(read.facts), 'picture')}, but pictures has "
            f"{len(pictures)}. Wire the same pictures into both nodes."
        )


def complete(plan: Any) -> Any:
    """Causal Plan passes on a bare request if a fact is missing. Only Causal Edit can read it."""
    from ..causal.planning.planner import plan_for_count

    return plan and plan_for_count(plan, getattr(plan, "pictures", 1))


def encoded_plan(
    node: Any, plan: Any, clip: Any, pictures: Tensor | None
) -> tuple[Any, Any, Report]:
    """The source and target conditioning, with the places in the pictures, and any warnings."""
    from ..causal.models.encoding import encode_plan
    from ..causal.pipeline.placing import places_of
    from ..causal.pipeline.sampler import check_words, rows_of

    knows = getattr(clip, "knows", None)
    warnings, places = check_words(plan, knows), list[Any]()
    if pictures is not None:
        loaded = as_loaded(node, "pictures", pictures, None)
        sources = tied(node, "pictures", plan, loaded.sources).sources
        places, doubts = places_of(plan, sources, None if knows else find_subject)
        warnings += doubts
    elif plan.request.places:
        raise CausalError("Places lie in a photograph. Wire it into pictures on this node.")
    encoded, rows = encode_plan(plan, TextEncoder(clip), places), rows_of(plan)
    return (
        tagged(encoded.source, "source", rows, seed=plan.seed),
        tagged(encoded.target, "target", rows, encoded.steering, plan.seed),
        Report(*map(warning, warnings)),
    )
