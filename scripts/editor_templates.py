"""The templates in which stock nodes carry out the plan, and we hand it out and check it."""

from causal.planning.scenes import SCENES, Scene

from .template_parts import CHANGE_THESE, JUDGE, Group, Node, Template, Wire, note, save_photo

INSTRUCTION, PICTURE, SEED, PROMPT, NEGATIVE = (Wire("hand", output) for output in range(5))
PHOTO_NOTE = (
    "1. Choose the {editor} files, and load your photo.\n"
    "2. Pick a scene in Causal Plan, or draw your own.\n"
    "3. Press Run. The editor runs once for each variation.\n\n"
    "Raise **candidates** to keep the best of several tries. Paint what should stay in the mask "
    "editor, and drift is measured there. The judge downloads 2.5 GB once."
)
CHECK = Group("Did it work?", [(560, ["check"]), (340, ["save"])])


def _around(scene: Scene, pictures: Wire, judge: Wire, vae: Wire, **sampling: object) -> Template:
    """The plan before a KSampler, and the check after it."""
    asked = {"graph": scene.graph, "facts": scene.facts, "change": scene.change}
    wires = {"positive": Wire("positive"), "negative": Wire("negative"), "seed": SEED}
    wires["latent_image"] = Wire("encode")
    checked = {"plan": Wire("plan"), "source": pictures, "edited": Wire("decode"), "judge": judge}
    nodes = {
        "plan": Node("CausalPlan", asked | {"scene": scene.scene, "variations": 4}, 680),
        "hand": Node("CausalHandOutEdits", {"plan": Wire("plan"), "pictures": pictures}),
        "sample": Node("KSampler", wires | sampling),
        "decode": Node("VAEDecode", {"samples": Wire("sample"), "vae": vae}),
        "check": Node("CausalCheckEdits", checked, 680),
        "save": save_photo(Wire("check"), 400),
    }
    return Template(nodes, [])


def _garden() -> Template:
    model, clip, vae, judge, pictures = (Wire("model", output) for output in range(5))
    sampling = {"model": model, "steps": 8, "cfg": 4, "denoise": 0.8, "scheduler": "simple"}
    text = (
        "**Press Run.** A stock KSampler makes it rain, from the plan's prompts and seeds. It is "
        "plain img2img, so see how much drifts, and compare with `garden_demo`.\n\n"
        "Raise **candidates** to keep the best of several tries."
    )
    return (
        _around(SCENES["garden"], pictures, judge, vae, **sampling)
        .changed("plan", variations=8)
        .adding(
            note=note(text, 240),
            model=Node("CausalDemoLoader", {"world": "garden", "count": 2}),
            positive=Node("CLIPTextEncode", {"clip": clip, "text": PROMPT}, 100, "Prompt"),
            negative=Node("CLIPTextEncode", {"clip": clip, "text": NEGATIVE}, 100, "Negative"),
            encode=Node("VAEEncode", {"pixels": PICTURE, "vae": vae}),
        )
        .grouped(
            Group(CHANGE_THESE, [(300, ["note", "model", "hand"]), (560, ["plan"])]),
            Group("Any editor", [(300, ["positive", "negative", "encode", "sample", "decode"])]),
            CHECK,
        )
    )


def _instruction_editor(name: str, cfg: float, files: tuple[str, str], **own: Node) -> Template:
    """`own` has the nodes clip, positive, negative and any others; the sampler takes `patched`."""
    model = Wire("patched" if "patched" in own else "model")
    sampling = {"model": model, "steps": 20, "cfg": cfg, "scheduler": "simple"}
    text = [key for key in own if key not in ("clip", "shift", "patched")]
    loaders = ["model", "clip", "vae", *(key for key in ("shift", "patched") if key in own)]
    return (
        _around(SCENES["sunny to rainy"], Wire("photo"), Wire("judge"), Wire("vae"), **sampling)
        .changed("check", keep_mask=Wire("photo", 1))
        .adding(
            note=note(PHOTO_NOTE.format(editor=name), 290),
            photo=Node("LoadImage", {"image": "example.png"}, 440),
            judge=Node("CausalJudgeLoader", JUDGE),
            model=Node("UNETLoader", {"unet_name": files[0]}),
            vae=Node("VAELoader", {"vae_name": files[1]}),
            scale=Node("FluxKontextImageScale", {"image": PICTURE}),
            encode=Node("VAEEncode", {"pixels": Wire("scale"), "vae": Wire("vae")}),
            **own,
        )
        .grouped(
            Group(CHANGE_THESE, [(340, ["note", "photo", "hand", "judge"]), (560, ["plan"])]),
            Group(name, [(340, [*loaders, "scale", "encode"]), (320, [*text, "sample", "decode"])]),
            CHECK,
        )
    )


def _qwen_image_edit() -> Template:
    seen = {"clip": Wire("clip"), "vae": Wire("vae"), "image1": Wire("scale")}
    clip = {"clip_name": "qwen_2.5_vl_7b_fp8_scaled.safetensors", "type": "qwen_image"}
    return _instruction_editor(
        "Qwen-Image-Edit",
        4,
        ("qwen_image_edit_2509_fp8_e4m3fn.safetensors", "qwen_image_vae.safetensors"),
        clip=Node("CLIPLoader", clip),
        shift=Node("ModelSamplingAuraFlow", {"model": Wire("model"), "shift": 3}),
        patched=Node("CFGNorm", {"model": Wire("shift"), "strength": 1}),
        positive=Node(
            "TextEncodeQwenImageEditPlus", seen | {"prompt": INSTRUCTION}, 0, "Instruction"
        ),
        negative=Node("TextEncodeQwenImageEditPlus", seen | {"prompt": ""}, 0, "Negative"),
    )


def _flux_kontext() -> Template:
    clip = {"clip_name1": "clip_l.safetensors", "clip_name2": "t5xxl_fp8_e4m3fn_scaled.safetensors"}
    return _instruction_editor(
        "Flux Kontext",
        1,
        ("flux1-dev-kontext_fp8_scaled.safetensors", "ae.safetensors"),
        clip=Node("DualCLIPLoader", clip | {"type": "flux"}),
        text=Node(
            "CLIPTextEncode", {"clip": Wire("clip"), "text": INSTRUCTION}, 100, "Instruction"
        ),
        reference=Node("ReferenceLatent", {"conditioning": Wire("text"), "latent": Wire("encode")}),
        positive=Node("FluxGuidance", {"conditioning": Wire("reference"), "guidance": 2.5}),
        negative=Node("ConditioningZeroOut", {"conditioning": Wire("text")}),
    )


def editor_templates() -> dict[str, Template]:
    return {
        "garden any editor": _garden(),
        "qwen image edit": _qwen_image_edit(),
        "flux kontext": _flux_kontext(),
    }
