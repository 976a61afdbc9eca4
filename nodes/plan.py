"""The nodes that plan an edit: Causal Plan, Encode Plan, and Backdoor Set, which is both in one."""

from itertools import zip_longest
from typing import Any, NamedTuple

from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import DESCENDANT_MODES, INSTRUCTION_PATTERN
from ..causal.errors import CausalError, MissingFactError
from ..causal.pictures.masks import as_masks
from ..causal.pictures.tensors import as_picture
from ..causal.text.boxes import read_boxes, read_places
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .host.conditioning import TextEncoder, tag_conditioning
from .host.display import diagram_ui, report_ui
from .host.library import find_subject, library
from .host.photos import load_sources, painted_masks
from .host.viewer import apply_corrections
from .loaders import usable_judge
from .sockets import integer, menu, optional, output, text, text_box

_REQUEST_INPUTS = ("variations", "seed", "descendants", "pattern", "hold", "places", "place_mask")


class CausalPlan(io.ComfyNode):
    """Say what to change. It works out what follows and what stays, for any editor."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        pattern = text(
            "pattern",
            "The wording of each instruction. A sentence with nothing to say is left out. "
            "{prompt} is a description of the finished picture.",
            INSTRUCTION_PATTERN,
            multiline=True,
            dynamic_prompts=False,
        )
        wired = "From Causal Graph, in place of the graph box: for tables and Factor nodes."
        say = 'What to change, such as "make it a rainy night". It drafts the graph.'
        box = "Edit only this part: x0,y0,x1,y1 in pixels. Drag it on the photograph."
        reply = "A language model's answer to this node's request."
        planner = "A text encoder that can write, such as Qwen3-VL, to see what follows."
        omit = "Consequences to say nothing of. Unticking a suggestion fills this in."
        look = (
            "Consequences and a grade for every picture. Share look, beside a result, fills it in."
        )
        within = "Edit only this subject, in a crop around it. Wire the pictures too."
        hold = "Consequences to keep as they are, such as umbrella [direct effect]."
        inputs = [
            text_box(
                "graph", "What causes what, with any values and rules.", "weather -> umbrella"
            ),
            *_question_inputs(),
            sockets.advanced(pattern),
            *_picture_inputs("Needed to give our sampler more than one picture."),
            optional(sockets.Graph, "wired_graph", wired),
            _judge_input(),
            text("say", say, optional=True),
            text("box", box, optional=True),
            io.String.Input("reply", optional=True, force_input=True, lazy=True, tooltip=reply),
            optional(io.Mask, "within", within),
            text("hold", hold, optional=True),
            *_place_inputs(),
            text("omit", omit, optional=True),
            optional(io.Clip, "planner", planner),
            text("look", look, optional=True),
        ]
        request = (
            "Asks a language model what follows from your sentence. Show it the photograph too, "
            "and wire its answer back into reply."
        )
        outputs = [
            output(sockets.Plan, "plan", "For Causal Edit, or for any other editor."),
            output(io.String, "instructions", "To read: a line for each edit."),
            output(io.Image, "diagram", "What is set, follows and stays."),
            output(sockets.Graph, "graph", "For Read Picture or Survey, further on."),
            output(io.String, "request", request),
        ]
        aliases = "diagram", "confounder", "intervention", "what if"
        return sockets.schema(
            cls, "Causal Plan", inputs, outputs, aliases=aliases, is_output_node=True
        )

    @classmethod
    def check_lazy_status(cls, **inputs: Any) -> list[str]:
        """The artist's language model need not run if the workflow already holds its answer."""
        from .drafting import Drafter

        is_pending = inputs.get("reply", "") is None
        return ["reply"] if is_pending and not Drafter(cls, inputs).carries_an_answer else []

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        from ..causal.figures.diagram import draw_diagram
        from ..causal.graph import read_graph
        from ..causal.inference import World
        from ..causal.planning.answers import REQUEST
        from ..causal.planning.look import Look
        from .drafting import Drafter

        wired_graph, within, pictures, read, judge = (
            inputs.get(name) for name in ("wired_graph", "within", "pictures", "read", "judge")
        )
        if wired_graph is not None and (inputs["graph"].strip() or inputs.get("reply")):
            raise CausalError("There are two graphs. Clear the graph box, or unplug wired_graph.")
        texts, corrections, unused, stored = Drafter(cls, inputs).draft()
        asked = {name: inputs[name] for name in _REQUEST_INPUTS if name in inputs}
        asked |= {name: getattr(texts, name) for name in ("facts", "change", "scene", "omit")}
        asked["look"] = Look.from_text(inputs.get("look", ""))
        boxes: dict[str, Any] = dict(read_boxes(texts.box.splitlines()))
        if within is not None:
            if pictures is None or len(as_masks(within, "subject's mask")) > 1:
                raise CausalError("within takes one mask. Wire the pictures that it lies over too.")
            if (
                painted := painted_masks(cls, "pictures", pictures[:1], within, "within")[0]
            ) is not None:
                boxes[""] = painted
        world = wired_graph or World(read_graph(texts.graph))
        request = _build_request(
            cls, world, pictures, boxes=boxes, corrections=corrections, **asked
        )
        try:
            plan, report, diagram, ui = _plan(cls, request, pictures, read, judge)
        except MissingFactError as missing:
            if judge or read:
                raise
            # Pass on the bare request, which Causal Edit completes with what its judge reads.
            plan, diagram, ui = request, as_picture(draw_diagram(world.graph)), {}
            hint = paragraph("Or let a judge on Causal Edit read it.")
            report = Report(warning(str(missing)), hint)
        if request.corrections and pictures is None:
            report += Report(paragraph("A photograph's own facts are added where it is edited."))
        lines = "\n".join(" ".join(r.instruction.splitlines()) for r in getattr(plan, "rows", ()))
        ui |= report_ui(Report(*map(warning, unused)) + report)
        ui |= {"causal_planned": [stored]} if stored else {}
        return io.NodeOutput(plan, lines, diagram, world, REQUEST + inputs.get("say", ""), ui=ui)


class CausalEncodePlan(io.ComfyNode):
    """Turns a plan into the prompts that our inversion and sampler take."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            sockets.Plan.Input("plan", tooltip="From Causal Plan."),
            io.Clip.Input("clip", tooltip="The model's text encoder."),
            optional(io.Image, "pictures", "The plan's photographs, for their places."),
        ]
        return sockets.schema(cls, "Encode Plan", inputs, _conditioning_outputs())

    @classmethod
    def execute(cls, plan: Any, clip: Any, pictures: Tensor | None = None) -> io.NodeOutput:
        source, target, warnings = _encode(cls, complete_plan(plan), clip, pictures)
        return io.NodeOutput(source, target, ui=report_ui(warnings))


class BackdoorSet(io.ComfyNode):
    """Plans the edit: what is set, what follows, what stays, and both prompts."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            sockets.Graph.Input("graph", tooltip="From Causal Graph."),
            io.Clip.Input("clip", tooltip="The model's text encoder."),
            *_question_inputs(),
            *_picture_inputs("For finding places, and to edit more than one."),
            _judge_input(),
            *_place_inputs(),
        ]
        outputs = [
            output(sockets.Plan, "plan", "For bounds, metrics and retries."),
            *_conditioning_outputs(),
            output(io.String, "source prompt", "A line for each picture."),
            output(io.String, "target prompts", "A line for each edit."),
            output(io.Image, "diagram", "What is set, follows and stays."),
        ]
        title = "Backdoor Set (plan and prompts)"
        return sockets.schema(cls, title, inputs, outputs, is_output_node=True)

    @classmethod
    def execute(
        cls,
        graph: Any,
        clip: Any,
        pictures: Tensor | None = None,
        read: Any = None,
        judge: Any = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        request = _build_request(cls, graph, pictures, **inputs)
        plan, report, diagram, ui = _plan(cls, request, pictures, read, judge)
        source, target, warnings = _encode(cls, plan, clip, pictures)
        before = "\n".join(row.source_prompt for row in plan.first_rows)
        after = "\n".join(row.target_prompt for row in plan.rows)
        ui |= report_ui(warnings + report, diagram)
        return io.NodeOutput(plan, source, target, before, after, diagram, ui=ui)


def complete_plan(plan: Any) -> Any:
    """Return what is on a plan wire as a plan. A bare request raises for its missing fact."""
    from ..causal.planning.planner import plan_for_count

    return plan and plan_for_count(plan, getattr(plan, "pictures", 1))


def _question_inputs() -> list[Any]:
    scene = "Text for both prompts: subject, style, trigger words. {age} places a factor."
    descendants = (
        "How consequences are chosen [descendants]: drawn at the rules' rates, always the "
        "likeliest, or unnamed as in the paper."
    )
    return [
        text_box("facts", "What the picture shows now [evidence].", "weather = sunny, age = old"),
        text_box("change", "What to set [intervention].", "weather = rainy"),
        text_box("scene", scene, "a photo of {age} in a garden"),
        integer("variations", 1, (1, 1024), "Edits of each picture."),
        sockets.seed("Another seed draws the consequences anew."),
        menu("descendants", DESCENDANT_MODES, descendants),
    ]


def _picture_inputs(tooltip: str) -> list[Any]:
    read = "From Read Picture. Typed facts win over these."
    return [optional(io.Image, "pictures", tooltip), optional(sockets.Facts, "read", read)]


def _judge_input() -> Any:
    return optional(
        sockets.Judge, "judge", "Reads the facts that you leave out, from the pictures."
    )


def _place_inputs() -> list[Any]:
    places = (
        "Where things are, or are to be, in pixels of the pictures: umbrella = 40,10,200,90; "
        "dog = mask. The others are found for you."
    )
    mask = (
        "The place of what you change, or of what places gives as mask, mask 2 and so on. Wire "
        "the pictures too."
    )
    corrections = "Each photograph's own facts, boxes and places. The diagram fills this in."
    return [
        text("places", places, optional=True),
        optional(io.Mask, "place_mask", mask),
        text("corrections", corrections, optional=True),
    ]


def _conditioning_outputs() -> list[Any]:
    return [
        output(io.Conditioning, "source", "For the inversion [c]."),
        output(io.Conditioning, "target", "For the sampler [c'], with any absent words."),
    ]


def _build_request(
    node: Any,
    world: Any,
    pictures: Tensor | None,
    places: str = "",
    place_mask: Tensor | None = None,
    corrections: str = "",
    **question: Any,
) -> Any:
    from ..causal.pipeline.facts import WorkflowRequest, parse_corrections

    masks: list[Any] = []
    if place_mask is not None:
        if pictures is None:
            raise CausalError("Wire the pictures that place_mask lies over too.")
        each = as_masks(place_mask, "place mask")
        masks = [
            painted_masks(node, "pictures", pictures[:1], mask, "place_mask")[0] for mask in each
        ]
    by_mark = parse_corrections(corrections)
    # A mask that one photograph's places name is not also the change's place in all the others.
    is_named = not places.strip() and any("mask" in own.places for own in by_mark.values())
    return WorkflowRequest(
        world,
        **question,
        places=read_places(places, [] if is_named else masks),
        corrections=by_mark,
        place_masks=masks,
        catalogue=library().catalogue,
    )


class _Planned(NamedTuple):
    plan: Any
    report: Report
    diagram: Tensor
    ui: dict[str, Any]
    """For the diagram editor."""


def _plan(node: Any, request: Any, pictures: Tensor | None, read: Any, judge: Any) -> _Planned:
    """Plan with the facts from Read Picture, or else from the judge and the photographs."""
    from ..causal.diagram_editor.view import consequence_summaries
    from ..causal.figures.diagram import draw_diagram
    from ..causal.pipeline.facts import plan_sources
    from ..causal.pipeline.report import describe_boxes
    from ..causal.planning.planner import plan_for_count

    judge, warnings = usable_judge(judge)
    sources = [] if pictures is None else load_sources(node, "pictures", [pictures]).sources
    sources, corrections, mark = apply_corrections(node, "pictures", request, sources)
    request.places_by_factor()  # Refuses a name that the graph lacks.
    has_own_facts = any(corrections) or any(each.facts or each.earlier for each in sources)
    facts: Any = {}
    found: Any = None
    if read is not None:
        corrected = [
            each.facts if own else {} for each, own in zip(sources, corrections, strict=True)
        ]
        plan, facts = _plan_as_read(request, read, corrected, warnings), read.facts[0]
    elif sources and (judge or has_own_facts or any(request.subjects)):
        plan, findings = plan_sources(request, sources, judge, detector=find_subject)
        request.disputed.update(enumerate(each.doubted for each in findings))
        facts, found = findings[0].facts, findings[0]
        for number, each in enumerate(findings, 1):
            lead = f"Picture {number}: " if len(findings) > 1 else ""
            warnings += [lead + text for text in each.warnings]
    elif judge is not None:
        raise CausalError("The judge has nothing to read. Wire the pictures too, or unplug it.")
    else:
        plan = plan_for_count(request, len(sources) or 1)
    report = (
        Report(*map(warning, warnings), *describe_boxes([found.boxes] if found else []))
        + plan.report()
    )
    diagram = as_picture(draw_diagram(plan.world.graph, plan))
    rates = consequence_summaries(plan) if request.world.table else {}
    return _Planned(plan, report, diagram, diagram_ui(mark, facts, found, rates))


def _plan_as_read(request: Any, read: Any, corrected: list[Any], warnings: list[str]) -> Any:
    """Plan with Read Picture's facts. Typed and corrected ones win, and a dispute is a warning."""
    from ..causal.graph.facts import applicable_facts
    from ..causal.judging.questions import disagreements, find_disputes
    from ..causal.planning.planner import plan_pictures

    if corrected and len(read.facts) != len(corrected):
        raise CausalError(
            f"Facts were read from {pluralize(len(read.facts), 'picture')}, but pictures has "
            f"{len(corrected)}. Wire the same pictures into both nodes."
        )
    facts = [
        seen | request.typed_facts | applicable_facts(own or {}, request.world.graph)
        for seen, own in zip_longest(read.facts, corrected)
    ]
    warnings += disagreements(read.readings, facts)
    for at, pair in enumerate(zip(read.readings, facts, strict=True)):
        request.disputed[at] = {each.factor: each.stated for each in find_disputes(at, *pair)}
    return plan_pictures(request, dict(enumerate(facts)))


def _encode(node: Any, plan: Any, clip: Any, pictures: Tensor | None) -> tuple[Any, Any, Report]:
    """Return the source and target conditioning, with the places in the pictures, and warnings."""
    from ..causal.models.encoding import encode_plan
    from ..causal.pipeline.places import find_places
    from ..causal.pipeline.recipes import batch_index_of, check_words

    knows = getattr(clip, "knows", None)
    warnings, places = check_words(plan, knows), list[Any]()
    if pictures is not None:
        sources = load_sources(node, "pictures", [pictures]).sources
        sources = apply_corrections(node, "pictures", plan, sources).sources
        places, doubts = find_places(plan, sources, None if knows else find_subject)
        warnings += doubts
    elif plan.request.places:
        raise CausalError("Places lie in a photograph. Wire it into pictures on this node.")
    encoded, rows = encode_plan(plan, TextEncoder(clip), places), batch_index_of(plan)
    source = tag_conditioning(encoded.source, "source", rows, plan=plan)
    target = tag_conditioning(encoded.target, "target", rows, encoded.steering, plan)
    return source, target, Report(*map(warning, warnings))
