"""The options that every command shares."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from ..graph import Graph, read_graph
from ..graph.names import MAX_TEXT
from ..inference import World, read_table
from ..planning.choices import DESCENDANT_MODES
from ..planning.request import Request
from ..text.files import read_text
from ..text.report import Report

PLANNING_FLAGS = ("scene", "variations", "seed", "descendants", "pattern")


def add_question(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--graph", required=True, type=Path, metavar="FILE", help="the causal graph")
    add("--given", default="", metavar="FACTS", help="what the picture shows")
    add("--do", required=True, metavar="CHANGE", help='what to change, such as "weather = rainy"')
    add("--table", type=Path, metavar="CSV", help="data to take the chances from")


def add_planning(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--scene", default="", metavar="TEXT", help="text for both prompts, with {factor} places")
    add("--variations", type=int, default=1, metavar="N", help="how many edits (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="fixes all that is random (default: 0)")
    add("--descendants", choices=DESCENDANT_MODES, default="drawn", help="default: drawn")


def add_metadata(parser: ArgumentParser) -> None:
    described = "CSV or JSON Lines: each picture's own facts"
    parser.add_argument("--metadata", type=Path, metavar="FILE", help=described)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the report")


def read_graph_file(path: Path) -> Graph:
    return read_graph(read_text(path, "The graph file", 4 * MAX_TEXT))


def read_world(options: Namespace) -> World:
    graph = read_graph_file(options.graph)
    return World(graph, read_table(options.table, graph) if options.table else None)


def read_request(options: Namespace) -> Request:
    """From the flags of `add_question` and those of planning that the command has."""
    planning = {k: v for k in PLANNING_FLAGS if (v := getattr(options, k, None)) is not None}
    return Request(read_world(options), options.given, options.do, **planning)


def show(options: Namespace, report: Report, fields: Mapping[str, object]) -> None:
    print(json.dumps(fields, indent=2) if options.json else report)
