"""The `score` command, which scores a folder of edits and goes on past bad files."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ..datasets.manifest import Manifest
from ..datasets.metadata import Notify
from ..datasets.pairing import Pairing, pair_edits
from ..datasets.score_run import ScoreRun
from ..datasets.sources import SourceFile, is_labelled, labelled_sources
from ..errors import CausalError, MissingFactError
from ..graph import Graph
from ..metrics.scores import Scores, scores_json, scores_report
from ..pictures.files import load_mask
from ..pictures.listing import real_path
from ..planning.planner import plan_for_count
from ..planning.request import Request
from ..text.phrasing import pluralize
from .judges import model_and_judge
from .options import print_result, read_request


def run_score(args: Namespace) -> None:
    """Pair the edits with their sources, score them, and print the report."""
    manifest, notes = None, []
    try:
        manifest = Manifest(args.after) if args.after.is_dir() else None
    except CausalError as error:
        notes.append(f"The manifest is not used: {error}")
    if args.before is None and not (manifest and manifest.copies):
        raise CausalError(f"Give --before: no manifest in {args.after} says it.")
    if args.do is None and not (manifest and manifest.files):
        raise CausalError(f"Give --do: no manifest in {args.after} says it.")
    pairing = pair_edits(args.before, args.after, manifest)
    if not any(pairing.edits.values()):
        raise CausalError(
            f"No picture in {args.after} is an edit of one in {args.before}. Name the edits of "
            f"photo.jpg as photo_0.png, photo_1.png and so on. {' '.join(pairing.notes[:4])}"
        )
    request, notes = _read_request(args, pairing), notes + pairing.notes
    labelled = _labelled_sources(args, request.world.graph, list(pairing.edits), notes.append)
    model, judge = model_and_judge(args)
    keep = args.keep and load_mask(args.keep)
    run = ScoreRun(request, judge, args.seed is not None, args.after, manifest, model, keep)
    bar = tqdm(pairing.edits.items(), "Pictures", unit="picture", disable=None)
    sources = (
        (labelled.get(real_path(p), SourceFile(p, p.name, at, {}))._replace(path=p), files)
        for at, (p, files) in enumerate(bar)
    )
    scores = sum(run.score(sources), Scores())
    if not run.files:
        raise CausalError(f"No edit could be scored. {' '.join(run.unreadable[:4])}")
    scores = replace(scores, notes=[*notes, *run.unreadable, *run.notes, *scores.notes])
    print_result(args, scores_report(scores, run.files), scores_json(scores, run.files))
    if run.unreadable:
        raise CausalError(f"{pluralize(len(run.unreadable), 'file')} could not be read.")


def _read_request(args: Namespace, pairing: Pairing) -> Request:
    request = read_request(args)
    if args.do is not None:
        with suppress(MissingFactError):  # Any other fault is refused before a model loads.
            plan_for_count(request, 1)
    if args.seed is None:
        if args.variations is not None:
            raise CausalError("--variations describes the plan that --seed names. Add --seed.")
        return request
    last, file = max(pair for files in pairing.edits.values() for pair in files.items())
    variations = last + 1 if args.variations is None else args.variations
    if last >= variations:
        raise CausalError(f"{file} is past --variations {variations}. Give the plan's own number.")
    return replace(request, variations=variations)


def _labelled_sources(
    args: Namespace, graph: Graph, files: list[Path], note: Notify
) -> dict[Path, SourceFile]:
    """Return, by real path, the sources that --metadata or a labelled --before describes."""
    paths = [args.before] if args.before else []
    is_separate = args.before and real_path(args.before) != real_path(args.after)
    if args.metadata is None and not (is_separate and is_labelled(paths, files)):
        return {}
    found = labelled_sources(
        paths, [] if args.metadata else files, args.metadata, graph, note, note
    )
    return {real_path(source.path): source for source in found}
