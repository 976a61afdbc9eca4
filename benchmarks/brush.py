"""How soon does a brush stroke show on a 24 MP photograph, in a real browser?

python -m benchmarks.brush PHOTO

A stroke has shown once a screenshot has it, so the time includes taking that screenshot.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

import causal
from causal.text.report import Report, table
from scripts.browser import open_editor
from scripts.environment import current_host, link_pack
from scripts.server import serve

from .layers import large_edit

STROKES = 6
CHECK_A_FILE = """([photo, edit, thing]) => {
    app.graph.clear();
    const kinds = ["LoadImage", "LoadImage", "CausalPlan", "CausalCheckEdits"];
    const [before, after, plan, check] = kinds.map((kind, at) => {
        const node = LiteGraph.createNode(kind);
        node.pos = [at < 3 ? -3000 + 700 * at : 200, 150];
        app.graph.add(node);
        return node;
    });
    const set = (node, name, value) => { node.widgets.find((w) => w.name === name).value = value; };
    for (const [node, file] of [[before, photo], [after, edit]]) {
        node.widgets[0].options.values.push(file);
        set(node, "image", file);
    }
    set(plan, "graph", `${thing}: no "", yes "a ${thing}"`);
    set(plan, "facts", `${thing} = yes`);
    set(plan, "change", `${thing} = no`);
    for (const [from, name] of [[plan, "plan"], [before, "source"], [after, "edited"]]) {
        from.connect(0, check, check.findInputSlot(name));
    }
    check.setSize([700, 620]);
    Object.assign(app.canvas.ds, { scale: 0.9, offset: [0, 0] });
    app.canvas.setDirty(true, true);
}"""
"""Makes a workflow in which Check Edits is given a finished removal."""


def time_stroke(page: Any, button: str) -> tuple[float, float]:
    """The seconds until a stroke over the lamp shows, and until its take is stored and shown."""
    page.get_by_role("button", name=button).click()
    box, results = page.locator(".causal-brush svg").bounding_box(), page.locator(".causal-results")
    x, y = box["x"] + 0.33 * box["width"], box["y"] + 0.5 * box["height"]

    def shade() -> float:
        shot = page.screenshot(clip={"x": x - 3, "y": y - 3, "width": 6, "height": 6})
        return float(np.asarray(Image.open(io.BytesIO(shot))).mean())

    page.mouse.move(x - 30, y)
    before, take, start = shade(), results.get_attribute("data-take"), time.perf_counter()
    page.mouse.down()
    page.mouse.move(x + 30, y, steps=3)
    page.mouse.up()
    while abs(shade() - before) < 20:
        if time.perf_counter() > start + 60:
            raise TimeoutError("The stroke never showed.")
    shown = time.perf_counter() - start
    page.locator(f".causal-results:not([data-take='{take}'])").wait_for()
    page.get_by_text("Compositing…").wait_for(state="hidden")
    return shown, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", type=Path)
    photo, edit = large_edit(parser.parse_args().photo, np.uint8)
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        link_pack(base / "custom_nodes")
        causal.save_picture(photo, base / "input" / "photo.png")
        causal.save_picture(edit, base / "input" / "edit.png")
        with serve(current_host(), base) as server, open_editor(server, 1366, 768) as page:
            page.evaluate(CHECK_A_FILE, ["photo.png", "edit.png", "lamp"])
            page.evaluate("app.queuePrompt(0)")
            page.get_by_role("button", name="Brush").click()
            start = time.perf_counter()
            page.locator(".causal-brush [data-ready=true]").wait_for()
            ready = time.perf_counter() - start
            buttons = ("Keep my photograph", "Take the edit") * (STROKES // 2)
            shown, stored = zip(*(time_stroke(page, button) for button in buttons), strict=True)
    rows = [
        (name, f"{median(seconds):.2f}", f"{max(seconds):.2f}")
        for name, seconds in (("Brush ready", [ready]), ("Stroke shown", shown), ("Stored", stored))
    ]
    print(Report(table(("Seconds until", "Median", "Slowest"), rows)).markdown())


if __name__ == "__main__":
    main()
