"""Measuring edited pictures against their sources and their plan, whatever made them.

Composition and reversibility (Monteiro et al. 2023) are round trips that should change nothing.
Every edit in a trip takes the last one's result, with a fresh seed.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product, repeat, starmap
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..editing.interface import (
    Costed,
    Editor,
    HasFloor,
    as_one_batch,
    passes_made,
    run_editor,
    sources_of,
)
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import CausalError
from ..inference import ImpossibleFacts
from ..judging.asked import ChangeWords
from ..judging.checker import Checker
from ..judging.judge import Judge
from ..judging.questions import find_disputes
from ..judging.stray import find_stray, stay_masks
from ..judging.verdict import Verdict, make_verdict
from ..pictures.batch_index import BatchIndex
from ..pictures.colour import to_rgb
from ..pictures.masks import masked_mean
from ..pictures.registration import AffineTransform, aligned
from ..pictures.tensors import Pictures, resize_pictures, scaled_size
from ..planning.plan import Plan
from ..text.phrasing import pluralize
from .rates import PlanBounds
from .scores import DRIFT_TRIM, Distances, Drift, Scores

_SIZE = "Size of the edit"
_FIRST_ATTEMPT = 1_000_000  # far from those of retries, so that no trip shares an edit's seed
_DRIFT_SIDE = 256  # pixels along the longer side

_Trip = list[Sequence[PlannedEdit]]  # each leg has an edit for every picture that makes the trip
_Aligned = tuple[Tensor, Tensor, Tensor | None]  # a source, its edit and the mask


class Distance(Protocol):
    """A measure of how far apart two pictures are."""

    def __call__(self, a: Tensor, b: Tensor, mask: Tensor | None = None, /) -> Tensor:
        """One number for each pair of pictures, over the white of the mask if there is one."""


def l1(a: Tensor, b: Tensor, mask: Tensor | None = None) -> Tensor:
    """The mean absolute difference on a 0 to 255 scale."""
    return masked_mean(255 * (a - b).abs().mean(-1), mask)


@dataclass(frozen=True)
class RoundTrips:
    """How many round trips to make. Each is paid for in whole edits."""

    composition: int = 1  # null edits in a row
    reversibility: int = 1  # cycles of an edit there and one back
    rows: int = 1  # how many of the edits make them, spread evenly over the batch

    def __post_init__(self) -> None:
        if min(self.composition, self.reversibility) < 0 or self.rows < 1:
            raise CausalError("Round trips need 0 or more rounds and cycles, and 1 or more edits.")

    def chosen(self, count: int) -> list[int]:
        """The positions of the edits that make the trips, in a batch of `count`."""
        return np.linspace(0, count, min(self.rows, count), endpoint=False, dtype=int).tolist()

    def legs(self, edits: Sequence[PlannedEdit]) -> tuple[_Trip, _Trip]:
        """The composition trip, and the reversibility trip after its first edit, which is made."""
        null, back = [edit.null() for edit in edits], [edit.reverse() for edit in edits]
        return [null] * self.composition, ([edits, back] * self.reversibility)[1:]

    def forecast(self, editor: Editor, edits: Sequence[PlannedEdit]) -> int:
        """The most model passes that the trips take, or 0 if the editor does not count them."""
        composition, reversibility = self.legs([edits[at] for at in self.chosen(len(edits))])
        legs = composition + reversibility
        return sum(map(editor.forecast, legs)) if isinstance(editor, Costed) else 0


@dataclass(frozen=True, eq=False)
class Shard:
    """Some edits to score, with their sources. Masks are by picture and variation."""

    edits: Sequence[PlannedEdit]
    sources: Mapping[int, Tensor]  # RGB, by picture number
    masks: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """White on what should stay. Distances count only that."""
    notes: Sequence[str] = ()
    stays: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """Where a model says that nothing should change, for edits that have no mask."""
    frame: AffineTransform | None = None
    """Where the sources lie in all the edits, if that is known, as it is after compositing."""

    @classmethod
    def of(cls, edits: Sequence[PlannedEdit], sources: Pictures, mask: Pictures | None) -> "Shard":
        """Pair every variation with its source. Give one mask in all, per picture or per edit."""
        by_number = dict(zip(picture_numbers(edits), sources, strict=True))
        if mask is None:
            return cls(edits, by_number)
        if not all(each.any() for each in mask):
            note = "The mask is empty, so distances are over the whole picture."
            return cls(edits, by_number, notes=[note])
        index = BatchIndex.of(len(sources), len(edits) // len(sources))
        pairs = zip(edits, index.pick(torch.arange(len(mask)), "mask").tolist(), strict=True)
        return cls(edits, by_number, {(e.picture, e.variation): mask[at] for e, at in pairs})

    def align(self, pictures: Pictures) -> Iterator[_Aligned]:
        """Yield each edit's source, picture and mask, cropped and scaled to their common view."""
        for edit, picture in zip(self.edits, pictures, strict=True):
            mask = self.masks.get((edit.picture, edit.variation))
            source, picture, mask = aligned(self.sources[edit.picture], picture, mask, self.frame)
            if mask is not None and not mask.any():
                raise CausalError(
                    "The editor cropped away all of the mask's white. Paint further in."
                )
            yield source, picture, mask


@dataclass(frozen=True, eq=False)
class Scorer:
    """Computes the scores of shards. Without a plan and a judge, it measures only distances."""

    plan: Plan | None = None
    judge: Judge | None = None
    distances: Mapping[str, Distance] = field(default_factory=lambda: {"L1": l1})

    def measure(
        self,
        shard: Shard,
        edited: Pictures,
        floor: Pictures | None = None,
        judged: Sequence[Verdict] = (),
    ) -> Scores:
        """Score pictures that are already made, with no round trips.

        `floor` is what a VAE alone makes of each edit's source. `judged` has any verdicts in hand.
        """
        plan, edits, drifts, sizes = self.plan, shard.edits, [], list[Distances]()
        floors = repeat(None) if floor is None else shard.align(floor)
        for pair, edit, by_vae in zip(shard.align(edited), edits, floors, strict=False):
            source, picture, mask = pair
            drift = _estimate_drift(source, picture) if mask is None else l1(*pair)
            drifts.append(Drift(edit.picture, edit.variation, float(drift), mask is not None))
            sizes += self._samples(_SIZE, pair, by_vae)
        sizes += starmap(Distances, product(("Composition", "Reversibility"), self.distances))
        sources, masks = list(shard.sources.values()), {**shard.stays, **shard.masks}
        scores = Scores(sizes, drift=drifts, notes=shard.notes, source=sources, edited=edited)
        if plan is None:
            return scores
        if self.judge is None:
            return replace(scores, notes=[*shard.notes, *_stray_notes(plan, shard, edited, masks)])
        checker = Checker(plan, self.judge, shard.sources, masks=masks)
        before, facts = checker.before, {edit.picture: edit.facts for edit in edits}
        scores = replace(
            scores,
            verdicts=judged or checker(edits, edited),
            untouched=[make_verdict(plan, e, before[e.picture], before[e.picture]) for e in edits],
            disputes=[d for at in facts for d in find_disputes(at, before[at], facts[at])],
        )
        try:
            rates = self._bounds.compare(edits, [verdict.seen for verdict in scores.verdicts])
        except ImpossibleFacts as error:
            return replace(scores, notes=[*shard.notes, str(error)])
        return replace(scores, rates=rates)

    def with_trips(self, editor: Editor, shard: Shard, edited: Tensor, trips: RoundTrips) -> Scores:
        """Score pictures that `editor` made, and send some of them on round trips through it."""
        chosen, passes_before = trips.chosen(len(edited)), passes_made(editor)
        some = replace(shard, edits=[shard.edits[at] for at in chosen])
        sources, found = sources_of(some.edits, shard.sources), list[Distances]()
        nulls, returns = trips.legs(some.edits)
        rounds, cycles = trips.composition, trips.reversibility
        for name, start, legs, decodings in (
            (f"Composition, {pluralize(rounds, 'round')}", sources, nulls, rounds),
            (f"Reversibility, {pluralize(cycles, 'cycle')}", edited[chosen], returns, 2 * cycles),
        ):
            if legs:
                ends = some.align(_travel(editor, start, legs))
                vae_ends = _through_vae(editor, sources, decodings)
                vae_pairs = repeat(None) if vae_ends is None else some.align(vae_ends)
                for pair, by_vae in zip(ends, vae_pairs, strict=False):
                    found += self._samples(name, pair, by_vae)
        passes = passes_made(editor) - passes_before
        if self.plan is not None and self.judge is not None and not shard.masks:
            shard = replace(shard, stays=stay_masks(editor, shard.edits))
        once = _through_vae(editor, torch.stack(list(shard.sources.values())), 1)
        floors = {} if once is None else dict(zip(shard.sources, once, strict=True))
        floor = [floors[edit.picture] for edit in shard.edits] if floors else None
        scores = self.measure(shard, edited, floor)
        return replace(
            scores,
            samples=[*(each for each in scores.samples if each.score == _SIZE), *found],
            tripped=len(chosen) if found else 0,
            passes=passes,
            paper_passes=RoundTrips(10, 5, trips.rows).forecast(editor, shard.edits),
        )

    def _samples(self, score: str, pair: _Aligned, by_vae: _Aligned | None) -> Iterator[Distances]:
        """Each distance of one picture from its source, beside what the VAE alone makes of that."""
        for name, distance in self.distances.items():
            vae = None if by_vae is None else distance(*by_vae).item()
            yield Distances(score, name, distance(*pair).item(), vae, count=1)

    @cached_property
    def _bounds(self) -> PlanBounds:
        assert self.plan is not None
        return PlanBounds(self.plan)


def _stray_notes(
    plan: Plan, shard: Shard, edited: Pictures, masks: Mapping[tuple[int, int], Tensor]
) -> Iterator[str]:
    """With no judge there is no verdict, but the check that needs no model still warns."""
    for edit, picture in zip(shard.edits, edited, strict=True):
        source, stays = shard.sources[edit.picture], masks.get((edit.picture, edit.variation))
        asked = ChangeWords.of(plan.world.graph, edit)
        stray = find_stray(source, to_rgb(picture), stays, asked, frame=shard.frame)
        if not stray.passed:
            yield f"In edit {edit.label}, {stray}."


def _travel(editor: Editor, pictures: Tensor, trip: _Trip) -> Tensor:
    for attempt, leg in enumerate(trip, _FIRST_ATTEMPT):
        edits = [edit.for_attempt(attempt) for edit in leg]
        pictures = as_one_batch(run_editor(editor, pictures, edits, attempt))
    return pictures


def _through_vae(editor: Editor, pictures: Tensor, times: int) -> Tensor | None:
    """The pictures after so many trips through the editor's VAE alone, if it has one."""
    if not isinstance(editor, HasFloor):
        return None
    for _ in range(times):
        pictures = editor.floor(pictures)
    return pictures


def _estimate_drift(source: Tensor, edited: Tensor) -> float:
    """The L1 of what should have stayed, for aligned batches of one that have no mask.

    The edit's colours are mapped onto the source's, which undoes a change of light, and the worst
    pixels are left out.
    """
    size = scaled_size(source.shape[1:3], min(1, _DRIFT_SIDE / max(source.shape[1:3])))
    old, new = (resize_pictures(p, size, "area").flatten(0, 2).double() for p in (source, edited))
    terms, kept = F.pad(new, (0, 1), value=1), torch.arange(len(new))
    for _ in range(3):  # Least trimmed squares. From edit to source, so that a blank fits badly.
        colour_map = torch.linalg.lstsq(terms[kept], old[kept], rcond=1e-6, driver="gelsd")
        errors = (terms @ colour_map.solution - old).abs().mean(1)
        kept = errors.argsort(stable=True)[: math.ceil((1 - DRIFT_TRIM) * len(errors))]
    return 255 * errors[kept].mean().item()
