"""`causal-edit survey`: its options. The work is in `survey_files`, which alone loads torch."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..choices import SURVEY_COUNT, SURVEY_STEPS
from ..models.judges.catalogue import JUDGE_HELP


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "survey",
        help="learn a graph's chances by judging pictures",
        epilog="Ctrl+C stops the survey, and writes what it has counted.",
    )
    add = parser.add_argument
    add("--graph", required=True, type=Path, metavar="FILE", help="the causal graph")
    add("--out", required=True, type=Path, metavar="CSV", help="the table to write, for --table")
    add("--pictures", type=Path, metavar="DIR", help="the pictures to judge")
    add("--model", metavar="M", help="as for edit. Without --pictures, it draws the pictures")
    add(
        "--count",
        type=int,
        metavar="N",
        help=f"for each setting of the causes (default: {SURVEY_COUNT})",
    )
    add("--judge", metavar="J", help=f"{JUDGE_HELP} (default: a miniature's own, or else photo)")
    add("--scene", metavar="TEXT", help="text for every prompt, with {factor} places")
    add("--given", metavar="FACTS", help="with --do: survey only the settings of that edit")
    add("--do", metavar="CHANGE", help="see --given")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--steps", type=int, metavar="N", help=f"default: {SURVEY_STEPS}")
    add("--cfg", type=float, metavar="X", help="default: 1. More distorts the chances")
    add("--replace", action="store_true", help="write over the file that --out names")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    from .survey_files import survey_files

    survey_files(options)
