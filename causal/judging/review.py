"""A planner as a judge: it is shown one place before and after, with what was measured there."""

import re
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from ..errors import CausalError
from ..pictures.places import Rect
from ..pictures.tensors import to_uint8
from ..planning.chat import without_thoughts

_REQUEST = """\
The left half of this picture is part of a photograph, and the right half is the same part after \
an edit.

The edit: {sentence}
Our pixel measurements, which may be wrong: {measured}

Is this true of the right half: {claim}? Look only at that. Reply with one word: yes, no or unsure.\
"""
_CONTEXT = (-0.3, -0.3, 1.3, 1.3)  # what is shown, in boxes of the place
_HALF_SIDE = 448  # pixels
_GAP = 8  # pixels between the halves
_ANSWER = re.compile(r"\W*(?:answer\W*)?(yes|no)\b", re.I)


class Reviewer(Protocol):
    """A vision-language model, such as a planner."""

    def write(self, request: str, picture: Image.Image) -> str:
        """Return its reply to a request about a picture, or raise a `CausalError`."""


def review(
    reviewer: Reviewer, pair: list[Tensor], place: Rect, sentence: str, claim: str, measured: str
) -> bool | None:
    """Ask whether a claim holds in one place of a lined-up pair. None if there is no clear answer.

    A reviewer that fails costs nothing but its opinion.
    """
    left, top, right, bottom = place.part(_CONTEXT).in_pixels(pair[0].shape[:2])
    crops = (Image.fromarray(to_uint8(each[top:bottom, left:right])) for each in pair)
    before, after = (np.array(ImageOps.contain(crop, (_HALF_SIDE,) * 2)) for crop in crops)
    gap = np.full((len(before), _GAP, 3), 255, np.uint8)
    request = _REQUEST.format(sentence=sentence, claim=claim, measured=measured)
    try:
        reply = reviewer.write(request, Image.fromarray(np.hstack([before, gap, after])))
    except CausalError:
        return None
    answer = _ANSWER.match(without_thoughts(reply))
    return answer[1].lower() == "yes" if answer else None
