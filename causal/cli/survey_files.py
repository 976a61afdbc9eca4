"""`causal-edit survey`: from the options to a table, going on past bad files."""

from argparse import Namespace
from typing import Any

from tqdm import tqdm

from ..errors import CausalError
from ..models.loading import load_model
from ..pictures.files import write_whole
from ..research.survey import Supply, from_files, from_model, survey_of
from ..research.tally import Tally, surveyed_graph
from .judges import named_judge, usual_judge
from .options import read_graph_file

SAMPLING_FLAGS = ("count", "scene", "given", "do", "seed", "steps", "cfg")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", "")


def survey_files(options: Namespace) -> None:
    graph = surveyed_graph(read_graph_file(options.graph))
    sampling = {k: v for k in SAMPLING_FLAGS if (v := getattr(options, k)) is not None}
    _check(options, sampling)
    model = None if options.model is None else load_model(options.model)
    if options.pictures is not None:
        source: Supply = from_files(options.pictures)
    else:
        assert model is not None
        source = from_model(model, graph, **sampling)
    print(source.cost, flush=True)
    judge = named_judge(options.judge or usual_judge(bool(model and model.judge)), model)
    assert judge is not None
    tally = Tally(graph, judge)
    try:
        with tqdm(desc="Pictures", total=source.total, unit="picture", disable=None) as bar:
            source.count_into(tally, bar.update)
    except KeyboardInterrupt:
        if tally.counts:
            print("Stopped. The table has the pictures that were counted so far.")
            _write(options, tally, source)
        raise
    _write(options, tally, source)


def _check(options: Namespace, sampling: dict[str, Any]) -> None:
    if options.pictures is None and options.model is None:
        raise CausalError("Give --pictures DIR to judge a folder, or --model M to judge its own.")
    if options.pictures is not None and sampling:
        raise CausalError(f"--{min(sampling)} is for a model's pictures. Drop it, or --pictures.")
    if options.out.is_dir() or not options.out.resolve().parent.is_dir():
        raise CausalError(f"--out is {options.out}. Name a file in a folder that exists.")
    if options.out.exists() and not (options.replace and _is_table(options)):
        raise CausalError(
            f"{options.out} exists. Name another file; --replace writes only over a table."
        )


def _is_table(options: Namespace) -> bool:
    return options.out.suffix.lower() in TABLE_ENDINGS and not options.out.samefile(options.graph)


def _write(options: Namespace, tally: Tally, source: Supply) -> None:
    survey = survey_of(tally, source)
    print(survey.report)
    write_whole(options.out, survey.csv.encode())
    print(f"Wrote {options.out}. Give it to plan, bound or edit as --table.")
