"""The options that every command shares."""

import json
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..choices import DESCENDANT_MODES
from ..errors import CausalError
from ..graph import Graph, read_facts, read_graph
from ..graph.names import MAX_TEXT
from ..inference import World, read_table
from ..planning.request import Request
from ..planning.scenes import Scene
from ..text.boxes import Box, read_box, split_subject
from ..text.files import read_text
from ..text.report import Report

PLANNING_FLAGS = ("scene", "variations", "seed", "descendants", "pattern", "hold")
OWN_LIBRARY = Path("models", "library")


def add_question(
    parser: ArgumentParser, *, or_a_sentence: bool = False, needs_do: bool = True
) -> None:
    add = parser.add_argument
    add("--graph", required=not or_a_sentence, type=Path, metavar="FILE", help="the causal graph")
    add("--given", default="", metavar="FACTS", help="what the picture shows")
    what = 'what to change, such as "weather = rainy"'
    add("--do", required=needs_do and not or_a_sentence, metavar="CHANGE", help=what)
    add("--table", type=Path, metavar="CSV", help="data to take the chances from")
    if or_a_sentence:
        add("--say", metavar="TEXT", help='in place of --graph and --do: "make it a rainy night"')
        add_library(parser)
        add(
            "--within",
            action="append",
            metavar="WHERE",
            help="edit only a box, x0,y0,x1,y1 in pixels, or around the white of a mask file. "
            'For several subjects, repeat it with their names: "the dog=0,0,900,700"',
        )


def add_places(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--place",
        action="append",
        metavar="NAME=WHERE",
        help="where a factor is, or is to be: a box, x0,y0,x1,y1 in pixels, or a mask file. It may "
        "be repeated, and the others are found for you",
    )


def add_library(parser: ArgumentParser) -> None:
    described = f"a folder of your own causes (default: {OWN_LIBRARY})"
    parser.add_argument("--library", type=Path, metavar="DIR", help=described)


def library_folders(options: Namespace) -> list[Path]:
    if options.library and not options.library.is_dir():
        raise CausalError(f'The library "{options.library}" is not a folder. Check the path.')
    return [options.library or OWN_LIBRARY]


def add_planning(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--scene", default="", metavar="TEXT", help="text for both prompts, with {factor} places")
    add("--variations", type=int, default=1, metavar="N", help="how many edits (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="fixes all that is random (default: 0)")
    add("--descendants", choices=DESCENDANT_MODES, help="default: drawn")
    add_hold(parser)


def add_hold(parser: ArgumentParser) -> None:
    described = "keep this consequence as it is, for a direct effect; it may be repeated"
    parser.add_argument("--hold", action="append", metavar="FACTOR", help=described)


def add_metadata(parser: ArgumentParser) -> None:
    described = "CSV or JSON: each picture's own facts"
    parser.add_argument("--metadata", type=Path, metavar="FILE", help=described)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the report")


def read_graph_file(path: Path) -> Graph:
    return read_graph(read_text(path, "The graph file", 4 * MAX_TEXT))


def read_world(options: Namespace, graph: Graph | None = None) -> World:
    graph = graph or read_graph_file(options.graph)
    return World(graph, read_table(options.table, graph) if options.table else None)


def read_planning(options: Namespace) -> dict[str, Any]:
    """Those of planning's flags that the command has, as a request takes them."""
    planning = {k: v for k in PLANNING_FLAGS if (v := getattr(options, k, None)) is not None}
    for field, flag in (("boxes", "within"), ("places", "place")):
        planning[field] = {name: box for name, _, box in _pointed_at(options, flag) if box}
    return planning


def read_request(options: Namespace, drafted: Scene | None = None) -> Request:
    planning = read_planning(options)
    if drafted is None:
        return Request(read_world(options), options.given, options.do or "", **planning)
    world = read_world(options, read_graph(drafted.graph))
    facts = read_facts(drafted.facts, world.graph, "Say")
    facts |= read_facts(options.given, world.graph, "Facts")
    planning["scene"] = options.scene or drafted.scene
    return Request(world, facts, drafted.change, **planning)


def read_sentence(options: Namespace) -> Scene | None:
    """The draft for `--say`. None if a graph and a change are given in its place."""
    if [options.graph is None, options.do is None] != [options.say is not None] * 2:
        raise CausalError('Give either --say "make it rain", or both --graph and --do.')
    if options.say is None:
        return None
    from ..models.meanings import say  # It loads torch.

    return say(options.say, library_folders(options))


def mask_files(options: Namespace, flag: str = "within") -> dict[str, Path]:
    return {name: Path(text) for name, text, box in _pointed_at(options, flag) if not box}


def _pointed_at(options: Namespace, flag: str) -> Iterator[tuple[str, str, Box | None]]:
    for typed in getattr(options, flag, None) or ():
        first, _, rest = typed.partition("=")
        name, text = split_subject(typed)
        if Path(typed[:250]).is_file():
            name, text = "", typed
        elif Path(rest.strip()[:250]).is_file():  # A file's name may hold an equals sign too.
            name, text = split_subject(f"{first}=")[0], rest.strip()
        if (box := read_box(text)) is None and not re.search(r"[^\d\s,.;-]", text):
            raise CausalError(
                f'--{flag} "{text}" is not four numbers. Write x0,y0,x1,y1 in pixels.'
            )
        yield name, text, box


def show(options: Namespace, report: Report, fields: Mapping[str, object]) -> None:
    print(json.dumps(fields, indent=2) if options.json else report)
