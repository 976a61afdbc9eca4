"""The one path from photographs to finished photographs.

    source -> read facts -> plan -> crop, fit -> editor -> composite -> judge -> result
                                                   ^-------- retry -------'

Nodes, the command line, workers and `causal.edit` only convert its inputs and outputs.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from ..editing.cache import Cache
from ..editing.diffusion import Meter, Settings
from ..editing.interface import Editor, passes_made, run_editor
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import CausalError
from ..graph import Facts
from ..models.detector import find_subject
from ..models.model import Model
from ..pictures.compositing import Composite
from ..pictures.crops import Crop
from ..pictures.fitting import keep_warnings, put_back, view_of
from ..pictures.inputs import as_sources, pointed_at
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.request import Request
from ..soundness.judging.asked import Asked
from ..soundness.judging.checker import Checker
from ..soundness.judging.judge import Judge
from ..soundness.judging.stray import find_stray
from ..soundness.judging.verdict import Verdict
from .again import read_requests
from .editors import ReadyEditor, ready_function, ready_sampler
from .facts import plan_sources
from .options import Options
from .result import EditResult, Result
from .retry import Retrier, WorkingEdit
from .sampler import check_words
from .subjects import Assembly, Finder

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
    judge: Judge | None = None,
    meter: Meter | None = None,
    **options: Any,
) -> Result:
    """Edit pictures of any size as planned, with our sampler on a model or with any function.

    `pictures` is a file's path, a batch, an earlier result, or a list of them. `options` are the
    fields of `Options`. A judge reads the facts that are left out, and has failures retried.
    `within` is where to edit: a box of x0, y0, x1, y1, a mask, or a dict of those by subject.
    """
    sources = as_sources(pictures.edits if isinstance(pictures, Result) else pictures, keep)
    sources = sources if within is None else pointed_at(sources, within)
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
    finished: Mapping[int, Facts] | None = None,
    find: Finder = find_subject,
) -> Iterator[EditResult]:
    """Yield each edit as it is finished, picture by picture. None is held once it is yielded.

    `cache` belongs to this model. When a run resumes one source, `finished` has what was drawn
    for the variations that it made before, which are not made again.
    """
    if not isinstance(model, Model):
        if not callable(model):
            raise CausalError(
                "Give a model from load_model, or a function of (pictures, edits, attempt)."
            )
        options.check_for_a_function()
    plan, seen = plan_sources(plan, sources, judge, finished, find)
    requests, unmatched = read_requests(options.again, plan.rows)
    keys, of_plan = picture_numbers(plan.rows), [*_plan_warnings(model, plan), *unmatched]
    run = _Run(model, options, judge, meter or Meter(), requests)
    wanted = [each for each in range(plan.variations) if each not in (finished or {})]

    def told(result: EditResult) -> EditResult:
        at = keys.index(result.edit.picture)
        own = [*seen[at].warnings, *keep_warnings(sources[at]), *result.source_warnings]
        read = seen[at].facts
        return replace(result, plan=plan, read=read, source_warnings=own, plan_warnings=of_plan)

    if plan.subjects == ("",) and not any(each.crops for each in seen):
        for same_size in _runs_of_one_size(sources):
            yield from map(
                told, run(plan.of_pictures(same_size), sources[same_size], wanted, cache)
            )
        return
    for at, source in enumerate(sources):
        alone = plan.of_pictures(slice(at, at + 1))
        yield from map(told, run.by_subject(alone, source, seen[at].crops, wanted, cache))


@dataclass(frozen=True)
class _Run:
    """Who edits and judges, and how."""

    model: Model | Editor
    options: Options
    judge: Judge | None
    meter: Meter
    requests: Mapping[str, list[str]]

    def __call__(
        self, plan: Plan, sources: Sequence[Source], wanted: Sequence[int], cache: Cache | None
    ) -> Iterator[EditResult]:
        """The `wanted` variations of sources of one size."""
        if isinstance(self.model, Model):
            ready = ready_sampler(self.model, plan, sources, self.options, self.meter, cache)
        else:
            ready = ready_function(self.model, plan, sources, cache)
        keys, checker = picture_numbers(plan.rows), None
        if self.judge is not None:
            views = dict(zip(keys, map(view_of, sources), strict=True))
            checker = Checker(plan, self.judge, views, ready.editor)
        job = _Job(
            plan, ready, keys, sources, checker, list(_size_warnings(self.model, sources[0]))
        )
        rows = [row for row in plan.rows if row.variation in wanted]
        for first in range(0, len(rows), ready.rows_at_once):
            some = rows[first : first + ready.rows_at_once]
            yield from map(job.result, job.drafts(some, self.options, self.requests))

    def by_subject(
        self,
        plan: Plan,
        source: Source,
        crops: dict[str, Crop],
        wanted: Sequence[int],
        cache: Cache | None,
    ) -> Iterator[EditResult]:
        """Each subject is edited in its crop of what the edits before it have made."""
        parts = {subject: plan.of_subject(subject) for subject in plan.subjects}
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


@dataclass(frozen=True)
class _Job:
    """Sources of one size, and the editor that is ready for them."""

    plan: Plan
    ready: ReadyEditor
    keys: Sequence[int]
    sources: Sequence[Source]
    checker: Checker | None
    warnings: Sequence[str]

    def drafts(
        self, edits: Sequence[PlannedEdit], options: Options, requests: Mapping[str, list[str]]
    ) -> list[WorkingEdit]:
        passes = partial(passes_made, self.ready.editor)
        retrier = Retrier(self._make, self.checker and self._check, passes)
        drafts = retrier.best(edits, options.retries if self.ready.can_change else 0)
        for draft in (draft for draft in drafts if draft.edit.label in requests):
            retrier.again(draft, requests[draft.edit.label])
        return drafts

    def result(self, draft: WorkingEdit) -> EditResult:
        edit, kept = draft.edit, draft.attempts[draft.kept]
        pixels, changed = self._composite(edit, draft.picture)
        failed = {check.factor for check in kept.verdict.failures} if kept.verdict else ()
        regions, at = self.ready.found.regional, self.keys.index(edit.picture)
        return EditResult(
            pixels,
            replace(self.sources[at].metadata, is_edited=True),
            facts={name: value for name, value in edit.expected.items() if name not in failed},
            changed=changed,
            plan=self.plan,
            edit=edit,
            attempts=draft.attempts,
            kept=draft.kept,
            settings=self.ready.settings,
            regions=regions.get((edit.picture, edit.variation, kept.number, kept.rung), ""),
            source_warnings=[*self.warnings, *self._strays(edit, pixels)],
        )

    def _strays(self, edit: PlannedEdit, pixels: NDArray[Any]) -> list[str]:
        """With no judge there is no verdict, but the check that needs no weights still warns."""
        if self.checker is not None or not self.ready.can_change:
            return []
        source = self.sources[self.keys.index(edit.picture)]
        stray = find_stray(
            view_of(source), view_of(Source(pixels)), asked=Asked.of(self.plan.world.graph, edit)
        )
        return [] if stray.passed else [f"In variation {edit.variation + 1}, {stray}."]

    def _make(self, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        pictures = self.ready.pictures[[self.keys.index(edit.picture) for edit in edits]]
        return run_editor(self.ready.call, pictures, edits, attempt)

    def _check(self, edits: Sequence[PlannedEdit], made: Tensor) -> list[Verdict]:
        """The judge sees what the user would get. Only a small view of each is kept."""
        assert self.checker is not None
        whole = (self._composite(*each).pixels for each in zip(edits, made, strict=True))
        return self.checker(edits, map(view_of, map(Source, whole)))

    def _composite(self, edit: PlannedEdit, made: Tensor) -> Composite:
        at, unedited = self.keys.index(edit.picture), self.ready.unedited
        return put_back(self.sources[at], made, None if unedited is None else unedited[at])


def _runs_of_one_size(sources: Sequence[Source]) -> Iterator[slice]:
    for _, run in groupby(range(len(sources)), lambda at: sources[at].pixels.shape):
        positions = list(run)
        yield slice(positions[0], positions[-1] + 1)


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
