"""`causal-edit edit --metadata` on mixed pictures: its own cost by the run's length, and workers.

    python -m benchmarks.scale

Run it on an idle machine. Each process has one thread.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import psutil
import torch

from causal import cli, load_model, load_picture, read_graph
from causal.cli.edit import run_edit
from causal.datasets.manifest import Manifest
from causal.editing.diffusion import BDCLS
from causal.editing.diffusion.backend import Meter
from causal.editing.diffusion.batch import Output, SamplerJob, SamplerState
from causal.judging.questions import read_factors
from causal.models import garden
from causal.models.model import Model
from causal.pictures.files import encode_png
from causal.planning.catalogue import SCENES
from causal.text.report import Report, table

from .memory import MIB, peak_resident
from .referee import GardenReferee

KINDS = [dict(zip(garden.VALUES, each, strict=True)) for each in product(*garden.VALUES.values())]
LENGTH_COLUMNS = ("Pictures", "Time a picture", "To resume, a picture", "Memory above idle")
WORKER_COLUMNS = ("Run", "Pictures a second", "Whole run", "Changed and kept", "Same entries")


class Unchanged(BDCLS):
    """The trivial editor. It never calls the network, so what is left is our own cost."""

    def prepare(self, job: SamplerJob, meter: Meter) -> None:
        """Nothing is needed."""

    def __call__(self, state: SamplerState) -> Output:
        return Output(state.latent, state.latent.new_ones(len(state.latent), 1))


def load_trivial(name: str | None) -> Model:
    model = load_model(name)
    method = Unchanged(depth=None)
    return replace(model, settings=replace(model.settings, method=method))


def write_inputs(folder: Path, count: int) -> list[str]:
    """Returns the command that edits them, but for its `--out`."""
    folder.mkdir()
    rng, graph, rows = random.Random(0), folder / "garden.graph", folder / "rows.jsonl"
    graph.write_text(SCENES["garden"].graph, encoding="utf-8")
    with rows.open("w", encoding="utf-8") as lines:
        for number in range(count):
            facts, name = rng.choice(KINDS), f"{number:07}.png"
            (folder / name).write_bytes(encode_png(garden.pictures(facts, 1, 5000 + number)[0]))
            print(json.dumps({"file_name": name} | facts), file=lines)
    asked = "--graph", str(graph), "--metadata", str(rows), "--do", "weather = other"
    return ["edit", *asked, "--model", "garden", "--judge", "none"]


def own_cost(command: list[str], warm_up: list[str]) -> tuple[float, float, int]:
    """Seconds for a run and for its resumption, and the first's memory."""

    def timed(arguments: list[str]) -> tuple[float, int]:
        start = time.perf_counter()
        memory = peak_resident(lambda: run_edit(cli.parse(arguments), load_trivial), every=0.05)
        return time.perf_counter() - start, memory

    with redirect_stdout(sys.stderr):
        timed(warm_up)
        seconds, memory = timed(command)
        return seconds, timed(command)[0], memory


def by_length(base: Path, counts: Sequence[int]) -> Report:
    rows, warm_up, first = [], write_inputs(base / "warm", 20), 0.0
    for count in counts:
        command = [*write_inputs(base / f"in_{count}", count), "--out", str(base / f"out_{count}")]
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            asked = command, [*warm_up, "--out", str(base / f"warm_{count}")]
            seconds, resumed, memory = fresh.submit(own_cost, *asked).result()
        first = first or seconds / count
        each = f"{1000 * seconds / count:.1f} ms ({seconds / count / first:.2f}x)"
        held = f"{memory / MIB:.1f} MiB, or {memory / count / 1024:.1f} KiB a picture"
        rows.append((f"{count:,}", each, f"{1000 * resumed / count:.2f} ms", held))
    return Report(table(LENGTH_COLUMNS, rows))


def run(command: list[str], out: Path, kill_at: int | None = None) -> tuple[float, float]:
    """Pictures a second from the first to the last, and the seconds of the whole."""
    start = time.perf_counter()
    whole = [sys.executable, "-m", "causal", *command, "--out", str(out)]
    with subprocess.Popen(whole, stdout=sys.stderr) as process:
        if kill_at is not None:
            while process.poll() is None and len(list(out.glob("*.png"))) < kill_at:
                time.sleep(0.2)
            family = psutil.Process(process.pid).children(recursive=True)
            next(each for each in family if "_Actor" in " ".join(each.cmdline())).kill()
    if process.returncode:
        sys.exit("The command failed.")
    times = [file.stat().st_mtime for file in out.glob("*.png")]
    return (len(times) - 1) / (max(times) - min(times)), time.perf_counter() - start


def obeyed(folder: Path, referee: GardenReferee) -> float:
    """The share of edits that show the other weather, and their own source's age."""
    entries = list(Manifest(folder).entries())
    pictures = torch.cat([load_picture(folder / entry["file"]) for entry in entries])
    readings = read_factors(referee, pictures, read_graph(SCENES["garden"].graph))
    return fmean(
        seen["age"].value == old["age"] and seen["weather"].value != old["weather"]
        for seen, old in zip(readings, (entry["facts"] for entry in entries), strict=True)
    )


def likeness(folder: Path, other: Path) -> str:
    ours, theirs = (
        {entry["file"]: entry | {"sha256": ""} for entry in Manifest(each).entries()}
        for each in (folder, other)
    )
    gaps = ((load_picture(folder / name) - load_picture(other / name)).abs().max() for name in ours)
    same = sum(entry == ours.get(name) for name, entry in theirs.items())
    return f"{same} of {len(ours)}, {255 * np.max(list(gaps)):.0f} grey levels apart"


def by_workers(base: Path, count: int, referee: GardenReferee) -> Report:
    command, rows, first = write_inputs(base / "mixed", count), [], 0.0
    runs = {
        "One process": (1, None),
        "Two workers": (2, None),
        "Two workers, one killed": (2, count // 3),
    }
    for at, (name, (workers, kill_at)) in enumerate(runs.items()):
        out = base / f"mixed_{at}"
        rate, seconds = run([*command, "--workers", str(workers)], out, kill_at)
        first, alike = first or rate, likeness(base / "mixed_0", out) if at else ""
        speed = f"{rate:.2f} ({rate / first:.2f}x)"
        rows.append((name, speed, f"{seconds:.0f} s", f"{obeyed(out, referee):.1%}", alike))
    return Report(table(WORKER_COLUMNS, rows))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lengths", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--pictures", type=int, default=200, help="for the workers; 0 for none")
    options = parser.parse_args(arguments)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        if options.lengths:
            print(by_length(Path(scratch), options.lengths).markdown(), end="\n\n", flush=True)
        if options.pictures:
            print(by_workers(Path(scratch), options.pictures, GardenReferee.train(1500)).markdown())


if __name__ == "__main__":
    main()
