"""Turns shared flags into worlds and requests, and prints results and warnings. Needs no torch."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import CausalError
from ..graph import Graph, read_facts, read_graph
from ..graph.names import MAX_TEXT
from ..inference import World, read_table
from ..planning.catalogue import Scene
from ..planning.look import Look
from ..planning.request import Request
from ..text.boxes import Box, Move, read_box, read_place, split_subject
from ..text.files import read_text
from ..text.report import Report, paragraph, warning
from .arguments import DEFAULT_LIBRARY


class Messages:
    """Writes warnings and skipped files to standard error, above any progress bar."""

    def __init__(self) -> None:
        self.skipped, self._warned = 0, set[str]()

    def warn(self, text: str) -> None:
        """Write a warning, unless it has been written before."""
        if text not in self._warned:
            self._warned.add(text)
            tqdm.write(str(Report(warning(text))), file=sys.stderr)

    def skip(self, text: str) -> None:
        """Write why a file or a row was skipped, and count it."""
        self.skipped += 1
        tqdm.write(str(Report(paragraph(f"Skipped: {text}"))), file=sys.stderr)


def print_result(args: Namespace, report: Report, fields: Mapping[str, object]) -> None:
    """Print the report or, with --json, the fields."""
    print(json.dumps(fields, indent=2) if args.json else report)


def given_flags(args: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Return the values of those flags that the command has, and that were given."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def read_graph_file(path: Path) -> Graph:
    """Read a graph from a text file."""
    return read_graph(read_text(path, "The graph file", 4 * MAX_TEXT))


def read_world(args: Namespace, graph: Graph | None = None) -> World:
    """Return `graph`, or else that of --graph, with the chances of any --table."""
    graph = graph or read_graph_file(args.graph)
    return World(graph, read_table(args.table, graph) if args.table else None)


def request_options(args: Namespace) -> dict[str, Any]:
    """Return a request's optional fields. Masks are left out, since loading them needs torch."""
    names = "scene", "variations", "seed", "descendants", "pattern", "hold", "omit"
    options = given_flags(args, names)
    for field, flag in (("boxes", "within"), ("places", "place")):
        options[field] = {name: box for name, _, box in _parse_places(args, flag) if box}
    return options


def read_request(args: Namespace, draft: Scene | None = None) -> Request:
    """Return what the flags ask for. A `draft` takes the place of --graph and --do."""
    options = request_options(args)
    if draft is None:
        return Request(read_world(args), args.given, args.do or "", **options)
    world = read_world(args, read_graph(draft.graph))
    facts = read_facts(draft.facts, world.graph, "Say")
    facts |= read_facts(args.given, world.graph, "Facts")
    options["scene"] = args.scene or draft.scene
    options["places"] = {**getattr(draft, "places", {}), **options["places"]}
    return Request(world, facts, draft.change, **options)


def draft_from_sentence(args: Namespace, planner: Any = None, photo: Any = None) -> Scene | None:
    """Draft a graph and a change from --say. Returns None if --graph and --do are given instead."""
    if args.say is None and args.graph is not None and args.do is not None:
        return None
    if args.say is None or args.graph is not None or args.do is not None:
        raise CausalError('Give either --say "make it rain", or both --graph and --do.')
    from ..models.planners import say

    return say(args.say, library_folders(args), photo=photo, planner=planner)


def read_planner(args: Namespace) -> Any:
    """Return the `Planner` of --planner and --planner-model, or None."""
    if args.planner is None and args.planner_model is None:
        return None
    if None in (args.planner, args.planner_model, args.say):
        raise CausalError("A planner takes all of --planner URL, --planner-model NAME and --say.")
    from ..models.planners import Planner

    return Planner(args.planner, args.planner_model)


def read_look(args: Namespace) -> Look | None:
    """Return the look of --look. Only a PNG holds its facts, so any manifest beside it is asked."""
    if not args.look:
        return None
    from ..datasets.manifest import Manifest
    from ..pipeline.look import look_of

    photo, edit = args.look
    look, entry = look_of(edit, photo), Manifest(edit.parent).entry(edit.name)
    return replace(look, consequences=entry.get("drawn", look.consequences))


def library_folders(args: Namespace) -> list[Path]:
    """Return the folders of the user's own causes."""
    if args.library and not args.library.is_dir():
        raise CausalError(f'The library "{args.library}" is not a folder. Check the path.')
    return [args.library or DEFAULT_LIBRARY]


def mask_files(args: Namespace, flag: str) -> dict[str, Path]:
    """Return the mask files that --within or --place names, by subject or by factor."""
    return {name: Path(text) for name, text, box in _parse_places(args, flag) if not box}


def _parse_places(args: Namespace, flag: str) -> Iterator[tuple[str, str, Box | Move | None]]:
    """Yield the name, the text and any box of each `[NAME=]WHERE`."""
    for typed in getattr(args, flag, None) or ():
        first, _, rest = typed.partition("=")
        name, text = split_subject(typed)
        if Path(typed[:250]).is_file():
            name, text = "", typed
        elif Path(rest.strip()[:250]).is_file():  # A file's name may hold an equals sign too.
            name, text = split_subject(f"{first}=")[0], rest.strip()
        box = read_place(text) if flag == "place" else read_box(text)
        if box is None and not re.search(r"[^\d\s,.;-]", text):
            raise CausalError(
                f'--{flag} "{text}" is not four numbers. Write x0,y0,x1,y1 in pixels.'
            )
        yield name, text, box
