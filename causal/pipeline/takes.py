"""What the loop asks of an editor, what comes back, and how that is composited and judged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..editing.diffusion import Settings
from ..editing.planned_edit import PlannedEdit, noise_indices
from ..errors import AlignmentError
from ..judging.asked import ChangeWords
from ..judging.checker import Checker
from ..judging.effects import expected_change
from ..judging.judge import Judge
from ..judging.review import Reviewer
from ..judging.stray import find_stray
from ..judging.verdict import Verdict
from ..pictures.compositing import Composite, composite_edit
from ..pictures.crops import Crop
from ..pictures.fitting import judge_view
from ..pictures.grades import regrade
from ..pictures.places import Place
from ..pictures.registration import is_small
from ..pictures.source import Source, fingerprint
from ..planning.plan import Plan
from ..text.phrasing import join_and
from .result import EditResult
from .retry import Attempt

_REFUSED = "The editor's picture lines up with no part of the photograph, so it is not used."


@dataclass(frozen=True, eq=False)
class SourceBatch:
    """Photographs of one size, or one subject's crop, as the editor and the judge get them."""

    plan: Plan
    """For these sources, and for this subject alone."""
    sources: Mapping[int, Source]
    """By key."""
    subject: str
    judge: Judge | None
    composites: bool
    keep_regions: dict[tuple[int, int], Tensor] = field(default_factory=dict)
    """By picture and variation, where the editor has said that nothing should change."""
    reviewer: Reviewer | None = None

    @property
    def area(self) -> int:
        """The pixels of one source."""
        return math.prod(next(iter(self.sources.values())).size)

    @cached_property
    def views(self) -> dict[int, Tensor]:
        """Each source as the judge sees it."""
        return {key: judge_view(source) for key, source in self.sources.items()}

    @cached_property
    def fingerprints(self) -> dict[int, str]:
        """A digest of each source's pixels, for cache keys."""
        return {key: fingerprint(source.pixels) for key, source in self.sources.items()}

    @cached_property
    def noise_indices(self) -> dict[str, int]:
        """By label, how many earlier variations ask the same. Only those need other noise."""
        labels = (row.label for row in self.plan.rows)
        return dict(zip(labels, noise_indices(self.plan.rows), strict=True))

    @property
    def needs_regions(self) -> bool:
        """Whether the pictures are too small to check unless the editor says where edits belong."""
        return self.judge is not None and is_small(next(iter(self.views.values())))

    def check(self, takes: Sequence["Take"]) -> Sequence[Verdict | None]:
        """Judge takes of these sources, as the artist would get them."""
        if self._checker is None or not takes:
            return [None] * len(takes)
        for take in takes:
            if (region := take.output.keep_region) is not None and not take.request.repair:
                self.keep_regions[take.row.picture, take.row.variation] = region
        return self._checker([take.row for take in takes], (take.view() for take in takes))

    @cached_property
    def _checker(self) -> Checker | None:
        if self.judge is None:
            return None
        places = {key: places_of(source) for key, source in self.sources.items()}
        return Checker(
            self.plan, self.judge, self.views, None, self.keep_regions, places, self.reviewer
        )


def places_of(source: Source) -> dict[str, Place]:
    """Return a source's places by factor, once an editor has prepared it."""
    return {name: place for name, place in source.places.items() if isinstance(place, Place)}


class Repair(NamedTuple):
    """How a request goes on from an earlier result."""

    first: "EditRequest"
    """The request that began that result, which has its photograph and its plan."""
    best: Composite
    crop: Crop
    """The part of it that the editor gets."""


@dataclass(frozen=True, eq=False)
class EditRequest:
    """One picture that the editor is to make."""

    batch: SourceBatch
    row: PlannedEdit
    """As planned."""
    attempt: Attempt
    edit: PlannedEdit
    """The row with this attempt's seed, strength step and instruction."""
    repair: Repair | None = None

    @property
    def first(self) -> "EditRequest":
        """The request whose photograph and plan the outcome is held to."""
        return self.repair.first if self.repair else self

    @property
    def source(self) -> Source:
        """The photograph, or the crop of it, to edit."""
        return self.batch.sources[self.row.picture]


@dataclass(frozen=True, eq=False)
class EditOutput:
    """An editor's answer to one request. Only the picture is required."""

    picture: Tensor
    """Height x width x 3 in sRGB, of any size."""
    vae_round_trip: Tensor | None = None
    """What the editor makes of the source with no edit. It tells the VAE's losses from changes."""
    keep_region: Tensor | None = None
    """White where the edit should have changed nothing."""
    passes: int = 0
    settings: Settings | None = None
    regions: str = ""
    """A sentence on what placed each change."""
    warnings: Sequence[str] = ()


@dataclass(eq=False)
class Take:
    """An editor's output on its way to becoming a result."""

    request: EditRequest
    output: EditOutput
    verdict: Verdict | None = None

    @property
    def row(self) -> PlannedEdit:
        """The whole edit as planned, of which a repair makes only a part."""
        return self.request.first.row

    @cached_property
    def composite(self) -> Composite:
        """The output put back into its photograph. The judge and the result share this one."""
        if (repair := self.request.repair) is None:
            return self._composite_alone()
        best = repair.best
        whole = best._replace(pixels=best.pixels.copy(), changed=best.changed.copy())
        own, name = self._composite_alone(), f"Repair: {join_and(self.request.attempt.repaired)}"
        added = (e._replace(name=name, is_repair=True) for e in repair.crop.paste(own, whole))
        return whole._replace(layers=(*best.layers, *added), warnings=best.warnings + own.warnings)

    def _composite_alone(self) -> Composite:
        source, output = self.request.source, self.output
        if not self.request.batch.composites:
            everywhere = np.full(output.picture.shape[:2], 255, np.uint8)
            return Composite(output.picture.numpy(), everywhere)
        try:
            plan = self.request.batch.plan
            expected = expected_change(plan.world.graph, self.request.row, places_of(source))
            grade = look.grade if (look := plan.request.shared_look) else None
            picture, is_wide = regrade(source, output.picture, grade, expected.is_wide)
            hints = expected._replace(is_wide=is_wide)._asdict()
            return composite_edit(source, picture, output.vae_round_trip, **hints)
        except AlignmentError:  # The other edits must not be lost with it, and a retry may mend it.
            nowhere = np.zeros(source.size, np.uint8)
            return Composite(source.pixels, nowhere, (_REFUSED,), is_refused=True)

    def view(self) -> Tensor:
        """Return the composite as the judge sees it."""
        return judge_view(Source(self.composite.pixels, self.request.source.metadata))

    def to_result(self, attempts: Sequence[Attempt], kept: int) -> EditResult:
        """Return the result for which this take, the attempt at position `kept`, was chosen."""
        row, batch, composite = self.row, self.request.first.batch, self.composite
        failed = {check.factor for check in self.verdict.failures} if self.verdict else ()
        warnings = [*self.output.warnings, *dict.fromkeys(composite.warnings)]
        if batch.composites and not self.verdict and composite.changed.any():
            # With no judge there is no verdict, but the check that needs no weights still warns.
            stray = find_stray(batch.views[row.picture], self.view(), asked=self._asked)
            warnings += [] if stray.passed else [f"In variation {row.variation + 1}, {stray}."]
        if composite.is_refused:
            warnings.append(f"Variation {row.variation + 1} is not edited. {_REFUSED}")
        return EditResult(
            composite.pixels,
            self.request.source.metadata.after(composite.changed),
            facts={name: value for name, value in row.expected.items() if name not in failed},
            layers=composite.layers,
            changed=composite.changed,
            plan=batch.plan,
            edit=row,
            attempts=attempts,
            kept=kept,
            settings=self.output.settings,
            regions=self.output.regions,
            repairs=composite.repairs,
            source_warnings=warnings,
        )

    @property
    def _asked(self) -> ChangeWords:
        return ChangeWords.of(self.request.first.batch.plan.world.graph, self.row)
