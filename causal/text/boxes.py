"""Boxes as people type them: `x0,y0,x1,y1`, with whom each is around if there are several."""

import re
from collections.abc import Iterable, Mapping

from ..errors import CausalError
from .phrasing import excerpt
from .spelling import fold, visible

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels of the upright picture. The last two are just outside."""

_NUMBER = r"\s*(-?\d{1,9}(?:\.\d+)?)\s*"
_BOX = re.compile(r"\s*[(\[]?" + r"[,;\s]".join([_NUMBER] * 4) + r"[)\]]?\s*")


def split_subject(text: str) -> tuple[str, str]:
    """`the dog = 0,0,9,9` gives both sides. With no `=`, the subject is empty."""
    subject, _, rest = visible(text).rpartition("=")
    return fold(subject.strip(' "“”')), rest.strip()


def read_box(text: str) -> Box | None:
    """None unless it is four numbers."""
    if not (found := _BOX.fullmatch(text[:200])):
        return None
    left, top, right, bottom = (round(float(number)) for number in found.groups())
    return left, top, right, bottom


def read_boxes(lines: Iterable[str]) -> dict[str, Box]:
    boxes = {}
    for subject, text in map(split_subject, filter(str.strip, lines)):
        if (box := read_box(text)) is None:
            raise CausalError(
                f'Box: "{excerpt(text)}" is not four numbers. Write x0,y0,x1,y1 in pixels, such as '
                "400,0,1600,2000, or name whom it is around: the dog = 400,0,1600,2000"
            )
        boxes[subject] = box
    return boxes


def box_text(box: Box) -> str:
    return ",".join(map(str, box))


def boxes_text(boxes: Mapping[str, Box]) -> str:
    return "\n".join(f"{whom} = " * bool(whom) + box_text(box) for whom, box in boxes.items())
