"""`causal-edit plan`: what is set, what follows, what stays, and the prompts."""

from argparse import Namespace
from typing import Any

from ..plan import DESCENDANT_MODES, make_plan
from .options import add_json, add_question, read_world, show


def add_to(commands: Any) -> None:
    parser = commands.add_parser("plan", help="show the backdoor set and the prompts of an edit")
    add_question(parser, needs_facts=True)
    add = parser.add_argument
    add("--scene", default="", metavar="TEXT", help="text for both prompts, with {factor} places")
    add("--variations", type=int, default=1, metavar="N", help="how many edits (default: 1)")
    add("--seed", type=int, default=0, metavar="N", help="the seed of the draws (default: 0)")
    add("--descendants", choices=DESCENDANT_MODES, default="drawn", help="default: drawn")
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    plan = make_plan(
        read_world(options),
        options.given,
        options.do,
        scene=options.scene,
        variations=options.variations,
        seed=options.seed,
        descendants=options.descendants,
    )
    fields = {
        "backdoor": plan.backdoor.factors,
        "descendants": plan.follows,
        "stays": plan.stays,
        "to_state": plan.backdoor.unlabelled,
        "source_prompt": plan.rows[0].source_prompt,
        "target_prompts": [row.target_prompt for row in plan.rows],
        "drawn": [row.drawn for row in plan.rows],
        "warnings": plan.warnings,
    }
    show(options, plan.report(), fields)
