"""`causal-edit plan`: what is set, what follows, what stays, and the prompts."""

from argparse import Namespace
from typing import Any

from ..planning.choices import INSTRUCTION_PATTERN
from .options import add_json, add_planning, add_question, read_plan, show


def add_to(commands: Any) -> None:
    parser = commands.add_parser("plan", help="show what changes, with prompts and instructions")
    add_question(parser)
    add_planning(parser)
    add = parser.add_argument
    add("--pictures", type=int, default=1, metavar="N", help="how many to plan for (default: 1)")
    add("--pattern", default="", metavar="TEXT", help=f"for instructions: {INSTRUCTION_PATTERN}")
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    plan = read_plan(options, pictures=options.pictures, pattern=options.pattern)
    fields = {
        "backdoor": plan.backdoor.factors,
        "descendants": plan.follows,
        "stays": plan.stays,
        "to_state": plan.backdoor.unlabelled,
        "source_prompt": plan.rows[0].source_prompt,
        "target_prompts": [row.target_prompt for row in plan.rows],
        "absent": [row.absent for row in plan.rows],
        "instructions": [row.instruction for row in plan.rows],
        "seeds": [row.seed for row in plan.rows],
        "drawn": [row.drawn for row in plan.rows],
        "warnings": plan.warnings,
    }
    show(options, plan.report(), fields)
