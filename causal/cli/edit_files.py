"""`causal-edit edit`: from the options to a run, which goes on past bad files."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..datasets.edit_run import EditRun
from ..datasets.export import DataSet
from ..datasets.folders import list_sources, real_path
from ..datasets.manifest import Manifest, digest, graph_digest
from ..datasets.metadata import read_metadata
from ..datasets.pools import open_pool
from ..datasets.recipe import Recipe
from ..datasets.sources import SourceFile, files_of_rows, named_files
from ..datasets.summary import summary
from ..datasets.worker import WorkerConfig
from ..errors import CausalError, MissingFact
from ..models.loading import load_model
from ..models.model import Model
from ..pictures.files import load_mask, read_bytes
from ..pipeline.options import Options
from ..planning.making import for_pictures
from ..planning.plan import Plan
from ..planning.request import Request
from ..soundness.judging.judge import Judge
from ..text.boxes import box_text
from ..text.phrasing import counted
from .judges import named_judge
from .messages import Messages
from .options import mask_files, read_request, read_sentence
from .within import read_masks

OPTION_FLAGS = ("steps", "cfg", "skip", "negative", "strength", "search", "depth", "retries")
Loader = Callable[[str], Model]


def edit_files(flags: Namespace, load: Loader = load_model) -> None:
    if not (flags.images or flags.metadata):
        raise CausalError("Name the pictures or their folder, or give --metadata.")
    if flags.judge is None and flags.retries:
        raise CausalError("--retries needs a judge to find the failures. Add --judge own or photo.")
    request, messages = read_request(flags, read_sentence(flags)), Messages()
    options = Options(**{k: v for k in OPTION_FLAGS if (v := getattr(flags, k)) is not None})
    keep = None if flags.keep is None else load_mask(flags.keep)[0]
    config = WorkerConfig(partial(_load, load, flags), request, options, keep, read_masks(flags))
    with Manifest.for_writing(flags.out, request.world.graph) as manifest:
        sources = _sources(flags, request, manifest, messages)
        total = len(sources) + messages.skipped
        _run(flags, config, sources, manifest, messages)
    if messages.skipped:
        raise CausalError(f"{messages.skipped} of {counted(total, 'file')} could not be edited.")


def _sources(
    flags: Namespace, request: Request, manifest: Manifest, messages: Messages
) -> list[SourceFile]:
    files = list_sources(flags.images, manifest, messages.skip)
    if flags.metadata is None:
        return named_files(flags.images, files)
    rows = read_metadata(flags.metadata, request.world.graph, messages.skip, messages.warn)
    return list(files_of_rows(rows, flags.images, files, flags.metadata.parent, messages.skip))


def _run(
    flags: Namespace,
    config: WorkerConfig,
    sources: list[SourceFile],
    manifest: Manifest,
    messages: Messages,
) -> None:
    request, data_set = config.request, _data_set(flags, config.request, manifest)
    plan = _shared_plan(flags, request)
    read = [*(source.path for source in sources), flags.graph, flags.table, flags.keep]
    read += mask_files(flags).values()
    with open_pool(config, flags.workers, flags.ray) as pool:
        device, settings, fields, at_once = pool.describe(plan)
        recipe = Recipe(request, _asked(flags, config) | fields)
        inputs = {real_path(path) for path in read if path}
        run = EditRun(
            manifest, recipe, data_set, inputs, flags.replace, messages.warn, messages.skip
        )
        print(f"Editing on: {device}. {settings}.", flush=True)
        try:
            run.edit(tqdm(sources, "Pictures", unit="picture", disable=None), pool, at_once)
        finally:  # Also after Ctrl+C, so that what was made has its labels.
            if data_set is not None and run.files:
                data_set.write_labels()
    print(f"Wrote {counted(run.written, 'picture')} to {flags.out}; {run.done_before} done before.")
    if report := str(summary(request.world, map(manifest.entry_of, run.files))):
        print(report)


def _data_set(flags: Namespace, request: Request, manifest: Manifest) -> DataSet | None:
    """A folder that is a data set stays one, whatever is edited into it."""
    data_set = DataSet(manifest, request.world.graph)
    if flags.metadata is None and not data_set.copies:
        return None
    data_set.check_folder(flags.metadata)
    return data_set


def _shared_plan(flags: Namespace, request: Request) -> Plan | None:
    """Refuses a bad question before any model loads. None if facts have yet to come."""
    may_be_missing = flags.metadata is not None or flags.judge is not None
    with suppress(*[MissingFact] * may_be_missing):
        plan = for_pictures(request, 1)
        return None if flags.metadata else plan
    return None


def _load(load: Loader, flags: Namespace) -> tuple[Model, Judge | None]:
    model = load(flags.model)
    return model, named_judge(flags.judge, model)


def _asked(flags: Namespace, config: WorkerConfig) -> dict[str, Any]:
    """What decides the edits, apart from the facts, the change and the sampler's settings.

    It holds no path, since a manifest is published with its data set.
    """
    files = {name: getattr(flags, name) for name in ("table", "keep")}
    masks = {subject: digest(read_bytes(file)) for subject, file in mask_files(flags).items()}
    boxes = {subject: box_text(box) for subject, box in config.request.boxes.items()}
    return {
        "within": boxes | masks or None,
        "model": Path(flags.model).name,
        "judge": flags.judge and Path(flags.judge).name,
        "retries": config.options.retries if flags.judge else 0,
        "graph_sha256": graph_digest(config.request.world.graph),
        **{f"{name}_sha256": path and digest(read_bytes(path)) for name, path in files.items()},
        **{name: getattr(config.request, name) for name in ("scene", "descendants", "seed")},
    }
