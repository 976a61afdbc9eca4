"""`causal-edit edit`: from the options to a run, which goes on past bad files."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..datasets.card import CARD, REVIEW, describe, summary
from ..datasets.edit_run import EditRun
from ..datasets.export import DataSet
from ..datasets.labelled import is_labelled, labelled_files
from ..datasets.layout import FolderLayout
from ..datasets.manifest import Manifest, Recipe, digest, graph_digest
from ..datasets.pools import open_pool
from ..datasets.sources import SourceFile, list_sources, named_files
from ..datasets.worker import WorkerConfig
from ..errors import CausalError, MissingFact
from ..judging.judge import Judge
from ..models.loading import load_model
from ..models.model import Model
from ..pictures.files import load_mask, read_bytes
from ..pictures.listing import real_path
from ..pipeline.options import Options
from ..planning.making import for_pictures
from ..planning.plan import Plan
from ..planning.request import Request, two_prompts
from ..text.boxes import box_text
from ..text.phrasing import counted
from .judges import named_judge, usual_judge
from .messages import Messages
from .options import mask_files, read_planning, read_request, read_sentence
from .within import read_masks

OPTION_FLAGS = (
    "recipe",
    "steps",
    "cfg",
    "skip",
    "negative",
    "strength",
    "search",
    "depth",
    "retries",
)
USUAL = ""
"""The judge that suits the model."""
Loader = Callable[[str], Model]


def edit_files(flags: Namespace, load: Loader = load_model) -> None:
    if not (flags.images or flags.metadata):
        raise CausalError("Name the pictures or their folder, or give --metadata.")
    request, messages = _request(flags), Messages()
    request = replace(request, places={**request.places, **read_masks(flags, "place")})
    request.placed()  # Refuses a name that the graph lacks, before any model loads.
    options = Options(**{k: v for k in OPTION_FLAGS if (v := getattr(flags, k)) is not None})
    keep = None if flags.keep is None else load_mask(flags.keep)[0]
    with Manifest.for_writing(flags.out, request.world.graph) as manifest:
        sources, data_set = _sources(flags, request, manifest, messages)
        total, judge = len(sources) + messages.skipped, _judge(flags, manifest, data_set)
        loader = partial(_load, load, flags.model, judge)
        config = WorkerConfig(loader, request, options, keep, read_masks(flags))
        _run(flags, config, judge, sources, manifest, data_set, messages)
    if messages.skipped:
        raise CausalError(f"{messages.skipped} of {counted(total, 'file')} could not be edited.")


def _request(flags: Namespace) -> Request:
    if flags.recipe == "paper":
        flags.descendants = flags.descendants or "left to the model"
    prompts = flags.source_prompt, flags.target_prompt
    if prompts == (None, None):
        return read_request(flags, read_sentence(flags))
    if None in prompts:
        raise CausalError("Give both --source-prompt and --target-prompt.")
    for name in ("graph", "do", "say", "given", "table", "hold", "metadata"):
        if getattr(flags, name):
            raise CausalError(f"Two prompts take the place of a graph. Leave out --{name}.")
    return two_prompts(*prompts, **read_planning(flags))


def _sources(
    flags: Namespace, request: Request, manifest: Manifest, messages: Messages
) -> tuple[list[SourceFile], DataSet | None]:
    """A folder that is a data set stays one. One that is not becomes one only by --metadata."""
    files, graph = list_sources(flags.images, manifest, messages.skip), request.world.graph
    data_set, told = DataSet(manifest, graph), (messages.skip, messages.warn)
    is_plain = bool(manifest.files) and not data_set.copies
    is_in_place = real_path(flags.out) in map(real_path, flags.images)
    if flags.metadata or (not (is_plain or is_in_place) and is_labelled(flags.images, files)):
        sources = labelled_files(flags.images, files, flags.metadata, graph, *told, flags.out)
    else:
        sources = named_files(flags.images, files)
        if not data_set.copies:
            return sources, None
    data_set.check_folder(flags.metadata, {source.split for source in sources})
    return sources, data_set


def _judge(flags: Namespace, manifest: Manifest, data_set: DataSet | None) -> str | None:
    """A data set is judged unless it was begun with no judge."""
    judge = flags.judge
    if judge is None and data_set is not None:
        judge = USUAL if next(manifest.entries(), {"judge": True})["judge"] else None
    if judge in (None, "none") and flags.retries:
        raise CausalError("--retries needs a judge to find the failures. Add --judge own or photo.")
    return None if judge == "none" else judge


def _run(
    flags: Namespace,
    config: WorkerConfig,
    judge: str | None,
    sources: list[SourceFile],
    manifest: Manifest,
    data_set: DataSet | None,
    messages: Messages,
) -> None:
    request, layout = config.request, FolderLayout(manifest, sources, data_set is not None)
    plan = _shared_plan(request, data_set is not None, judge is not None)
    read = [*(source.path for source in sources), flags.graph, flags.table, flags.keep]
    read += [file for flag in ("within", "place") for file in mask_files(flags, flag).values()]
    inputs = {real_path(path) for path in read if path}
    with open_pool(config, flags.workers, flags.ray) as pool:
        device, settings, fields, at_once, has_own_judge = pool.describe(plan)
        judge = usual_judge(has_own_judge) if judge == USUAL else judge
        recipe = Recipe(request, _asked(flags, config, judge) | fields)
        told = messages.warn, messages.skip
        run = EditRun(manifest, recipe, layout, data_set, inputs, flags.replace, *told)
        print(f"Editing on: {device}. {settings}.", flush=True)
        try:
            run.edit(tqdm(sources, "Pictures", unit="picture", disable=None), pool, at_once)
        finally:  # Also after Ctrl+C, so that what was made has its labels.
            if data_set is not None and run.files:
                describe(manifest, request.world, data_set.write_labels(), messages.warn)
    print(f"Wrote {counted(run.written, 'picture')} to {flags.out}; {run.done_before} done before.")
    if report := str(summary(request.world, map(manifest.entry_of, run.files))):
        print(report)
    if data_set is not None and run.written:
        print(f"\n{flags.out / CARD} describes the data set, and {flags.out / REVIEW} shows it.")


def _shared_plan(request: Request, has_own_facts: bool, has_judge: bool) -> Plan | None:
    """Refuses a bad question before any model loads. None if facts have yet to come."""
    with suppress(*[MissingFact] * (has_own_facts or has_judge)):
        plan = for_pictures(request, 1)
        return None if has_own_facts else plan
    return None


def _load(load: Loader, name: str, judge: str | None) -> tuple[Model, Judge | None]:
    model = load(name)
    judge = usual_judge(model.judge is not None) if judge == USUAL else judge
    return model, named_judge(judge, model)


def _asked(flags: Namespace, config: WorkerConfig, judge: str | None) -> dict[str, Any]:
    """What decides the edits, apart from the facts, the change and the sampler's settings.

    It holds no path, since a manifest is published with its data set.
    """
    files = {name: getattr(flags, name) for name in ("table", "keep")}

    def pointed_at(flag: str, boxes: Mapping[str, Any]) -> dict[str, str] | None:
        masks = {name: digest(read_bytes(file)) for name, file in mask_files(flags, flag).items()}
        return {
            name: box_text(box) for name, box in boxes.items() if name not in masks
        } | masks or None

    return {
        "within": pointed_at("within", config.request.boxes),
        "place": pointed_at("place", config.request.places),
        "model": Path(flags.model).name,
        "judge": judge and Path(judge).name,
        "retries": config.options.retries if judge else 0,
        "hold": list(config.request.held) or None,
        "recipe": "paper" if flags.recipe == "paper" else None,
        "graph_sha256": graph_digest(config.request.world.graph),
        **{f"{name}_sha256": path and digest(read_bytes(path)) for name, path in files.items()},
        **{name: getattr(config.request, name) for name in ("scene", "descendants", "seed")},
    }
