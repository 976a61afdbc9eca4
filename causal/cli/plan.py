"""`causal-edit plan`: what is set, what follows, what stays, and the prompts."""

from argparse import Namespace
from typing import Any

from ..datasets.metadata import key_of, read_metadata
from ..errors import CausalError
from ..planning.choices import INSTRUCTION_PATTERN
from ..planning.making import for_pictures, plan_pictures
from ..planning.plan import Plan
from .messages import Messages
from .options import add_json, add_metadata, add_planning, add_question, read_request, show


def add_to(commands: Any) -> None:
    parser = commands.add_parser("plan", help="show what changes, with prompts and instructions")
    add_question(parser)
    add_planning(parser)
    add = parser.add_argument
    add("--pictures", type=int, default=1, metavar="N", help="how many to plan for (default: 1)")
    add("--pattern", default="", metavar="TEXT", help=f"for instructions: {INSTRUCTION_PATTERN}")
    add_metadata(parser)
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    plan = _plan(options)
    fields = {
        "backdoor": plan.backdoor.factors,
        "descendants": plan.follows,
        "stays": plan.stays,
        "to_state": plan.backdoor.unlabelled,
        "source_prompt": plan.rows[0].source_prompt,
        "source_prompts": [row.source_prompt for row in plan.rows],
        "changes": [row.change for row in plan.rows],
        "target_prompts": [row.target_prompt for row in plan.rows],
        "absent": [row.absent for row in plan.rows],
        "instructions": [row.instruction for row in plan.rows],
        "seeds": [row.seed for row in plan.rows],
        "drawn": [row.drawn for row in plan.rows],
        "warnings": plan.warnings,
    }
    show(options, plan.report(), fields)


def _plan(options: Namespace) -> Plan:
    request, messages = read_request(options), Messages()
    if options.metadata is None:
        return for_pictures(request, options.pictures)
    rows = read_metadata(options.metadata, request.world.graph, messages.skip, messages.warn)
    if messages.skipped:
        raise CausalError("The plan's lists would not match the rows. Mend those named above.")
    return plan_pictures(request, {key_of(row.file_name): row.facts for row in rows})
