"""The `edit` command, which edits files or makes a data set, and goes on past bad files."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..choices import FORMATS
from ..datasets.card import CARD, summary, write_documents
from ..datasets.edit_run import EditRun
from ..datasets.export import check_output_folder, write_labels
from ..datasets.layout import FolderLayout
from ..datasets.manifest import Entry, Manifest, digest, graph_digest
from ..datasets.pools import open_pool
from ..datasets.review import REVIEW
from ..datasets.sources import (
    SourceFile,
    is_labelled,
    labelled_sources,
    list_pictures,
    unlabelled_sources,
)
from ..datasets.worker import WorkerConfig
from ..errors import CausalError, MissingFactError
from ..graph import Graph
from ..graph.sentence import Sentence
from ..judging.judge import Judge
from ..models.loading import load_model
from ..models.model import Model
from ..models.planners import Planner, planner_mark
from ..pictures.decoding import read_source
from ..pictures.files import load_mask, read_bytes
from ..pictures.listing import real_path
from ..pipeline.job import Options
from ..planning.look import Look
from ..planning.plan import Plan
from ..planning.planner import plan_for_count
from ..planning.request import Request, request_from_prompts
from ..text.boxes import box_text
from ..text.phrasing import pluralize
from . import options
from .judges import default_judge_name, named_judge

_SAMPLER_FLAGS = ("recipe", "steps", "cfg", "skip", "negative", "strength", "search", "depth")
_DEFAULT_JUDGE = ""  # Stands for the judge that suits the model, which is not loaded yet.


def run_edit(args: Namespace, load: Callable[[str], Model] = load_model) -> None:
    """Make the edits that --out still lacks. Each worker gets its model from `load`."""
    if not (args.images or args.metadata):
        raise CausalError("Name the pictures or their folder, or give --metadata.")
    planner, request, messages = options.read_planner(args), _read_request(args), options.Messages()
    request = replace(request, places={**request.places, **_load_masks(args, "place")})
    request = replace(request, look=options.read_look(args))
    if planner is None:
        request.places_by_factor()  # Refuses a name that the graph lacks, before any model loads.
    settings = Options(**options.given_flags(args, (*_SAMPLER_FLAGS, "candidates", "retries")))
    keep = args.keep and load_mask(args.keep)[0]
    with Manifest.for_writing(args.out, request.world.graph) as manifest:
        sources, is_data_set = _find_sources(args, request.world.graph, manifest, messages)
        if planner and is_data_set:
            raise CausalError(
                "A data set has one graph, and a planner makes one for each photograph. Save a "
                "draft from plan --photo, and give it as --graph."
            )
        if is_data_set and (args.captions or args.look or args.format not in (None, "png")):
            raise CausalError(
                "A data set is made of PNGs with no captions, and draws each edit's consequences. "
                "Leave out --format, --captions and --look."
            )
        total = len(sources) + messages.skipped
        judge = _judge_name(args, manifest, is_data_set)
        loader = partial(_load_models, load, args.model, judge)
        config = WorkerConfig(loader, request, settings, keep, _load_masks(args, "within"), planner)
        config = replace(config, captions=args.captions)
        layout = FolderLayout(manifest, sources, is_data_set, FORMATS[args.format or "png"][0])
        plan = _shared_plan(request, is_data_set, judge is not None)
        inputs = _input_files(args, sources)
        with open_pool(config, args.workers, args.ray) as pool:
            worker = pool.describe(plan)
            judge = default_judge_name(worker.has_own_judge) if judge == _DEFAULT_JUDGE else judge
            recipe = _recipe(args, request, settings, judge) | worker.fields
            notify = messages.warn, messages.skip
            plan_for = planner and partial(_planned_request, args, planner, request.look)
            run = EditRun(
                manifest, request, recipe, layout, inputs, args.replace, *notify, plan_for
            )
            print(f"Editing on: {worker.device}. {worker.settings}.", flush=True)
            try:
                run.edit(
                    tqdm(sources, "Pictures", unit="picture", disable=None), pool, worker.at_once
                )
            finally:  # Also after Ctrl+C, so that what was made has its labels.
                if is_data_set and run.files:
                    rows = write_labels(manifest, request.world.graph)
                    write_documents(manifest, request.world, rows, messages.warn)
        written = pluralize(run.written, "picture")
        print(f"Wrote {written} to {args.out}; {run.done_before} done before.")
        entries: Iterable[Entry] = map(manifest.verified_entry, run.files)
        if planner:  # Rates and bounds are of one graph.
            entries = (
                e and e | {k: {} for k in ("seen", "facts", "change", "expected")} for e in entries
            )
        if report := str(summary(request.world, entries)):
            print(report)
    if is_data_set and run.written:
        print(f"\n{args.out / CARD} describes the data set, and {args.out / REVIEW} shows it.")
    if messages.skipped:
        raise CausalError(f"{messages.skipped} of {pluralize(total, 'file')} could not be edited.")


def _read_request(args: Namespace) -> Request:
    if args.recipe == "paper":
        args.descendants = args.descendants or "left to the model"
    prompts = args.source_prompt, args.target_prompt
    if prompts == (None, None):
        return options.read_request(args, options.draft_from_sentence(args))
    if None in prompts:
        raise CausalError("Give both --source-prompt and --target-prompt.")
    for name in ("graph", "do", "say", "given", "table", "hold", "metadata"):
        if getattr(args, name):
            raise CausalError(f"Two prompts take the place of a graph. Leave out --{name}.")
    return request_from_prompts(*prompts, **options.request_options(args))


def _planned_request(
    args: Namespace,
    planner: Planner,
    look: Look | None,
    file: SourceFile,
    data: bytes,
    earlier: Entry,
) -> tuple[Request, Entry]:
    """Return one photograph's request, and its fields for the manifest.

    Those hold the planner's reply, so a run that is resumed or extended does not ask again.
    """
    source, sentence = read_source(data, file.path), str(Sentence.typed(args.say))
    key, kept = (planner_mark(source), sentence), earlier.get("planner") or {}
    asked = {"model": planner.model, "sentence": sentence}
    if (
        earlier.get("source_sha256") == digest(data)
        and kept.get("reply")
        and asked.items() <= kept.items()
    ):
        planner.replies[key] = kept["reply"]
    request = options.read_request(args, options.draft_from_sentence(args, planner, source))
    request = replace(request, places={**request.places, **_load_masks(args, "place")}, look=look)
    fields = {"graph_sha256": graph_digest(request.world.graph), "scene": request.scene}
    return request, fields | {"planner": asked | {"reply": planner.replies.get(key)}}


def _load_masks(args: Namespace, flag: str) -> dict[str, Any]:
    return {name: load_mask(file)[0] for name, file in options.mask_files(args, flag).items()}


def _find_sources(
    args: Namespace, graph: Graph, manifest: Manifest, messages: options.Messages
) -> tuple[list[SourceFile], bool]:
    """Return the sources, and whether the run makes a data set.

    An output folder that is a data set stays one. A plain one becomes one only by --metadata.
    """
    paths, skip, out = args.images, messages.skip, args.out
    files, is_data_set = list_pictures(paths, skip, out, manifest.files), bool(manifest.copies)
    stays_plain = (manifest.files and not is_data_set) or real_path(out) in map(real_path, paths)
    if args.metadata or (not stays_plain and is_labelled(paths, files)):
        sources = labelled_sources(paths, files, args.metadata, graph, skip, messages.warn, out)
        is_data_set = True
    else:
        sources = unlabelled_sources(paths, files)
    if is_data_set:
        check_output_folder(manifest, args.metadata, {source.split for source in sources})
    return sources, is_data_set


def _input_files(args: Namespace, sources: list[SourceFile]) -> set[Path]:
    paths = [*(source.path for source in sources), args.graph, args.table, args.keep]
    paths += args.look or ()
    paths += [f for flag in ("within", "place") for f in options.mask_files(args, flag).values()]
    return {real_path(path) for path in paths if path}


def _judge_name(args: Namespace, manifest: Manifest, is_data_set: bool) -> str | None:
    """A data set is judged by default, unless it was begun with no judge."""
    judge = args.judge
    if judge is None and is_data_set and next(manifest.entries(), {"judge": True})["judge"]:
        judge = _DEFAULT_JUDGE
    if judge not in (None, "none"):
        return judge
    if args.retries:
        raise CausalError("--retries needs a judge to find the failures. Add --judge own or photo.")
    if (args.candidates or 1) > 1:
        raise CausalError("--candidates needs a judge to choose one. Add --judge own or photo.")
    return None


def _load_models(
    load: Callable[[str], Model], name: str, judge: str | None
) -> tuple[Model, Judge | None]:
    model = load(name)
    return model, None if judge is None else named_judge(judge, model)


def _shared_plan(request: Request, has_own_facts: bool, has_judge: bool) -> Plan | None:
    """Return the plan that all pictures share, if any. A bad question fails before models load."""
    try:
        plan = plan_for_count(request, 1)
    except MissingFactError:
        if has_own_facts or has_judge:
            return None
        raise
    return None if has_own_facts else plan


def _recipe(args: Namespace, request: Request, settings: Options, judge: str | None) -> Entry:
    """Return the manifest's fields for the flags. None is a path, since manifests get published."""

    def places(flag: str, boxes: Mapping[str, Any]) -> dict[str, str] | None:
        masks = {n: digest(read_bytes(file)) for n, file in options.mask_files(args, flag).items()}
        return {n: box_text(box) for n, box in boxes.items() if n not in masks} | masks or None

    return {
        "within": places("within", request.boxes),
        "place": places("place", request.places),
        "model": Path(args.model).name,
        "judge": judge and Path(judge).name,
        "candidates": settings.candidates,
        "retries": settings.retries if judge else 0,
        "hold": list(request.held) or None,
        "omit": sorted(args.omit or ()) or None,
        "recipe": "paper" if args.recipe == "paper" else None,
        "graph_sha256": graph_digest(request.world.graph),
        "table_sha256": args.table and digest(read_bytes(args.table)),
        "keep_sha256": args.keep and digest(read_bytes(args.keep)),
        "look_sha256": request.look and digest(request.look.to_text().encode()),
        "captions": args.captions or None,
        **{name: getattr(request, name) for name in ("scene", "descendants", "seed")},
    }
