"""The commands `audit`, `compare` and `survey`."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from tqdm import tqdm

from ..errors import CausalError
from ..pictures.files import atomic_write, encode_png
from ..pictures.source import Source
from ..research.survey import SurveyPictures, from_files, from_model, survey_of
from ..research.tally import Tally, surveyed_graph
from .arguments import COMPARISON_FILES
from .judges import model_and_judge, named_judge, optional_model
from .options import given_flags, print_result, read_graph_file, read_world


def run_audit(args: Namespace) -> None:
    """Print whether a classifier depends on what a data set's edits change."""
    from ..research.audit import audit  # It imports diffusers, which the others can do without.

    model, judge = model_and_judge(args)
    options = {"by": args.by, "control": not args.no_control}
    with redirect_stdout(sys.stderr):  # What the classifier prints must not get into the JSON.
        result = audit(args.folder, args.classifier, model=model, judge=judge, **options)
    print_result(args, result.report(), result.as_json())


def run_compare(args: Namespace) -> None:
    """Print a table of several editors' scores, and perhaps save it with its plot and sheet."""
    from ..research.compare import compare  # It imports matplotlib.

    world, paths = read_world(args), [args.out / name for name in COMPARISON_FILES if args.out]
    if args.out and args.out.is_file():
        raise CausalError(f"{args.out} is a file. Give --out a folder.")
    if not args.replace and (path := next(filter(Path.exists, paths), None)):
        raise CausalError(f"{path} exists. Use another --out, or add --replace.")
    model, judge = model_and_judge(args)
    judge = judge or (None if args.judge else named_judge("photo", model))
    names = "editors", "metadata", "scene", "seeds", "seed", "pictures", "truth"
    options = given_flags(args, names)
    with redirect_stdout(sys.stderr):
        result = compare(args.folder, world, model=model, judge=judge, change=args.do, **options)
    markdown, fields = result.report().markdown(), json.dumps(result.as_json(), indent=2)
    print(fields if args.json else markdown)
    if paths:
        drawings = (encode_png(Source(each)) for each in (result.plot(), result.sheet()))
        files = f"{markdown}\n".encode(), f"{fields}\n".encode(), *drawings
        for path, data in zip(paths, files, strict=True):
            atomic_write(path, data)


def run_survey(args: Namespace) -> None:
    """Write a table of the chances that a judge finds. After Ctrl+C, write what was counted."""
    graph = surveyed_graph(read_graph_file(args.graph))
    sampling = given_flags(args, ("count", "scene", "given", "do", "seed", "steps", "cfg"))
    if args.pictures is None and args.model is None:
        raise CausalError("Give --pictures DIR to judge a folder, or --model M to judge its own.")
    if args.pictures is not None and sampling:
        raise CausalError(f"--{min(sampling)} is for a model's pictures. Drop it, or --pictures.")
    out = args.out
    if out.is_dir() or not out.resolve().parent.is_dir():
        raise CausalError(f"--out is {out}. Name a file in a folder that exists.")
    is_table = out.suffix.lower() in (".csv", ".tsv", ".txt", "")
    if out.exists() and not (args.replace and is_table and not out.samefile(args.graph)):
        raise CausalError(f"{out} exists. Name another file; --replace writes only over a table.")
    model = optional_model(args.model)
    if model is not None and args.pictures is None:
        supply = from_model(model, graph, **sampling)
    else:
        supply = from_files(args.pictures)
    print(supply.cost, flush=True)
    judge = named_judge(args.judge, model)
    tally = Tally(graph, judge)
    try:
        with tqdm(desc="Pictures", total=supply.total, unit="picture", disable=None) as bar:
            supply.count_into(tally, bar.update)
    except KeyboardInterrupt:
        if tally.counts:
            print("Stopped. The table has the pictures that were counted so far.")
            _write_survey(out, tally, supply)
        raise
    _write_survey(out, tally, supply)


def _write_survey(path: Path, tally: Tally, supply: SurveyPictures) -> None:
    survey = survey_of(tally, supply)
    print(survey.report)
    atomic_write(path, survey.csv.encode())
    print(f"Wrote {path}. Give it to plan, bound or edit as --table.")
