"""`causal-edit composite`: from two files to one, without ever writing over an input."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from ..errors import CausalError
from ..pictures.files import load_mask, save_picture
from ..pictures.fitting import composite
from ..pictures.source import Source
from ..text.report import Report, paragraph


def composite_files(options: Namespace) -> None:
    _check_outputs(options)
    keep = None if options.keep is None else load_mask(options.keep)
    asked = {"change": options.change, "line_up": not options.no_line_up}
    result = composite(options.photo, options.edit, keep=keep, **asked)
    save_picture(result, options.out)
    if options.mask:
        save_picture(Source(np.dstack([result.changed] * 3)), options.mask)
    print(Report(paragraph(" ".join([f"Wrote {options.out}.", *result.notes]))))


def _check_outputs(options: Namespace) -> None:
    inputs = [
        path for path in (options.photo, options.edit, options.keep) if path and path.exists()
    ]
    outputs: list[Path] = [path for path in (options.out, options.mask) if path]
    if len({str(path.resolve()).casefold() for path in outputs}) < len(outputs):
        raise CausalError("--out and --mask name the same file. Give each its own.")
    for path in outputs:
        if path.suffix.lower() != ".png":
            raise CausalError(f"{path} cannot be written. Give a name ending in .png.")
        if path.exists() and any(map(path.samefile, inputs)):
            raise CausalError(
                f"{path} is one of the inputs, and is never written over. Give another name."
            )
        if path.exists() and not options.replace:
            raise CausalError(f"{path} exists. Give another name, or add --replace.")
