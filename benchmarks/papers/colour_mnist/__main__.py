"""Monteiro et al.'s table for Colour MNIST, beside the published one.

    python -m benchmarks.papers.colour_mnist

It also draws a block for each row: some sources, their edits of the digit, and those of the hue.
"""

import argparse
import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from causal import save_picture
from scripts.digits_data import mnist_handwriting

from .published import GAN, ROWS
from .study import Study, prepare_process, report


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=6000, help="for each editor")
    parser.add_argument("--pictures", type=int, default=1000, help="to test on; 20 or more")
    parser.add_argument("--seed", type=int, default=1000, help="settings were chosen on seed 0")
    parser.add_argument("--seeds", type=int, default=1, help="trainings a row, for a spread")
    parser.add_argument("--only", nargs="+", help='rows, such as "Unconfounded: VAE"')
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--figure", type=Path, default=Path("output/colour_mnist.png"))
    options = parser.parse_args(arguments)
    named = {f"{scenario.name}: {editor}": (scenario, editor) for scenario, editor in ROWS}
    if not set(options.only or ()) <= named.keys():
        parser.error(f"The rows are: {'; '.join(named)}")
    rows = [named[name] for name in options.only or named]
    study = Study(mnist_handwriting(), options.steps, options.pictures, options.seed)
    fresh, lines, blocks = multiprocessing.get_context("spawn"), {}, []
    oracle = study.oracle()
    with ProcessPoolExecutor(options.processes, fresh, prepare_process) as pool:
        studies = [replace(study, seed=study.seed + at) for at in range(options.seeds)]
        running = {
            row: [pool.submit(each.row, oracle, *row) for each in studies]
            for row in sorted(rows, key=lambda row: row[1] != GAN)  # The slowest go first.
        }
        for row in rows:
            lines[row], (samples, *_) = zip(*(each.result() for each in running[row]), strict=True)
            block = torch.cat([torch.cat(list(each), 1) for each in samples])
            blocks.append(F.pad(block, (0, 0, 0, 0, 0, 2), value=0.5))
            print(row[0].name, row[1], lines[row], file=sys.stderr)
    print(report(lines).markdown())
    save_picture(torch.cat(blocks), options.figure)


if __name__ == "__main__":
    main()
