"""Defines every command and its arguments. `NAME` is carried out by `run_NAME` in its module."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import choices
from ..errors import CausalError
from ..models.judges import JUDGE_HELP

DEFAULT_LIBRARY = Path("models", "library")
COMPARISON_FILES = ("comparison.md", "comparison.json", "comparison.png", "sheet.png")

_PATH_METAVARS = ("FILE", "DIR", "CSV", "MASK", "IMAGE", "PHOTO", "EDIT")
_TYPES = {"N": int, "X": float} | dict.fromkeys(_PATH_METAVARS, Path)  # By metavar.
_HOLD_HELP = "keep this consequence as it is, for a direct effect. It may be repeated"
_LIBRARY_HELP = f"a folder of your own causes (default: {DEFAULT_LIBRARY})"
_KEEP_HELP = "a picture that is white where nothing may change"
_METADATA_HELP = "a CSV or JSON file with each picture's own facts"
_CAPTIONS_HELP = "also keep the title, caption, keywords and dates. GPS is never kept"
_LOOK_HELP = "a photograph and its chosen edit, whose consequences and grade every result is to get"
_JSON_HELP = "print JSON in place of the report"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CausalError(f"{message}. See {self.prog} --help.")

    def add(self, name: str, metavar: str | None, text: str, **options: Any) -> None:
        """Add an argument that takes a value. Its type follows from its metavar."""
        if options.get("default") not in (None, ""):
            text += " (default: %(default)s)"
        self.add_argument(
            name, metavar=metavar, type=_TYPES.get(metavar or "", str), help=text, **options
        )

    def switch(self, name: str, text: str) -> None:
        """Add a flag that takes no value."""
        self.add_argument(name, action="store_true", help=text)


def parse(arguments: Sequence[str] | None) -> Namespace:
    """Parse a command line. The result also names the `command` and its `module`."""
    parser = _Parser(prog="causal-edit", description="Causal image editing.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module, define, summary in (
        ("plan", "plan", _plan, "show what would change, with prompts and instructions"),
        ("edit", "edit", _edit, "edit pictures, without ComfyUI"),
        ("composite", "composite", _composite, "put any editor's result back into its photograph"),
        ("library", "plan", _library, "list the ready-made causes, or print one"),
        ("bound", "plan", _bound, "bound the chance of an outcome after a change"),
        ("score", "score", _score, "score edits that any program made"),
        ("audit", "research", _audit, "test whether a classifier depends on a change"),
        ("compare", "research", _compare, "compare several editors in one table"),
        ("survey", "research", _survey, "learn a graph's chances by judging pictures"),
        ("train", "train", _train, "train a miniature model and its judge on labelled pictures"),
    ):
        command = commands.add_parser(name, help=summary)
        command.set_defaults(command=name, module=module)
        define(command)
    return parser.parse_args(arguments)


def _plan(parser: _Parser) -> None:
    _add_request(parser)
    parser.add("--pictures", "N", "how many pictures to plan for", default=1)
    wording = f"the wording of instructions, in place of: {choices.INSTRUCTION_PATTERN}"
    parser.add("--pattern", "TEXT", wording, default="")
    parser.add("--photo", "FILE", "the photograph to plan for")
    judges = JUDGE_HELP.replace("own", "garden or digits", 1)
    parser.add("--judge", "J", f"reads the photograph's facts: {judges}")
    parser.add("--metadata", "FILE", _METADATA_HELP)
    parser.switch("--json", _JSON_HELP)


def _edit(parser: _Parser) -> None:
    parser.epilog = "Each sampler setting that you leave out takes the default for the model."
    parser.add("images", "IMAGE", "picture files, or folders of them", nargs="*")
    _add_request(parser)
    parser.add("--out", "DIR", "the folder for the edits and their manifest", required=True)
    models = "a miniature file, an SDXL .safetensors file, a diffusers folder or a hub id"
    parser.add("--model", "M", f"garden or digits (which are built in), {models}", required=True)
    parser.add("--source-prompt", "TEXT", "in place of a graph: what the picture shows")
    parser.add("--target-prompt", "TEXT", "with --source-prompt: what the edit should show")
    where = "where a factor is, or is to be: a box, x0,y0,x1,y1 in pixels, or a mask file"
    where += '. For a move, "BOX to BOX"'
    parser.add("--place", "NAME=WHERE", f"{where}. It may be repeated", action="append")
    paper = "paper uses the published settings, which cost over 100 times as much"
    parser.add("--recipe", None, paper, choices=choices.RECIPES)
    parser.add("--steps", "N", "the number of noise levels, before any are skipped")
    parser.add("--cfg", "X", "the guidance scale: how closely to follow the prompts")
    parser.add("--skip", "X", "the share of the noisiest steps to leave out")
    parser.add("--strength", "X", "0 returns the picture unchanged, and 1 is the full edit")
    search = "how hard to search for the best mix of the two prompts: %(choices)s"
    parser.add("--search", "EFFORT", search, choices=choices.SEARCHES)
    parser.add("--negative", "TEXT", "what to steer away from")
    depth = "how far beyond its place a change may reach: %(choices)s"
    parser.add("--depth", "WHERE", depth, choices=choices.DEPTH_NAMES)
    judge = "reads unstated facts and checks each edit. A data set is judged unless this is none"
    parser.add("--judge", "J", f"{judge}. One of: {JUDGE_HELP}")
    parser.add(
        "--candidates", "N", "first attempts at each edit, of which the judge keeps the best"
    )
    parser.add("--retries", "N", "how often to retry an edit that the judge fails (default: 2)")
    parser.add("--workers", "N", "edit in this many processes, with Ray")
    parser.add("--ray", "ADDRESS", "edit on this Ray cluster")
    parser.switch("--replace", "overwrite other edits in --out. A source is never overwritten")
    _add_delivery(parser)
    parser.add("--format", None, "of the edits. A PSD has layers", choices=list(choices.FORMATS))
    parser.add("--metadata", "FILE", _METADATA_HELP)


def _add_delivery(parser: _Parser) -> None:
    parser.add("--keep", "MASK", _KEEP_HELP)
    parser.add_argument("--look", metavar=("PHOTO", "EDIT"), nargs=2, type=Path, help=_LOOK_HELP)
    parser.switch("--captions", _CAPTIONS_HELP)


def _composite(parser: _Parser) -> None:
    parser.add("photo", "PHOTO", "the photograph, at its full size")
    parser.add("edit", "EDIT", "an edit of it, at any size")
    parser.add(
        "--out", "FILE", "the file to write: .png, .tif, .jpg, or .psd for layers", required=True
    )
    parser.add("--mask", "FILE", "also write the mask of what changed")
    change = "things keeps the photograph's light and colour, and light takes the edit's"
    parser.add("--change", None, change, choices=list(choices.CHANGES), default="automatic")
    parser.add("--say", "TEXT", "what the editor was told, to check that it and its effects show")
    parser.add("--judge", "J", "for --say: photo (the default), siglip or a model's folder")
    parser.switch("--no-line-up", "do not align the edit, since its frame was meant to move")
    parser.switch("--replace", "overwrite files that exist")
    parser.add("--take", "MASK", "a picture that is white where the edit is to be taken")
    _add_delivery(parser)


def _library(parser: _Parser) -> None:
    parser.add("name", "NAME", "the cause to print, as a graph", nargs="*")
    parser.add("--library", "DIR", _LIBRARY_HELP)
    parser.switch("--json", _JSON_HELP)


def _bound(parser: _Parser) -> None:
    _add_question(parser, needs_graph=True, needs_change=True)
    parser.add("--query", "OUTCOME", "the outcome to bound (default: each consequence in turn)")
    parser.switch("--json", _JSON_HELP)


def _score(parser: _Parser) -> None:
    _add_question(parser, needs_graph=True, needs_change=False)
    parser.add("--hold", "FACTOR", _HOLD_HELP, action="append")
    parser.add("--before", "DIR", "the source pictures. A data set has its own")
    parser.add("--after", "DIR", "their edits", required=True)
    parser.add("--model", "M", "as for edit. It gives the VAE's error, regions, and any own judge")
    parser.add("--judge", "J", JUDGE_HELP)
    parser.add("--seed", "N", "the seed of the edits' plan, to check their drawn consequences")
    parser.add("--variations", "N", "that plan's variations (default: as many as are numbered)")
    parser.add("--keep", "MASK", _KEEP_HELP)
    parser.add("--metadata", "FILE", _METADATA_HELP)
    parser.switch("--json", _JSON_HELP)


def _audit(parser: _Parser) -> None:
    parser.add("folder", "DIR", "a data set that the edit command made")
    kinds = "FILE.py:FUNCTION, or the hub id or the folder of a transformers image classifier"
    parser.add("--classifier", "C", kinds, required=True)
    parser.add("--by", "COLUMN", "group by this (default: all with few values)", action="append")
    parser.add("--model", "M", "the data set's model, to make the controls, unless it is built in")
    parser.add("--judge", "J", "checks the controls, as for edit")
    parser.switch("--no-control", "skip the controls, which cost one edit for each source")
    parser.switch("--json", _JSON_HELP)


def _compare(parser: _Parser) -> None:
    parser.add("folder", "DIR", "labelled pictures")
    parser.add("--graph", "FILE", "the causal graph", required=True)
    parser.add("--table", "CSV", "data to take the chances from")
    names = (
        "ours, ddpm-inversion, sdedit, dds (the default four), paper, identity, FILE.py:FUNCTION"
    )
    parser.add("--editors", "E", f"any of: {names}", nargs="+", action="extend")
    parser.add("--model", "M", "as for edit")
    parser.add("--judge", "J", "as for edit (default: a miniature's own, or else photo)")
    parser.add("--do", "CHANGE", "what to change (default: a random factor in each picture)")
    parser.add("--scene", "TEXT", "text for both prompts", default="")
    parser.add("--truth", "FILE.py:FUNCTION", "an editor that gives the true counterfactuals")
    parser.add("--pictures", "N", "the most pictures to use", default=100)
    parser.add("--seeds", "N", "how many runs to measure the spread over", default=3)
    parser.add("--seed", "N", "the first run's seed", default=0)
    parser.add("--out", "DIR", f"also write {', '.join(COMPARISON_FILES)} there")
    parser.switch("--replace", "overwrite those files")
    parser.add("--metadata", "FILE", _METADATA_HELP)
    parser.switch("--json", _JSON_HELP)


def _survey(parser: _Parser) -> None:
    parser.epilog = "Ctrl+C stops the survey, and writes what it has counted."
    parser.add("--graph", "FILE", "the causal graph", required=True)
    parser.add("--out", "CSV", "the table to write, for use as --table", required=True)
    parser.add("--pictures", "DIR", "the pictures to judge")
    parser.add("--model", "M", "as for edit. Without --pictures, it draws the pictures")
    parser.add("--count", "N", f"pictures for each setting (default: {choices.SURVEY_COUNT})")
    parser.add("--judge", "J", f"{JUDGE_HELP} (default: a miniature's own, or else photo)")
    parser.add("--scene", "TEXT", "text for every prompt, with {factor} placeholders")
    parser.add("--given", "FACTS", "with --do: survey only the settings that this edit needs")
    parser.add("--do", "CHANGE", "that edit's change")
    parser.add("--seed", "N", "fixes the model's pictures (default: 0)")
    parser.add("--steps", "N", f"sampler steps for each picture (default: {choices.SURVEY_STEPS})")
    parser.add("--cfg", "X", "the guidance scale (default: 1). More distorts the chances")
    parser.switch("--replace", "overwrite the table that --out names")


def _train(parser: _Parser) -> None:
    parser.epilog = (
        "Give the miniature's file to edit, score or survey as --model, with --judge own."
    )
    parser.add("folder", "DIR", "the pictures")
    parser.add("--graph", "FILE", "the factors and their words", required=True)
    parser.add("--out", "FILE", "a new .safetensors file", required=True)
    parser.add("--steps", "N", "training steps for the model", default=3000)
    parser.add("--judge-steps", "N", "training steps for the judge", default=2000)
    parser.add("--batch", "N", "pictures in each step", default=32)
    parser.add("--seed", "N", "fixes all that is random", default=0)
    parser.add("--size", "N", "the pictures' side in pixels (default: 32, or 256 with --vae)")
    parser.add("--vae", "NAME", "stabilityai/sdxl-vae, to work in its latent space", default="")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--resume", action="store_true", help="go on from the last saved step")
    either.add_argument("--replace", action="store_true", help="overwrite the miniature at --out")
    parser.add("--metadata", "FILE", _METADATA_HELP)


def _add_question(parser: _Parser, *, needs_graph: bool, needs_change: bool) -> None:
    parser.add("--graph", "FILE", "the causal graph", required=needs_graph)
    parser.add("--given", "FACTS", "what the picture shows", default="")
    parser.add("--do", "CHANGE", 'what to change, such as "weather = rainy"', required=needs_change)
    parser.add("--table", "CSV", "data to take the chances from")


def _add_request(parser: _Parser) -> None:
    _add_question(parser, needs_graph=False, needs_change=False)
    parser.add("--say", "TEXT", 'in place of --graph and --do: "make it a rainy night"')
    parser.add("--library", "DIR", _LIBRARY_HELP)
    planner = "an OpenAI-compatible server, which is sent each photograph to plan --say for it"
    parser.add("--planner", "URL", f"{planner}. Any key goes in CAUSAL_EDIT_PLANNER_KEY")
    parser.add("--planner-model", "NAME", "the model on that server. It must see pictures")
    omit = "say nothing of this consequence. It may be repeated"
    parser.add("--omit", "FACTOR", omit, action="append")
    within = (
        "edit only a box, x0,y0,x1,y1 in pixels, or around the white of a mask file. For several "
        'subjects, repeat it with their names: "the dog=0,0,900,700"'
    )
    parser.add("--within", "WHERE", within, action="append")
    parser.add("--scene", "TEXT", "text for both prompts, with {factor} placeholders", default="")
    parser.add("--variations", "N", "how many edits to make of each picture", default=1)
    parser.add("--seed", "N", "fixes all that is random", default=0)
    descendants = "how consequences are chosen (default: drawn)"
    parser.add("--descendants", None, descendants, choices=choices.DESCENDANT_MODES)
    parser.add("--hold", "FACTOR", _HOLD_HELP, action="append")
