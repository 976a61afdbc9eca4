"""`causal-edit edit`: from the options to a run, which goes on past bad files."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tqdm import tqdm

from ..datasets.edit_run import EditRun
from ..datasets.export import LABELS, write_data_set
from ..datasets.folders import list_sources, real_path
from ..datasets.manifest import Manifest, digest
from ..datasets.metadata import read_metadata
from ..datasets.planning import RunPlanner
from ..datasets.pools import open_pool
from ..datasets.sources import SourceFile, by_name, by_position
from ..datasets.summary import summary
from ..datasets.worker import WorkerConfig
from ..editing.diffusion import Settings
from ..errors import CausalError
from ..graph import read_facts, to_text
from ..graph.facts import typed_pairs
from ..models.loading import load_model
from ..models.model import Model
from ..pictures.files import load_mask, read_bytes
from ..pictures.masks import mask_warnings
from ..pipeline.retry import check_retries
from ..soundness.judging.judge import Judge
from ..text.phrasing import counted
from .judges import named_judge
from .messages import Messages
from .options import read_world
from .recipe import chooses_recipe, described, settings_for

DEFAULT_RETRIES = 2
PLANNING = ("scene", "variations", "seed", "descendants")

Loader = Callable[[str | None], Model]


def edit_files(options: Namespace, load: Loader = load_model) -> None:
    if not (options.images or options.metadata):
        raise CausalError("Name the pictures or their folder, or give --metadata.")
    settings = {name: getattr(options, name) for name in PLANNING}
    question, messages = RunPlanner(read_world(options), options.do, settings), Messages()
    with Manifest.for_writing(options.out) as manifest:
        sources = _sources(options, question, manifest, messages)
        total = len(sources) + messages.skipped
        _run(options, question, sources, manifest, messages, load)
    if messages.skipped:
        raise CausalError(f"{messages.skipped} of {counted(total, 'file')} could not be edited.")


def _sources(
    options: Namespace, question: RunPlanner, manifest: Manifest, messages: Messages
) -> list[SourceFile]:
    graph = question.world.graph
    given = read_facts(options.given, graph, "Facts")
    files = list_sources(options.images, manifest, messages.skip)
    if options.metadata is None:
        return by_position(files, given, manifest)
    _check_labels(options, manifest)
    for name, _ in typed_pairs(options.do, graph, "Change"):
        graph.factor(name.rstrip("+- "), "Change")
    rows = read_metadata(options.metadata, graph, messages.skip, messages.warn)
    if not rows:
        raise CausalError(f"{options.metadata} has no row that can be used.")
    return list(by_name(rows, given, options.images, files, options.metadata.parent, messages.skip))


def _check_labels(options: Namespace, manifest: Manifest) -> None:
    labels = options.out / LABELS
    is_ours = any("stated" in entry for entry in manifest.entries())
    if real_path(labels) == real_path(options.metadata) or (labels.exists() and not is_ours):
        raise CausalError(f"The data set's labels would replace {labels}. Use another --out.")


def _run(
    options: Namespace,
    question: RunPlanner,
    sources: list[SourceFile],
    manifest: Manifest,
    messages: Messages,
    load: Loader,
) -> None:
    is_data_set, retries = options.metadata is not None, _retries(options)
    plan = None if is_data_set or not sources else question.plan(sources[0].stated, sources[0].key)
    keep = None if options.keep is None else load_mask(options.keep)
    for text in (
        *(w.text for w in (plan.report().warnings if plan else ())),
        *mask_warnings(None, keep),
    ):
        messages.warn(text)
    asked = _asked(options, question)

    def about(source: SourceFile) -> dict[str, Any]:
        if is_data_set:
            return asked | {"stated": dict(source.stated), "do": options.do}
        row = question.plan(source.stated, source.key).rows[0]
        return asked | {"facts": dict(row.facts), "change": dict(row.change)}

    resumed = None
    if plan and not chooses_recipe(options):
        resumed = manifest.begun_without_depth(about(sources[0]))
    config = WorkerConfig(
        partial(_load, load, options, resumed), question, keep, retries, is_data_set
    )
    with open_pool(config, options.workers, options.ray) as pool:
        settings, device, unread = pool.describe(plan)
        for text in unread:
            messages.warn(text)
        how = described(settings) | {"judge": options.judge, "retries": retries}
        if resumed:
            del how["depth"]  # So that the next run resumes in the same way.
            print(f"Resuming with the settings in {manifest.path}; --depth regions gives today's.")
        read = [*(source.path for source in sources), options.table, options.keep]
        run = EditRun(
            manifest,
            lambda source: about(source) | how,
            options.variations,
            {real_path(path) for path in read if path},
            options.replace,
            messages.warn,
            messages.skip,
        )
        print(f"Editing on: {device}.", flush=True)
        run.edit(tqdm(sources, "Pictures", unit="picture", disable=None), pool)
    print(
        f"Wrote {counted(run.written, 'picture')} to {options.out}; {run.done_before} done before."
    )
    if is_data_set and manifest.files:
        write_data_set(options.out, question.world.graph, ((s, run.entries_of(s)) for s in sources))
    if options.judge is not None:
        print(summary(question.world, (entry for s in sources for entry in run.entries_of(s))))


def _load(
    load: Loader, options: Namespace, resumed: Mapping[str, Any] | None
) -> tuple[Model, Settings, Judge | None]:
    model = load(options.model)
    return model, settings_for(model, options, resumed), named_judge(options.judge, model)


def _asked(options: Namespace, question: RunPlanner) -> dict[str, Any]:
    """What decides the edits, apart from facts, change, the sampler's settings and the judge."""
    graph = question.world.graph
    if options.metadata is None:  # As version 0.1 took it: with the values that the run names.
        graph = question.plan(read_facts(options.given, graph, "Facts"), 0).world.graph
    files = {name: getattr(options, name) for name in ("table", "keep")}
    return {
        "model": options.model,
        "graph_sha256": digest(to_text(graph).encode()),
        **{f"{name}_sha256": path and digest(read_bytes(path)) for name, path in files.items()},
        **{name: getattr(options, name) for name in ("scene", "descendants", "seed")},
    }


def _retries(options: Namespace) -> int:
    if options.judge is None and options.retries:
        raise CausalError("--retries needs a judge to find the failures. Add --judge own or photo.")
    retries = DEFAULT_RETRIES if options.retries is None else options.retries
    check_retries(retries)
    return 0 if options.judge is None else retries
