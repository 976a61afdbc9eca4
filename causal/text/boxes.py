"""Boxes and places as people type them: `x0,y0,x1,y1`, or `the dog = mask 2; cat = 0,0,9,9`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import CausalError
from .phrasing import excerpt, fold, strip_invisible

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels of the upright picture. Right and bottom are exclusive."""


class Move(NamedTuple):
    """Where the artist has put a thing, and where it was, unless it is new."""

    start: Box | None
    end: Box


_TO = re.compile(r"\bto\b|->|→", re.IGNORECASE)
_NUMBER = r"\s*(-?\d{1,9}(?:\.\d+)?)\s*"
_BOX = re.compile(r"\s*[(\[]?" + r"[,;\s]".join([_NUMBER] * 4) + r"[)\]]?\s*")
_MASK = re.compile(r"mask ?(\d{1,3})?", re.IGNORECASE)
# A semicolon separates places, unless it stands between a box's numbers.
_SEPARATOR = re.compile(r"[\r\n]|;(?!\s*-?[\d.]+\s*(?:[;)\]\r\n]|$))")


def split_subject(text: str) -> tuple[str, str]:
    """Split `The Dog = 0,0,9,9` into its folded name and the rest. With no `=`, the name is ""."""
    subject, _, rest = strip_invisible(text).rpartition("=")
    return fold(subject.strip(' "“”')), rest.strip()


def read_box(text: str) -> Box | None:
    """Parse four numbers as a box, or return None."""
    if not (found := _BOX.fullmatch(text[:200])):
        return None
    left, top, right, bottom = (round(float(number)) for number in found.groups())
    return left, top, right, bottom


def read_place(text: str) -> Box | Move | None:
    """Parse a box, a move such as `0,0,9,9 to 20,0,29,9`, or `to 20,0,29,9` for a new thing."""
    *before, last = _TO.split(text, maxsplit=1)
    start, end = read_box("".join(before)), read_box(last)
    if not (before and end):
        return end
    return Move(start, end) if start or not before[0].strip() else None


def box_text(box: Box | Move) -> str:
    """Format a box or a move as `read_place` reads it."""
    if isinstance(box, Move):
        return f"{box_text(box.start) if box.start else ''} to {box_text(box.end)}".lstrip()
    return ",".join(map(str, box))


def read_boxes(lines: Iterable[str]) -> dict[str, Box]:
    """Parse a box from each line, by the name of its subject, which may be ""."""
    boxes = {}
    for subject, text in map(split_subject, filter(str.strip, lines)):
        if (box := read_box(text)) is None:
            raise CausalError(
                f'Box: "{excerpt(text)}" is not four numbers. Write x0,y0,x1,y1 in pixels, such as '
                "400,0,1600,2000, or name whom it is around: the dog = 400,0,1600,2000"
            )
        boxes[subject] = box
    return boxes


def read_places(text: str, masks: Sequence[Any] = ()) -> dict[str, Any]:
    """Parse `dog = 0,0,9,9; cat = mask 2` into a box or one of `masks` for each name.

    A mask that is None has nothing painted on it. A lone mask that is not named gets the name "".
    """
    places: dict[str, Any] = {}
    painted = {number: mask for number, mask in enumerate(masks, 1) if mask is not None}
    unused = set(painted)
    for name, where in map(split_subject, filter(str.strip, _SEPARATOR.split(text))):
        named = _MASK.fullmatch(where)
        number = int(named[1] or 1) if named else 0
        places[name] = painted.get(number) if named else read_place(where)
        unused.discard(number)
        if places[name] is None and named:
            raise CausalError(f"Place: nothing is painted on {where}. Paint it, and wire it in.")
        if places[name] is None:
            raise CausalError(
                f'Place: "{excerpt(where)}" is neither four numbers nor mask. Write a name and '
                "x0,y0,x1,y1 in pixels, as in: umbrella = 40,10,200,90"
            )
    if unused and len(masks) > 1:
        first = min(unused)
        raise CausalError(f"Place: say whose mask {first} is, as in: dog = mask {first}")
    return places | ({"": masks[0]} if unused else {})


def places_text(places: Mapping[str, Box]) -> str:
    """Write boxes by name, as `read_places` reads them."""
    return "; ".join(f"{name} = {box_text(box)}" for name, box in places.items())


def rename_places(text: str, rename: Callable[[str], str | None]) -> str:
    """Rewrite the names in a text of places. A place whose new name is None is dropped."""
    pairs = map(split_subject, filter(str.strip, _SEPARATOR.split(text)))
    named = ((name and rename(name), where) for name, where in pairs)
    return "; ".join(f"{name} = " * bool(name) + where for name, where in named if name is not None)
