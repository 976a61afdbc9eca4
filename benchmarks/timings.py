"""Each feature's time through each interface, as a ratio to the work that cannot be avoided.

    python -m benchmarks.timings PHOTO

That work is reading and writing the files with their codecs, and the networks' own passes. A
command also has to import the libraries that do those. The large job is ten times the small one.
Times are CPU times. Run it on Linux, with OMP_NUM_THREADS=1.
"""

import argparse
import hashlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import torch
from PIL import Image

import causal
from causal import cli
from causal.datasets.card import write_documents
from causal.datasets.export import write_labels
from causal.datasets.manifest import Manifest
from causal.graph import facts_text
from causal.models import garden
from causal.pictures.files import encode_png
from causal.planning.catalogue import SCENES
from causal.text.report import Report, table
from scripts.environment import CACHED, current_host, link_pack
from scripts.server import Server, serve

from . import shapes
from .layers import large_edit
from .own_miniature import command

GARDEN = SCENES["garden"]
FACTS = {"weather": "sunny", "age": "old", "umbrella": "no"}
SENTENCE = "take the vase off the table and make it a foggy evening"
NO_COLLECTION = "import gc, os; gc.disable()"
PIXEL_LIBRARIES = "import torch, scipy.ndimage, PIL.Image"
JUDGE_LIBRARIES = f"{PIXEL_LIBRARIES}; from transformers import Idefics3Model, SiglipModel"
MODEL_LIBRARIES = f"{PIXEL_LIBRARIES}; from diffusers import UNet2DConditionModel"

Nodes = dict[str, tuple[str, dict[str, Any]]]
"""By id, a node's class and those of its inputs that are not left at their defaults."""


@dataclass(frozen=True)
class Job:
    name: str
    python: Callable[[], object]
    files: Callable[[], object] = lambda: None
    """The unavoidable reading and writing."""
    command: tuple[object, ...] = ()
    libraries: str = MODEL_LIBRARIES
    nodes: Nodes | None = None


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


def recode(sources: list[Path], copies: int) -> None:
    """Decode some files, and encode so many PNGs of each."""
    for file in sources:
        with Image.open(file) as image:
            picture = causal.Source(np.asarray(image))
        for _ in range(copies):
            encode_png(picture)


def plan_job(scale: int) -> Job:
    """The node gets the draft, which its panel asks for as the sentence is typed."""
    variations, draft = 100 * scale, causal.say(SENTENCE)
    texts = {"graph": draft.graph, "facts": draft.facts, "change": draft.change}

    def python() -> None:
        scene = causal.say(SENTENCE)
        world = causal.World(causal.read_graph(scene.graph))
        causal.make_plan(world, scene.facts, scene.change, variations=variations)

    return Job(
        f"Plan a sentence, {variations:,} variations",
        python,
        command=("plan", "--say", SENTENCE, "--variations", variations),
        libraries="import numpy, scipy.optimize",
        nodes={
            "plan": ("CausalPlan", texts | {"variations": variations}),
            "show": ("PreviewAny", {"source": ["plan", 1]}),
        },
    )


def composite_jobs(base: Path, scale: int, photo: Path) -> Iterator[Job]:
    """The second also loads the photo judge, which would otherwise remember the pictures."""
    large, small = large_edit(photo, np.uint8)
    size = [round(side * (scale / 10) ** 0.5) for side in large.size[::-1]]
    source, edit, out = (base / "input" / f"{n}{scale}.png" for n in ("photo", "edit", "out"))
    Image.fromarray(large.pixels).resize((size[0], size[1])).save(source, compress_level=1)
    causal.save_picture(small, edit)

    def files() -> None:
        recode([source], 1)
        recode([edit], 0)

    def python(say: str) -> None:
        judge = causal.load_judge() if say else None
        causal.save_picture(causal.composite(source, edit, say=say, judge=judge), out)

    for name, say in (("Composite", ""), ("Judge a composite", "remove the lamp")):
        wires: dict[str, Any] = {"photo": ["photo", 0], "edit": ["edit", 0]}
        wires |= {"say": say, "judge": ["judge", 0]} if say else {}
        yield Job(
            f"{name}, {2.4 * scale:g} MP",
            partial(python, say),
            files,
            ("composite", source, edit, "--out", out, "--replace", *(["--say", say] * bool(say))),
            JUDGE_LIBRARIES if say else PIXEL_LIBRARIES,
            {
                "photo": ("LoadImage", {"image": source.name}),
                "edit": ("LoadImage", {"image": edit.name}),
                "judge": ("CausalJudgeLoader", {}),
                "made": ("CausalCompositeEdit", wires),
                "save": ("CausalSavePhoto", {"pictures": ["made", 0]}),
            },
        )


def train_job(base: Path, scale: int) -> Job:
    folder, steps = base / f"shapes{scale}", 10 * scale
    shapes.write_folder(folder, 5 * steps, 0)
    line = "train", folder, "--graph", folder / "shapes.graph", "--out", base / "m.safetensors"
    whole = *line, "--replace", "--steps", steps, "--judge-steps", steps, "--batch", 4
    files = list(folder.glob("*.png"))
    return Job(f"Train, {steps} steps", lambda: command(*whole), lambda: recode(files, 0), whole)


def garden_jobs(base: Path, scale: int) -> Iterator[Job]:
    """Edit and judge some pictures, and then score those edits."""
    sources, edits, graph = base / f"garden{scale}", base / f"edits{scale}", base / "garden.graph"
    graph.write_text(GARDEN.graph, encoding="utf-8")
    pictures, model = garden.pictures(FACTS, 8 * scale, 4321), causal.load_model("garden")
    files = [sources / f"{at}.png" for at in range(len(pictures))]
    for picture, file in zip(pictures, files, strict=True):
        causal.save_picture(picture[None], file)
    world, facts = causal.World(causal.read_graph(GARDEN.graph)), facts_text(FACTS)
    plan = causal.make_plan(world, facts, GARDEN.change, pictures=len(files))
    asked = "--graph", graph, "--given", facts, "--do", GARDEN.change, "--model", "garden"
    texts = {"graph": GARDEN.graph, "facts": facts, "change": GARDEN.change}
    wires = {
        name: ["demo", at] for at, name in enumerate(("model", "clip", "vae", "judge", "photo"))
    }
    yield Job(
        f"Edit and judge, {len(files)} pictures",
        lambda: causal.edit(model, plan, files, judge=model.judge, retries=0),
        lambda: recode(files, 1),
        ("edit", sources, *asked, "--judge", "own", "--retries", 0, "--out", edits),
        nodes={
            "demo": ("CausalDemoLoader", {"count": len(files), "world": "garden", **FACTS}),
            "plan": ("CausalPlan", texts | {"pictures": wires["photo"]}),
            "edit": ("CausalEdit", wires | {"plan": ["plan", 0], "retries": 0}),
        },
    )
    score = "score", "--before", sources, "--after", edits, *asked
    yield Job(
        f"Score with a model, {len(files)} edits",
        lambda: cli.main(list(map(str, score))),
        lambda: recode([*files, *edits.glob("*.png")], 0),
        score,
    )


def research_jobs(base: Path, scale: int) -> Iterator[Job]:
    """A survey of the garden, and a comparison and an audit of the pictures of `garden_jobs`."""
    model, graph, count = causal.load_model("garden"), causal.read_graph(GARDEN.graph), 2 * scale
    world, sources = (
        ("--graph", base / "garden.graph", "--model", "garden"),
        base / f"garden{scale}",
    )
    judge = model.judge
    assert judge is not None
    wires = {name: ["demo", at] for at, name in enumerate(("model", "clip", "vae", "judge"))}
    yield Job(
        f"Survey, {4 * count} pictures",
        lambda: causal.survey(graph, judge, model, count=count),
        command=("survey", *world, "--count", count, "--out", base / f"chances{scale}.csv"),
        nodes={
            "demo": ("CausalDemoLoader", {"world": "garden"}),
            "graph": ("CausalGraph", {"text": GARDEN.graph}),
            "survey": ("CausalSurvey", wires | {"graph": ["graph", 0], "count": count}),
        },
    )
    files, pairs = sorted(sources.glob("*.png"))[: 4 * scale], base / f"pairs{scale}"
    labels = base / f"labels{scale}.jsonl"
    lines = (json.dumps({"file_name": f"{sources.name}/{f.name}"} | FACTS) for f in files)
    labels.write_text("\n".join(lines), encoding="utf-8")
    asked: dict[str, Any] = {
        "model": model,
        "metadata": labels,
        "change": GARDEN.change,
        "seeds": 1,
    }
    labelled = *world, "--metadata", labels, "--do", GARDEN.change
    yield Job(
        f"Compare, {len(files)} pictures",
        lambda: causal.compare(sources, causal.World(graph), ["ours"], **asked),
        lambda: recode(files, 0),
        ("compare", sources, *labelled, "--editors", "ours", "--seeds", 1),
    )
    command("edit", *labelled, "--retries", 0, "--out", pairs)
    (base / "mine.py").write_text(
        "def red(pictures): return pictures[..., 0].mean((1, 2))", "utf-8"
    )

    def audit() -> None:
        rmtree(pairs / ".controls", ignore_errors=True)
        causal.audit(pairs, f"{base / 'mine.py'}:red", model=model)

    yield Job(
        f"Audit, {len(files)} pairs",
        audit,
        lambda: recode(2 * files, 0),
        ("audit", pairs, "--classifier", f"{base / 'mine.py'}:red"),
    )


def data_set_job(base: Path, scale: int) -> Job:
    """The labels, card and review page that end a run. Its pairs are copies of one judged edit."""
    folder, pairs = base / f"set{scale}", 2000 * scale
    entry, data = next(Manifest(base / "edits1").entries()), b"an edit"
    entry |= {"sha256": hashlib.sha256(data).hexdigest(), "columns": {}, "verdict": "pass"}
    folder.mkdir()
    with (folder / "manifest.jsonl").open("w", encoding="utf-8") as lines:
        for at in range(pairs):
            names = {
                "file": f"{at}_0.png",
                "source": f"{at}.png",
                "source_copy": f"sources/{at}.png",
            }
            (folder / names["file"]).write_bytes(data)
            print(json.dumps(entry | names), file=lines)
    world = causal.World(causal.read_graph(GARDEN.graph))

    def python() -> None:
        manifest = Manifest(folder)
        write_documents(manifest, world, write_labels(manifest, world.graph), print)

    def files() -> None:
        for line in (folder / "manifest.jsonl").read_bytes().splitlines():
            own = json.loads(line)
            hashlib.sha256((folder / own["file"]).read_bytes())
            json.dumps([own["facts"], own["expected"]])

    return Job(f"A data set's labels and pages, {pairs:,} pairs", python, files)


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
            jobs = [plan_job(scale), *composite_jobs(base, scale, photo), train_job(base, scale)]
            jobs += garden_jobs(base, scale)
            with serve(current_host(), base, ["--cache-none"]) as server:
                rows += [measure(job, server) for job in jobs]
                rows += [measure(job, server) for job in research_jobs(base, scale)]
                rows.append(measure(data_set_job(base, scale), server))
    header = "Job", "Unavoidable", "Command", "Its MiB", "Python", "Nodes, first", "Nodes, again"
    print(Report(table(header, sorted(rows, key=lambda row: row[0][:5]))).markdown())


if __name__ == "__main__":
    main()
