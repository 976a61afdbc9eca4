"""Checking an edit's things and their effects where they are, from the pixels.

A small judge cannot tell a leftover shadow from words, but it can say that the photograph had one.
An effect's place is the artist's or the planner's if there is one, and is otherwise found from its
thing. What the photograph had, and was not seen to go, is never passed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..graph import Graph
from ..pictures.compositing.planes import Planes, dilate
from ..pictures.places import WHOLE, Place, Rect
from ..pictures.registration import AffineTransform
from ..planning.relations import LIT_AREA
from ..text.phrasing import is_plural
from .difference import Difference, same_face
from .effects import Effect, Thing, changed_things, destinations, physical_effects
from .judge import TUNING, Judge, LocatingJudge, OwnQuestion, ask
from .review import Reviewer, review

_NEARBY = (-1.0, -0.5, 2.0, 2.0)  # where a shadow mostly lies, in boxes of its thing
_BELOW = (-0.1, 0.6, 1.1, 4.0)  # the same for a reflection in water
_EDGE_SPREAD = 3  # cells over which a thing's own outline is measured beyond its box
_INSIDE = {"refraction": (0.3, 0.3, 0.7, 0.7), "dent": (-0.1, 0.6, 1.1, 1.1)}
_QUESTIONS = {  # about the photograph
    "shadow": "Does the {} cast a shadow?",
    "reflection": "Is a reflection of the {} visible?",
    "light": "Is the {} lit?",
    "support": "Is a person riding or sitting on the {}?",
}


class Finding(NamedTuple):
    """What was seen in one place."""

    passed: bool | None  # None if the photograph had it, and it was neither found nor seen to go
    said: str  # a clause in the artist's words
    place: Rect
    amount: float = 0  # how far it followed, where 1 is enough to pass


@dataclass(frozen=True, eq=False)
class Inspection:
    """A photograph and its edit, with the plan's places for that photograph."""

    judge: Judge | None
    graph: Graph
    edit: PlannedEdit
    source: Tensor
    picture: Tensor
    frame: AffineTransform
    places: Mapping[str, Place]

    @cached_property
    def things(self) -> dict[str, Thing]:
        """By factor, what the edit removes, adds, moves or alters."""
        return changed_things(self.graph, self.edit)

    @cached_property
    def effects(self) -> list[Effect]:
        """All that the plan has, whether or not this photograph does."""
        return physical_effects(self.graph, self.edit)

    @cached_property
    def destinations(self) -> dict[str, Rect]:
        """By factor, where the artist has put what is new or is to move."""
        return destinations(self.graph, self.edit, self.places)

    @cached_property
    def findings(self) -> dict[str, Finding]:
        """By factor, the effects that this photograph has or should get."""
        found: dict[object, tuple[str, Finding]] = {}
        for effect in self.effects:
            is_placed = self._given(effect.factor) is not None
            key = effect.factor if is_placed else (effect.thing, effect.kind)
            if key not in found and (each := self._in_place(effect) or self._by_thing(effect)):
                found[key] = effect.factor, each
        return dict(found.values())

    @cached_property
    def excused(self) -> Tensor | None:
        """The cells in which things and their effects are expected to change."""
        rects = [each.place for each in self.findings.values() if each.passed]
        rects += (rect.part(_NEARBY) for rect in self.destinations.values())
        for thing in self.things.values():
            if (
                thing.event == "moves" or thing.factor in self.destinations
            ):  # Its shadow and its reflection arrive with it.
                arrived = self._arrived(thing)
                rects += [*self._boxes(thing)[:1], *(box.part(_NEARBY) for box in arrived)]
        return torch.from_numpy(self._difference.mask(rects)) if rects else None

    @property
    def is_relit(self) -> bool:
        """Whether a lamp's light came, went or changed, which may show anywhere."""
        found = (self.findings.get(e.factor) for e in self.effects if e.kind == "light")
        return any(each and each.passed for each in found)

    def reviewed(self, name: str, reviewer: Reviewer) -> Finding:
        """An effect's finding, after a model has looked at its place. A clear answer wins."""
        found, effect = self.findings[name], next(e for e in self.effects if e.factor == name)
        cells = self._difference.mask([found.place])
        measured = (
            f"{self._difference.share_changed(cells):.0%} of this place changed, and "
            f"{self._difference.outline_gone(cells):.0%} of its outlines are gone. They suggest "
            f"that {found.said if found.passed is not None else 'little happened here'}."
        )
        pair, sentence = [self.source, self._lined_up], self.edit.instruction
        answer = review(reviewer, pair, found.place, sentence, effect.described(True), measured)
        if answer is None or (
            answer and found.amount < TUNING.least_followed and found.passed is False
        ):
            return found  # Where no pixel moved, no opinion makes the effect follow.
        return found._replace(passed=answer, said=effect.described(answer))

    def see_change(self, thing: Thing) -> Finding | None:
        """Whether a thing did as it was told, if its place shows that beyond doubt."""
        seen = self._difference
        if thing.factor in self.destinations:
            return self._at_destination(thing, self.destinations[thing.factor])
        if thing.event == "comes":
            new = self._arrived(thing)
            is_done = new and thing.count in (None, len(new))
            return Finding(True, thing.done, Rect.around(new)) if is_done else None
        if not (boxes := self._boxes(thing)) or thing.event == "changes":
            return None
        own = self._cells(thing)
        if thing.event in ("goes off", "comes on"):
            is_on = thing.event == "comes on"
            is_done = seen.light_followed(seen.lamp(own, is_on)[0], is_on) >= TUNING.switched_light
        elif thing.event == "moves":
            is_done = self._arrived(thing) and seen.outline_gone(own) >= TUNING.outline_gone
        else:
            gone = [box for box in boxes if self._has_left(thing, box)]
            if thing.count and len(gone) > thing.count:
                said = f"{replace(thing, count=len(gone)).done}, and not {thing.count}"
                return Finding(False, said, Rect.around(gone))
            are_all_meant = is_plural(thing.noun) and not thing.is_one_of_several
            meant = boxes if are_all_meant else boxes[:1]
            is_done = len(gone) == thing.count if thing.count else {*meant} <= {*gone}
        return Finding(True, thing.done, seen.bounds(own)) if is_done else None

    def change_around(self, thing: Thing) -> float:
        """How much changed beside a thing that left its place, where its effects may have been.

        It is too loose to pass or fail an edit, but ranks the edits of one photograph well.
        """
        has_effects = any(each.thing == thing and each.leaves for each in self.effects)
        if not (has_effects and (own := self._cells(thing)).any()):
            return 0
        seen = self._difference
        around = seen.mask([seen.bounds(own).part(_NEARBY)]) & ~dilate(own)
        return max(0, seen.change_in(around)) / TUNING.changed_light

    @property
    def has_changed(self) -> bool:
        """Whether any part of the picture plainly changed."""
        return self._difference.has_changed

    @property
    def is_as_it_was(self) -> bool:
        """Whether the edit is the photograph itself, as far as anyone could see."""
        return bool((self._lined_up - self.source).abs().max() < TUNING.blank_range)

    def changed_faces(self) -> Iterator[Finding]:
        """Yield each face that is another's now, though none of the edit's places covers it."""
        if not self.things.keys() >= self.edit.change.keys() - {e.factor for e in self.effects}:
            return  # Such a change may be meant for any face.
        covered = [each.place for each in self.findings.values()]
        covered += [place.bounds for place in self.places.values()]
        for face in self._locate(self.source, "human face"):
            if not same_face(self.source, self.picture, self.frame, face):
                for thing in self.things.values():
                    boxes = [*self._boxes(thing), *self._arrived(thing)]
                    covered += boxes or [WHOLE]
                if not any(face.shared_with(box).area for box in covered):
                    yield Finding(False, "a face has changed that should have stayed", face)

    @cached_property
    def _difference(self) -> Difference:
        return Difference(self.source, self.picture, self.frame)

    def _at_destination(self, thing: Thing, end: Rect) -> Finding | None:
        seen, arrived, place = self._difference, self._arrived(thing), self.places[thing.factor]
        there, said = (
            seen.mask([end]),
            f"the {thing.noun} {'are' if is_plural(thing.noun) else 'is'}",
        )
        is_there = any(box.shared_with(end).area > min(box.area, end.area) / 2 for box in arrived)
        if not is_there and (arrived or seen.share_changed(there) < TUNING.changed_place / 2):
            return Finding(False, f"{said} not where you drew the box", end)
        vacated = seen.mask([place.outline]) & ~dilate(there)
        if vacated.any() and seen.outline_gone(vacated) < TUNING.outline_gone:
            return Finding(False, f"{said} still in the old place", place.outline)
        return Finding(True, f"{said} where you drew the box", end) if is_there else None

    def _in_place(self, effect: Effect) -> Finding | None:
        """Measure an effect in the place that it was given, apart from its thing."""
        if (place := self._given(effect.factor)) is None:
            return None
        seen, own = self._difference, self._cells(effect.thing)
        whole = seen.mask_of(place)
        beside = whole & ~dilate(own)
        mask = beside if beside.sum() > TUNING.min_beside * whole.sum() else whole
        return self._measure(effect, mask, place.bounds) if mask.any() else None

    def _by_thing(self, effect: Effect) -> Finding | None:
        if effect.kind == "other" or not (own := self._cells(effect.thing)).any():
            return None
        seen = self._difference
        box = seen.bounds(own)
        if effect.kind == "light":
            return self._light(effect, own)
        if effect.event != "goes":  # What is not there has no place, so only success can be seen.
            mask, match = seen.find_reflection(own, is_new=True)
            is_there = effect.kind == "reflection" and match >= TUNING.same_reflection
            return self._measure(effect, mask, seen.bounds(mask)) if is_there else None
        if inside := _INSIDE.get(effect.kind):  # The thing's own edges go from there too.
            gone = seen.outline_gone(seen.mask([box.part(inside)]))
            if gone < TUNING.outline_gone:
                return Finding(False, effect.described(False), box, gone)
            return _done_or_unsure(effect, box, gone / TUNING.emptied_part)
        if not self._photograph_has(effect):
            return None
        if effect.kind == "support":
            return self._rider(effect, own, box)
        return (self._reflection if effect.kind == "reflection" else self._shadow)(effect, own, box)

    def _measure(self, effect: Effect, mask: Planes, place: Rect) -> Finding:
        seen, thing = self._difference, effect.thing
        gone = seen.outline_gone(mask) / TUNING.outline_gone
        changed = seen.share_changed(mask) / TUNING.changed_place
        amount = {"goes": gone, "comes": changed, "changes": max(gone, changed)}[effect.event]
        if effect.kind == "light":
            lit, dimmed = (
                seen.light_followed(mask, way) / TUNING.light_followed for way in (True, False)
            )
            if effect.event == "changes":
                own = self._cells(thing)
                amount = seen.tint_followed(mask, own if own.any() else mask) / TUNING.tint_followed
                amount = amount if thing.event == "changes" else max(gone, lit, dimmed)
            elif effect.event == "goes":
                amount = max(gone, dimmed)
            elif (amount := lit) < 1 <= changed:  # A white wall cannot grow brighter.
                return _done_or_unsure(effect, place, amount)
        return Finding(amount >= 1, effect.described(amount >= 1), place, amount)

    def _light(self, effect: Effect, own: Planes) -> Finding | None:
        seen = self._difference
        lamp, ring = seen.lamp(own, is_new=effect.event == "comes")
        if not ring.any() or not self._is_lit(effect, lamp, ring):
            return None
        place = seen.bounds(own).part(LIT_AREA).shared_with(WHOLE)
        around = seen.mask([seen.bounds(own).part(_NEARBY)]) & ~dilate(own)
        masks = (mask for mask in (ring, around) if mask.any())
        return max((self._measure(effect, mask, place) for mask in masks), key=lambda f: f.amount)

    def _is_lit(self, effect: Effect, lamp: Planes, ring: Planes) -> bool:
        """A shade may throw its light on a wall far off, and leave what is beside it dark."""
        if effect.thing.event in ("goes off", "comes on"):
            return True
        outshines, fades = self._difference.glow(lamp, ring, effect.event == "comes")
        return outshines and (fades or (effect.event != "comes" and self._photograph_has(effect)))

    def _reflection(self, effect: Effect, own: Planes, box: Rect) -> Finding | None:
        seen = self._difference
        mirrors = (
            self._locate(self.source, "mirror") if self.edit.facts.get("mirror") == "yes" else ()
        )
        mask, match = seen.find_reflection(own, mirrors=seen.mask(mirrors))
        if match >= TUNING.same_reflection:
            return self._measure(effect, mask, seen.bounds(mask))
        if self._also_has(effect, "refraction"):
            return None  # The judge takes the highlights on glass for a reflection of it.
        return self._seen_to_go(effect, own, [box.part(_BELOW), *mirrors, box.part(_NEARBY)])

    def _shadow(self, effect: Effect, own: Planes, box: Rect) -> Finding | None:
        if self._also_has(effect, "light"):
            return None  # The judge takes a lamp's dark surroundings for its shadow.
        found = self._seen_to_go(effect, own, [box.part(_NEARBY)])
        if not found.passed and (left := self._difference.find_shadow(own)).any():
            return Finding(False, effect.described(False), self._difference.bounds(left))
        return found

    def _also_has(self, effect: Effect, kind: str) -> bool:
        return any(each.kind == kind and each.thing == effect.thing for each in self.effects)

    def _seen_to_go(self, effect: Effect, own: Planes, rects: Sequence[Rect]) -> Finding:
        """With no place of its own, an effect shows by the outlines that went beside its thing."""
        seen, place = self._difference, Rect.around(rects).shared_with(WHOLE)
        beside = seen.mask(rects) & ~dilate(own, _EDGE_SPREAD)
        lost = seen.outline_lost(beside) / (seen.outline_lost(own) + 1e-6)
        return _done_or_unsure(effect, place, lost / TUNING.lost_beside)

    def _rider(self, effect: Effect, own: Planes, box: Rect) -> Finding | None:
        for person in self._locate(self.source, "person"):
            is_on_it = person.shared_with(box).area > person.area / 4 and person.top < box.top
            mask = self._difference.mask([person]) & ~dilate(own)
            if is_on_it and person.bottom < box.bottom and mask.any():
                return self._measure(effect, mask, Rect.around([person, box]))
        return None

    def _photograph_has(self, effect: Effect) -> bool:
        if self.judge is None:
            return False
        asked = _QUESTIONS[effect.kind].format(effect.thing.noun)
        question = OwnQuestion({"no": "", "yes": ""}, {"yes": asked})
        (seen,) = ask(self.judge, [self.source], {"effect": question})
        return "effect" in seen and seen["effect"].value == "yes"

    def _given(self, name: str) -> Place | None:
        """The library's places are where a thing usually goes, which is too loose to measure in."""
        place = self.places.get(name)
        return place if place and place.is_given else None

    def _cells(self, thing: Thing) -> Planes:
        """Where a thing is. Of several that fit its words, it is those that changed."""
        seen = self._difference
        is_found_later = thing.event == "comes" and not self._given(thing.factor)
        boxes = self._arrived(thing) if is_found_later else self._boxes(thing)
        changed = [b for b in boxes if seen.share_changed(seen.mask([b])) > TUNING.changed_place]
        # A second box of one thing's kind is often its own reflection.
        return seen.mask((changed or boxes)[: None if changed and is_plural(thing.noun) else 1])

    def _boxes(self, thing: Thing) -> Sequence[Rect]:
        """Where the photograph has it, or others like it."""
        if place := self._given(thing.factor):
            return [place.outline]
        return self._locate(self.source, thing.words)

    def _arrived(self, thing: Thing) -> list[Rect]:
        """Where the edit has one that the photograph lacked."""
        seen, earlier = self._difference, self._locate(self.source, thing.noun)
        return [
            box
            for box in self._locate(self._lined_up, thing.noun)
            if not any(_is_same(box, each) for each in earlier)
            and seen.share_changed(seen.mask([box])) > TUNING.changed_place
        ]

    def _has_left(self, thing: Thing, box: Rect) -> bool:
        seen = self._difference
        cells = seen.mask([box])
        gone = seen.outline_gone(cells)
        is_still_found = any(_is_same(box, b) for b in self._locate(self._lined_up, thing.noun))
        if gone >= TUNING.outline_gone and not is_still_found:
            return True
        # The detector may have put one box around it and its neighbour, which is still there.
        is_in_part = (
            thing.is_one_of_several and seen.share_changed(cells) > TUNING.changed_place / 2
        )
        return is_in_part and gone < 0.5 < seen.outline_gone(cells & seen.changed)

    @cached_property
    def _lined_up(self) -> Tensor:
        return self.frame.warp_pair(self.source, self.picture, self.source.shape[:2])[1]

    @cached_property
    def _locate(self) -> Callable[[Tensor, str], Sequence[Rect]]:
        judge = self.judge
        return cache(judge.locate) if isinstance(judge, LocatingJudge) else lambda *_: ()


def _done_or_unsure(effect: Effect, place: Rect, amount: float) -> Finding:
    if amount >= 1:
        return Finding(True, effect.described(True), place, amount)
    return Finding(None, f"whether {effect.described(True)}", place, amount)


def _is_same(one: Rect, other: Rect) -> bool:
    shared = one.shared_with(other).area
    return shared > TUNING.same_box * (one.area + other.area - shared)
