"""Where each subject is in a photograph, and one result from the edits of all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError, did_you_mean
from ..models.detector import Detection
from ..models.pretrained import NotLoaded
from ..pictures.compositing import Composite
from ..pictures.crops import Crop
from ..pictures.fitting import view_of
from ..pictures.masks import shape_warnings
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.request import Request
from ..soundness.judging.verdict import Verdict
from ..text.spelling import fold
from .result import EditResult

Finder = Callable[[Tensor, str], Sequence[Detection]]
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
            crops[subject] = Crop.around(where, source.size)
        else:
            crops[subject] = Crop.exactly(where, source.size)
    for subject in (subject for subject in named if subject not in crops):
        try:
            found, problem = find(view_of(source), subject), f"The detector does not see {subject}."
        except NotLoaded as error:
            found, problem = [], str(error)
        if found:
            own, others = (_painted(each) for each in (found[:1], found[1:]))
            crops[subject] = Crop.around(own, source.size, others)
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


def _painted(boxes: Sequence[Detection]) -> Tensor:
    mask = torch.zeros(MASK_SIDE, MASK_SIDE)
    for left, top, right, bottom in (tuple(round(MASK_SIDE * x) for x in box) for box in boxes):
        mask[top : bottom + 1, left : right + 1] = 1
    return mask


class Assembly:
    """One variation of a photograph, as its subjects' edits are put into it one by one."""

    def __init__(self, source: Source, crops: dict[str, Crop]) -> None:
        self.source, self.crops = source, crops
        self.whole = Composite(source.pixels.copy(), np.zeros(source.size, np.uint8))
        self.parts: list[EditResult] = []

    def crop(self, subject: str) -> Crop:
        return self.crops.get(subject) or Crop((0, 0, *self.source.size[::-1]))

    def seen_by(self, subject: str) -> Source:
        return self.crop(subject).of(replace(self.source, pixels=self.whole.pixels))

    def add(self, subject: str, part: EditResult) -> None:
        crop = self.crop(subject)
        crop.paste(Composite(part.pixels, part.changed), self.whole)
        attempts = [replace(a, verdict=self._placed(a.verdict, crop)) for a in part.attempts]
        self.parts.append(replace(part, attempts=attempts))

    def result(self, plan: Plan, edit: PlannedEdit) -> EditResult:
        """Its attempts are those of the part that did worst, with the others' checks and passes."""
        worst = max(self.parts, key=lambda p: (p.verdict and p.verdict.demerits, len(p.attempts)))
        others = [part for part in self.parts if part is not worst]
        verdicts = [part.verdict for part in others if part.verdict]
        attempts = [replace(a, verdict=_joined(a.verdict, verdicts, edit)) for a in worst.attempts]
        passes = attempts[0].passes + sum(part.passes for part in others)
        failed = {name for part in self.parts for name in part.edit.expected.keys() - part.facts}
        return replace(
            worst,
            pixels=self.whole.pixels,
            changed=self.whole.changed,
            facts={name: value for name, value in edit.expected.items() if name not in failed},
            plan=plan,
            edit=edit,
            attempts=[replace(attempts[0], passes=passes), *attempts[1:]],
            regions=" ".join(filter(None, (part.regions for part in self.parts))),
            boxes={subject: crop.box for subject, crop in self.crops.items()},
        )

    def _placed(self, verdict: Verdict | None, crop: Crop) -> Verdict | None:
        if verdict is None or verdict.stray is None:
            return verdict
        heat = crop.placed(verdict.stray.heat, self.source.size)
        return replace(verdict, stray=replace(verdict.stray, heat=heat, own=None))


def _joined(own: Verdict | None, others: Sequence[Verdict], edit: PlannedEdit) -> Verdict | None:
    if own is None:
        return None
    verdicts = [own, *others]
    strays = [verdict.stray for verdict in verdicts if verdict.stray]
    return Verdict(
        edit,
        tuple(check for verdict in verdicts for check in verdict.checks),
        {name: reading for verdict in verdicts for name, reading in verdict.seen.items()},
        max(strays, key=lambda stray: stray.excess, default=None),
    )
