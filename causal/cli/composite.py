"""The `composite` command, which puts any editor's result back into its photograph."""

from argparse import Namespace

import numpy as np

from ..errors import CausalError
from ..pictures.files import load_mask, save_picture
from ..pictures.source import Source
from ..pipeline.composite import composite
from ..text.report import Report, paragraph


def run_composite(args: Namespace) -> None:
    """Write the composite, and perhaps its mask. An input is never overwritten."""
    inputs = [path for path in (args.photo, args.edit, args.keep) if path and path.exists()]
    outputs = [path for path in (args.out, args.mask) if path]
    if len({str(path.resolve()).casefold() for path in outputs}) < len(outputs):
        raise CausalError("--out and --mask name the same file. Give each its own.")
    for path in outputs:
        if path.suffix.lower() != ".png":
            raise CausalError(f"{path} cannot be written. Give a name ending in .png.")
        if path.exists() and any(map(path.samefile, inputs)):
            raise CausalError(
                f"{path} is one of the inputs, and is never written over. Give another name."
            )
        if path.exists() and not args.replace:
            raise CausalError(f"{path} exists. Give another name, or add --replace.")
    keep, line_up = args.keep and load_mask(args.keep), not args.no_line_up
    asked = {"keep": keep, "change": args.change, "line_up": line_up}
    if args.say:
        from .judges import named_judge

        asked |= {"say": args.say, "judge": named_judge(args.judge, None)}
    result = composite(args.photo, args.edit, **asked)
    save_picture(result, args.out)
    if args.mask:
        save_picture(Source(np.dstack([result.changed] * 3)), args.mask)
    print(Report(paragraph(" ".join([f"Wrote {args.out}.", *result.notes]))))
