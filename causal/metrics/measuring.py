"""Measuring edited pictures against their sources and their plan, whatever made them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from statistics import fmean

import torch
from torch import Tensor

from ..editing.interface import Editor, HasFloor, passes_made, sources_of
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import CausalError
from ..inference import ImpossibleFacts
from ..judging.asked import Asked
from ..judging.checker import Checker
from ..judging.judge import Judge
from ..judging.questions import find_disputes
from ..judging.stray import find_stray, where_to_stay
from ..judging.verdict import Verdict, verdicts
from ..pictures.alignment import aligned
from ..pictures.batch_index import BatchIndex
from ..pictures.tensors import Pictures, rgb
from ..planning.plan import Plan
from ..text.phrasing import counted
from .distance import Distance, Trips, composition_trip, drift, l1, reversibility_trip, travel
from .rates import PlanBounds
from .scores import Distances, Drift, Scores

SIZE = "Size of the edit"


@dataclass(frozen=True, eq=False)
class Shard:
    """Some edits, with what they started from."""

    edits: Sequence[PlannedEdit]
    sources: Mapping[int, Tensor]
    """RGB, by picture number."""
    masks: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """By picture and variation. Distances count only the white, which is what should stay."""
    notes: Sequence[str] = ()
    stays: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """Where a model says that nothing should change, for edits that have no mask."""

    @classmethod
    def of(cls, edits: Sequence[PlannedEdit], sources: Pictures, mask: Pictures | None) -> "Shard":
        """Every variation of each source. There is one mask in all, a picture or an edit."""
        shard = cls(edits, dict(zip(picture_numbers(edits), sources, strict=True)))
        if mask is None:
            return shard
        if not all(each.any() for each in mask):
            return replace(
                shard, notes=["The mask is empty, so distances are over the whole picture."]
            )
        index = BatchIndex.of(len(sources), len(edits) // len(sources))
        pairs = zip(edits, index.pick(torch.arange(len(mask)), "mask").tolist(), strict=True)
        return replace(shard, masks={(e.picture, e.variation): mask[at] for e, at in pairs})

    def beside(self, edit: PlannedEdit, picture: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The edit's source, this picture and the mask, aligned."""
        mask = self.masks.get((edit.picture, edit.variation))
        source, picture, mask = aligned(self.sources[edit.picture], picture, mask)
        if mask is not None and not mask.any():
            raise CausalError("The editor cropped away all of the mask's white. Paint further in.")
        return source, picture, mask


@dataclass(frozen=True, eq=False)
class Scorer:
    """Without a plan and a judge, it measures distances alone."""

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

        `floor` is what a VAE alone makes of each edit's source. `judged` has the verdicts, if
        the pictures already have them.
        """
        edits, untried = shard.edits, product(("Composition", "Reversibility"), self.distances)
        drifts, sizes = [], []
        for edit, picture in zip(edits, edited, strict=True):
            source, picture, mask = shard.beside(edit, picture)
            value = drift(source, picture, mask)
            drifts.append(Drift(edit.picture, edit.variation, value, mask is not None))
            sizes.append(self._measured(source, picture, mask))
        scores = Scores(
            [*self._distances(SIZE, sizes, shard, floor), *(Distances(*each) for each in untried)],
            drift=drifts,
            notes=shard.notes,
            source=list(shard.sources.values()),
            edited=edited,
        )
        if (checker := self._checker(shard)) is None:
            strays = self._strays(self.plan, shard, edited) if self.plan else ()
            return replace(scores, notes=[*scores.notes, *strays])
        before, facts = checker.before, {edit.picture: edit.facts for edit in edits}
        scores = replace(
            scores,
            verdicts=judged or checker(edits, edited),
            untouched=verdicts(checker.plan, edits, before, [before[e.picture] for e in edits]),
            disputes=[d for at in facts for d in find_disputes(at, before[at], facts[at])],
        )
        try:
            rates = self._bounds.compare(edits, [verdict.seen for verdict in scores.verdicts])
        except ImpossibleFacts as error:
            return replace(scores, notes=[*scores.notes, str(error)])
        return replace(scores, rates=rates)

    def with_trips(self, editor: Editor, shard: Shard, edited: Tensor, trips: Trips) -> Scores:
        """Score pictures that `editor` made, and send some of them on round trips through it."""
        chosen, start = trips.chosen(len(edited)), passes_made(editor)
        some = replace(shard, edits=[shard.edits[at] for at in chosen])
        sources, found = sources_of(some.edits, shard.sources), []
        if rounds := trips.composition:
            end = travel(editor, sources, composition_trip(some.edits, rounds))
            name = f"Composition, {counted(rounds, 'round')}"
            found += self._distances(
                name, self._of_each(some, end), some, _floor(editor, sources, rounds)
            )
        if cycles := trips.reversibility:
            end = travel(editor, edited[chosen], reversibility_trip(some.edits, cycles))
            name = f"Reversibility, {counted(cycles, 'cycle')}"
            found += self._distances(
                name, self._of_each(some, end), some, _floor(editor, sources, 2 * cycles)
            )
        passes = passes_made(editor) - start
        if self.plan is not None and self.judge is not None and not shard.masks:
            shard = replace(shard, stays=where_to_stay(editor, shard.edits))
        once = _floor(editor, torch.stack(list(shard.sources.values())), 1)
        floors = {} if once is None else dict(zip(shard.sources, once, strict=True))
        floor = [floors[edit.picture] for edit in shard.edits] if floors else None
        scores = self.measure(shard, edited, floor)
        return replace(
            scores,
            distances=[*(each for each in scores.distances if each.score == SIZE), *found],
            tripped=len(chosen) if found else 0,
            passes=passes,
            paper_passes=Trips(10, 5, trips.rows).forecast(editor, shard.edits),
        )

    def _checker(self, shard: Shard) -> Checker | None:
        if self.plan is None or self.judge is None:
            return None
        return Checker(self.plan, self.judge, shard.sources, masks={**shard.stays, **shard.masks})

    def _strays(self, plan: Plan, shard: Shard, edited: Pictures) -> Iterator[str]:
        """With no judge there is no verdict, but the check that needs no weights still warns."""
        masks = {**shard.stays, **shard.masks}
        for edit, picture in zip(shard.edits, edited, strict=True):
            source, stays = shard.sources[edit.picture], masks.get((edit.picture, edit.variation))
            stray = find_stray(source, rgb(picture), stays, Asked.of(plan.world.graph, edit))
            yield from () if stray.passed else [f"In edit {edit.label}, {stray}."]

    def _measured(self, source: Tensor, picture: Tensor, mask: Tensor | None) -> list[float]:
        return [distance(source, picture, mask).item() for distance in self.distances.values()]

    def _of_each(self, shard: Shard, pictures: Pictures) -> list[list[float]]:
        pairs = zip(shard.edits, pictures, strict=True)
        return [self._measured(*shard.beside(*pair)) for pair in pairs]

    def _distances(
        self, score: str, found: Sequence[Sequence[float]], shard: Shard, floor: Pictures | None
    ) -> list[Distances]:
        """`found` has each picture's distances."""
        floors = [] if floor is None else self._of_each(shard, floor)

        def mean(rows: Sequence[Sequence[float]], at: int) -> float | None:
            return fmean(row[at] for row in rows) if rows else None

        return [
            Distances(score, label, mean(found, at), mean(floors, at), len(found))
            for at, label in enumerate(self.distances)
        ]

    @cached_property
    def _bounds(self) -> PlanBounds:
        assert self.plan is not None
        return PlanBounds(self.plan)


def _floor(editor: Editor, pictures: Tensor, times: int) -> Tensor | None:
    """After so many trips through an editor's VAE alone; None for an editor that has none."""
    if not isinstance(editor, HasFloor):
        return None
    for _ in range(times):
        pictures = editor.floor(pictures)
    return pictures
