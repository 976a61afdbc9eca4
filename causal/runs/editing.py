"""Editing files one by one, skipping what the manifest says is done."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor
from tqdm import tqdm

from ..editing.diffusion import DiffusionEditor, LatentEditor, Meter, Settings
from ..errors import CausalError
from ..models.model import Model
from ..pictures.files import png, read_bytes, read_picture, write_whole
from ..pictures.fitting import fit
from ..pipeline import HOPELESS_SIZE, carry_out, make_editor
from ..planned_edit import PlannedEdit
from ..planning.plan import Plan
from ..soundness.judge import Judge
from ..soundness.retries import Result
from ..soundness.verdict import Verdict
from .manifest import Manifest, digest


class BadFile(CausalError):
    """Something is wrong with one picture, and the others can go ahead."""


@dataclass
class EditRun:
    model: Model
    settings: Settings
    judge: Judge | None
    plan: Plan
    keep: Tensor | None
    manifest: Manifest
    recipe: dict[str, Any]
    """All that decides an edit, as the manifest holds it."""
    inputs: Collection[Path]
    """The resolved paths of the files that are read, and so never written."""
    may_replace: bool
    warn: Callable[[str], object]
    verdicts: list[Verdict] = field(default_factory=list)
    _stems: dict[str, Path] = field(default_factory=dict)

    def edit(self, number: int, source: Path) -> int:
        """Write the variations of one source that are missing, and return how many."""
        try:
            data = read_bytes(source)
            picture, profile = read_picture(data, source)
        except CausalError as error:
            raise BadFile(str(error)) from error
        missing = self._missing(source, digest(data))
        if not missing:
            return 0
        model = self.model
        try:
            fitted = fit(picture, model.side**2, model.multiple, self.keep)
        except CausalError as error:
            raise BadFile(f"{source}: {error}") from error
        for text in fitted.warnings:
            self.warn(f"{source}: {text}")
        if model.knows and picture[0, ..., 0].numel() > HOPELESS_SIZE * model.side**2:
            blurred = f"{source} is edited at {model.side} px, this miniature's size, and blurs."
            self.warn(f"{blurred} For photographs, give --model an SDXL checkpoint.")
        editor = make_editor(model, self.plan, fitted.pictures, self.settings, fitted.keep, number)
        rows = [self.plan.rows[number * self.plan.variations + variation] for variation in missing]
        for row, edited, outcome in self._edits(editor, fitted.pictures, rows):
            variation = row.variation
            data = png(fitted.restore(edited[None])[0], profile)
            made = {
                "source": str(source),
                "picture": number,
                "variation": variation,
                "source_prompt": row.source_prompt,
                "target_prompt": row.target_prompt,
                "absent": row.absent,
                "drawn": dict(row.drawn),
                **outcome,
                "sha256": digest(data),
            }
            # The entry goes first: after a crash, an entry with no file is simply made again.
            self.manifest.add(missing[variation] | made)
            write_whole(self.manifest.path.parent / missing[variation]["file"], data)
        return len(missing)

    def _edits(
        self, recipe: LatentEditor, pictures: Tensor, rows: Sequence[PlannedEdit]
    ) -> Iterator[tuple[PlannedEdit, Tensor, dict[str, Any]]]:
        """Batch by batch, so that finished pictures are saved while others wait."""
        size = self.model.backend.rows_at_once(recipe.setup.latent)
        total, retries = len(rows) * recipe.passes(), self.recipe["retries"]
        with tqdm(total=total, desc="Passes", unit="pass", leave=False, disable=None) as bar:
            meter = Meter(lambda passes, _: bar.update(passes - bar.n))
            editor = DiffusionEditor(recipe, self.model.vae, pictures, meter)
            for some in (rows[at : at + size] for at in range(0, len(rows), size)):
                result = carry_out(editor, self.plan, pictures, self.judge, retries, edits=some)
                self.verdicts += result.verdicts
                yield from zip(some, result.pictures, _outcomes(result), strict=True)

    def _missing(self, source: Path, source_digest: str) -> dict[int, dict[str, Any]]:
        if (first := self._stems.setdefault(source.stem.casefold(), source)) != source:
            raise BadFile(f"{source} and {first} would give edits of the same name. Rename one.")
        missing = {}
        for variation in range(self.plan.variations):
            path = self.manifest.path.parent / f"{source.stem}_{variation}.png"
            recipe = {"file": path.name, "source_sha256": source_digest} | self.recipe
            if path.resolve() in self.inputs:
                raise BadFile(f"The edit of {source} would replace {path}, an input. Change --out.")
            if self.manifest.holds(recipe):
                continue
            if path.exists() and not self.may_replace:
                raise BadFile(
                    f"{path} exists, and is not this edit of {source}. Use another --out, or add "
                    "--replace."
                )
            missing[variation] = recipe
        return missing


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
        }
