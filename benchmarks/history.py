"""How soon a node with a long history opens, and what it loads: `python -m benchmarks.history`."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from causal import SCENES, Source, World, edit, make_plan, read_graph
from causal.history.recording import Origin, store_run
from causal.history.store import History
from causal.models import garden
from causal.pipeline.result import Result
from causal.text.report import Report, paragraph, table
from scripts.browser import READY, open_editor
from scripts.environment import current_host, link_pack
from scripts.server import serve
from scripts.workflow import template

VARIATIONS, REPEATS = 4, 3
# From asking for the workflow to its pictures being decoded, and then the same for the History.
OPEN = """async (workflow) => {
    const until = async (selector, count) => {
        const start = performance.now();
        const found = () => [...document.querySelectorAll(selector)];
        while (found().length < count) await new Promise(requestAnimationFrame);
        await Promise.all(found().slice(0, count).map((picture) => picture.decode()));
        return performance.now() - start;
    };
    const shown = until(".causal-layer img", 2);
    await app.loadGraphData(workflow, true, true, `tab ${Math.random()}`);
    const node = await shown;
    const listed = until("[aria-label=History] img", 1);
    document.querySelector(".causal-top button").click();
    return [node, await listed];
}"""


def fill(history: History, node: str, takes: int, size: tuple[int, int]) -> float:
    """With noise for grain, which packs as badly as a photograph. Gives the seconds for a take."""
    scene = SCENES["garden"]
    plan = make_plan(
        World(read_graph(scene.graph)), scene.facts, scene.change, variations=VARIATIONS
    )
    small = edit(lambda pictures, *_: 1 - pictures, plan, garden.pictures(plan.rows[0].facts, 1))
    photo = Source(np.random.default_rng(0).integers(120, 136, (*size, 3), np.uint8))
    changed, start = np.full(size, 255, np.uint8), time.perf_counter()
    for run in range(takes // VARIATIONS):
        edits = [
            replace(each, pixels=photo.pixels.copy(), changed=changed, layers=())
            for each in small.edits
        ]
        for at, each in enumerate(edits):
            each.pixels[run, at] = 0
        about: Any = {"path": "0", "prompt": {}, "workflow": None, "seed": "0"}
        store_run(history, node, Origin(run, [photo], VARIATIONS, ""), Result(edits), about, [])
    return (time.perf_counter() - start) / takes


def opened(page: Any, name: str) -> list[Any]:
    workflow = template("garden_demo")
    del workflow["extra"]["causal_template"]
    node = next(node for node in workflow["nodes"] if node["type"] == "CausalEdit")
    node["properties"]["causal_history"], runs = name, []
    for _ in range(REPEATS):
        page.evaluate("localStorage.clear(); sessionStorage.clear()")
        page.context.new_cdp_session(page).send("Network.clearBrowserCache")
        page.reload()
        page.wait_for_function(READY)
        page.wait_for_timeout(2000)
        page.evaluate("performance.clearResourceTimings()")
        runs.append(page.evaluate(OPEN, workflow))
        page.wait_for_timeout(1000)
    loaded = page.evaluate("performance.getEntriesByType('resource').map((it) => it.toJSON())")
    own = [each for each in loaded if "/causal_edit/history/" in each["name"]]
    megabytes = sum(each["encodedBodySize"] for each in own) / 1e6
    full = sum("size=full" in each["name"] for each in own)
    return [*map(median, zip(*runs, strict=True)), f"{megabytes:.1f} MB", full]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=200)
    parser.add_argument("--size", type=int, nargs=2, default=(4000, 6000), help="height and width")
    options = parser.parse_args()
    number = next(n["id"] for n in template("garden_demo")["nodes"] if n["type"] == "CausalEdit")
    with tempfile.TemporaryDirectory() as scratch:
        history = History(Path(scratch, "user", "causal_edit"))
        fill(history, f"short/{number}", VARIATIONS, (32, 32))
        seconds = fill(history, f"long/{number}", options.takes, tuple(options.size))
        listing = history.listing(f"long/{number}")
        link_pack(Path(scratch, "custom_nodes"))
        with serve(current_host(), Path(scratch)) as server, open_editor(server, 1366, 768) as page:
            measured = {name: opened(page, name) for name in ("short", "long")}
    rows = (
        (name, f"{node:.0f} ms ({node / measured['short'][0]:.2f}x)", f"{listed:.0f} ms", *rest)
        for name, (node, listed, *rest) in measured.items()
    )
    kept = (
        f"{len(listing['takes'])} takes in {listing['bytes'] / 1e9:.1f} GB, {seconds:.1f} s each."
    )
    columns = "History", "The node opens", "Its list opens", "Loaded", "Full-size files"
    print(Report(paragraph(f"The long history has {kept}"), table(columns, rows)))


if __name__ == "__main__":
    main()
