"""`causal-edit plan`: what is set, what follows, what stays, and the prompts."""

from argparse import Namespace
from typing import Any

from .options import add_json, add_planning, add_question, read_plan, show


def add_to(commands: Any) -> None:
    parser = commands.add_parser("plan", help="show the backdoor set and the prompts of an edit")
    add_question(parser, needs_facts=True)
    add_planning(parser)
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    plan = read_plan(options)
    fields = {
        "backdoor": plan.backdoor.factors,
        "descendants": plan.follows,
        "stays": plan.stays,
        "to_state": plan.backdoor.unlabelled,
        "source_prompt": plan.rows[0].source_prompt,
        "target_prompts": [row.target_prompt for row in plan.rows],
        "absent": [row.absent for row in plan.rows],
        "drawn": [row.drawn for row in plan.rows],
        "warnings": plan.warnings,
    }
    show(options, plan.report(), fields)
