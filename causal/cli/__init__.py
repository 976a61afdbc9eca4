"""The `causal-edit` command line."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import CausalError
from ..text.report import Report, paragraph
from .arguments import parse

_OBJECTS_PER_COLLECTION = 200_000  # Python's own threshold is 700 or 2,000.


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Bad input prints one message to standard error and returns 2."""
    if arguments is None:  # The process is ours.
        # Importing torch and diffusers makes a million lasting objects. Searching them for garbage,
        # again and again and then at exit, would take a third of a short command's time.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may be in any script.
    try:
        args = parse(arguments)
        # Imported only now, so that --help and the planning commands never wait for torch.
        module = import_module(f".{args.module}", __name__)
        getattr(module, f"run_{args.command}")(args)
    except CausalError as error:
        print(Report(paragraph(f"causal-edit: {error}")), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
