"""The commands `plan`, `bound` and `library`. Only `plan --photo` imports torch."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..datasets.metadata import key_for_name, read_metadata
from ..errors import CausalError, MissingFactError
from ..graph import facts_text
from ..inference import bound, bounds_report, descendant_bounds
from ..planning.catalogue import read_catalogue, scene_of
from ..planning.plan import Plan
from ..planning.planner import MAX_ROWS, plan_for_count, plan_pictures
from ..planning.request import Request
from ..text.boxes import places_text
from ..text.report import Report, code, heading, paragraph, table, warning
from . import options


def run_plan(args: Namespace) -> None:
    """Print what is set, what follows and what stays, with the prompts."""
    planner = options.read_planner(args)
    if args.photo is None and (args.judge or planner or options.mask_files(args, "within")):
        raise CausalError("A judge, a planner or a mask needs a photograph. Add --photo FILE.")
    if args.photo is not None and (args.metadata or args.pictures != 1):
        raise CausalError("--photo plans for one picture. Leave out --metadata and --pictures.")
    draft = options.draft_from_sentence(args, planner, args.photo)
    request, report, photo_fields = options.read_request(args, draft), Report(), dict[str, Any]()
    if args.photo is not None:
        plan, report, photo_fields = _plan_photo(args, request)
    elif args.metadata is not None:
        plan = _plan_rows(args.metadata, request)
    else:
        plan = plan_for_count(request, args.pictures)
    report += plan.report()
    if draft:
        flags = f'--given "{draft.facts}" --do "{draft.change}" --scene "{draft.scene}"'
        flags += "".join(f' --place "{places_text({n: b})}"' for n, b in request.places.items())
        advice = paragraph(
            f"To change it, save it to a file, and give that as --graph with {flags}"
        )
        report += Report(heading("The draft"), code(draft.graph), advice)
    fields = {
        **({"draft": vars(draft)} if draft else {}),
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
    options.print_result(args, report, fields | photo_fields)


def _plan_photo(args: Namespace, request: Request) -> tuple[Plan, Report, dict[str, Any]]:
    """Return the plan, and what was read and found in the photograph, as a report and as JSON."""
    from ..models.loading import load_model
    from ..models.miniature import WORLDS
    from ..pictures.files import load_mask
    from ..pictures.inputs import as_sources
    from ..pipeline.facts import plan_sources
    from ..pipeline.report import describe_boxes
    from .judges import named_judge

    masks = {name: load_mask(file)[0] for name, file in options.mask_files(args, "within").items()}
    source, judge = replace(as_sources(args.photo)[0], within=masks), None
    if args.judge in WORLDS:
        judge = load_model(args.judge).judge
    elif args.judge is not None:
        judge = named_judge(args.judge, None)
    plan, (seen,) = plan_sources(request, [source], judge)
    read = [paragraph(f"The judge read: {facts_text(seen.facts)}.")] if seen.facts else []
    warnings = [*seen.warnings, *plan.warnings]
    fields = {"read": seen.facts, "boxes": seen.boxes, "warnings": warnings}
    return plan, Report(*map(warning, seen.warnings), *read, *describe_boxes([seen.boxes])), fields


def _plan_rows(path: Path, request: Request) -> Plan:
    """Plan a picture for each row of metadata. If some rows cannot be planned, each is named."""
    messages = options.Messages()
    rows = read_metadata(path, request.world.graph, messages.skip, messages.warn)
    try:
        plan = plan_pictures(request, {key_for_name(row.file_name): row.facts for row in rows})
    except CausalError as error:
        faults = []
        for row in rows[:MAX_ROWS]:
            try:
                plan_pictures(request, {key_for_name(row.file_name): row.facts})
            except CausalError as fault:
                faults.append(f"{path}, the row for {row.file_name}: {fault}")
        # A fault that every row has, or that none has alone, lies in the question.
        if not faults or (len(faults) == len(rows) and not isinstance(error, MissingFactError)):
            raise
        for text in faults:
            messages.skip(text)
    if messages.skipped:
        raise CausalError("The plan's lists would not match the rows. Mend those named above.")
    return plan


def run_bound(args: Namespace) -> None:
    """Print how likely an outcome, or else each consequence, is after a change."""
    world = options.read_world(args)
    if args.query is None:
        bounds = descendant_bounds(world, given=args.given, do=args.do)
    else:
        bounds = [bound(world, given=args.given, do=args.do, query=args.query)]
    names = ("lower", "upper", "exact", "query", "method", "reached", "notes", "intervals")
    records = [{name: getattr(each, name) for name in names} for each in bounds]
    fields = {"bounds": records} if args.query is None else records[0]
    warnings = bounds[0].warnings if bounds else world.warnings
    report = bounds_report(bounds) + Report(*map(warning, () if bounds else warnings))
    options.print_result(args, report, {**fields, "warnings": warnings})


def run_library(args: Namespace) -> None:
    """List the causes that a sentence can ask for, or print one as a graph."""
    catalogue = read_catalogue(options.library_folders(args))
    for text in catalogue.skipped:
        options.Messages().warn(text)
    if not args.name:
        keys = ("change", "say", "undo")
        causes = {
            name: {k: cause.header(k) for k in keys} for name, cause in catalogue.causes.items()
        }
        rows = ([name, *fields.values()] for name, fields in causes.items())
        listing = table(("Cause", "Change", "Say", "The way back"), rows)
        options.print_result(args, Report(listing), causes)
        return
    cause = catalogue.cause(" ".join(args.name))
    scene = scene_of(cause, catalogue)
    if args.json:
        options.print_result(args, Report(), vars(scene))
    else:  # With its headers, so that a saved copy is also a file for the library.
        print(*cause.header_lines, "", scene.graph, sep="\n", end="")
