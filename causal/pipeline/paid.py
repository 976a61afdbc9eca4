"""Editors that charge for each call: a limit on the calls, and keeping all that was paid for.

Both are on disk, so they outlast an error, a cancel and a restart.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from ..errors import CausalError
from ..pictures.files import atomic_write, encode_png, read_bytes
from ..pictures.inputs import as_sources
from ..pictures.source import as_batch
from ..text.phrasing import pluralize
from .editors import PipelineEditor
from .run import variations_of
from .takes import EditRequest
from .tasks import Task


@dataclass(frozen=True)
class PaidAnswers:
    """A folder of what a service returned: pictures as PNG files, and text or numbers as JSON."""

    folder: Path

    def __contains__(self, key: str) -> bool:
        with suppress(OSError, ValueError, KeyError, TypeError):
            files = json.loads((self.folder / f"{key}.json").read_bytes())["pictures"]
            return all(self._picture(key, at).exists() for at in range(files))
        return False

    def save(self, key: str, value: Any) -> None:
        """Keep a batch of pictures, or anything that JSON holds."""
        pictures = as_sources(value) if isinstance(value, Tensor) else []
        for at, picture in enumerate(pictures):
            atomic_write(self._picture(key, at), encode_png(picture))
        record = {"pictures": len(pictures), "value": None if pictures else value}
        atomic_write(self.folder / f"{key}.json", json.dumps(record).encode())

    def load(self, key: str) -> Any:
        """Return what `save` was given."""
        record = json.loads(read_bytes(self.folder / f"{key}.json"))
        files = [self._picture(key, at) for at in range(record["pictures"])]
        return as_batch(as_sources(files)).as_subclass(Tensor) if files else record["value"]

    def _picture(self, key: str, at: int) -> Path:
        return self.folder / f"{key}_{at}.png"


@dataclass(frozen=True)
class CallLimit:
    """Counts one job's calls as they begin, since one that fails may still be charged for."""

    file: Path  # has a line for each call
    limit: int

    @property
    def used(self) -> int:
        """The calls that have been begun, in any run of this job."""
        return read_bytes(self.file).count(b"\n") if self.file.exists() else 0

    def check(self, calls: int) -> None:
        """Raise unless so many more calls are allowed."""
        if calls and (used := self.used) + calls > self.limit:
            spent = f", and earlier runs have made {used}, counting any that failed" if used else ""
            raise CausalError(
                f"This needs {pluralize(calls, 'more paid call' if used else 'paid call')}, but "
                f"max_calls is {self.limit}{spent}. Raise it to {used + calls}, or ask for fewer "
                "pictures. Whatever was paid for is kept, and costs nothing again."
            )

    def begin(self, calls: int) -> None:
        """Count calls that are about to be made, or raise if they are not allowed."""
        self.check(calls)
        if calls:
            atomic_write(self.file, b"call\n" * (self.used + calls))


class PaidEditor(PipelineEditor):
    """Sets calls aside for every first attempt, and lets retries and repairs share the rest."""

    def __init__(self, limit: CallLimit, cost: Callable[[EditRequest], int], each: int) -> None:
        """`cost` gives the calls that a request still needs, of the `each` that a new one does."""
        self.limit, self.cost, self._each = limit, cost, each
        self.most_calls = self._spare = 0
        self.was_stopped = False

    def begin(self, tasks: Sequence[Task]) -> None:
        """Refuse a job whose first attempts alone would pass the limit."""
        first = later = retries = 0
        for variation in variations_of(tasks, None):
            task, options = variation.task, variation.task.job.options
            subjects = max(1, len(task.subject_plans))
            first += sum(map(self.cost, variation.first_requests(options.candidates)))
            later += (subjects - 1) * options.candidates
            later += subjects * (variation.row.label in task.remakes)
            retries += subjects * options.retries
        # What comes later may have been paid for already, which is known only when it is asked.
        self.limit.check(first + (0 if self.limit.used else later * self._each))
        left = max(0, self.limit.limit - self.limit.used)
        self._spare = left - first - later * self._each
        self.most_calls = min(left, first + (later + retries) * self._each)

    def may_retry(self, request: EditRequest) -> bool:
        """Allow one that has been paid for, or that the spare calls cover."""
        if (cost := self.cost(request)) > max(self._spare, 0):
            self.was_stopped = True
            return False
        self._spare -= cost
        return True
