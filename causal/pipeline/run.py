"""The loop: ask the editor for pictures, composite and judge them, and retry what failed.

It is a generator, because a chain of ComfyUI nodes cannot be called like a function. `edit.py`
drives it for both kinds of editor.
"""

import math
from collections import defaultdict, deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from ..editing.cache import IdentityKey
from ..editing.interface import grouped
from ..editing.planned_edit import PlannedEdit
from ..judging.judge import Judge
from ..judging.verdict import Verdict
from .editors import MAX_PIXELS_AT_ONCE, PipelineEditor
from .placement import with_placement
from .repair import repair_request, repairable
from .result import EditResult, SubjectAssembly
from .retry import Attempt, edit_for_attempt, next_strength_step
from .takes import EditOutput, EditRequest, SourceBatch, Take, places_of
from .tasks import Task, joint_plan

T = TypeVar("T")
Run = Generator[list[EditRequest] | EditResult, Any, None]
"""Yields lists of requests, each answered by sending their outputs, and yields the results."""
_Steps = Generator[list[EditRequest], Iterable[Take], EditResult]
"""One variation's progress. It yields its requests, and is sent their judged takes."""


def run(
    tasks: Sequence[Task],
    editor: PipelineEditor,
    judge: Judge | None = None,
    cache: "OutputCache | None" = None,
) -> Run:
    """Make every variation of the tasks, which have different keys. No yielded result is held.

    Each source gets the edits that it would get alone, so sources may finish in any order.
    """
    editor.begin(tasks)
    loop = _Loop(editor, cache)
    if cache is not None:
        cache.start_run(tasks)
        inputs = judge, tasks[0].job.request
        loop.judged_with = [IdentityKey(each) for each in inputs if each is not None]
    for window, group_size in _windows(variations_of(tasks, judge), editor):
        waiting = {(steps := each.steps(editor)): next(steps) for each in window}
        yield from loop.request(waiting.values())
        while waiting:
            yield from loop.finish({steps: waiting.pop(steps) for steps in [*waiting][:group_size]})


class Variation(NamedTuple):
    """One finished picture that is to be made."""

    task: Task
    batch: SourceBatch
    """Holds the whole photograph, or the crop of its first subject."""
    row: PlannedEdit
    """Of that batch's plan."""

    def first_requests(self, candidates: int) -> list[EditRequest]:
        """Return a request for each of so many first attempts."""
        return [self._request(Attempt(number)) for number in range(candidates)]

    def steps(self, editor: PipelineEditor) -> _Steps:
        """Edit each subject in turn, in its crop of what the edits before it have made."""
        task, variation = self.task, self.row.variation
        result = yield from self._best_attempt(editor)
        if task.subject_plans:
            assembly = SubjectAssembly(task.source, task.findings.crops)
            assembly.add(self.batch.subject, result)
            for subject, plan in islice(task.subject_plans.items(), 1, None):
                if (row := plan.rows[variation]).expected != row.facts:
                    sources = {task.key: assembly.source_for(subject)}
                    batch = replace(
                        self.batch, plan=plan, sources=sources, subject=subject, keep_regions={}
                    )
                    part = yield from Variation(task, batch, row)._best_attempt(editor)
                    assembly.add(subject, part)
            result = assembly.result(task.plan.rows[variation])
        return result.in_context(task.whole_plan, task.source, task.findings, task.plan_warnings)

    def _best_attempt(self, editor: PipelineEditor) -> _Steps:
        """Make the candidates, repair or retry the best, and then do as the artist asks.

        An edit keeps its drawn values: redrawing them would favour the outcomes that the editor
        finds easy. One that never passes keeps its attempt with the fewest faults.
        """
        options, log = self.task.job.options, _AttemptLog()
        candidates = options.candidates if self.batch.judge is not None else 1
        for take in (yield self.first_requests(candidates)):
            log.add(take, keep=not log.attempts or rank(take.verdict) < rank(log.best.verdict))
        best_candidate = log.attempts[log.kept]
        for number in range(candidates, candidates + options.retries * editor.can_retry):
            afresh = [best_candidate, *(a for a in log.attempts[candidates:] if not a.repaired)]
            can_repair = editor.can_repair and self.batch.composites
            if can_repair and (checks := repairable(log.best.verdict, log.attempts)):
                request = repair_request(log.best, checks, log.attempts, editor.takes_crops)
            elif log.attempts[-1].repaired or (step := next_strength_step(afresh)) is None:
                break
            else:
                request = self._request(Attempt(number, step), log.attempts)
            if not editor.may_retry(request):
                break
            (take,) = yield [request]
            # A repair risks nothing else, so it is kept even if it only comes nearer.
            new, old = (rank(t.verdict)[: 3 if request.repair else 1] for t in (take, log.best))
            log.add(take, keep=new < old)
        if actions := self.task.remakes.get(self.row.label):
            # Only the last of the artist's requests is made, and it is kept however it comes out.
            attempt = reduce(Attempt.after, actions, log.attempts[log.kept])
            (take,) = yield [self._request(attempt, log.attempts)]
            log.add(take, keep=True)
        return log.best.to_result(log.attempts, log.kept)

    def _request(self, attempt: Attempt, earlier: Sequence[Attempt] = ()) -> EditRequest:
        plan, places = self.batch.plan, places_of(self.batch.sources[self.row.picture])
        edit = edit_for_attempt(plan, with_placement(plan, self.row, places), attempt, earlier)
        return EditRequest(self.batch, self.row, attempt, edit)


def variations_of(tasks: Sequence[Task], judge: Judge | None) -> Iterator[Variation]:
    """Yield what the tasks are to make. Whole pictures that are alike share a batch."""
    for alike in grouped(tasks, (task.batch_key for task in tasks)):
        first = alike[0]
        subject, plan = next(iter(first.subject_plans.items()), ("", joint_plan(alike)))
        crop = first.findings.crops.get(subject)
        sources = {task.key: crop.of(task.source) if crop else task.source for task in alike}
        job = first.job
        batch = SourceBatch(plan, sources, subject, judge, job.composites, reviewer=job.planner)
        by_key = {task.key: task for task in alike}
        for row in plan.rows:
            if row.variation in by_key[row.picture].variations:
                yield Variation(by_key[row.picture], batch, row)


@dataclass(eq=False)
class _AttemptLog:
    """The attempts at one edit so far. Only the best one's pictures are held."""

    attempts: list[Attempt] = field(default_factory=list)
    kept: int = 0
    best: Take = field(init=False)

    def add(self, take: Take, keep: bool) -> None:
        if keep:
            self.kept, self.best = len(self.attempts), take
        attempt = take.request.attempt
        self.attempts.append(replace(attempt, verdict=take.verdict, passes=take.output.passes))


def rank(verdict: Verdict | None) -> tuple[Any, ...]:
    """Lower is better. Doing nothing has the least stray change, so that only breaks ties."""
    if verdict is None:
        return ((),)
    return (
        verdict.demerits,
        verdict.outcome() != "pass",
        -round(verdict.followed, 2),
        verdict.stray.share if verdict.stray else 0,
    )


def _windows(
    variations: Iterable[Variation], editor: PipelineEditor
) -> Iterator[tuple[list[Variation], int | None]]:
    """Yield the variations whose first attempts are made together, and how many to finish at once.

    Each that is being finished holds a picture at full size, so large ones go one at a time.
    """
    whole_round: list[Variation] = []
    for batch, own in groupby(variations, lambda each: each.batch):
        if (size := editor.batch_size(batch)) is None:
            whole_round += own
        else:
            for window in _batched(own, size):
                yield window, _how_many_fit(math.prod(window[0].task.source.size))
    yield whole_round, None


def _how_many_fit(area: int) -> int:
    return max(1, MAX_PIXELS_AT_ONCE // area)


def _batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


@dataclass(eq=False)
class _CacheEntry:
    output: EditOutput
    verdict: Verdict | None = None
    judged_with: object = None
    """The judge, the request and the row that the verdict is for."""


class OutputCache:
    """The editor's pictures from each variation's last two runs, with their verdicts."""

    def __init__(self) -> None:
        self._entries = WeakValueDictionary[Hashable, _CacheEntry]()
        self._used = defaultdict[str, deque[list[_CacheEntry]]](lambda: deque(maxlen=2))

    def start_run(self, tasks: Sequence[Task]) -> None:
        """Forget the run before last. A run of one variation leaves the others' pictures alone."""
        labels = {task.plan.rows[at].label for task in tasks for at in task.variations}
        for label in labels if tasks[0].job.only else labels | self._used.keys():
            self._used[label].append([])

    def get(self, label: str, key: Hashable) -> _CacheEntry | None:
        """Return the entry that any variation has made for this key, and keep it for this one."""
        if entry := self._entries.get(key):
            self._used[label][-1].append(entry)
        return entry

    def put(self, label: str, key: Hashable, entry: _CacheEntry) -> None:
        """Keep an entry for the variation with this label."""
        self._entries[key] = entry
        self._used[label][-1].append(entry)


@dataclass(eq=False)
class _Loop:
    """Serves the requests of many variations together, so that they share the models' batches."""

    editor: PipelineEditor
    cache: OutputCache | None
    judged_with: object = None
    """A cached verdict holds only while this stays equal."""
    made: dict[EditRequest, _CacheEntry] = field(default_factory=dict)
    """The outputs that have yet to be judged."""

    def request(self, requests: Iterable[list[EditRequest]]) -> Run:
        """Get the outputs that are not in the cache from the editor."""
        missing = {}
        for request in chain.from_iterable(requests):
            key = self.cache and self.editor.cache_key(request)
            if self.cache and (entry := self.cache.get(request.first.row.label, key)):
                entry.output = replace(entry.output, passes=0)
                self.made[request] = entry
            else:
                missing[request] = key
        outputs = (yield list(missing)) if missing else ()
        for (request, key), output in zip(missing.items(), outputs, strict=True):
            self.made[request] = _CacheEntry(output)
            if self.cache:
                self.cache.put(request.first.row.label, key, self.made[request])

    def finish(self, waiting: dict[_Steps, list[EditRequest]]) -> Run:
        """Take these variations through all their rounds, and yield their results in order."""
        order, results = list(waiting), dict[_Steps, EditResult]()
        while waiting := self._advance(waiting, results):
            yield from self.request(waiting.values())
        yield from map(results.pop, order)

    def _advance(
        self, waiting: dict[_Steps, list[EditRequest]], results: dict[_Steps, EditResult]
    ) -> dict[_Steps, list[EditRequest]]:
        """Give each variation its judged takes, and return what they ask for next."""
        takes, further = self._judged(chain.from_iterable(waiting.values())), {}
        for steps, requests in waiting.items():
            try:
                further[steps] = steps.send(islice(takes, len(requests)))
            except StopIteration as end:
                results[steps] = end.value
        return further

    def _judged(self, requests: Iterable[EditRequest]) -> Iterator[Take]:
        """Composite and judge a few at a time, so that takes which lose are soon freed."""
        for batch, own in groupby(requests, lambda request: request.first.batch):
            for some in _batched(own, _how_many_fit(batch.area)):
                yield from self._check(batch, some)

    def _check(self, batch: SourceBatch, requests: Sequence[EditRequest]) -> list[Take]:
        entries = [self.made.pop(request) for request in requests]
        takes = {Take(r, entry.output): entry for r, entry in zip(requests, entries, strict=True)}
        new = [t for t, e in takes.items() if e.judged_with != self._basis(t)]
        for take, verdict in zip(new, batch.check(new), strict=True):
            takes[take].verdict = verdict
            takes[take].judged_with = self._basis(take)
        for take, entry in takes.items():
            take.verdict = entry.verdict
        return list(takes)

    def _basis(self, take: Take) -> object:
        """Return all that a verdict depends on, besides the editor's picture."""
        first = take.request.first
        places = [(name, place.key) for name, place in places_of(first.source).items()]
        return self.judged_with, first.row, places, first.batch.reviewer is None
