"""Edits one picture at a time. It reads and writes no file, so it may run on any machine."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from torch import Tensor
from tqdm import tqdm

from ..editing.diffusion import Meter
from ..errors import CausalError
from ..graph import Facts
from ..models.model import Model
from ..pictures.decoding import read_source
from ..pictures.encoding import png
from ..pipeline.edit import edit_sources
from ..pipeline.options import Options
from ..pipeline.sampler import check_words
from ..planning.plan import Plan
from ..planning.request import Request
from ..soundness.judging.judge import Judge
from .manifest import digest
from .sources import SourceFile

RECORDED_SETTINGS = ("steps", "cfg", "skip", "negative", "strength", "search", "depth", "unguided")
PROMPTS_KEPT = 256
"""Files share their prompts, so each is encoded once. One of SDXL's takes 0.6 MB."""


@dataclass(frozen=True, eq=False)
class WorkerConfig:
    """All that a worker needs to start."""

    load: Callable[[], tuple[Model, Judge | None]]
    request: Request
    options: Options
    keep: Tensor | None
    within: Mapping[str, Tensor] = field(default_factory=dict)


class Job(NamedTuple):
    source: SourceFile
    data: bytes
    missing: Mapping[int, dict[str, Any]]
    """For each variation to make, the start of its line in the manifest."""
    finished: Mapping[int, Facts]
    """What was drawn for the others."""


class Made(NamedTuple):
    entry: dict[str, Any]
    data: bytes


class Remark(NamedTuple):
    text: str
    skips: bool = False


class Description(NamedTuple):
    device: str
    settings: str
    fields: dict[str, Any]
    """The settings and the weights, as the manifest holds them."""


class Worker:
    def __init__(self, config: WorkerConfig) -> None:
        model, self.judge = config.load()
        self.model = replace(model, encode_text=lru_cache(PROMPTS_KEPT)(model.encode_text))
        self.config = config

    def describe(self, plan: Plan | None) -> Description:
        """Refuses what would fail for every picture. `plan` is one picture's, if all are alike."""
        model, settings = self.model, self.config.options.applied_to(self.model.settings)
        model.backend.schedule(settings.steps, settings.skip)
        if plan is not None:
            check_words(plan, model.knows)
        fields = {name: settings.described()[name] for name in RECORDED_SETTINGS}
        return Description(model.device, str(settings), fields | {"weights": model.weights()})

    def make(self, job: Job) -> Iterator[Made | Remark]:
        try:
            yield from self._make(job)
        except CausalError as error:
            is_named = str(error).startswith(str(job.source.path))
            yield Remark(str(error) if is_named else f"{job.source.path}: {error}", skips=True)
        except RuntimeError as error:
            if not self.model.backend.is_out_of_memory(error):
                raise
            raise CausalError(
                f"Even one edit does not fit in the memory of the {self.model.device}. Close other "
                "programs that use it, or edit in ComfyUI, which can offload the model."
            ) from error

    def _make(self, job: Job) -> Iterator[Made | Remark]:
        config, file = self.config, job.source
        source = replace(
            read_source(job.data, file.path), keep=config.keep, facts=file.stated, key=file.key
        )
        source = replace(source, within=config.within)
        with tqdm(desc="Passes", unit="pass", leave=False, disable=None) as bar:
            meter = Meter(lambda *_: bar.update(meter.passes - bar.n), lambda _: _grow(bar, meter))
            asked = config.request, [source], config.options, self.judge
            for result in edit_sources(self.model, *asked, meter=meter, finished=job.finished):
                if result.edit.variation == min(job.missing):
                    yield from (Remark(f"{file.path}: {text}") for text in result.source_warnings)
                    yield from map(Remark, result.plan_warnings)
                entry, data = job.missing[result.edit.variation] | result.as_json(), png(result)
                del result  # A large picture is not held while the next one is made.
                yield Made(entry | {"sha256": digest(data)}, data)
                del data


def _grow(bar: Any, meter: Meter) -> None:
    bar.total = meter.expected
