"""The one path from photographs to finished photographs.

    source -> read facts -> plan -> place, crop, fit -> editor -> composite -> judge -> result
                                                          ^-------- retry -------'

Nodes, the command line, workers and `causal.edit` only convert its inputs and outputs.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from typing import Any

from torch import Tensor

from ..editing.cache import Cache
from ..editing.diffusion import Meter, Settings
from ..editing.interface import Editor, grouped, passes_by_picture, run_editor
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import CausalError
from ..graph import Facts
from ..judging.judge import Judge
from ..models.detector import find_subject
from ..models.model import Model
from ..pictures.crops import Crop
from ..pictures.inputs import as_sources, with_regions
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.request import Request
from .again import read_requests
from .assembly import Assembly
from .editors import ready_function, ready_sampler
from .facts import plan_sources
from .finishing import Finisher
from .options import Options
from .placing import Placer, unused_places
from .result import EditResult, Result
from .retry import Retrier, WorkingEdit
from .sampler import check_words
from .subjects import Finder
from .task import Task, joint_plan

BLURRED_SIZE = 10
"""Times a miniature's area. A larger picture is probably a photograph, given to it by mistake."""


def edit(
    model: Model | Editor,
    plan: Plan | Request,
    pictures: Any,
    settings: Settings | None = None,
    *,
    keep: Tensor | None = None,
    within: Any = None,
    places: Any = None,
    judge: Judge | None = None,
    meter: Meter | None = None,
    **options: Any,
) -> Result:
    """Edit pictures of any size as planned, with our sampler on a model or with any function.

    `pictures` is a file's path, a batch, an earlier result, or a list of them. `options` are the
    fields of `Options`. A judge reads the facts that are left out, and has failures retried.
    `within` is where to edit: a box of x0, y0, x1, y1, a mask, or a dict of those by subject.
    `places` is where factors show, or are to show: a dict of boxes or masks by factor.
    """
    sources = as_sources(pictures.edits if isinstance(pictures, Result) else pictures, keep)
    sources = with_regions(sources, within=within, places=places)
    chosen = Options(settings=settings, **options)
    return Result(list(edit_sources(model, plan, sources, chosen, judge, meter=meter)))


def edit_sources(
    model: Model | Editor,
    plan: Plan | Request,
    sources: Sequence[Source],
    options: Options,
    judge: Judge | None = None,
    *,
    meter: Meter | None = None,
    cache: Cache | None = None,
    find: Finder = find_subject,
    only: int | None = None,
) -> Iterator[EditResult]:
    """Yield each edit as it is finished, picture by picture. None is held once it is yielded.

    `cache` belongs to this model. `only` is the number of the one edit to make, counted from 1.
    """
    if not isinstance(model, Model):
        if not callable(model):
            raise CausalError(
                "Give a model from load_model, or a function of (pictures, edits, attempt)."
            )
        options.check_for_a_function()
    plan, seen = plan_sources(plan, sources, judge, find=find)
    plan, requests, unmatched = read_requests(options.again, plan)
    warnings, wanted = [*_plan_warnings(model, plan), *unmatched], tuple(range(plan.variations))
    tasks = [
        Task(source, seen[at], plan.select_pictures(slice(at, at + 1)), wanted, plan, warnings)
        for at, source in enumerate(sources)
    ]
    label = None if only is None else plan.row_by_number(only).label
    run = _Run(model, options, judge, meter or Meter(), requests, label)
    tasks = [_placed(model, task, find) for task in tasks]
    for _, alike in groupby(tasks, lambda task: task.source.pixels.shape):
        yield from run.tasks(list(alike), cache)


def plan_alone(
    model: Model,
    request: Request,
    source: Source,
    judge: Judge | None,
    finished: Mapping[int, Facts],
) -> Task:
    """One source of a folder. `finished` has the draws of the variations that it already has."""
    plan, (seen,) = plan_sources(request, [source], judge, finished)
    wanted = tuple(each for each in range(plan.variations) if each not in finished)
    task = Task(source, seen, plan, wanted, plan, _plan_warnings(model, plan))
    return _placed(model, task, find_subject)


def edit_tasks(
    model: Model, tasks: Sequence[Task], options: Options, judge: Judge | None, meter: Meter
) -> Iterator[EditResult]:
    """Sources with different keys. Each gets the edits that it would get alone, in any order."""
    run = _Run(model, options, judge, meter, {})
    for alike in grouped(tasks, (task.kind for task in tasks)):
        yield from run.tasks(alike, None)


@dataclass(frozen=True)
class _Run:
    """Who edits and judges, and how."""

    model: Model | Editor
    options: Options
    judge: Judge | None
    meter: Meter
    requests: Mapping[str, list[str]]
    only: str | None = None
    """The label of the one edit to make. The others still shape the work, so a cache fits."""

    def tasks(self, tasks: Sequence[Task], cache: Cache | None) -> Iterator[EditResult]:
        """Tasks of one kind. Whole pictures share batches, and crops differ in size."""
        by_key, wanted = {task.key: task for task in tasks}, tasks[0].wanted
        if tasks[0].plan.subjects == ("",) and not any(task.seen.crops for task in tasks):
            results = self(joint_plan(tasks), [task.source for task in tasks], wanted, cache)
        else:
            results = chain.from_iterable(
                self.by_subject(task.plan, task.source, task.seen.crops, wanted, cache)
                for task in tasks
            )
        return map(lambda result: by_key[result.edit.picture].told(result), results)  # noqa: C417

    def __call__(
        self, plan: Plan, sources: Sequence[Source], wanted: Sequence[int], cache: Cache | None
    ) -> Iterator[EditResult]:
        """The `wanted` variations of sources of one size."""
        rows = [r for r in plan.rows if r.variation in wanted and self.only in (None, r.label)]
        if not rows:
            return
        if isinstance(self.model, Model):
            asked = self.model, plan, sources, self.options, self.meter
            ready = ready_sampler(*asked, cache, is_whole=self.only is None)
        else:
            ready = ready_function(self.model, plan, sources, cache)
        keys, warnings = picture_numbers(plan.rows), list(_size_warnings(self.model, sources[0]))
        unedited = {} if ready.unedited is None else dict(zip(keys, ready.unedited, strict=True))
        by_key = dict(zip(keys, sources, strict=True))
        finisher = Finisher(plan, by_key, self.judge, ready.editor, unedited)

        def make(edits: Sequence[PlannedEdit], attempt: int) -> list[Tensor]:
            pictures = ready.pictures[[keys.index(edit.picture) for edit in edits]]
            return run_editor(ready.call, pictures, edits, attempt)

        def finished(draft: WorkingEdit) -> EditResult:
            result = finisher.result(draft)
            return replace(
                result,
                settings=ready.settings,
                regions=ready.regional.get(draft.edit.request, ""),
                source_warnings=[*warnings, *result.source_warnings],
            )

        retrier = Retrier(plan, make, finisher.check, partial(passes_by_picture, ready.editor))
        for first in range(0, len(rows), ready.rows_at_once):
            some = rows[first : first + ready.rows_at_once]
            drafts = retrier.best(some, self.options.retries if ready.can_change else 0)
            for draft in (draft for draft in drafts if draft.edit.label in self.requests):
                retrier.again(draft, self.requests[draft.edit.label])
            yield from map(finished, drafts)

    def by_subject(
        self,
        plan: Plan,
        source: Source,
        crops: dict[str, Crop],
        wanted: Sequence[int],
        cache: Cache | None,
    ) -> Iterator[EditResult]:
        """Each subject is edited in its crop of what the edits before it have made."""
        parts = {subject: plan.select_subject(subject) for subject in plan.subjects}
        first, *others = parts
        start = [crops[first].of(source) if first in crops else source]
        for part in self(parts[first], start, wanted, cache):
            assembly, variation = Assembly(source, crops), part.edit.variation
            assembly.add(first, part)
            for subject in others:
                if (row := parts[subject].rows[variation]).expected != row.facts:
                    seen = [assembly.seen_by(subject)]
                    assembly.add(subject, *self(parts[subject], seen, [variation], None))
            yield assembly.result(plan, plan.rows[variation])


def _placed(model: Model | Editor, task: Task, find: Finder) -> Task:
    """With its source's places, and the crops that hold them.

    A miniature's words mean only what it was taught, and it knows its things at only one size. So
    the detector is not asked, and the picture is not cropped.
    """
    seen = task.seen
    if not isinstance(model, Model):
        unused = unused_places(task.plan, task.source)
        return replace(task, seen=seen._replace(warnings=[*seen.warnings, *unused]))
    placer = Placer(task.plan, task.source, None if model.is_miniature else find, seen.crops)
    crops = seen.crops if model.is_miniature else placer.crops_for(model.side**2)
    seen = seen._replace(crops=crops, warnings=[*seen.warnings, *placer.warnings])
    return replace(task, source=replace(task.source, places=placer.places), seen=seen)


def _plan_warnings(model: Model | Editor, plan: Plan) -> list[str]:
    unread = check_words(plan, model.knows) if isinstance(model, Model) else []
    return [*(each.text for each in plan.report().warnings), *unread]


def _size_warnings(model: Model | Editor, source: Source) -> Iterator[str]:
    side = model.side if isinstance(model, Model) and model.knows else math.inf
    if math.prod(source.size) > BLURRED_SIZE * side**2:
        yield (
            f"The picture is edited at {side} px, this miniature's size, so what is new in it is "
            "blurred. For photographs, use an SDXL checkpoint."
        )
