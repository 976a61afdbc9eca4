"""`causal-edit composite`: its options. The work is in `composite_files`, which loads torch."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..choices import CHANGES


def add_to(commands: Any) -> None:
    parser = commands.add_parser("composite", help="put anybody's edit back into its photograph")
    add = parser.add_argument
    add("photo", type=Path, metavar="PHOTO", help="the photograph, at its full size")
    add("edit", type=Path, metavar="EDIT", help="an edit of it, at any size")
    add("--out", required=True, type=Path, metavar="FILE", help="the PNG to write")
    add("--mask", type=Path, metavar="FILE", help="also write the mask of what changed, as a PNG")
    add("--keep", type=Path, metavar="MASK", help="a picture that is white on what must not change")
    add(
        "--change",
        choices=list(CHANGES),
        default=next(iter(CHANGES)),
        help="things keeps the photograph's light and colour, and light takes the edit's",
    )
    add("--no-line-up", action="store_true", help="the frame was meant to move")
    add("--replace", action="store_true", help="write over files that exist")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    from .composite_files import composite_files

    composite_files(options)
