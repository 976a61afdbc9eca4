"""Edits one picture at a time. It reads and writes no file, so it may run on any machine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from torch import Tensor
from tqdm import tqdm

from ..editing.diffusion import DiffusionEditor, LatentEditor, Meter, Settings
from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Facts
from ..models.model import Model
from ..pictures.files import png, read_source
from ..pictures.fitting import fit
from ..pictures.tensors import as_picture, to_bytes
from ..pipeline.edit import HOPELESS_SIZE, carry_out, check_words, make_editor
from ..pipeline.retry import Result
from ..planning.plan import Plan
from ..soundness.judging.judge import Judge
from ..soundness.judging.questions import find_disputes, read
from ..soundness.judging.reports import outcome_of_checkable
from .manifest import digest
from .planning import RunPlanner
from .sources import SourceFile

PROMPTS_KEPT = 256
"""Files share their prompts, so each is encoded once. One of SDXL's takes 0.6 MB."""
WORDS_ADVICE = "Give --model an SDXL checkpoint for photographs, or garden for the garden's words."


@dataclass(frozen=True, eq=False)
class WorkerConfig:
    """All that a worker needs to start."""

    load: Callable[[], tuple[Model, Settings, Judge | None]]
    question: RunPlanner
    keep: Tensor | None
    retries: int
    fills_facts: bool
    """Whether the judge supplies the facts that are not stated."""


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


class Worker:
    def __init__(self, config: WorkerConfig) -> None:
        model, self.settings, self.judge = config.load()
        self.model = replace(model, encode_text=lru_cache(PROMPTS_KEPT)(model.encode_text))
        self.config = config

    def describe(self, plan: Plan | None) -> tuple[Settings, str, list[str]]:
        """Its settings, its device, and warnings of words in the plan that it cannot read."""
        unread = check_words(self.model, plan, WORDS_ADVICE) if plan else []
        return self.settings, self.model.device, unread

    def make(self, job: Job) -> Iterator[Made | Remark]:
        try:
            yield from self._make(job)
        except RuntimeError as error:
            if not self.model.backend.is_out_of_memory(error):
                raise
            raise CausalError(
                f"Even one edit does not fit in the memory of the {self.model.device}. Close other "
                "programs that use it, or edit in ComfyUI, which can offload the model."
            ) from error

    def _make(self, job: Job) -> Iterator[Made | Remark]:
        model, path, remarks = self.model, job.source.path, list[str]()
        try:
            source = read_source(job.data, path)
            picture = as_picture(source.pixels)
        except CausalError as error:
            yield Remark(str(error), skips=True)
            return
        try:
            fitted = fit(picture, model.side**2, model.multiple, self.config.keep)
            facts = self._facts(job.source.stated, fitted.pictures, remarks)
            plan = self.config.question.plan(facts, job.source.key, job.finished)
            unread = check_words(model, plan, WORDS_ADVICE)
        except CausalError as error:
            yield Remark(f"{path}: {error}", skips=True)
            return
        yield from (Remark(f"{path}: {text}") for text in (*fitted.warnings, *remarks))
        yield from map(Remark, (*(each.text for each in plan.report().warnings), *unread))
        if model.knows and picture[0, ..., 0].numel() > HOPELESS_SIZE * model.side**2:
            blurred = f"{path} is edited at {model.side} px, this miniature's size, and blurs."
            yield Remark(f"{blurred} For photographs, give --model an SDXL checkpoint.")
        editor = make_editor(
            model, plan, fitted.pictures, self.settings, fitted.keep, job.source.key
        )
        rows = [plan.rows[variation] for variation in job.missing]
        for row, edited, outcome in self._edits(editor, plan, fitted.pictures, rows):
            data = png(replace(source, pixels=to_bytes(fitted.restore(edited[None])[0])))
            made = {"source": str(path), **_planned(row), **outcome, "sha256": digest(data)}
            yield Made(job.missing[row.variation] | made, data)

    def _facts(self, stated: Facts, pictures: Tensor, remarks: list[str]) -> Facts:
        if self.judge is None:
            return stated
        (seen,) = read(self.judge, pictures, self.config.question.world.graph.with_values(stated))
        remarks += [
            f"its facts say {each.factor} = {each.stated}, but the judge sees {each.seen}."
            for each in find_disputes(0, seen, stated)
        ]
        sure = {name: each.value for name, each in seen.items() if each.value is not None}
        return {**sure, **stated} if self.config.fills_facts else stated

    def _edits(
        self, recipe: LatentEditor, plan: Plan, pictures: Tensor, rows: Sequence[PlannedEdit]
    ) -> Iterator[tuple[PlannedEdit, Tensor, dict[str, Any]]]:
        """Batch by batch, so that finished pictures are saved while others wait."""
        size, total = (
            self.model.backend.rows_at_once(recipe.setup.latent),
            len(rows) * recipe.passes(),
        )
        with tqdm(total=total, desc="Passes", unit="pass", leave=False, disable=None) as bar:
            meter = Meter(lambda passes, _: bar.update(passes - bar.n))
            editor = DiffusionEditor(recipe, self.model.vae, pictures, meter)
            for some in (rows[at : at + size] for at in range(0, len(rows), size)):
                result = carry_out(
                    editor, plan, pictures, self.judge, self.config.retries, edits=some
                )
                yield from zip(some, result.pictures, _outcomes(result), strict=True)


def _planned(row: PlannedEdit) -> dict[str, Any]:
    texts = ("picture", "variation", "source_prompt", "target_prompt", "absent")
    values = ("facts", "change", "drawn", "expected")
    return {key: getattr(row, key) for key in texts} | {k: dict(getattr(row, k)) for k in values}


def _outcomes(result: Result) -> Iterator[dict[str, Any]]:
    retried = [sum(each.passes for each in tried) for tried in result.history]
    first = round((result.passes - sum(retried)) / len(result.pictures))
    for at, attempt in enumerate(result.attempts):
        verdict = result.verdicts[at] if result.verdicts else None
        yield {
            "passes": first + (retried[at] if retried else 0),
            "verdict": verdict.outcome() if verdict else "not checked",
            "faults": verdict.faults if verdict else "",
            "attempt": attempt,
            "seen": {check.factor: check.seen for check in verdict.checks} if verdict else {},
            "checkable_verdict": outcome_of_checkable(verdict) if verdict else "not checked",
        }
