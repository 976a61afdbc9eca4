"""One result from the edits of all of a photograph's subjects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..editing.planned_edit import PlannedEdit
from ..judging.verdict import Verdict
from ..pictures.compositing import Composite
from ..pictures.crops import Crop
from ..pictures.source import Source
from ..planning.plan import Plan
from .result import EditResult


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
            metadata=self.source.metadata.after(self.whole.changed),
            changed=self.whole.changed,
            facts={name: value for name, value in edit.expected.items() if name not in failed},
            plan=plan,
            edit=edit,
            attempts=[replace(attempts[0], passes=passes), *attempts[1:]],
            regions=" ".join(filter(None, (part.regions for part in self.parts))),
            repairs=[text for part in self.parts for text in part.repairs],
            boxes={subject: crop.box for subject, crop in self.crops.items()},
        )

    def _placed(self, verdict: Verdict | None, crop: Crop) -> Verdict | None:
        if verdict is None or verdict.stray is None:
            return verdict
        heat = crop.uncrop_map(verdict.stray.heat, self.source.size)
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
