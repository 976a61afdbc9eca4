"""The command line. Each command is a module with `add_to(commands)`, which sets `run`."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..errors import CausalError
from ..text.report import Report, paragraph
from . import audit, bound, compare, composite, edit, library, plan, score, survey, train


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CausalError(f"{message}. See {self.prog} --help.")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="causal-edit", description="Causal image editing.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (plan, edit, composite, library, bound, score, audit, compare, survey, train):
        command.add_to(commands)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Bad input prints one message to standard error and returns 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        options = parse(arguments)
        options.run(options)
    except CausalError as error:
        print(Report(paragraph(f"causal-edit: {error}")), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
