"""Giving each factor of a plan its place in a photograph, and choosing the crop that holds them.

A place comes from the artist, from the detector for what is there, or from the library's relation
for what is to come. A factor that is left with none is placed by the sampler, from its own maps.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor

from ..errors import MismatchError
from ..inference.change import reach_of
from ..judging.asked import is_a_thing
from ..models.detector import BYSTANDER, names_a_side
from ..models.encoding import is_light, is_plural, is_thing, owners
from ..models.pretrained import NotLoaded
from ..pictures.crops import Crop
from ..pictures.fitting import judge_view
from ..pictures.masks import shape_warnings
from ..pictures.places import WHOLE, Place, Rect
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.prompts import words_for
from ..planning.relations import LIT_AREA, gives_light, relation_of, thing_named
from ..text.phrasing import join_and, pluralize
from .subjects import MASK_SIDE, Finder

BY_THE_DETECTOR, BY_THE_LIBRARY = "by the detector", "by the library"
WORTH_CROPPING = 0.7
"""A crop that has more than this share of the photograph gains too little detail."""
_MOVING = re.compile(r"(?:move|shift|slide|raise|lower|put|place) ", re.IGNORECASE)
_PROPERTY = re.compile(r"^the (?:colou?r|size|shape) (?:of )?(?=the )|['’]s .*", re.IGNORECASE)


def given_places(plan: Plan, source: Source) -> tuple[dict[str, Place], list[str]]:
    """The request's and the source's own, by their factors' proper names, and warnings."""
    places, warnings = {}, []
    for name, where in plan.request.places_by_factor(source.places).items():
        if isinstance(where, Tensor):
            warnings += shape_warnings(where, source.size, f"mask of {name}")
        places[name] = where if isinstance(where, Place) else Place.given(name, where, source.size)
    return places, warnings


def places_of(
    plan: Plan, sources: Sequence[Source], find: Finder | None
) -> tuple[list[dict[str, Place]], list[str]]:
    """Each source's places, for an edit of whole pictures, and warnings."""
    if len(sources) != plan.pictures:
        raise MismatchError(
            f"The plan is for {pluralize(plan.pictures, 'picture')}, but {len(sources)} came in. "
            "Give the pictures that it was made for."
        )
    each = [
        Placer(plan.select_pictures(slice(n, n + 1)), one, find) for n, one in enumerate(sources)
    ]
    warnings = dict.fromkeys(text for placer in each for text in placer.warnings)
    return [placer.places for placer in each], list(warnings)


def unused_places(plan: Plan, source: Source) -> list[str]:
    """The warning for an editor other than our sampler, which takes no mask."""
    names = join_and(given_places(plan, source)[0])
    advice = "Only our own sampler takes places. To limit this editor, give a box to edit within."
    return [f"The place of {names} is not used. {advice}"] if names else []


@dataclass(eq=False)
class Placer:
    """For one photograph. Its places do not depend on what its variations have drawn."""

    plan: Plan
    """Of this photograph alone."""
    source: Source
    find: Finder | None
    """With None, nothing is detected."""
    crops: Mapping[str, Crop] = field(default_factory=dict)
    """By subject. A factor is looked for only in its subject's."""

    def __post_init__(self) -> None:
        self.places, self.warnings = given_places(self.plan, self.source)
        self._graph, self._row = self.plan.world.graph, self.plan.rows[0]
        for name in self._changing:
            self._settle(name)

    def crops_for(self, least_area: int) -> dict[str, Crop]:
        """Each subject's, grown to hold its places. With none, one around a local edit, if that
        gives it more of the model's pixels. It has at least this area."""
        if self.crops:
            return {subject: self._grown(subject, crop) for subject, crop in self.crops.items()}
        placed = self.places.keys() & self._changing
        needed = {n for n in self._changing if n in self._row.change or self._may_show(n)}
        if self.plan.subjects != ("",) or not placed >= needed:
            return {}
        rects = [self.places[name].bounds for name in placed]
        # A consequence that the facts do not settle may be there all the same.
        rects += [
            r for name in self._graph.descendants(self._row.change) for r in self._related(name)
        ]
        crop = Crop.from_rect(Rect.around(rects), self.source.size, least_area)
        is_small = Rect.of(crop.box, self.source.size).area <= WORTH_CROPPING
        return {"": crop} if is_small and not self._row.free else {}

    @cached_property
    def _changing(self) -> tuple[str, ...]:
        """Those that some variation may change. What is to go comes before what takes its place."""
        names = self._graph.ordered({*self._row.change, *self._row.drawn})
        return tuple(
            sorted(names, key=lambda name: (name not in self._row.change, not self._now(name)))
        )

    def _settle(self, name: str) -> Place | None:
        if name not in self.places and not is_light(self.plan, name):
            if rects := self._detected(name):
                around = self._surroundings(name, rects)
                self.places[name] = Place((*rects, *around), None, BY_THE_DETECTOR, len(around))
            elif self._may_show(name) and (rects := self._related(name) or self._replaced(name)):
                self.places[name] = Place(tuple(rects), origin=BY_THE_LIBRARY)
        return self.places.get(name)

    def _detected(self, name: str) -> list[Rect]:
        """What is there now. Shadows and reflections are found from their owners instead."""
        words, now, subject = self._words(name), self._now(name), self._graph.subjects[name]
        relation = relation_of(words)
        if relation and not relation.anchor:
            return []
        if is_thing(self.plan, name):
            is_ruled_out = name in self._row.facts and not now
            return [] if is_ruled_out else self._seen(words, subject)
        if not (is_a_thing(words) and name in self._row.change):
            return []
        if self._moves(name):  # "To the left" is then where it goes, and does not pick it out.
            return self._seen(thing_named(words), "", is_several=False)
        return self._seen(_PROPERTY.sub("", words), subject)

    def _moves(self, name: str) -> bool:
        said = self._graph.factors[name].instructions.get(self._row.change[name], "")
        return bool(_MOVING.match(said))

    def _surroundings(self, name: str, rects: Sequence[Rect]) -> list[Rect]:
        """Where else the change of something that stays may show."""
        if is_thing(self.plan, name):
            return []
        if self._moves(name):
            return [WHOLE]
        is_a_lamp = gives_light(_PROPERTY.sub("", self._words(name)))
        return [rect.part(LIT_AREA).shared_with(WHOLE) for rect in rects if is_a_lamp]

    def _related(self, name: str) -> list[Rect]:
        if not (relation := relation_of(self._words(name))) or relation.shares is None:
            return []
        if relation.anchor:
            is_several = is_plural(name) or is_plural(self._words(name))
            anchors = self._seen(relation.anchor, self._graph.subjects[name], is_several)
        else:
            things = (cause for cause in owners(self.plan, name) if is_thing(self.plan, cause))
            anchors = [r for place in filter(None, map(self._settle, things)) for r in place.rects]
        rects = (anchor.part(relation.shares).shared_with(WHOLE) for anchor in anchors)
        return [rect for rect in rects if rect.area]

    def _replaced(self, name: str) -> list[Rect]:
        """A new thing takes the place of the one that the same change removes."""
        gone = (n for n in self._row.change if not words_for(self._graph, self._row.change, n))
        places = [self.places[n] for n in gone if n in self.places and name in self._row.change]
        return [*places[0].rects] if len(places) == 1 and is_thing(self.plan, name) else []

    def _seen(self, words: str, subject: str, is_several: bool | None = None) -> list[Rect]:
        """The detector's boxes inside this subject's crop."""
        if subject and words == "person":
            words, is_several = subject, False
        try:
            found: Sequence[Rect] = self.find(self._view, words) if self.find else ()
        except NotLoaded as error:
            self.warnings.append(f"{error} Until then, the model's own maps place each change.")
            self.find, found = None, ()
        crop = self.crops.get(subject)
        frame = Rect.of(crop.box, self.source.size) if crop else WHOLE
        inside = [rect for rect in found if rect.shared_with(frame).area > rect.area / 2]
        if not (is_plural(words) if is_several is None else is_several):
            return inside[:1]
        largest = max((rect.area for rect in inside), default=0)
        return [
            rect for rect in inside if not names_a_side(words) or rect.area >= BYSTANDER * largest
        ]

    def _grown(self, subject: str, crop: Crop) -> Crop:
        """A box that the artist drew stays as it is."""
        frame, size = Rect.of(crop.box, self.source.size), (MASK_SIDE, MASK_SIDE)
        if crop.reach is None or not (beyond := [*self._beyond(subject, frame)]):
            return crop
        parts = Place((frame,), crop.reach).coverage(size), Place((*beyond,)).coverage(size)
        return Crop.from_mask(parts[0].maximum(parts[1]), self.source.size)

    def _beyond(self, subject: str, frame: Rect) -> Iterator[Rect]:
        own = (name for name in self._changing if self._graph.subjects[name] == subject)
        for rect in (
            rect for name in own if name in self.places for rect in self.places[name].rects
        ):
            if not math.isclose(rect.shared_with(frame).area, rect.area):
                yield rect

    def _may_show(self, name: str) -> bool:
        """Whether it is known to be there, or may be asked for."""
        is_asked = any(words_for(self._graph, row.expected, name) for row in self.plan.rows)
        return bool(self._now(name)) or is_asked or name in self._surely_there

    @cached_property
    def _surely_there(self) -> set[str]:
        """Such as a thing's shadow, which nobody states."""
        facts = self._row.facts
        brought = reach_of(self.plan.world.with_values(facts), facts, self._row.change).surely_there
        return brought - facts.keys()

    def _now(self, name: str) -> str:
        return words_for(self._graph, self._row.facts, name)

    def _words(self, name: str) -> str:
        """Of what is there now, or else of what may be."""
        factor = self._graph.factors[name]
        return self._now(name) or next(filter(None, map(factor.words, factor.values)), "")

    @cached_property
    def _view(self) -> Tensor:
        return judge_view(self.source)
