"""`causal-edit audit`: whether a classifier depends on what a data set's edits change."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from .options import add_json, read_graph_file, show


def add_to(commands: Any) -> None:
    parser = commands.add_parser("audit", help="see whether a classifier depends on a change")
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a data set that edit made")
    add(
        "--classifier",
        required=True,
        metavar="C",
        help="FILE.py:FUNCTION, or the hub id or the folder of a transformers image classifier",
    )
    add("--by", action="append", metavar="COLUMN", help="default: each column with few values")
    add("--model", metavar="M", help="the data set's, to make the controls, unless it is embedded")
    add("--judge", metavar="J", help="checks the controls, as for edit")
    add("--graph", type=Path, metavar="FILE", help="for a data set that does not hold its own")
    add("--no-control", action="store_true", help="skip the controls, which cost an edit a source")
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    from ..research.audit import audit
    from .judges import model_and_judge

    model, judge = model_and_judge(options)
    graph = options.graph and read_graph_file(options.graph)
    with redirect_stdout(sys.stderr):  # What the classifier prints must not get into the JSON.
        found = audit(
            options.folder,
            options.classifier,
            by=options.by,
            model=model,
            judge=judge,
            graph=graph,
            control=not options.no_control,
        )
    show(options, found.report(), found.as_json())
