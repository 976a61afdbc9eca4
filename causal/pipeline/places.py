"""Finding where in a photograph each subject and each factor is, and the crops that hold them.

A place comes from the artist, from the detector for what is there, or from the library's relation
for what is to come. A factor that is left with none is placed by the sampler, from its own maps.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from ..errors import CausalError, MismatchError, did_you_mean
from ..graph.sentence import Sentence
from ..inference.change import reach_of
from ..judging.asked import is_a_thing
from ..models.detector import BYSTANDER
from ..models.encoding import is_light, is_plural, is_thing, owners
from ..models.pretrained import NotLoaded
from ..pictures.crops import Crop
from ..pictures.fitting import judge_view
from ..pictures.masks import shape_warnings
from ..pictures.places import WHOLE, Place, Rect, names_a_side
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.prompts import words_for
from ..planning.relations import LIT_AREA, gives_light, owner_named, relation_of, thing_named
from ..planning.request import Request
from ..text.phrasing import fold, pluralize

Detector = Callable[[Tensor, str], Sequence[Rect]]
"""From a picture and the words for a thing to its box, followed by those of others like it."""

_MASK_SIDE = 512
"""In pixels, of the masks that boxes are painted on."""
_LARGEST_USEFUL_CROP = 0.7
"""A crop with more than this share of the photograph gains too little detail."""
_MOVING = re.compile(r"(?:move|shift|slide|raise|lower|put|place) ", re.IGNORECASE)
_ALTERED = ("before", "unmoved", "on", "off")  # The old values of things that a sentence names.


def crop_subjects(
    request: Request, source: Source, detector: Detector
) -> tuple[dict[str, Crop], list[str]]:
    """Return a crop for each subject that is given or found, and warnings.

    The subject "" is the rest of the edit. A box or mask with no name belongs to the only named
    subject, if there is just one.
    """
    subjects = {fold(subject): subject for subject in request.subjects}
    named, crops, warnings = [each for each in subjects.values() if each], {}, []
    for key, where in {**request.boxes, **source.within}.items():
        subject = named[0] if not key and len(named) == 1 else subjects.get(fold(key))
        if subject is None:
            raise CausalError(_unknown_subject(key, named))
        if isinstance(where, Tensor):
            warnings += shape_warnings(where, source.size, "subject's mask")
            crops[subject] = Crop.from_mask(where, source.size)
        else:
            crops[subject] = Crop.from_box(where, source.size)
    for subject in (subject for subject in named if subject not in crops):
        found: Sequence[Rect] = ()
        problem = f"The detector does not see {subject}."
        try:
            found = detector(judge_view(source), subject)
        except NotLoaded as error:
            problem = str(error)
        if found:
            crops[subject] = Crop.from_mask(_paint(found[:1]), source.size, _paint(found[1:]))
        else:
            warnings.append(
                f"{problem} So the editor gets the whole picture. Give a box or a mask."
            )
    return crops, warnings


def _unknown_subject(key: str, named: Sequence[str]) -> str:
    if not key:
        return f"Say whom the box or mask is around, like this: {named[0]} = 400,0,1600,2000"
    return (
        f'A box or mask is given for "{key}", but no change is of that subject.'
        f"{did_you_mean(key, named)} Correct the name, or remove the box."
    )


def _paint(rects: Sequence[Rect]) -> Tensor:
    mask = torch.zeros(_MASK_SIDE, _MASK_SIDE)
    for rect in rects:
        left, top, right, bottom = (round(_MASK_SIDE * edge) for edge in rect)
        mask[top : bottom + 1, left : right + 1] = 1
    return mask


def given_places(plan: Plan, source: Source) -> tuple[dict[str, Place], list[str]]:
    """Return the places that the request and the source give, by factor, and warnings."""
    places, warnings = {}, []
    for name, where in plan.request.places_by_factor(source.places).items():
        if isinstance(where, Tensor):
            warnings += shape_warnings(where, source.size, f"mask of {name}")
        places[name] = where if isinstance(where, Place) else Place.given(name, where, source.size)
        if plan.world.graph.sentence.photograph and not places[name].is_move:
            places[name] = replace(places[name], origin="as planned")
    return places, warnings


def find_places(
    plan: Plan, sources: Sequence[Source], detector: Detector | None
) -> tuple[list[dict[str, Place]], list[str]]:
    """Return each source's places for an edit of the whole picture, and warnings."""
    if len(sources) != plan.pictures:
        raise MismatchError(
            f"The plan is for {pluralize(plan.pictures, 'picture')}, but {len(sources)} came in. "
            "Give the pictures that it was made for."
        )
    finders = [
        PlaceFinder(plan.select_pictures(slice(at, at + 1)), source, detector)
        for at, source in enumerate(sources)
    ]
    warnings = dict.fromkeys(text for finder in finders for text in finder.warnings)
    return [finder.places for finder in finders], list(warnings)


@dataclass(eq=False)
class PlaceFinder:
    """Finds one photograph's `places`. They do not depend on what its variations have drawn."""

    plan: Plan
    """For this photograph alone."""
    source: Source
    detector: Detector | None
    crops: Mapping[str, Crop] = field(default_factory=dict)
    """By subject. A factor is looked for only in its subject's crop."""

    def __post_init__(self) -> None:
        self.places, self.warnings = given_places(self.plan, self.source)
        self._graph, self._row = self.plan.world.graph, self.plan.rows[0]
        for name in self._changing:
            self._find(name)

    def crops_for(self, least_area: int) -> dict[str, Crop]:
        """Return each subject's crop, grown to hold its places.

        With no subjects, a local edit gets one crop of at least this many pixels, if that gives it
        clearly more of the model's resolution.
        """
        if self.crops:
            return {subject: self._grow(subject, crop) for subject, crop in self.crops.items()}
        placed = self.places.keys() & self._changing
        needed = {n for n in self._changing if n in self._row.change or self._may_show(n)}
        if self.plan.subjects != ("",) or not placed >= needed or self._row.free:
            return {}
        rects = [self.places[name].bounds for name in placed]
        for name in self._graph.descendants(self._row.change):
            rects += self._by_relation(name)  # It may be there, though the facts do not say so.
        crop = Crop.from_rect(Rect.around(rects), self.source.size, least_area)
        return (
            {"": crop} if Rect.of(crop.box, self.source.size).area <= _LARGEST_USEFUL_CROP else {}
        )

    @cached_property
    def _changing(self) -> list[str]:
        """The factors that may change. What is removed comes before what takes its place."""
        names = self._graph.ordered({*self._row.change, *self._row.drawn})
        return sorted(names, key=lambda n: (n not in self._row.change, not self._words_now(n)))

    def _find(self, name: str) -> Place | None:
        if name not in self.places and not is_light(self.plan, name):
            if rects := self._by_detector(name):
                around = self._surroundings(name, rects)
                self.places[name] = Place((*rects, *around), None, "by the detector", len(around))
            elif self._may_show(name) and (rects := self._by_relation(name) or self._vacated(name)):
                self.places[name] = Place(tuple(rects), origin="by the library")
        return self.places.get(name)

    def _by_detector(self, name: str) -> list[Rect]:
        """Locate what is there now. Shadows and reflections are found from their owners instead."""
        words, subject = self._words(name), self._graph.subjects[name]
        if (relation := relation_of(words)) and not relation.anchor:
            return []
        if is_thing(self.plan, name):
            is_ruled_out = name in self._row.facts and not self._words_now(name)
            return [] if is_ruled_out else self._detect(words, subject)
        is_altered = self._row.facts.get(name) in _ALTERED and self._words_now(name)
        is_named = is_a_thing(words) or (self._graph.sentence and is_altered)
        if not (is_named and name in self._row.change):
            return []
        if self._is_moved(name):  # "To the left" is then where it goes, and does not pick it out.
            return self._detect(thing_named(words), "", is_several=False)
        return self._detect(owner_named(words), subject)

    def _is_moved(self, name: str) -> bool:
        instruction = self._graph.factors[name].instructions.get(self._row.change[name], "")
        is_said = isinstance(instruction, Sentence)
        return self._row.change[name] == "moved" or (
            not is_said and bool(_MOVING.match(instruction))
        )

    def _surroundings(self, name: str, rects: Sequence[Rect]) -> list[Rect]:
        """Return where else a change may show: anywhere for a move, and around a lamp."""
        if is_thing(self.plan, name):
            return []
        if self._is_moved(name):
            return [WHOLE]
        is_a_lamp = gives_light(owner_named(self._words(name)))
        return [rect.part(LIT_AREA).shared_with(WHOLE) for rect in rects if is_a_lamp]

    def _by_relation(self, name: str) -> list[Rect]:
        """Return where the library puts it, such as an umbrella above each person."""
        if not (relation := relation_of(self._words(name))) or relation.shares is None:
            return []
        if relation.anchor:
            is_several = is_plural(name) or is_plural(self._words(name))
            anchors = self._detect(relation.anchor, self._graph.subjects[name], is_several)
        else:
            things = (cause for cause in owners(self.plan, name) if is_thing(self.plan, cause))
            anchors = [r for place in filter(None, map(self._find, things)) for r in place.rects]
        rects = (anchor.part(relation.shares).shared_with(WHOLE) for anchor in anchors)
        return [rect for rect in rects if rect.area]

    def _vacated(self, name: str) -> list[Rect]:
        """For a new thing, return the place of the one that the same change removes."""
        gone = (n for n in self._row.change if not words_for(self._graph, self._row.change, n))
        places = [self.places[n] for n in gone if n in self.places and name in self._row.change]
        return [*places[0].rects] if len(places) == 1 and is_thing(self.plan, name) else []

    def _detect(self, words: str, subject: str, is_several: bool | None = None) -> list[Rect]:
        """Return the detector's boxes that lie inside this subject's crop."""
        if subject and words == "person":
            words, is_several = subject, False
        try:
            found: Sequence[Rect] = self.detector(self._view, words) if self.detector else ()
        except NotLoaded as error:
            self.warnings.append(f"{error} Until then, the model's own maps place each change.")
            self.detector, found = None, ()
        crop = self.crops.get(subject)
        frame = Rect.of(crop.box, self.source.size) if crop else WHOLE
        inside = [rect for rect in found if rect.shared_with(frame).area > rect.area / 2]
        if not (is_plural(words) if is_several is None else is_several):
            return inside[:1]
        least = BYSTANDER * max((r.area for r in inside), default=0) if names_a_side(words) else 0
        return [rect for rect in inside if rect.area >= least]

    def _grow(self, subject: str, crop: Crop) -> Crop:
        """Grow a crop to hold its places. A box that was drawn grows only for a move."""
        frame, size = Rect.of(crop.box, self.source.size), (_MASK_SIDE, _MASK_SIDE)
        names = (n for n in self._changing if self._graph.subjects[n] == subject)
        rects = (rect for name in names if name in self.places for rect in self.places[name].rects)
        beyond = tuple(r for r in rects if not math.isclose(r.shared_with(frame).area, r.area))
        if crop.reach is None and any(place.is_move for place in self.places.values()):
            return Crop(Rect.around([frame, *beyond]).in_pixels(self.source.size))
        if crop.reach is None or not beyond:
            return crop
        own = Place((frame,), crop.reach).coverage(size)
        grown = Crop.from_mask(own.maximum(Place(beyond).coverage(size)), self.source.size)
        return replace(grown, subject=crop.subject)

    def _may_show(self, name: str) -> bool:
        """Whether the factor is known to be in the picture, or some variation asks for it."""
        is_asked = any(words_for(self._graph, row.expected, name) for row in self.plan.rows)
        return bool(self._words_now(name)) or is_asked or name in self._implied

    @cached_property
    def _implied(self) -> set[str]:
        """What must be there though nobody states it, such as a thing's shadow."""
        facts = self._row.facts
        reach = reach_of(self.plan.world.with_values(facts), facts, self._row.change)
        return reach.surely_there - facts.keys()

    def _words_now(self, name: str) -> str:
        return words_for(self._graph, self._row.facts, name)

    def _words(self, name: str) -> str:
        """Return the words for what is there now, or else for what may be."""
        factor = self._graph.factors[name]
        return self._words_now(name) or next(filter(None, map(factor.words, factor.values)), "")

    @cached_property
    def _view(self) -> Tensor:
        return judge_view(self.source)
