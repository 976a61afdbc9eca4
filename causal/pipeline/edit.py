"""Driving the loop: directly for an editor that can be called, and in rounds for other nodes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from ..editing.diffusion import Meter, Settings
from ..editing.interface import Editor
from ..editing.planned_edit import picture_numbers
from ..errors import MismatchError
from ..judging.judge import Judge
from ..judging.review import Reviewer
from ..models.model import Model
from ..pictures.colour import to_rgb
from ..pictures.inputs import as_sources, with_regions
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.request import Request
from ..text.phrasing import pluralize
from .editors import CallableEditor, PipelineEditor, editor_for
from .job import Job, Options
from .result import EditResult, Result
from .run import OutputCache, run, variations_of
from .takes import EditOutput, EditRequest
from .tasks import Task, plan_tasks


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
    planner: Reviewer | None = None,
    meter: Meter | None = None,
    **options: Any,
) -> Result:
    """Edit pictures of any size as planned, with our sampler on a model or with any function.

    `pictures` is a file's path, a batch, an earlier result, or a list of them. `options` are the
    fields of `Options`. A judge reads the facts that are left out, and has failures retried.
    A `planner` then gives its opinion of each shadow, reflection and light too.
    `within` is where to edit: a box of x0, y0, x1, y1, a mask, or a dict of those by subject.
    `places` is where factors show, or are to show: a dict of boxes or masks by factor.
    """
    sources = as_sources(pictures.edits if isinstance(pictures, Result) else pictures, keep)
    sources = with_regions(sources, within=within, places=places)
    job = Job(sources, plan, Options(settings=settings, **options), planner=planner)
    return Result.collect(edit_job(job, editor_for(model, job.options, meter), judge))


def edit_job(
    job: Job, editor: CallableEditor, judge: Judge | None = None, cache: OutputCache | None = None
) -> Iterator[EditResult]:
    """Plan a job, and yield each edit as it is finished."""
    return edit_tasks(prepare_tasks(job, editor, judge), editor, judge, cache)


def prepare_tasks(job: Job, editor: PipelineEditor, judge: Judge | None = None) -> list[Task]:
    """Do all that comes before the first edit: read the facts, plan, and find crops and places."""
    return [editor.prepare(task) for task in plan_tasks(job, judge, editor.takes_captions)]


def edit_tasks(
    tasks: Sequence[Task],
    editor: CallableEditor,
    judge: Judge | None = None,
    cache: OutputCache | None = None,
) -> Iterator[EditResult]:
    """Run the loop on prepared tasks, which may come from several jobs."""
    loop = run(tasks, editor, judge, cache)

    def next_result() -> EditResult | None:
        step = next(loop, None)
        while isinstance(step, list):
            step = loop.send(editor.edit(step))
        return step

    return iter(next_result, None)  # A generator would hold the last large picture.


def uncomposited_job(plan: Plan, pictures: Tensor, retries: int = 0) -> Job:
    """Return the job that makes a final plan's edits, and leaves them as the editor made them."""
    keys = picture_numbers(plan.rows)
    sources = [
        Source(each.numpy(), key=key) for key, each in zip(keys, to_rgb(pictures), strict=True)
    ]
    options = Options(retries=retries)
    return Job(sources, plan, options, detector=None, is_final=True, composites=False)


class ExternalRun:
    """A job whose editor is a chain of nodes. Make its `requests`, `send` the pictures, and repeat.

    Hand Out Edits knows nothing of the judge, or of what the artist wants made again. So the first
    round is the plan as it was drawn, and the loop uses whatever of it still fits. An editor that
    was not handed that round calls `start` instead.
    """

    def __init__(
        self,
        job: Job,
        judge: Judge | None = None,
        cache: OutputCache | None = None,
        editor: PipelineEditor | None = None,
    ) -> None:
        self.job, self.judge, self._cache = job, judge, cache
        self._editor = editor or PipelineEditor()
        as_drawn = replace(job, only=None, options=replace(job.options, again=""))
        self.tasks = prepare_tasks(as_drawn, self._editor)
        self.requests = [
            request
            for task in self.tasks
            for variation in variations_of([task], None)
            for request in variation.first_requests(job.options.candidates)
        ]
        self.round = 1
        self.warnings: list[str] = []
        self._made: dict[Hashable, EditOutput] = {}
        self._results: list[EditResult] = []
        self._rounds = self._drive()

    def start(self) -> None:
        """Make `requests` the loop's own first round, so that no picture is made in vain."""
        self.requests = next(self._rounds, [])

    def send(self, made: Sequence[Tensor | EditOutput]) -> None:
        """Take a picture for each request, and go on to the next round's, if any are left."""
        if len(made) != len(self.requests):
            raise MismatchError(
                f"Round {self.round} has {pluralize(len(self.requests), 'edit')}, but "
                f"{pluralize(len(made), 'picture')} came in as edited."
            )
        for request, each in zip(self.requests, made, strict=True):
            output = each if isinstance(each, EditOutput) else EditOutput(each)
            self._made[self._editor.cache_key(request)] = output
        self.round += 1
        self.requests = next(self._rounds, [])

    def forbid_repairs(self) -> None:
        """Have every retry start from the photograph, as the editor is wired to that alone."""
        self._editor.can_repair = False

    def result(self, can_retry: bool = True) -> Result:
        """Return all the edits, once no requests are left."""
        return Result.collect(self._results, can_retry)

    def _drive(self) -> Iterator[list[EditRequest]]:
        tasks, key = prepare_tasks(self.job, self._editor, self.judge), self._editor.cache_key
        if self._made:
            self._warn_of_new_facts(tasks)
        loop = run(tasks, self._editor, self.judge, self._cache)
        for step in loop:
            while isinstance(step, list):
                if missing := [request for request in step if key(request) not in self._made]:
                    yield missing
                step = loop.send([self._made.pop(key(request)) for request in step])
            self._results.append(step)

    def _warn_of_new_facts(self, tasks: Sequence[Task]) -> None:
        firsts = (each.first_requests(1)[0] for each in variations_of(tasks, None))
        drawn = (request for request in firsts if not request.row.replaces)
        if count := sum(self._editor.cache_key(request) not in self._made for request in drawn):
            self.warnings.append(
                f"What the judge read in the photograph changed {pluralize(count, 'edit')}, which "
                "the editor had to make twice. To spare that, wire the judge and the pictures "
                "into Causal Plan too."
            )
