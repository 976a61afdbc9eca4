"""The templates of our own sampler, and the list of all templates."""

from dataclasses import replace
from typing import Any

from causal.planning.scenes import EVERYDAY, SCENES, Scene

from .editor_templates import editor_templates
from .short_templates import short_templates
from .template_parts import (
    CHANGE_THESE,
    CHECKPOINT,
    JUDGE,
    Group,
    Node,
    Template,
    Wire,
    note,
    save_photo,
)

MODEL, CLIP, VAE = (Wire("model", output) for output in range(3))
PLAN, SOURCE, TARGET = (Wire("plan", output) for output in range(3))
DEMO_JUDGE, DEMO_PICTURES = Wire("model", 3), Wire("model", 4)


def _edit(scene: Scene, pictures: Wire, judge: Wire) -> Template:
    """The nodes that every template shares."""
    facts = {"facts": scene.facts, "change": scene.change, "scene": scene.scene}
    judged = {"plan": PLAN, "judge": judge, "edited": Wire("decode")}
    nodes = {
        "graph": Node("CausalGraph", {"text": scene.graph}, 680),
        "plan": Node(
            "BackdoorSet",
            {"graph": Wire("graph"), "clip": CLIP, "pictures": pictures} | facts,
            760,
        ),
        "negative": Node("CLIPTextEncode", {"clip": CLIP, "text": ""}, 100, "Negative prompt"),
        "encode": Node("VAEEncode", {"pixels": pictures, "vae": VAE}),
        "invert": Node(
            "DDPMInvertNoise",
            {
                "model": MODEL,
                "latent": Wire("encode"),
                "source": SOURCE,
                "negative": Wire("negative"),
            },
            0,
        ),
        "edit": Node("BDCLSEditSampler", {"inversion": Wire("invert"), "target": TARGET}, 570),
        "decode": Node("VAEDecode", {"samples": Wire("edit"), "vae": VAE}),
        "regions": Node("MaskPreview", {"mask": Wire("edit", 3)}, 260, "Regions"),
        "bound": Node("CounterfactualBound", judged, 560),
        "metrics": Node(
            "SoundnessMetrics",
            {"editor": Wire("edit", 1), "vae": VAE, "source": pictures} | judged,
            680,
        ),
    }
    return Template(nodes, [])


DEMO_NOTES = {
    "garden": "**Press Run.** It starts to rain. About seven in ten old ladies get an umbrella, as "
    "the graph's rules say, and nobody moves.\n\nThen load young ladies, and change the facts to "
    "match: far fewer get one.",
    "digits": "**Press Run.** Red 1s become red 7s. The bar keeps its colour, and thickens in "
    "about 72% of them, as the graph's rules say.\n\nThen try the change `ink = green`. If you "
    "load other pictures, change the facts to match.",
}


def _demo(world: str) -> Template:
    return (
        _edit(SCENES[world], DEMO_PICTURES, DEMO_JUDGE)
        .changed("plan", variations=8)
        .adding(
            model=Node("CausalDemoLoader", {"world": world}),
            save=Node("SaveImage", {"images": Wire("metrics", 1), "filename_prefix": world}, 400),
            note=note(DEMO_NOTES[world], 260),
        )
        .grouped(
            Group(CHANGE_THESE, [(300, ["note", "model"]), (560, ["graph"]), (420, ["plan"])]),
            Group(
                "Edit",
                [(300, ["negative", "encode", "invert"]), (300, ["edit", "decode", "regions"])],
            ),
            Group("Did it work?", [(560, ["metrics"]), (440, ["bound", "save"])]),
        )
    )


PHOTO_NOTE = (
    "1. Choose an SDXL checkpoint and load your photo.\n"
    "2. Click each factor in the diagram, and say what it is **now**.\n"
    "3. To keep a face exactly, paint it in the mask editor.\n"
    "4. Press Run.\n\n"
)
MUTED_NOTE = "The judge and the metrics are muted, as they cost time. Ctrl+M unmutes a node."
YOURS = (340, ["note", "photo", "fit"]), (420, ["plan"])
GRAPH = Group("What causes what", [(560, ["graph"])])
EDIT = Group(
    "Edit", [(300, ["model", "negative", "encode", "invert"]), (300, ["edit", "decode", "regions"])]
)
RESULT = Group("Result", [(420, ["restore", "save", "bound"])])
CHECKS = Group("Costly checks", [(460, ["judge", "metrics"])])


def _photo(scene: Scene, advice: str = MUTED_NOTE) -> Template:
    base = _edit(scene, Wire("fit"), Wire("judge"))
    return base.changed("edit", keep_mask=Wire("fit", 1)).adding(
        note=note(PHOTO_NOTE + advice, 300),
        model=Node("CheckpointLoaderSimple", {"ckpt_name": CHECKPOINT}),
        photo=Node("LoadImage", {"image": "example.png"}, 440),
        fit=Node(
            "CausalFitPhoto",
            {"pictures": Wire("photo"), "keep_mask": Wire("photo", 1), "model": MODEL},
        ),
        restore=Node(
            "CausalRestorePhoto", {"fit": Wire("fit", 2), "edited": Wire("decode"), "vae": VAE}
        ),
        save=save_photo(Wire("restore"), 400),
        bound=Node("CounterfactualBound", {"plan": PLAN}, 470),
        judge=Node("CausalJudgeLoader", JUDGE, muted=True),
        metrics=replace(base.nodes["metrics"], muted=True),
    )


def _scene(scene: Scene) -> Template:
    return _photo(scene).grouped(GRAPH, Group(CHANGE_THESE, [*YOURS]), EDIT, RESULT, CHECKS)


def _wired() -> Template:
    def factor(name: str, values: str = "", rules: str = "", *causes: str, **more: Any) -> Node:
        wires = {f"cause_{n}": Wire(cause) for n, cause in enumerate(causes, 1)}
        inputs = {"name": name, "values": values, "rules": rules} | wires | more
        return Node("CausalFactor", inputs, 320, f"Factor: {name}")

    facts = "weather = sunny, age = old, umbrella = no"
    scene = Scene("", facts, "weather = rainy", "a photo of {age} {weather}")
    advice = "The graph is wired: a wire into a Factor is one of its causes. " + MUTED_NOTE
    ends = {f"factor_{n}": Wire(name) for n, name in enumerate(("umbrella", "shadows", "pose"), 1)}
    umbrella = "yes: rarely if weather = sunny\nyes: sometimes if weather = rainy\n"
    template = _photo(scene, advice).changed("graph", **ends)
    return template.adding(
        habits=factor("habits", hidden=True),
        pose=factor("pose"),
        weather=factor("weather", 'sunny "on a sunny day", rainy "on a rainy day"', "", "habits"),
        age=factor("age", 'old "an old lady", young "a young lady"', "", "habits"),
        umbrella=factor(
            "umbrella",
            'no "", yes "holding an umbrella"',
            umbrella + "yes: usually if weather = rainy, age = old",
            "weather",
            "age",
        ),
        shadows=factor(
            "shadows",
            'sharp "sharp shadows", soft "soft diffuse light"',
            "sharp: usually if weather = sunny\nsoft if weather = rainy",
            "weather",
        ),
    ).grouped(
        Group(
            "What causes what (the rules are our own guesses)",
            [
                (240, ["habits"]),
                (280, ["weather", "age"]),
                (320, ["shadows", "umbrella", "pose"]),
                (560, ["graph"]),
            ],
        ),
        Group(CHANGE_THESE, [*YOURS]),
        EDIT,
        RESULT,
        CHECKS,
    )


def _read_and_retry(scene: Scene) -> Template:
    advice = (
        "Here the judge reads the facts, so type only those that it is unsure of. It then checks "
        "each edit and retries failures. It downloads 2.5 GB once. The metrics are muted."
    )
    template = _photo(replace(scene, facts=""), advice)
    reading = {"graph": Wire("graph"), "judge": Wire("judge"), "pictures": Wire("fit")}
    return (
        template.adding(
            judge=Node("CausalJudgeLoader", JUDGE),
            read=Node("CausalReadPicture", reading, 320),
            retry=Node("CausalCheckAndRetry", template.nodes["metrics"].inputs, 620),
            bound=Node("CounterfactualBound", {"plan": PLAN, "judge": Wire("judge")}, 470),
        )
        .changed("plan", read=Wire("read"), variations=4)
        .changed("restore", edited=Wire("retry"))
        .changed("bound", edited=Wire("retry"))
        .changed("metrics", edited=Wire("retry"))
        .grouped(
            GRAPH,
            Group(CHANGE_THESE, [YOURS[0], (320, ["judge", "read"]), YOURS[1]]),
            EDIT,
            Group("Result", [(400, ["retry"]), *RESULT.columns]),
            Group(CHECKS.title, [(460, ["metrics"])]),
        )
    )


def _lora_and_controlnet(scene: Scene) -> Template:
    advice = (
        "Choose an SDXL LoRA and a Canny ControlNet. Trigger words go in the scene. The ControlNet "
        "goes on the **source**; the target inherits it. " + MUTED_NOTE
    )
    control = {"positive": SOURCE, "negative": Wire("negative"), "image": Wire("edges")}
    settings = {"control_net": Wire("controlnet"), "strength": 0.5, "end_percent": 0.6}
    return (
        _photo(scene, advice)
        .adding(
            lora=Node(
                "LoraLoader", {"model": MODEL, "clip": CLIP, "lora_name": "lora.safetensors"}
            ),
            controlnet=Node("ControlNetLoader", {"control_net_name": "canny.safetensors"}),
            edges=Node("Canny", {"image": Wire("fit")}),
            apply=Node("ControlNetApplyAdvanced", control | settings),
        )
        .changed("plan", clip=Wire("lora", 1))
        .changed("negative", clip=Wire("lora", 1))
        .changed("invert", model=Wire("lora"), source=Wire("apply"), negative=Wire("apply", 1))
        .grouped(
            GRAPH,
            Group(CHANGE_THESE, [*YOURS]),
            Group("Models", [(300, ["model", "lora", "controlnet", "negative", "edges", "apply"])]),
            Group("Edit", [(300, ["encode", "invert"]), EDIT.columns[1]]),
            RESULT,
            CHECKS,
        )
    )


def _baselines(scene: Scene) -> Template:
    advice = "Each baseline edits the same photo from the same prompts. " + MUTED_NOTE
    template = _photo(scene, advice)
    wires = {k: v for k, v in template.nodes["invert"].inputs.items() if isinstance(v, Wire)}
    shared = wires | {"target": TARGET, "keep_mask": Wire("fit", 1)}
    groups: list[Group] = []
    for method, skip in (("DDPM inversion", 0.2), ("SDEdit", 0.4), ("DDS", 0.05)):
        names = [f"{method} {part}" for part in ("edit", "decode", "preview", "metrics")]
        edit, decode, _, metrics = names
        nodes = (
            Node("CausalBaselineEditor", shared | {"method": method, "skip": skip}),
            Node("VAEDecode", {"samples": Wire(edit), "vae": VAE}),
            Node("PreviewImage", {"images": Wire(decode)}, 340),
            template.nodes["metrics"],
        )
        template = template.adding(**dict(zip(names, nodes, strict=True)))
        template = template.changed(metrics, editor=Wire(edit, 1), edited=Wire(decode))
        groups.append(Group(method, [(300, names[:3]), (420, [metrics])], not groups))
    return template.grouped(GRAPH, Group(CHANGE_THESE, [*YOURS]), EDIT, RESULT, CHECKS, *groups)


def templates() -> dict[str, Template]:
    rain = SCENES["sunny to rainy"]
    papers = [name for name in SCENES if name not in DEMO_NOTES and name not in EVERYDAY]
    scenes = {f"sdxl {name}": _scene(SCENES[name]) for name in papers}
    # Seed 0 happens to draw the rare outcome, a bag in the garden: a puzzling first picture.
    scenes["sdxl store to garden"] = scenes["sdxl store to garden"].changed("plan", seed=1)
    made = {
        **short_templates(),
        "garden step by step": _demo("garden"),
        "digits demo": _demo("digits"),
        **scenes,
        "sdxl wired graph": _wired(),
        "sdxl read check retry": _read_and_retry(rain),
        "sdxl lora controlnet": _lora_and_controlnet(rain),
        "sdxl baselines": _baselines(rain),
        **editor_templates(),
    }
    return {name.replace(" ", "_"): template for name, template in made.items()}
