"""How soon the plan follows a gesture, in a real browser: `python -m benchmarks.diagram`."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from causal.text.report import Report, heading, table
from scripts.browser import open_editor
from scripts.environment import current_host, link_pack
from scripts.server import Server, serve
from scripts.workflow import only, template, to_prompt

FACTORS, GESTURES = 30, 40
# From the pointer's release to the first frame that has the new plan.
STOPWATCH = """() => { window.timed = new Promise((resolve) => {
    const shown = () => document.querySelector(".causal-plan").textContent
        + document.querySelector(".causal-diagram").textContent;
    addEventListener("pointerup", ({ timeStamp }) => {
        const before = shown();
        const look = () => shown() === before
            ? requestAnimationFrame(look) : resolve(performance.now() - timeStamp);
        look();
    }, { once: true, capture: true });
}) }"""
SET_TEXTS = """(texts) => {
    for (const widget of app.graph.nodes.find((node) => node.type === "CausalPlan").widgets) {
        widget.value = texts[widget.name] ?? widget.value;
    }
}"""


def texts() -> dict[str, str]:
    """Every factor but the first follows, with chances, and every third has two causes."""
    lines = []
    for n in range(1, FACTORS):
        cause = f"f{(n - 1) // 3}"
        lines += [f"f{n} = yes: 70% if {cause} = yes", f"f{n} = yes: 10% if {cause} = no"]
        lines += [f"{cause} -> f{n}"]
        if n % 3 == 0:
            lines += [f"f{n - 1} -> f{n}", f"f{n} = yes: 90% if {cause} = yes, f{n - 1} = yes"]
    facts = ", ".join(f"f{n} = no" for n in range(FACTORS))
    return {"graph": "\n".join(lines), "facts": facts, "change": "f0 = yes"}


def times(page: Any) -> list[float]:
    """In milliseconds, for moves of a slider that changes the rates of 13 factors."""
    found = []
    for turn in range(GESTURES):
        box = page.get_by_role("slider").first.bounding_box()
        page.evaluate(STOPWATCH)
        share = (0.1, 0.55)[turn % 2] + turn / 100  # Each is new, so no answer is remembered.
        page.mouse.click(box["x"] + share * box["width"], box["y"] + 8)
        found.append(page.evaluate("timed"))
    return found


def start_sampling(server: Server) -> None:
    prompt = to_prompt(template("garden_demo"), server.request("/object_info"))
    prompt[only(prompt, "CausalPlan")]["inputs"]["variations"] = 256
    server.queue(prompt)
    for _ in server.polling(120):
        if "Working" in server.log:
            return


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        link_pack(Path(scratch, "custom_nodes"))
        with serve(current_host(), Path(scratch)) as server, open_editor(server, 1366, 768) as page:
            page.evaluate("(workflow) => app.loadGraphData(workflow)", template("garden_demo"))
            page.evaluate(SET_TEXTS, texts())
            page.locator("[data-node=CausalPlan]").get_by_text("Enlarge").click()
            page.locator("[data-name=f1]").click()
            measured = {"Idle": times(page)}
            start_sampling(server)
            measured["While a run samples on the same CPU"] = times(page)
            if not server.request("/queue")["queue_running"]:
                raise SystemExit("The run ended before the gestures did.")
    idle = median(measured["Idle"])
    rows = (
        (name, f"{median(each):.0f} ms", f"{max(each):.0f} ms", f"{median(each) / idle:.1f}")
        for name, each in measured.items()
    )
    title = heading(f"From a gesture to the new plan, at {FACTORS} factors")
    print(Report(title, table(("Server", "Median", "Slowest", "Times idle"), rows)))


if __name__ == "__main__":
    main()
