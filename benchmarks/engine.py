"""The causal engine's speed: `python -m benchmarks.engine`.

Times are CPU times of this process, which other work on the machine disturbs little.
"""

import json
import platform
import random
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from causal.graph import Graph, read_graph
from causal.inference import World, bound, read_table
from causal.planning.planner import make_plan
from causal.text.report import Report, heading, paragraph, table

CASES = Path(__file__).parents[1] / "tests" / "data" / "bound_cases.jsonl"
FACTORS, VARIATIONS = 200, 8
TABLE_ROWS = (100_000, 300_000, 1_000_000)


def milliseconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median of some runs. One run before them pays for imports."""
    times = []
    for _ in range(1 + repeats):
        start = time.process_time()
        work()
        times.append(1000 * (time.process_time() - start))
    return median(times[1:])


def answer(case: Mapping[str, Any]) -> None:
    """From text to bound, with nothing kept from the run before."""
    graph = read_graph("\n".join(case["edges"]))
    rows = [[*case["variables"], "count"], *case["table"]]
    data = read_table("\n".join(",".join(map(str, row)) for row in rows), graph)
    bound(World(graph, data), given=case["given"], do=case["do"], query=case["query"])


def bound_times() -> Report:
    cases = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]
    times = {case["id"]: milliseconds(partial(answer, case)) for case in cases}
    slowest = max(times, key=times.__getitem__)
    row = [len(cases), f"{median(times.values()):.1f} ms", f"{times[slowest]:.0f} ms ({slowest})"]
    return Report(heading("Bounds"), table(["Cases", "Median", "Slowest"], [row]))


def large_graph() -> Iterator[str]:
    """Two-valued factors that all descend from f0, with two causes and a rule for each case."""
    rng = random.Random(0)
    for number in range(FACTORS):
        causes = [f"f{cause}" for cause in rng.sample(range(number), min(number, 2))]
        yield f'f{number}: no "", yes "feature {number}"'
        yield from (f"{cause} -> f{number}" for cause in causes)
        for values in product(["no", "yes"], repeat=len(causes)):
            conditions = ", ".join(map("{} = {}".format, causes, values))
            yield f"f{number} = yes: {rng.randint(5, 95)}% {'if' * bool(causes)} {conditions}"


def plan(graph: Graph, stated: int) -> None:
    facts = ", ".join(f"f{number} = no" for number in range(0, FACTORS, FACTORS // stated))
    make_plan(World(graph), facts, "f0 = yes", variations=VARIATIONS)


def plan_times() -> Report:
    lines = list(large_graph())
    texts = {"arrows only": [line for line in lines if "->" in line], "with rules": lines}
    rows = []
    for kind, kept in texts.items():
        read = partial(read_graph, "\n".join(kept))
        works: list[Callable[[], object]] = [read]
        works += [partial(plan, read(), stated) for stated in (1, 100, FACTORS)]
        rows.append([kind, len(kept), *(f"{milliseconds(work):.0f} ms" for work in works)])
    header = ["Graph", "Lines", "Reading it", "Plan, 1 fact", "100 facts", f"{FACTORS} facts"]
    return Report(heading(f"{FACTORS} factors, {VARIATIONS} variations"), table(header, rows))


def use_table(data: bytes) -> None:
    graph = read_graph("a -> b -> c -> d -> e; a -> c")
    bound(World(graph, read_table(data, graph)), given="a = x, e = x", do="a = y", query="b = y")


def table_times() -> Report:
    rng = random.Random(0)
    lines = [",".join(values) for values in product("xy", repeat=5)]
    rows = []
    for count in TABLE_ROWS:
        work = partial(use_table, "\n".join(["a,b,c,d,e", *rng.choices(lines, k=count)]).encode())
        spent = milliseconds(work, repeats=3)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        each = f"{1000 * spent / count:.2f} µs, {peak / count:.0f} bytes"
        rows.append([f"{count:,}", f"{spent:.0f} ms", f"{peak / 1e6:.1f} MB", each])
    return Report(
        heading("Reading a table of five factors, then one bound"),
        table(["Rows", "Time", "Peak memory", "For each row"], rows),
    )


def main() -> None:
    machine = paragraph(f"Python {platform.python_version()} on {platform.platform()}")
    print((Report(machine) + bound_times() + plan_times() + table_times()).markdown())


if __name__ == "__main__":
    main()
