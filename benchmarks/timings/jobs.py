"""The jobs that are timed: each feature as a Python call, as a command and as nodes."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import Any

import numpy as np
from PIL import Image

import causal
from causal import cli
from causal.datasets.card import write_documents
from causal.datasets.export import write_labels
from causal.datasets.manifest import Manifest
from causal.graph import facts_text
from causal.inference import descendant_bounds
from causal.models import garden
from causal.pictures.files import encode_png
from causal.planning.catalogue import SCENES

from .. import shapes
from ..layers import large_edit
from ..own_miniature import command

GARDEN = SCENES["garden"]
FACTS = {"weather": "sunny", "age": "old", "umbrella": "no"}
SENTENCE = "take the vase off the table and make it a foggy evening"
ENGINE_LIBRARIES = "import numpy, scipy.optimize"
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
        libraries=ENGINE_LIBRARIES,
        nodes={
            "plan": ("CausalPlan", texts | {"variations": variations}),
            "show": ("PreviewAny", {"source": ["plan", 1]}),
        },
    )


def bound_job(base: Path, scale: int) -> Job:
    """The bounds of many consequences of one change."""
    names, file = [f"effect{n}" for n in range(2 * scale)], base / f"bounds{scale}.graph"
    lines = [f"{name}: no, yes\nrain -> {name}\n" for name in names]
    lines += [
        f"{name} = yes: {chance}% if rain = {rain}\n"
        for name in names
        for rain, chance in (("no", 20), ("yes", 70))
    ]
    text = "rain: no, yes\n" + "".join(lines)
    file.write_text(text, encoding="utf-8")
    given, change = facts_text(dict.fromkeys(["rain", *names], "no")), "rain = yes"
    return Job(
        f"Bound, {len(names)} consequences",
        lambda: descendant_bounds(causal.World(causal.read_graph(text)), given=given, do=change),
        command=("bound", "--graph", file, "--given", given, "--do", change),
        libraries=ENGINE_LIBRARIES,
        nodes={
            "plan": ("CausalPlan", {"graph": text, "facts": given, "change": change}),
            "bound": ("CounterfactualBound", {"plan": ["plan", 0]}),
        },
    )


def photo_jobs(base: Path, scale: int, photo: Path) -> Iterator[Job]:
    """A composite, a judged one, and the whole loop around an editor that costs nothing.

    The second also loads the photo judge, which would otherwise remember the pictures.
    """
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

    loads: Nodes = {
        "photo": ("LoadImage", {"image": source.name}),
        "edit": ("LoadImage", {"image": edit.name}),
    }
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
                **loads,
                "judge": ("CausalJudgeLoader", {}),
                "made": ("CausalCompositeEdit", wires),
                "save": ("CausalSavePhoto", {"pictures": ["made", 0]}),
            },
        )

    scene = causal.say("make it a foggy evening")
    plan = causal.make_plan(causal.World(causal.read_graph(scene.graph)), scene.facts, scene.change)

    def whole_loop() -> None:
        result = causal.edit(lambda *_: causal.load_picture(edit), plan, source)
        causal.save_picture(result.edits[0], out)

    texts = {"graph": scene.graph, "facts": scene.facts, "change": scene.change, "variations": 1}
    wires = {"plan": ["plan", 0], "source": ["photo", 0], "edited": ["edit", 0]}
    yield Job(
        f"Edit with another editor, {2.4 * scale:g} MP",
        whole_loop,
        files,
        nodes={
            **loads,
            "plan": ("CausalPlan", texts),
            "check": ("CausalCheckEdits", wires | {"retries": 0}),
            "save": ("CausalSavePhoto", {"pictures": ["check", 0]}),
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
    demo = "CausalDemoLoader", {"count": len(files), "world": "garden", **FACTS}
    yield Job(
        f"Edit and judge, {len(files)} pictures",
        lambda: causal.edit(model, plan, files, judge=model.judge, retries=0),
        lambda: recode(files, 1),
        ("edit", sources, *asked, "--judge", "own", "--retries", 0, "--out", edits),
        nodes={
            "demo": demo,
            "plan": ("CausalPlan", texts | {"pictures": wires["photo"]}),
            "edit": ("CausalEdit", wires | {"plan": ["plan", 0], "retries": 0}),
        },
    )
    vae, photos, planned = wires["vae"], wires["photo"], ["plan", 0]
    made = {"editor": ["sampler", 1], "edited": ["decode", 0], "source": photos, "plan": planned}
    prompts = {"source": ["prompts", 0], "negative": ["negative", 0]}
    yield Job(
        f"Edit and score with round trips, {len(files)} pictures",
        lambda: causal.score_editor(model, plan, pictures, judge=model.judge, trip_edits=1),
        nodes={
            "demo": demo,
            "plan": ("CausalPlan", texts | {"pictures": photos}),
            "prompts": ("CausalEncodePlan", {"plan": planned, "clip": wires["clip"]}),
            "negative": ("CLIPTextEncode", {"text": "", "clip": wires["clip"]}),
            "encode": ("VAEEncode", {"pixels": photos, "vae": vae}),
            "invert": (
                "DDPMInvertNoise",
                prompts | {"model": wires["model"], "latent": ["encode", 0]},
            ),
            "sampler": ("BDCLSEditSampler", {"inversion": ["invert", 0], "target": ["prompts", 1]}),
            "decode": ("VAEDecode", {"samples": ["sampler", 0], "vae": vae}),
            "score": ("SoundnessMetrics", made | {"vae": vae, "judge": wires["judge"]}),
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


def all_jobs(base: Path, scale: int, photo: Path) -> Iterator[Job]:
    """Later jobs read what earlier ones write, so each is made only when it is due."""
    yield plan_job(scale)
    yield bound_job(base, scale)
    yield from photo_jobs(base, scale, photo)
    yield train_job(base, scale)
    yield from garden_jobs(base, scale)
    yield from research_jobs(base, scale)
    yield data_set_job(base, scale)
