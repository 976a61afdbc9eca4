"""`causal-edit bound`: how likely an outcome is after a change."""

from argparse import Namespace
from typing import Any

from ..inference import Bound, bound, bounds_report, descendant_bounds
from ..text.report import Report, warning
from .options import add_json, add_question, read_world, show


def add_to(commands: Any) -> None:
    parser = commands.add_parser("bound", help="bound the chance of an outcome after a change")
    add_question(parser)
    parser.add_argument("--query", metavar="OUTCOME", help="default: each descendant in turn")
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    world = read_world(options)
    if options.query is None:
        bounds = descendant_bounds(world, given=options.given, do=options.do)
    else:
        bounds = [bound(world, given=options.given, do=options.do, query=options.query)]
    each = list(map(_fields, bounds))
    fields = {"bounds": each} if options.query is None else each[0]
    warnings = bounds[0].warnings if bounds else world.warnings
    report = bounds_report(bounds) + Report(*map(warning, () if bounds else warnings))
    show(options, report, {**fields, "warnings": warnings})


def _fields(each: Bound) -> dict[str, object]:
    names = ("lower", "upper", "exact", "query", "method", "reached", "notes", "intervals")
    return {name: getattr(each, name) for name in names}
