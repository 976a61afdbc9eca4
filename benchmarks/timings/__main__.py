"""Each feature's time through each interface, as a ratio to the work that cannot be avoided.

    python -m benchmarks.timings PHOTO

That work is reading and writing the files with their codecs, and the networks' own passes. A
command also has to import the libraries that do those. The large job is ten times the small one.
Times are CPU times. Run it on Linux, with OMP_NUM_THREADS=1.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import torch

from causal.text.report import Report, table
from scripts.environment import CACHED, current_host, link_pack
from scripts.server import Server, serve

from .jobs import Job, Nodes, all_jobs

NO_COLLECTION = "import gc, os; gc.disable()"


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    with redirect_stdout(io.StringIO()):
        work()
    return time.process_time() - start


@contextmanager
def network_seconds() -> Iterator[list[float]]:
    """Yields a list that gets the time of each outermost call of a network, and of its gradient."""
    starts, spent = list[float](), list[float]()

    def leave(*_: object) -> None:
        start = starts.pop()
        if not starts:
            spent.append(time.process_time() - start)

    def timed_backward(*args: Any, **options: Any) -> None:
        spent.append(seconds(lambda: backward(*args, **options)))

    backward, hooks = torch.Tensor.backward, torch.nn.modules.module
    entering = hooks.register_module_forward_pre_hook(lambda *_: starts.append(time.process_time()))
    leaving = hooks.register_module_forward_hook(leave)
    with entering, leaving, patch.object(torch.Tensor, "backward", timed_backward):
        yield spent


def in_new_process(*arguments: object) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MiB."""
    line, peak = [sys.executable, *map(str, arguments)], 0
    with psutil.Popen(line, stdout=subprocess.DEVNULL, env=os.environ | CACHED) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        spent = sum(process.cpu_times()[:4])
    if process.returncode:
        sys.exit(f"This failed: {' '.join(line)}")
    return spent, peak / 2**20


def on_server(server: Server, nodes: Nodes) -> float:
    prompt = {}
    for key, (kind, given) in nodes.items():
        required = server.request(f"/object_info/{kind}")[kind]["input"]["required"]
        defaults = {name: _default(*spec) for name, spec in required.items() if name not in given}
        prompt[key] = {"class_type": kind, "inputs": defaults | given}
    process = psutil.Process(server.process.pid)
    start = sum(process.cpu_times()[:2])
    server.run(prompt)
    return sum(process.cpu_times()[:2]) - start


def _default(kind: Any, options: Any = None) -> Any:
    choices = kind if isinstance(kind, list) else options.get("options", [""])
    return (options or {}).get("default", choices[0])


def measure(job: Job, server: Server) -> list[str]:
    def ratio(spent: float, floor: float) -> str:
        return f"{spent / floor:.1f} ({spent:.2f} s)" if floor > 0.01 else f"({spent:.2f} s)"

    cold = in_new_process("-m", "causal", *job.command) if job.command else None
    seconds(job.python)
    with network_seconds() as passes:
        warm = seconds(job.python)
    work, cells = sum(passes) + seconds(job.files), ["", "", "", ""]
    if cold:
        imports = in_new_process("-c", f"{NO_COLLECTION}; {job.libraries}; os._exit(0)")[0]
        cells[:2] = ratio(cold[0], imports + work), f"{cold[1]:,.0f}"
    if job.nodes:
        cells[2:] = (ratio(on_server(server, job.nodes), work) for _ in range(2))
    return [job.name, f"{work:.2f} s", *cells[:2], ratio(warm, work), *cells[2:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", type=Path)
    photo, rows = parser.parse_args().photo, []
    with tempfile.TemporaryDirectory() as scratch:
        link_pack((base := Path(scratch)) / "custom_nodes")
        (base / "input").mkdir()
        for scale in (1, 10):
            with serve(current_host(), base, ["--cache-none"]) as server:
                rows += [measure(job, server) for job in all_jobs(base, scale, photo)]
    header = "Job", "Unavoidable", "Command", "Its MiB", "Python", "Nodes, first", "Nodes, again"
    print(Report(table(header, sorted(rows, key=lambda row: row[0].partition(",")[0]))).markdown())


if __name__ == "__main__":
    main()
