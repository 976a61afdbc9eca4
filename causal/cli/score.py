"""`causal-edit score`: its options. The work is in `score_files`, which alone loads torch."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..models.judges.catalogue import JUDGE_HELP
from .options import add_hold, add_json, add_metadata, add_question


def add_to(commands: Any) -> None:
    parser = commands.add_parser("score", help="score edits that any program made")
    add_question(parser, needs_do=False)
    add_hold(parser)
    add = parser.add_argument
    add("--before", type=Path, metavar="DIR", help="the source pictures; a data set has its own")
    add("--after", required=True, type=Path, metavar="DIR", help="their edits")
    add(
        "--model",
        metavar="M",
        help="as for edit: gives the VAE's floor, regions, and a miniature's judge",
    )
    add("--judge", metavar="J", help=JUDGE_HELP)
    add("--keep", type=Path, metavar="MASK", help="a picture that is white on what should stay")
    add(
        "--seed",
        type=int,
        metavar="N",
        help="the seed of the plan that the edits followed, to hold each to its drawn consequences",
    )
    add("--variations", type=int, metavar="N", help="that plan's (default: the highest k, plus 1)")
    add_metadata(parser)
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    from .score_files import score_files

    score_files(options)
