"""`causal-edit train` with its defaults on a new world, and then a data set made with its model.

    python -m benchmarks.own_miniature

Edits are scored from their pixels, not by the trained judge that chooses the retries.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean

import numpy as np

from causal import cli
from causal.text.report import Report, table

from .shapes import from_pixels, write_folder

CHANGES = ("colour = other", "size = other")
COLUMNS = ("Change", "Colour right", "Ground right", "Size off by", "If unedited", "Moved by")


def command(*arguments: object) -> None:
    with redirect_stdout(sys.stderr):
        if cli.main(list(map(str, arguments))):
            sys.exit("The command failed.")


def measured(folder: Path) -> list[str]:
    cases = []
    for line in (folder / "metadata.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        seen, size, place = from_pixels(folder / row["file_name"])
        _, old_size, old_place = from_pixels(folder / row["source_file_name"])
        right = [value == row[name] for name, value in seen.items()]
        errors = [abs(each - row["size"]) for each in (size, old_size)]
        cases.append([*right, *errors, np.linalg.norm(place - old_place)])
    means = [fmean(column) for column in zip(*cases, strict=True)]
    return [*(f"{mean:.0%}" for mean in means[:2]), *(f"{mean:.2f} px" for mean in means[2:])]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], epilog="Other options go to causal-edit train."
    )
    parser.add_argument("--pictures", type=int, default=3000, help="to train on")
    parser.add_argument("--edits", type=int, default=100, help="of other pictures, a change")
    parser.add_argument("--keep", type=Path, help="a new folder for the pictures and the model")
    options, for_training = parser.parse_known_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        base, rows = options.keep or Path(scratch), []
        write_folder(base / "train", options.pictures, seed=0)
        write_folder(base / "test", options.edits, seed=1)
        graph, model = ("--graph", base / "train" / "shapes.graph"), base / "shapes.safetensors"
        command("train", base / "train", *graph, "--out", model, *for_training)
        asked = "--metadata", base / "test" / "metadata.csv", "--model", model, "--judge", "own"
        for number, change in enumerate(CHANGES):
            command("edit", *graph, *asked, "--do", change, "--out", base / f"edits_{number}")
            rows.append([change, *measured(base / f"edits_{number}")])
    print(Report(table(COLUMNS, rows)).markdown())


if __name__ == "__main__":
    main()
