"""The `composite` command, which puts any editor's result back into its photograph."""

from argparse import Namespace

import numpy as np

from ..errors import CausalError
from ..pictures.files import load_mask
from ..pictures.saving import format_of, save_picture
from ..pictures.source import Source
from ..pipeline.composite import composite
from ..text.report import Report, paragraph
from .options import read_look


def run_composite(args: Namespace) -> None:
    """Write the composite, and perhaps its mask. An input is never overwritten."""
    named = args.photo, args.edit, args.keep, args.take, *(args.look or ())
    inputs = [path for path in named if path and path.exists()]
    outputs = [path for path in (args.out, args.mask) if path]
    if len({str(path.resolve()).casefold() for path in outputs}) < len(outputs):
        raise CausalError("--out and --mask name the same file. Give each its own.")
    for path in outputs:
        format_of(path)
        if path.exists() and any(map(path.samefile, inputs)):
            raise CausalError(
                f"{path} is one of the inputs, and is never written over. Give another name."
            )
        if path.exists() and not args.replace:
            raise CausalError(f"{path} exists. Give another name, or add --replace.")
    keep, line_up = args.keep and load_mask(args.keep), not args.no_line_up
    asked = {"keep": keep, "change": args.change, "line_up": line_up}
    asked |= {"take": args.take and load_mask(args.take), "look": read_look(args)}
    if args.say:
        from .judges import named_judge

        asked |= {"say": args.say, "judge": named_judge(args.judge, None)}
    result = composite(args.photo, args.edit, **asked)
    save_picture(result, args.out, captions=args.captions)
    if args.mask:
        save_picture(Source(np.dstack([result.changed] * 3)), args.mask)
    print(Report(paragraph(" ".join([f"Wrote {args.out}.", *result.notes]))))
