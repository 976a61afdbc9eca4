"""`causal-edit compare`: several editors on one labelled folder."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ..errors import CausalError
from .options import add_json, add_metadata, read_world

WRITTEN = ("comparison.md", "comparison.json", "comparison.png")


def add_to(commands: Any) -> None:
    parser = commands.add_parser("compare", help="put several editors in one table")
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="labelled pictures")
    add("--graph", required=True, type=Path, metavar="FILE", help="the causal graph")
    add("--table", type=Path, metavar="CSV", help="data to take the chances from")
    add(
        "--editors",
        nargs="+",
        action="extend",
        metavar="E",
        help="ours, ddpm-inversion, sdedit, dds (the default four), paper, identity, or "
        "FILE.py:FUNCTION",
    )
    add("--model", metavar="M", help="as for edit")
    add("--judge", metavar="J", help="as for edit (default: a miniature's own, or else photo)")
    add("--do", metavar="CHANGE", help="default: a random factor takes another value")
    add("--scene", default="", metavar="TEXT", help="text for both prompts")
    add("--pictures", type=int, default=100, metavar="N", help="the most to use (default: 100)")
    add("--seeds", type=int, default=3, metavar="N", help="runs, for the spreads (default: 3)")
    add("--seed", type=int, default=0, metavar="N", help="the first of them (default: 0)")
    add("--out", type=Path, metavar="DIR", help=f"for {', '.join(WRITTEN)}")
    add("--replace", action="store_true", help="write over those files")
    add_metadata(parser)
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    world, paths = read_world(options), [options.out / name for name in WRITTEN if options.out]
    if options.out and options.out.is_file():
        raise CausalError(f"{options.out} is a file. Give --out a folder.")
    if not options.replace and (path := next(filter(Path.exists, paths), None)):
        raise CausalError(f"{path} exists. Use another --out, or add --replace.")
    from ..pictures.files import png, write_whole
    from ..pictures.source import Source
    from ..research.compare import USUAL_ENTRANTS, compare
    from .judges import model_and_judge, named_judge

    model, judge = model_and_judge(options)
    asked = {k: getattr(options, k) for k in ("metadata", "scene", "seeds", "seed", "pictures")}
    judge = judge or (None if options.judge else named_judge("photo", model))
    with redirect_stdout(sys.stderr):
        editors = options.editors or USUAL_ENTRANTS
        found = compare(
            options.folder, world, editors, model=model, judge=judge, change=options.do, **asked
        )
    markdown, fields = found.report().markdown(), json.dumps(found.as_json(), indent=2)
    print(fields if options.json else markdown)
    if paths:
        files = f"{markdown}\n".encode(), f"{fields}\n".encode(), png(Source(found.plot()))
        for path, data in zip(paths, files, strict=True):
            write_whole(path, data)
