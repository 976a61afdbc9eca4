"""All the scores of one edit, beside those of the do-nothing editor and the VAE alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..editing import Editor, Meter, Rows
from ..editing.masks import as_batch, resized
from ..errors import CausalError
from ..pictures import VAE, cropped_like, rgb
from ..plan import Plan
from ..report import counted
from .axioms import composition_trip, reversibility_trip, through_vae, travel
from .distance import Distance, l1
from .judge import Judge, disagreements
from .verdict import Rule, Verdict, check_count, read_for, verdicts


@dataclass(frozen=True)
class Trips:
    """How many round trips to make. Each is paid for in whole edits."""

    composition: int = 1
    reversibility: int = 1
    rows: int = 1
    """How many of the edits make them, spread evenly over the batch."""

    def chosen(self, count: int) -> list[int]:
        return np.linspace(0, count, min(self.rows, count), endpoint=False, dtype=int).tolist()

    def passes(self, editor: Editor) -> int:
        legs = composition_trip(editor, self.composition)
        legs += reversibility_trip(editor, self.reversibility)
        return len(self.chosen(len(editor.setup.rows))) * sum(leg.passes() for leg in legs)


@dataclass(frozen=True)
class Distances:
    """Mean distances from the source. The do-nothing editor's are 0 by definition."""

    score: str
    distance: str
    editor: float
    vae: float


@dataclass(frozen=True)
class Effectiveness:
    """For one factor, the share of judged pictures that show what they should."""

    factor: str
    rule: Rule
    checked: int
    editor: float | None
    do_nothing: float | None


@dataclass(frozen=True, eq=False)
class Scores:
    rows: Rows
    source: Tensor
    """One for each picture, aligned with the edited ones."""
    edited: Tensor
    trips: Trips
    passes: int
    paper_passes: int
    """What the paper's 10 rounds and 5 cycles would cost on the same rows."""
    distances: Sequence[Distances]
    effectiveness: Sequence[Effectiveness] = ()
    verdicts: Sequence[Verdict] = ()
    warnings: Sequence[str] = ()


def aligned_sources(rows: Rows, source: Tensor, edited: Tensor) -> Tensor:
    """One RGB source for each picture of the edit, cropped as the VAE cropped it."""
    if len(edited) != len(rows):
        raise CausalError(
            f"The editor made {rows}, but {counted(len(edited), 'picture')} came in as edited. "
            "Wire the decoded output of the sampler that this editor came from."
        )
    if len(source) != rows.pictures:
        raise CausalError(
            f"The editor started from {counted(rows.pictures, 'picture')}, but {len(source)} "
            "came in as the source. Wire the pictures that went into VAE Encode."
        )
    return cropped_like(rgb(source), edited)


def check_plan(plan: Plan, rows: Rows) -> None:
    """An editor covers its plan, or one picture of it."""
    covered = rows.pictures == plan.pictures or (rows.part and rows.first_picture < plan.pictures)
    if not covered or plan.variations != rows.variations:
        raise CausalError(
            f"The editor made {rows}, but the plan has {Rows.of(plan.pictures, plan.variations)}. "
            "Wire the plan of the Backdoor Set that this edit's conditioning came from."
        )


def score(
    editor: Editor,
    vae: VAE,
    source: Tensor,
    edited: Tensor,
    plan: Plan | None = None,
    judge: Judge | None = None,
    trips: Trips = Trips(),
    distances: Mapping[str, Distance] | None = None,
    mask: Tensor | None = None,
    meter: Meter | None = None,
) -> Scores:
    """Score `edited`, which `editor` made from `source`. Distances count only a mask's white."""
    rows, meter = editor.setup.rows, meter or Meter()
    warnings: list[str] = []
    if mask is not None:
        mask = cropped_like(resized(as_batch(mask, "mask"), source.shape[1:3]), edited)
        if not mask.flatten(1).any(1).all():
            warnings.append("The mask is empty, so distances are over the whole picture.")
            mask = None
    source, edited = aligned_sources(rows, source, edited), rgb(edited)

    judged: Sequence[Verdict] = ()
    effectiveness: Sequence[Effectiveness] = ()
    if plan is not None:
        check_count(plan, edited)
        check_plan(plan, rows)
    if plan is not None and judge is not None:
        before = read_for(plan, judge, source)
        judged = verdicts(plan, plan.rows, before, read_for(plan, judge, edited))
        untouched = verdicts(plan, plan.rows, before, [before[row.picture] for row in plan.rows])
        effectiveness = _effectiveness(judged, untouched)
        warnings += disagreements(before, [row.facts for row in plan.first_rows])

    spent = meter.passes
    measured = _distances(editor, vae, source, edited, trips, distances or {"L1": l1}, mask, meter)
    cost = meter.passes - spent, Trips(10, 5, trips.rows).passes(editor)
    return Scores(rows, source, edited, trips, *cost, measured, effectiveness, judged, warnings)


def _distances(
    editor: Editor,
    vae: VAE,
    source: Tensor,
    edited: Tensor,
    trips: Trips,
    distances: Mapping[str, Distance],
    mask: Tensor | None,
    meter: Meter,
) -> list[Distances]:
    everything = editor.setup.rows
    chosen = trips.chosen(len(everything))
    editor = editor.select(chosen)
    rows = editor.setup.rows
    start = rows.pick(source, "source")

    def mean(distance: Distance, rows: Rows, pictures: Tensor) -> float:
        region = None if mask is None else rows.pick(mask, "mask")
        return distance(rows.pick(source, "source"), pictures, region).mean().item()

    once = everything.pick(through_vae(source, 1, vae), "source")
    ends = {"Size of the edit": (everything, edited, once)}
    if rounds := trips.composition:
        end = travel(start, composition_trip(editor, rounds), vae, meter)
        name = f"Composition, {counted(rounds, 'round')}"
        ends[name] = rows, end, through_vae(once[chosen], rounds - 1, vae)
    if cycles := trips.reversibility:
        end = travel(edited[chosen], reversibility_trip(editor, cycles), vae, meter)
        name = f"Reversibility, {counted(cycles, 'cycle')}"
        ends[name] = rows, end, through_vae(once[chosen], 2 * cycles - 1, vae)
    return [
        Distances(name, label, mean(distance, on, end), mean(distance, on, floor))
        for name, (on, end, floor) in ends.items()
        for label, distance in distances.items()
    ]


def _effectiveness(judged: Sequence[Verdict], untouched: Sequence[Verdict]) -> list[Effectiveness]:
    def results(of: Sequence[Verdict], at: int) -> list[bool]:
        return [passed for verdict in of if (passed := verdict.checks[at].passed) is not None]

    def share(passed: list[bool]) -> float | None:
        return sum(passed) / len(passed) if passed else None

    return [
        Effectiveness(
            check.factor,
            check.rule,
            len(results(judged, at)),
            share(results(judged, at)),
            share(results(untouched, at)),
        )
        for at, check in enumerate(judged[0].checks)
    ]
