"""`causal-edit score`: from the options to a report, going on past bad files."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ..datasets.labelled import is_labelled, labelled_files
from ..datasets.manifest import Manifest
from ..datasets.pairing import Pairing, pair_edits
from ..datasets.score_run import ScoreRun
from ..datasets.sources import SourceFile
from ..errors import CausalError, MissingFact
from ..metrics.scores import Scores, scores_json, scores_report
from ..pictures.files import load_mask
from ..pictures.listing import real_path
from ..planning.making import for_pictures
from ..planning.request import Request
from ..text.phrasing import counted
from .judges import model_and_judge
from .options import read_request, show

UNKNOWN_DRAWS = (
    "What was drawn for some edits is not known, so their consequences count toward the rate "
    "but not toward their verdicts. If they followed a plan, give its --seed."
)


def score_files(options: Namespace) -> None:
    manifest, notes = None, []
    try:
        manifest = Manifest(options.after) if options.after.is_dir() else None
    except CausalError as error:
        notes.append(f"The manifest is not used: {error}")
    for flag, known in (
        ("before", manifest and manifest.copies),
        ("do", manifest and manifest.files),
    ):
        if getattr(options, flag) is None and not known:
            raise CausalError(f"Give --{flag}: no manifest in {options.after} says it.")
    pairing = pair_edits(options.before, options.after, manifest)
    if not any(pairing.edits.values()):
        raise CausalError(
            f"No picture in {options.after} is an edit of one in {options.before}. Name the edits "
            f"of photo.jpg as photo_0.png, photo_1.png and so on. {' '.join(pairing.notes[:4])}"
        )
    request, notes = _request(options, pairing), notes + pairing.notes
    rows = _rows(options, request, list(pairing.edits), notes.append)
    model, judge = model_and_judge(options)
    run = ScoreRun(request, judge, options.seed is not None, options.after, manifest, model)
    run.keep = None if options.keep is None else load_mask(options.keep)
    scores = Scores()
    each = tqdm(pairing.edits.items(), "Pictures", unit="picture", disable=None)
    for number, (source, files) in enumerate(each):
        given = rows.get(real_path(source), SourceFile(source, source.name, number, {}))
        scores += run.score(number, given._replace(path=source), files)
    if not run.files:
        raise CausalError(f"No edit could be scored. {' '.join(run.unreadable[:4])}")
    if run.has_unknown_draws and scores.verdicts:
        notes.append(UNKNOWN_DRAWS)
    scores = replace(scores, notes=[*notes, *run.unreadable, *run.notes, *scores.notes])
    show(options, scores_report(scores, run.files), scores_json(scores, run.files))
    if run.unreadable:
        raise CausalError(f"{counted(len(run.unreadable), 'file')} could not be read.")


def _request(options: Namespace, pairing: Pairing) -> Request:
    request = read_request(options)
    with suppress(MissingFact):  # A bad question is refused before any model loads.
        if options.do is not None:
            for_pictures(request, 1)
    if options.seed is None:
        if options.variations is not None:
            raise CausalError("--variations describes the plan that --seed names. Add --seed.")
        return request
    last, file = max(pair for files in pairing.edits.values() for pair in files.items())
    variations = last + 1 if options.variations is None else options.variations
    if last >= variations:
        raise CausalError(f"{file} is past --variations {variations}. Give the plan's own number.")
    return replace(request, variations=variations)


def _rows(
    options: Namespace, request: Request, files: list[Path], note: Callable[[str], None]
) -> dict[Path, SourceFile]:
    named = [options.before] if options.before else []
    is_apart = options.before and real_path(options.before) != real_path(options.after)
    if options.metadata is None and not (is_apart and is_labelled(named, files)):
        return {}
    own = [] if options.metadata else files
    found = labelled_files(named, own, options.metadata, request.world.graph, note, note)
    return {real_path(each.path): each for each in found}
