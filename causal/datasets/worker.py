"""Edits a few pictures at a time. It reads and writes no file, so it may run on any machine."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from ..editing.diffusion import Meter
from ..errors import CausalError
from ..graph import Facts
from ..judging.judge import Judge
from ..judging.review import Reviewer
from ..models.model import Model
from ..pictures.decoding import read_source
from ..pictures.saving import encode_picture, format_of
from ..pipeline.edit import edit_tasks, prepare_tasks
from ..pipeline.editors import CACHED_PROMPTS, SamplerEditor
from ..pipeline.job import Job, Options
from ..pipeline.recipes import check_words
from ..pipeline.tasks import Task
from ..planning.plan import Plan
from ..planning.request import Request
from .manifest import digest
from .sources import SourceFile

RECORDED_SETTINGS = ("steps", "cfg", "skip", "negative", "strength", "search", "depth", "unguided")
MAX_DECODED_PIXELS = 2**25
"""No more sources are decoded for a batch once it holds so many."""


@dataclass(frozen=True, eq=False)
class WorkerConfig:
    """All that a worker needs to start."""

    load: Callable[[], tuple[Model, Judge | None]]
    request: Request
    options: Options
    keep: Tensor | None
    within: Mapping[str, Tensor] = field(default_factory=dict)
    planner: Reviewer | None = None
    """Only a worker in this process gets one, so that its key goes to no other."""
    captions: bool = False


class FileJob(NamedTuple):
    """One source file, and which of its variations are to be made."""

    source: SourceFile
    data: bytes
    missing: Mapping[int, dict[str, Any]]
    """For each variation to make, the start of its line in the manifest."""
    finished: Mapping[int, Facts]
    """What was drawn for the others."""
    request: Request | None = None
    """A planner's for this file, in place of the run's."""


class Made(NamedTuple):
    """A finished edit: its line of the manifest, and its file."""

    entry: dict[str, Any]
    data: bytes


class Remark(NamedTuple):
    """A warning for the user, or the reason why a file is skipped."""

    text: str
    skips: bool = False
    slots: Sequence[str] = ()
    """The edits that will not be made."""


class Description(NamedTuple):
    """What a worker runs on, and with which settings."""

    device: str
    settings: str
    fields: dict[str, Any]
    """The settings and the weights, as the manifest holds them."""
    at_once: int
    """How many pictures fit a batch with all their variations."""
    has_own_judge: bool


class Worker:
    """Loads the model and the judge once, and then runs the pipeline on the files it is sent."""

    def __init__(self, config: WorkerConfig) -> None:
        model, self.judge = config.load()
        self.model = replace(model, encode_text=lru_cache(CACHED_PROMPTS)(model.encode_text))
        self.config = config

    def describe(self, plan: Plan | None) -> Description:
        """Describe this worker, and refuse settings that would fail for every picture.

        `plan` is one picture's, if all the pictures have the same facts.
        """
        model, settings = self.model, self.config.options.sampler_settings(self.model.settings)
        model.backend.schedule(settings.steps, settings.skip)
        if plan is not None:
            check_words(plan, model.knows)
        fields = {name: settings.described()[name] for name in RECORDED_SETTINGS}
        fields["weights"] = model.weights()
        rows = model.backend.rows_at_once(torch.empty(1, 1, 1, model.backend.native_area))
        at_once = max(1, rows // self.config.request.variations)
        return Description(model.device, str(settings), fields, at_once, model.judge is not None)

    def make(self, jobs: Sequence[FileJob]) -> Iterator[Made | Remark]:
        """Edit these files in batches. One that cannot be edited is skipped."""
        batch: dict[Task, FileJob] = {}
        for job in jobs:
            try:
                task = self._task(job)
            except CausalError as error:
                yield skipped(job, error)
                continue
            if any(task.key == other.key for other in batch):
                yield from self._make({task: job})
            else:
                batch[task] = job
            del task
            if sum(math.prod(each.source.size) for each in batch) >= MAX_DECODED_PIXELS:
                yield from self._make(batch)
                batch = {}
        yield from self._make(batch)

    def _task(self, job: FileJob) -> Task:
        config, file = self.config, job.source
        source = replace(read_source(job.data, file.path), facts=file.stated, key=file.key)
        source = replace(source, keep=config.keep, within=config.within)
        asked = Job([source], job.request or config.request, config.options, finished=job.finished)
        asked = replace(asked, planner=config.planner)
        return prepare_tasks(asked, SamplerEditor(self.model, config.options), self.judge)[0]

    def _make(self, batch: Mapping[Task, FileJob]) -> Iterator[Made | Remark]:
        left = {task: list(task.variations) for task in batch}
        try:
            yield from self._edit(batch, left)
        except CausalError as error:
            if len(batch) == 1:
                yield skipped(next(iter(batch.values())), error)
                return
            for task in filter(left.get, batch):
                yield from self._make({replace(task, variations=tuple(left[task])): batch[task]})
        except RuntimeError as error:
            if not self.model.backend.is_out_of_memory(error):
                raise
            raise CausalError(
                f"Even one edit does not fit in the memory of the {self.model.device}. Close other "
                "programs that use it, or edit in ComfyUI, which can offload the model."
            ) from error

    def _edit(
        self, batch: Mapping[Task, FileJob], left: Mapping[Task, list[int]]
    ) -> Iterator[Made | Remark]:
        """Yield the batch's edits, and remove each variation from `left` as it is made."""
        tasks = {task.key: task for task in batch}
        with tqdm(desc="Passes", unit="pass", leave=False, disable=None) as bar:
            meter = Meter(lambda *_: bar.update(meter.passes - bar.n), lambda _: _grow(bar, meter))
            editor = SamplerEditor(self.model, self.config.options, meter)
            for result in edit_tasks([*batch], editor, self.judge):
                task, variation = tasks[result.edit.picture], result.edit.variation
                job = batch[task]
                yield from (Remark(f"{job.source.path}: {text}") for text in result.source_warnings)
                yield from map(Remark, result.plan_warnings)
                entry = job.missing[variation] | result.as_json()
                data = encode_picture(result, format_of(entry["file"]), self.config.captions)
                del result  # A large picture is not held while the next one is made.
                left[task].remove(variation)
                yield Made(entry | {"sha256": digest(data)}, data)
                del data


def skipped(job: FileJob, error: CausalError | str) -> Remark:
    """Return the remark that a file is skipped, with the file's name in it once."""
    is_named = str(error).startswith(str(job.source.path))
    text = str(error) if is_named else f"{job.source.path}: {error}"
    return Remark(text, True, [start["file"] for start in job.missing.values()])


def _grow(bar: Any, meter: Meter) -> None:
    bar.total = meter.expected
