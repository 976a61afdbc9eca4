"""Editing files one by one, going on past bad ones and skipping what is already done."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..choices import HUB_JUDGES
from ..editing import Editor, Meter
from ..editing.masks import mask_warnings
from ..errors import CausalError
from ..graph import to_text
from ..model import Model, Settings
from ..models.diffusers_models import load_model
from ..models.siglip import load_siglip
from ..photos import fit
from ..picture_files import ENDINGS, png, read_bytes, read_picture, write_whole
from ..pictures import rgb
from ..pipeline import HOPELESS_SIZE, carry_out, check_words, make_editor
from ..plan import Plan
from ..report import Report, counted, paragraph, warning
from ..retries import Result, check_retries
from ..soundness.judge import Judge
from ..soundness.reports import headline
from ..soundness.verdict import Verdict
from .manifest import Manifest, digest
from .options import read_plan
from .recipe import chooses_recipe, described, settings_for

DEFAULT_RETRIES = 2
PROMPTS_KEPT = 256
"""Files share their prompts, so each is encoded once. One of SDXL's takes 0.6 MB."""


class BadFile(CausalError):
    """Something is wrong with one picture, and the others can go ahead."""


def edit_files(options: Namespace) -> None:
    manifest = Manifest(options.out)
    sources = _sources(options.images, manifest)
    plan = read_plan(options, pictures=len(sources))
    keep = None if options.keep is None else _read_mask(options.keep)
    _say(*plan.report().warnings, *map(warning, mask_warnings(None, keep)))
    retries = _retries(options)
    model = load_model(options.model)
    model = replace(model, encode_text=lru_cache(PROMPTS_KEPT)(model.encode_text))
    advice = "Give --model an SDXL checkpoint for photographs, or garden for the garden's words."
    _say(*map(warning, check_words(model, plan, advice)))
    question = _question(options, plan)
    resumed = None if chooses_recipe(options) else manifest.begun_without_depth(question)
    settings = settings_for(model, options, resumed)
    recipe = question | described(settings) | {"judge": options.judge, "retries": retries}
    if resumed:
        del recipe["depth"]  # So that the next run resumes in the same way.
        print(f"Resuming with the settings in {manifest.path}; --depth regions gives today's.")
    judge = _judge(options.judge, model)
    run = _Run(options, model, settings, judge, plan, keep, manifest, sources, recipe)
    print(f"Editing on: {model.device}.", flush=True)
    written, failed = 0, 0
    for number, source in enumerate(tqdm(sources, "Pictures", unit="picture", disable=None)):
        try:
            written += run.edit(number, source)
        except BadFile as error:
            failed += 1
            _say(paragraph(f"Skipped: {error}"))
        except RuntimeError as error:
            if not model.backend.is_out_of_memory(error):
                raise
            raise CausalError(
                f"Even one edit does not fit in the memory of the {model.device}. Close other "
                "programs that use it, or edit in ComfyUI, which can offload the model."
            ) from error
    done = (len(sources) - failed) * plan.variations - written
    print(f"Wrote {counted(written, 'picture')} to {options.out}; {done} done before.")
    if run.verdicts:
        print(f"{headline(run.verdicts)}.")
    if failed:
        raise CausalError(f"{failed} of {counted(len(sources), 'file')} could not be edited.")


@dataclass
class _Run:
    options: Namespace
    model: Model
    settings: Settings
    judge: Judge | None
    plan: Plan
    keep: Tensor | None
    manifest: Manifest
    sources: Sequence[Path]
    recipe: dict[str, Any]
    verdicts: list[Verdict] = field(default_factory=list)
    _stems: dict[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        read = (*self.sources, self.options.table, self.options.keep)
        self.inputs = {path.resolve() for path in read if path}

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
        fitted = fit(picture, model.side**2, model.multiple, self.keep)
        if model.knows and picture[0, ..., 0].numel() > HOPELESS_SIZE * model.side**2:
            blurred = f"{source} is edited at {model.side} px, this miniature's size, and blurs."
            _say(warning(f"{blurred} For photographs, give --model an SDXL checkpoint."))
        editor = make_editor(model, self.plan, fitted.pictures, self.settings, fitted.keep, number)
        for variation, edited, outcome in self._edits(editor, fitted.pictures, list(missing)):
            row = self.plan.rows[number * self.plan.variations + variation]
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
            write_whole(self.options.out / missing[variation]["file"], data)
        return len(missing)

    def _edits(
        self, editor: Editor, pictures: Tensor, variations: list[int]
    ) -> Iterator[tuple[int, Tensor, dict[str, Any]]]:
        """Batch by batch, so that finished pictures are saved while others wait."""
        size = self.model.backend.rows_at_once(editor.setup.latent)
        total, retries = len(variations) * editor.passes(), self.recipe["retries"]
        with tqdm(total=total, desc="Passes", unit="pass", leave=False, disable=None) as bar:
            meter = Meter(lambda passes, _: bar.update(passes - bar.n))
            for some in (variations[at : at + size] for at in range(0, len(variations), size)):
                asked = editor.select(some), self.model, self.plan, pictures
                result = carry_out(*asked, self.judge, retries, meter)
                self.verdicts += result.verdicts
                yield from zip(some, result.pictures, _outcomes(result), strict=True)

    def _missing(self, source: Path, source_digest: str) -> dict[int, dict[str, Any]]:
        if (first := self._stems.setdefault(source.stem.casefold(), source)) != source:
            raise BadFile(f"{source} and {first} would give edits of the same name. Rename one.")
        missing = {}
        for variation in range(self.plan.variations):
            path = self.options.out / f"{source.stem}_{variation}.png"
            recipe = {"file": path.name, "source_sha256": source_digest} | self.recipe
            if path.resolve() in self.inputs:
                raise BadFile(f"The edit of {source} would replace {path}, an input. Change --out.")
            if self.manifest.holds(recipe):
                continue
            if path.exists() and not self.options.replace:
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


def _question(options: Namespace, plan: Plan) -> dict[str, Any]:
    """All that decides the edits, apart from the sampler's settings and the judge."""
    files = {name: getattr(options, name) for name in ("table", "keep")}
    return {
        "model": options.model,
        "graph_sha256": digest(to_text(plan.world.graph).encode()),
        **{f"{name}_sha256": path and digest(read_bytes(path)) for name, path in files.items()},
        "facts": dict(plan.rows[0].facts),
        "change": dict(plan.change),
        "scene": options.scene,
        "descendants": plan.descendants,
        "seed": plan.seed,
    }


def _sources(named: Iterable[Path], manifest: Manifest) -> list[Path]:
    """Each file once. A folder gives its pictures by name, less the edits written into it."""
    edits = {manifest.path.parent.resolve() / name for name in manifest.entries}
    found: dict[Path, Path] = {}
    for path in named:
        files = [path]
        if path.is_dir():
            files = sorted(f for f in path.iterdir() if f.suffix.lower() in ENDINGS)
            files = [f for f in files if not f.name.startswith(".") and f.resolve() not in edits]
            if not files:
                raise CausalError(f"{path} holds no pictures ({', '.join(ENDINGS)}).")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _read_mask(path: Path) -> Tensor:
    """White on black. Where the file is transparent, nothing is kept."""
    picture, _ = read_picture(read_bytes(path), path)
    opacity = picture[..., 3] if picture.shape[-1] == 4 else torch.ones(())
    return rgb(picture).mean(-1) * opacity


def _retries(options: Namespace) -> int:
    if options.judge is None and options.retries:
        raise CausalError(
            "--retries needs a judge to find the failures. Add --judge own or siglip."
        )
    retries = DEFAULT_RETRIES if options.retries is None else options.retries
    check_retries(retries)
    return 0 if options.judge is None else retries


def _judge(name: str | None, model: Model) -> Judge | None:
    if name is None:
        return None
    if name == "own":
        if model.judge is None:
            raise CausalError("Only a miniature model has a judge of its own. Use --judge siglip.")
        return model.judge
    if Path(name).is_dir():
        return load_siglip(Path(name).resolve().name, Path(name).resolve().parent)
    if name not in ("siglip", *HUB_JUDGES):
        raise CausalError(
            f'There is no judge "{name}". Give --judge own, siglip, the folder of a SigLIP model, '
            f"or one of: {', '.join(HUB_JUDGES)}."
        )
    return load_siglip(HUB_JUDGES[0] if name == "siglip" else name)


def _say(*blocks: Any) -> None:
    for block in blocks:
        tqdm.write(str(Report(block)), file=sys.stderr)
