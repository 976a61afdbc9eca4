"""Where each subject is in a photograph."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..errors import CausalError, did_you_mean
from ..models.pretrained import NotLoaded
from ..pictures.crops import Crop
from ..pictures.fitting import judge_view
from ..pictures.masks import shape_warnings
from ..pictures.places import Rect
from ..pictures.source import Source
from ..planning.request import Request
from ..text.phrasing import fold

Finder = Callable[[Tensor, str], Sequence[Rect]]
"""From a picture and words for a subject to its box, and then those of the others like it."""
MASK_SIDE = 512


def locate(request: Request, source: Source, find: Finder) -> tuple[dict[str, Crop], list[str]]:
    """A crop for each subject that can be placed, and warnings. "" is the rest of the edit.

    A box or mask with no name is that of the only subject, if there is just one.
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
        try:
            found, problem = (
                find(judge_view(source), subject),
                f"The detector does not see {subject}.",
            )
        except NotLoaded as error:
            found, problem = [], str(error)
        if found:
            own, others = (_painted(each) for each in (found[:1], found[1:]))
            crops[subject] = Crop.from_mask(own, source.size, others)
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


def _painted(boxes: Sequence[Rect]) -> Tensor:
    mask = torch.zeros(MASK_SIDE, MASK_SIDE)
    for left, top, right, bottom in (tuple(round(MASK_SIDE * x) for x in box) for box in boxes):
        mask[top : bottom + 1, left : right + 1] = 1
    return mask
