"""`causal-edit edit`: its options. The work is in `edit_files`, which alone loads torch."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..choices import DEPTH_NAMES, RECIPES, SEARCHES
from ..models.judges.catalogue import JUDGE_HELP
from .options import add_metadata, add_places, add_planning, add_question


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "edit",
        help="edit pictures, without ComfyUI",
        epilog="Sampler settings default to those that suit the model. Naming one changes only "
        "that one.",
    )
    add = parser.add_argument
    add("images", nargs="*", type=Path, metavar="IMAGE", help="picture files, or folders of them")
    add_question(parser, or_a_sentence=True)
    add("--out", required=True, type=Path, metavar="DIR", help="where edits and the manifest go")
    add(
        "--model",
        required=True,
        metavar="M",
        help="garden or digits (the embedded models), a miniature file, an SDXL .safetensors "
        "file, a diffusers folder or a hub id",
    )
    add("--source-prompt", metavar="TEXT", help="in place of a graph: what the picture shows")
    add("--target-prompt", metavar="TEXT", help="and what it should show")
    add_planning(parser)
    add_places(parser)
    add("--recipe", choices=RECIPES, help="paper: the published settings, at over 100 edits' cost")
    add("--steps", type=int, metavar="N", help="noise levels before skipping")
    add("--cfg", type=float, metavar="X", help="how hard the prompts pull")
    add("--skip", type=float, metavar="X", help="the share of the noisiest steps to leave out")
    add("--strength", type=float, metavar="X", help="0 returns the picture, 1 is the full edit")
    add("--search", choices=SEARCHES, metavar="EFFORT", help=" or ".join(SEARCHES))
    add("--negative", metavar="TEXT", help="what to steer away from")
    add(
        "--keep", type=Path, metavar="MASK", help="a picture that is white where nothing may change"
    )
    add("--replace", action="store_true", help="write over other results in DIR, never a source")
    add(
        "--depth",
        choices=DEPTH_NAMES,
        metavar="WHERE",
        help=f"how far beyond its place a change may reach: {', '.join(DEPTH_NAMES)}",
    )
    add(
        "--judge",
        metavar="J",
        help=f"read the facts that are left out, and check each edit, with: {JUDGE_HELP}. A data "
        "set is judged unless this is none",
    )
    add("--retries", type=int, metavar="N", help="for each edit that the judge fails (default: 2)")
    add_metadata(parser)
    add("--workers", type=int, metavar="N", help="edit in so many processes, with Ray")
    add("--ray", metavar="ADDRESS", help="edit on this Ray cluster")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    from .edit_files import edit_files

    edit_files(options)
