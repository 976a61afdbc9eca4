"""`causal-edit train` with its defaults on a new world, and then edits made with its model.

    python -m benchmarks.own_miniature shapes
    python -m benchmarks.own_miniature walkers

Edits are scored from their pixels, not by the trained judge.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from causal import cli, load_picture
from causal.graph import facts_text
from causal.pictures.files import encode_png
from causal.text.report import Report, table

from . import shapes, walkers

SHAPE_COLUMNS = ("Change", "Colour right", "Ground right", "Size off by", "If unedited", "Moved by")
WALKER_COLUMNS = ("The hat is", "As planned", "Drift", "Walker moved by")
HATS = {
    "Added": ("warm no", "cold yes"),
    "Withheld": ("warm no", "cold no"),
    "Removed": ("cold yes", "warm no"),
}


def command(*arguments: object) -> None:
    with redirect_stdout(sys.stderr):
        if cli.main(list(map(str, arguments))):
            sys.exit("The command failed.")


def _measured(folder: Path) -> list[str]:
    cases = []
    for line in (folder / "metadata.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        seen, size, place = shapes.from_pixels(folder / row["file_name"])
        _, old_size, old_place = shapes.from_pixels(folder / row["source_file_name"])
        right = [value == row[name] for name, value in seen.items()]
        errors = [abs(each - row["size"]) for each in (size, old_size)]
        cases.append([*right, *errors, np.linalg.norm(place - old_place)])
    means = [fmean(column) for column in zip(*cases, strict=True)]
    return [*(f"{mean:.0%}" for mean in means[:2]), *(f"{mean:.2f} px" for mean in means[2:])]


def edit_shapes(base: Path, edit: Sequence[object], count: int) -> Iterator[list[str]]:
    shapes.write_folder(base / "test", count, seed=1)
    for change in ("colour = other", "size = other"):
        out, asked = base / change.split()[0], ("--metadata", base / "test" / "metadata.csv")
        command(*edit, *asked, "--judge", "own", "--do", change, "--out", out)
        yield [change, *_measured(out)]


def edit_walkers(base: Path, edit: Sequence[object], count: int) -> Iterator[list[str]]:
    truth = walkers.sample_unnamed(count, 1000)
    for case, sides in HATS.items():
        old, new = (dict(zip(walkers.VALUES, side.split(), strict=True)) for side in sides)
        sources, out = base / case, base / f"{case} edits"
        sources.mkdir()
        for at, picture in enumerate(walkers.pictures(old, count, 1000)):
            (sources / f"{at}.png").write_bytes(encode_png(picture))
        command(*edit, sources, "--given", facts_text(old), "--do", facts_text(new), "--out", out)
        seen = [walkers.from_pixels(load_picture(out / f"{at}_0.png")[0]) for at in range(count)]
        errors = torch.stack([numbers for _, numbers in seen]) - truth
        moved = (errors[:, :2] * walkers.PLACES.diff().T).norm(dim=1).mean()
        right = fmean(facts == new for facts, _ in seen)
        yield [case, f"{right:.0%}", f"{errors.abs().mean():.3f}", f"{moved:.2f} px"]


WORLDS = {
    "shapes": (shapes.write_folder, shapes.GRAPH, edit_shapes, SHAPE_COLUMNS),
    "walkers": (walkers.write_folder, walkers.GRAPH, edit_walkers, WALKER_COLUMNS),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], epilog="Other options go to causal-edit train."
    )
    parser.add_argument("world", choices=WORLDS)
    parser.add_argument("--pictures", type=int, default=3000, help="to train on")
    parser.add_argument("--edits", type=int, default=100, help="of other pictures, a change")
    parser.add_argument("--keep", type=Path, help="a new folder for the pictures and the model")
    parser.add_argument("--model", type=Path, help="one that --keep has kept, to skip the training")
    options, for_training = parser.parse_known_args(arguments)
    write_folder, graph_text, edit_all, columns = WORLDS[options.world]
    with tempfile.TemporaryDirectory() as scratch:
        base = options.keep or Path(scratch)
        base.mkdir(exist_ok=True)
        graph, model = base / "world.graph", options.model or base / "model.safetensors"
        graph.write_text(graph_text, encoding="utf-8")
        if not options.model:
            write_folder(base / "train", options.pictures, 0)
            command("train", base / "train", "--graph", graph, "--out", model, *for_training)
        rows = list(edit_all(base, ("edit", "--graph", graph, "--model", model), options.edits))
    print(Report(table(columns, rows)).markdown())


if __name__ == "__main__":
    main()
