"""The templates of our own sampler, and the list of all templates."""

from dataclasses import replace

from causal.planning.catalogue import SCENES, Scene

from .editor_templates import editor_templates
from .short_templates import short_templates
from .template_parts import (
    CHANGE_THESE,
    JUDGE,
    SDXL,
    Group,
    Node,
    Template,
    Wire,
    note,
    save_photo,
    terms,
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


DEMO_NOTE = (
    "**Press Run.** It starts to rain. About seven in ten old ladies get an umbrella, as the "
    "graph's rules say, and nobody moves.\n\nThen load young ladies, and change the facts to "
    "match: far fewer get one."
)


def _demo(world: str) -> Template:
    return (
        _edit(SCENES[world], DEMO_PICTURES, DEMO_JUDGE)
        .changed("plan", variations=8)
        .adding(
            model=Node("CausalDemoLoader", {"world": world}),
            save=Node("SaveImage", {"images": Wire("metrics", 1), "filename_prefix": world}, 400),
            note=note(DEMO_NOTE, 260),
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


PAPER_NOTE = (
    "1. Load your photograph. Paint on it what must stay exactly.\n"
    "2. This is the paper's *sunny to rainy*. Its other three scenes are in the diagram's "
    "**Scenes** menu.\n"
    "3. Click each factor, say what it is **now**, and press **Run**.\n\n"
    "The judge and the metrics are muted, as they cost time. Ctrl+M unmutes a node."
)


def _paper() -> Template:
    base = _edit(SCENES["sunny to rainy"], Wire("fit"), Wire("judge"))
    fitted = {"pictures": Wire("photo"), "keep_mask": Wire("photo", 1), "model": MODEL}
    restored = {"fit": Wire("fit", 2), "edited": Wire("decode"), "vae": VAE}
    restored["editor"] = Wire("edit", 1)
    sampling = [
        (300, ["model", "negative", "encode", "invert"]),
        (300, ["edit", "decode", "regions"]),
    ]
    return (
        base.changed("edit", keep_mask=Wire("fit", 1))
        .changed("plan", pictures=Wire("photo"))
        .adding(
            note=note(terms("sdxl_step_by_step") + PAPER_NOTE, 340),
            model=SDXL,
            photo=Node("LoadImage", {"image": "example.png"}, 440),
            fit=Node("CausalFitPhoto", fitted),
            restore=Node("CausalRestorePhoto", restored),
            save=save_photo(Wire("restore"), 400),
            bound=Node("CounterfactualBound", {"plan": PLAN}, 470),
            judge=Node("CausalJudgeLoader", JUDGE, muted=True),
            metrics=replace(base.nodes["metrics"], muted=True),
        )
        .grouped(
            Group("What causes what", [(560, ["graph"])]),
            Group(CHANGE_THESE, [(340, ["note", "photo", "fit"]), (420, ["plan"])]),
            Group("Edit", sampling),
            Group("Result", [(420, ["restore", "save", "bound"])]),
            Group("Costly checks", [(460, ["judge", "metrics"])]),
        )
    )


def templates() -> dict[str, Template]:
    made = {
        **short_templates(),
        **editor_templates(),
        "garden step by step": _demo("garden"),
        "sdxl step by step": _paper(),
    }
    return {name.replace(" ", "_"): template for name, template in made.items()}
