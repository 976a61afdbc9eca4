"""`causal-edit edit`: from the options to a run, which goes on past bad files."""

import sys
from argparse import Namespace
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tqdm import tqdm

from ..errors import CausalError
from ..graph import to_text
from ..models.loading import load_model
from ..pictures.files import load_mask, read_bytes
from ..pictures.masks import mask_warnings
from ..pipeline import check_words
from ..planning.plan import Plan
from ..runs.editing import BadFile, EditRun
from ..runs.folders import list_sources
from ..runs.manifest import Manifest, digest
from ..soundness.reports import headline
from ..soundness.retries import check_retries
from ..text.phrasing import counted
from ..text.report import Report, paragraph, warning
from .judges import named_judge
from .options import read_plan
from .recipe import chooses_recipe, described, settings_for

DEFAULT_RETRIES = 2
PROMPTS_KEPT = 256
"""Files share their prompts, so each is encoded once. One of SDXL's takes 0.6 MB."""


def edit_files(options: Namespace) -> None:
    manifest = Manifest(options.out)
    sources = list_sources(options.images, manifest)
    plan = read_plan(options, pictures=len(sources))
    keep = None if options.keep is None else load_mask(options.keep)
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
    judge = named_judge(options.judge, model)
    inputs = {path.resolve() for path in (*sources, options.table, options.keep) if path}
    run = EditRun(
        model,
        settings,
        judge,
        plan,
        keep,
        manifest,
        recipe,
        inputs,
        options.replace,
        lambda text: _say(warning(text)),
    )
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


def _retries(options: Namespace) -> int:
    if options.judge is None and options.retries:
        raise CausalError("--retries needs a judge to find the failures. Add --judge own or photo.")
    retries = DEFAULT_RETRIES if options.retries is None else options.retries
    check_retries(retries)
    return 0 if options.judge is None else retries


def _say(*blocks: Any) -> None:
    for block in blocks:
        tqdm.write(str(Report(block)), file=sys.stderr)
