"""`causal-edit plan`: what is set, what follows, what stays, and the prompts."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..choices import INSTRUCTION_PATTERN
from ..datasets.metadata import Row, key_of, read_metadata
from ..errors import CausalError, MissingFact
from ..models.judges.catalogue import JUDGE_HELP
from ..planning.making import MAX_ROWS, for_pictures, plan_pictures
from ..planning.plan import Plan
from ..planning.request import Request
from ..planning.scenes import Scene
from ..text.report import Report, code, heading, paragraph
from .messages import Messages
from .options import (
    add_json,
    add_metadata,
    add_planning,
    add_question,
    mask_files,
    read_request,
    read_sentence,
    show,
)


def add_to(commands: Any) -> None:
    parser = commands.add_parser("plan", help="show what changes, with prompts and instructions")
    add_question(parser, or_a_sentence=True)
    add_planning(parser)
    add = parser.add_argument
    add("--pictures", type=int, default=1, metavar="N", help="how many to plan for (default: 1)")
    add("--pattern", default="", metavar="TEXT", help=f"for instructions: {INSTRUCTION_PATTERN}")
    add("--photo", type=Path, metavar="FILE", help="the photograph to plan for")
    add(
        "--judge",
        metavar="J",
        help=f"reads its facts: {JUDGE_HELP.replace('own', 'garden or digits', 1)}",
    )
    add_metadata(parser)
    add_json(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if options.photo is None and (options.judge or mask_files(options)):
        raise CausalError("A judge or a mask needs a photograph. Add --photo FILE.")
    if options.photo is not None and (options.metadata or options.pictures != 1):
        raise CausalError("--photo plans for one picture. Leave out --metadata and --pictures.")
    drafted = read_sentence(options)
    request = read_request(options, drafted)
    if options.photo is None:
        plan, report, of_photo = _plan(options, request), Report(), dict[str, Any]()
    else:
        from .plan_photo import plan_photo

        plan, report, of_photo = plan_photo(options, request)
    fields = {
        **({"draft": vars(drafted)} if drafted else {}),
        "facts": [row.facts for row in plan.first_rows],
        "unknown": plan.unknown,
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
    show(options, report + plan.report() + _draft_report(drafted), fields | of_photo)


def _draft_report(drafted: Scene | None) -> Report:
    if drafted is None:
        return Report()
    flags = f'--given "{drafted.facts}" --do "{drafted.change}" --scene "{drafted.scene}"'
    advice = paragraph(f"To change it, save it to a file, and give that as --graph with {flags}")
    return Report(heading("The draft"), code(drafted.graph), advice)


def _plan(options: Namespace, request: Request) -> Plan:
    messages = Messages()
    if options.metadata is None:
        return for_pictures(request, options.pictures)
    rows = read_metadata(options.metadata, request.world.graph, messages.skip, messages.warn)
    try:
        plan = plan_pictures(request, {key_of(row.file_name): row.facts for row in rows})
    except CausalError as error:
        _name_bad_rows(options.metadata, request, rows, messages, error)
    if messages.skipped:
        raise CausalError("The plan's lists would not match the rows. Mend those named above.")
    return plan


def _name_bad_rows(
    path: Path, request: Request, rows: Sequence[Row], messages: Messages, error: CausalError
) -> None:
    """A fault that every row has, or none alone, is the question's, and is raised again."""
    faults = {}
    for row in rows[:MAX_ROWS]:
        try:
            plan_pictures(request, {key_of(row.file_name): row.facts})
        except CausalError as own:
            faults[row.file_name] = own
    if not faults or (len(faults) == len(rows) and not isinstance(error, MissingFact)):
        raise error
    for name, fault in faults.items():
        messages.skip(f"{path}, the row for {name}: {fault}")
