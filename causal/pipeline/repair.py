"""Repairing an edit: going on from the best result so far, and asking only for what failed.

An editor that leaves a shadow behind mostly does so again when asked in the same way. A repair
shows it a crop of the result, in which the shadow is all that there is to remove.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import torch.nn.functional as F

from ..editing.planned_edit import DEEPEST, PlannedEdit
from ..graph import Factor, Graph, read_graph
from ..graph.writing import values_line
from ..inference import World
from ..judging.effects import Effect, physical_effects
from ..judging.verdict import Check, Verdict
from ..pictures.crops import Crop
from ..pictures.masks import resize_masks
from ..pictures.places import WHOLE, Place, Rect
from ..pictures.source import Source
from ..planning.instructions import (
    as_sentence,
    followed_by,
    is_said_by_the_sentence,
    retry_sentence,
)
from ..planning.plan import Plan
from ..planning.planner import plan_pictures
from ..planning.request import Request
from ..planning.roles import Role
from .retry import Attempt
from .takes import EditRequest, Repair, SourceBatch, Take

_MARGIN = (-0.5, -0.5, 1.5, 1.5)  # what a repair may change, in boxes of its place
_MASK_SIDE = 256  # pixels
_FEATHER = 5  # of those pixels
_LEAST_CROP = 768**2  # pixels; an editor needs some surroundings, and does badly when tiny
_ONLY_THAT = "Change nothing else."
_INSISTING = "Make the change clear and complete."


def repairable(verdict: Verdict | None, earlier: Sequence[Attempt]) -> list[Check]:
    """Return the consequences to repair, or none if more is wrong with the edit than those.

    One that was not found, but only not seen to go, is asked for once.
    """
    if verdict is None or verdict.has_strayed:
        return []
    short = verdict.shortfalls
    if not all(check.rule is Role.FOLLOWS and check.place for check in short):
        return []
    tried = {name for attempt in earlier for name in attempt.repaired}
    return [check for check in short if check.passed is False or check.factor not in tried]


def repair_request(
    best: Take, checks: Sequence[Check], earlier: Sequence[Attempt], may_crop: bool
) -> EditRequest:
    """Return the request that mends these checks in the best take, and leaves the rest exact."""
    first = best.request.first
    batch, row, whole = first.batch, first.row, first.source
    names = tuple(check.factor for check in checks)
    step = min(DEEPEST, sum(attempt.repaired == names for attempt in earlier))
    attempt = Attempt(len(earlier), step, repaired=names)

    places = {check.factor: Place((check.place or WHOLE,), origin="for repair") for check in checks}
    reach = Place(tuple(place.bounds.part(_MARGIN) for place in places.values()))
    inside = reach.coverage((_MASK_SIDE, _MASK_SIDE))[None]
    soft = F.avg_pool2d(inside, _FEATHER, 1, _FEATHER // 2, count_include_pad=False)
    keep = 1 - (soft * inside)[0]
    if whole.keep is not None:
        keep = resize_masks(keep, whole.keep.shape).maximum(whole.keep)
    result = Source(best.composite.pixels, whole.metadata, keep, key=row.picture, places=places)
    rect = Rect.around(place.bounds for place in places.values()) if may_crop else WHOLE
    crop = Crop.from_rect(rect, result.size, _LEAST_CROP)

    plan = _repair_plan(batch.plan, row, names)
    instruction = _instruction(batch.plan.world.graph, row, names, step)
    own = replace(plan.rows[row.variation], instruction=instruction, seed=row.seed)
    part = SourceBatch(plan, {row.picture: crop.of(result)}, "repair", None, batch.composites)
    edit = own.for_attempt(attempt.number, step)
    return EditRequest(part, own, attempt, edit, Repair(first, best.composite, crop))


def _repair_plan(plan: Plan, row: PlannedEdit, names: Sequence[str]) -> Plan:
    """Plan an edit of these factors alone, in a scene that shows all else as it now is."""
    graph, lines, facts, change, scene = plan.world.graph, [], {}, {}, row.target_prompt
    effects = {effect.factor: effect for effect in physical_effects(graph, row)}
    for name in names:
        old, new = _wording(graph.factors[name], row, effects.get(name))
        values = facts[name], change[name] = "before" if old else "no", "after" if new else "no"
        wording = dict(zip(values, (old, new), strict=True))
        lines.append(values_line(Factor(name, values, closed=True, wording=wording)))
        scene = scene.replace(f", {new}", "") if new else scene
    world, scene = World(read_graph("\n".join(lines))), re.sub(r"[{}|]", "", scene)
    request = Request(world, facts, change, scene, row.variation + 1, plan.seed)
    return plan_pictures(request, {row.picture: {}})


def _wording(factor: Factor, row: PlannedEdit, effect: Effect | None) -> tuple[str, str]:
    """Return the words for what shows now in a factor's place, and for what should."""
    wanted = row.expected[factor.name]
    others = (factor.words(value) for value in factor.values if value != wanted)
    was = row.facts.get(factor.name)
    old = factor.words(was) if was and was != wanted else next(filter(None, others), "")
    if old or factor.words(wanted):
        return old, factor.words(wanted)
    words = f"a {effect.kind}" if effect else factor.name
    return (words, "") if effect and effect.event == "goes" else ("", words)


def _instruction(graph: Graph, row: PlannedEdit, names: Sequence[str], step: int) -> str:
    effects = {effect.factor: effect for effect in physical_effects(graph, row)}
    sentences = []
    for name in names:
        factor, wanted = graph.factors[name], row.expected[name]
        own = "" if is_said_by_the_sentence(factor, wanted) else factor.instructions.get(wanted, "")
        if (effect := effects.get(name)) and effect.kind != "other":
            sentences.append(_repair_sentence(effect))
            # The plan's own words make a second try a different one.
            sentences += [own] if step and own else []
        else:
            sentences.append(own or retry_sentence(factor, row.facts.get(name), wanted))
    return followed_by(*map(as_sentence, sentences), *[_INSISTING] * (step > 0), _ONLY_THAT)


def _repair_sentence(effect: Effect) -> str:
    """The thing may no longer be in the picture, so the editor is told what it can see."""
    noun, kind = effect.thing.noun, "distortion" if effect.kind == "refraction" else effect.kind
    if effect.kind == "support":
        return "Set whoever or whatever is floating in mid-air down on the ground, naturally"
    if effect.event == "comes":
        return f"Add the {kind} that the {noun} would make in this scene"
    if effect.event == "changes":
        return f"Make the {kind} on the surroundings match the {noun}"
    if effect.thing.event == "goes off":
        return f"The {noun} is off, so remove the glow on its surroundings"
    left = "patch of light" if kind == "light" else kind
    return f"Remove the {left} that was left behind where the {noun} used to be"
