"""The templates in which stock nodes carry out the plan, between Hand Out Edits and Check Edits.

The editors' files and settings are those of ComfyUI's own templates.
"""

from causal.planning.catalogue import SCENES

from .short_templates import HEIGHT, SENTENCE, drafted
from .template_parts import JUDGE, Group, Node, Template, Wire, loader, note, save_photo, terms

INSTRUCTION, PICTURE, SEED, PROMPT, NEGATIVE, DENOISE = (Wire("hand", n) for n in range(6))
REFERENCE_1, REFERENCE_2, _, ALL_PICTURES = (Wire("hand", n) for n in range(6, 10))
MODEL, CLIP, VAE = Wire("model"), Wire("clip"), Wire("vae")
PHOTO_NOTE = (
    "Load your photograph, type what to change, and press **Run**. Failures are made again.\n\n"
    "The judge downloads 2.5 GB once."
)
PLANNER_NOTE = (
    "Load your photograph, type what to change, and press **Run**. The text encoder, which is "
    "wired into **planner**, looks at the photograph and suggests what follows.\n\n"
    "For another language model, wire it from **request** to **reply**."
)
PAID_NOTE = (
    "Load your photograph, type what to change, and press **Run**. **max_calls** limits what that "
    "costs, and every paid picture is kept.\n\nThe judge downloads 2.5 GB once."
)
GARDEN_NOTE = (
    "**Press Run.** A stock KSampler, below, makes it rain. It slips at times, and "
    "Check Edits has it make those pictures again.\n\n"
    "Any nodes between Hand Out Edits and Check Edits can be the editor."
)


def _around(plan: Node, pictures: Wire, judge: Wire) -> Template:
    checked = {"plan": Wire("plan"), "source": pictures, "edited": Wire("decode"), "judge": judge}
    nodes = {
        "plan": plan,
        "hand": Node("CausalHandOutEdits", {"plan": Wire("plan"), "pictures": pictures}),
        "check": Node("CausalCheckEdits", checked, HEIGHT),
        "save": save_photo(Wire("check"), 300),
    }
    return Template(nodes, [])


def _first_row(*first: str) -> Group:
    return Group("", [(270, [*first]), (540, ["plan"]), (650, ["check"]), (300, ["save"])])


def _sampler(model: Wire, steps: int, **others: object) -> Node:
    wires = {"positive": Wire("positive"), "negative": Wire("negative"), "seed": SEED}
    settings = {"steps": steps, "cfg": 1, "scheduler": "simple"}
    return Node(
        "KSampler", {"model": model, "latent_image": Wire("encode")} | wires | settings | others
    )


def _garden() -> Template:
    model, clip, vae, judge, pictures = (Wire("model", output) for output in range(5))
    plan = Node("CausalPlan", vars(SCENES["garden"]) | {"variations": 8}, HEIGHT)
    editor = [
        (300, ["hand"]),
        (300, ["positive", "negative", "encode"]),
        (300, ["all", "top", "depth"]),
        (300, ["patched", "masked", "decode"]),
        (300, ["sample"]),
    ]
    layers = {"destination": Wire("all"), "source": Wire("top"), "operation": "add"}
    return (
        _around(plan, pictures, judge)
        .changed("check", retries=3)
        .adding(
            note=note(GARDEN_NOTE, 240),
            model=Node("CausalDemoLoader", {"world": "garden", "count": 2}),
            positive=Node("CLIPTextEncode", {"clip": clip, "text": PROMPT}, 100, "Prompt"),
            negative=Node("CLIPTextEncode", {"clip": clip, "text": NEGATIVE}, 100, "Negative"),
            encode=Node("VAEEncode", {"pixels": PICTURE, "vae": vae}),
            all=Node("SolidMask", {"value": 0.5, "width": 32, "height": 32}, 0, "Half as deep"),
            top=Node("SolidMask", {"width": 32, "height": 11}, 0, "Deep above her head"),
            depth=Node("MaskComposite", layers),
            patched=Node("DifferentialDiffusion", {"model": model}),
            masked=Node("SetLatentNoiseMask", {"samples": Wire("encode"), "mask": Wire("depth")}),
            sample=_sampler(
                Wire("patched"), 8, latent_image=Wire("masked"), cfg=6, denoise=DENOISE
            ),
            decode=Node("VAEDecode", {"samples": Wire("sample"), "vae": vae}),
        )
        .grouped(_first_row("note", "model"), Group("Any editor", editor, starts_a_row=True))
    )


def _instruction_editor(name: str, file: str, loaders: dict[str, Node], **editor: Node) -> Template:
    """`editor` ends with `sample`. It is folded into a subgraph, and the loaders stay in sight."""
    editor["decode"] = Node("VAEDecode", {"samples": Wire("sample"), "vae": VAE})
    seen = {"say": SENTENCE, "pictures": Wire("photo"), "judge": Wire("judge"), "variations": 2}
    plan = Node("CausalPlan", vars(drafted(SENTENCE)) | seen, HEIGHT)
    names = list(editor)
    inside = [(320, names[first : first + 4]) for first in range(0, len(names), 4)]
    below = [(440, [*loaders]), (340, ["judge", "hand"])]
    return (
        _around(plan, Wire("photo"), Wire("judge"))
        .changed("check", keep_mask=Wire("photo", 1))
        .adding(
            note=note(terms(file) + PHOTO_NOTE, 260),
            photo=Node("LoadImage", {"image": "example.png"}, 380, "Your photograph"),
            judge=Node("CausalJudgeLoader", JUDGE),
            **loaders,
            **editor,
        )
        .grouped(
            _first_row("note", "photo"),
            Group("Models", below, starts_a_row=True),
            Group(name, inside, is_folded=True),
        )
    )


def _qwen_image_edit() -> Template:
    shared = "Comfy-Org/Qwen-Image_ComfyUI:split_files"
    loaders = {
        "model": loader(
            "UNETLoader",
            unet_name="Comfy-Org/Qwen-Image-Edit_ComfyUI:split_files/diffusion_models/"
            "qwen_image_edit_2509_fp8_e4m3fn.safetensors",
        ),
        "lora": loader(
            "LoraLoaderModelOnly",
            {"model": MODEL},
            lora_name="lightx2v/Qwen-Image-Lightning:Qwen-Image-Edit-2509/"
            "Qwen-Image-Edit-2509-Lightning-4steps-V1.0-bf16.safetensors",
        ),
        "clip": loader(
            "CLIPLoader",
            {"type": "qwen_image"},
            clip_name=f"{shared}/text_encoders/qwen_2.5_vl_7b_fp8_scaled.safetensors",
        ),
        "vae": loader("VAELoader", vae_name=f"{shared}/vae/qwen_image_vae.safetensors"),
    }
    seen = {"clip": CLIP, "vae": VAE, "image1": Wire("scale")}
    seen |= {"image2": REFERENCE_1, "image3": REFERENCE_2}
    return _instruction_editor(
        "Qwen-Image-Edit 2509",
        "qwen_image_edit",
        loaders,
        shift=Node("ModelSamplingAuraFlow", {"model": Wire("lora"), "shift": 3}),
        patched=Node("CFGNorm", {"model": Wire("shift"), "strength": 1}),
        scale=Node("FluxKontextImageScale", {"image": PICTURE}),
        encode=Node("VAEEncode", {"pixels": Wire("scale"), "vae": VAE}),
        positive=Node(
            "TextEncodeQwenImageEditPlus", seen | {"prompt": INSTRUCTION}, 0, "Instruction"
        ),
        negative=Node("TextEncodeQwenImageEditPlus", seen | {"prompt": ""}, 0, "Negative"),
        sample=_sampler(Wire("patched"), 4),
    )


def _qwen_image_2_1() -> Template:
    files = "Comfy-Org/Qwen-Image-2.1:"
    loaders = {
        "model": loader(
            "UNETLoader",
            unet_name=f"{files}diffusion_models/qwen_image_2.1_int8_convrot.safetensors",
        ),
        "clip": loader(
            "CLIPLoader",
            {"type": "qwen_image"},
            clip_name=f"{files}text_encoders/qwen3vl_8b_int8_convrot.safetensors",
        ),
        "vae": loader("VAELoader", vae_name=f"{files}vae/qwen_image_2.1_vae_bf16.safetensors"),
    }
    seen = {"clip": CLIP, "vae": VAE, "images.image_1": PICTURE, "prompt": INSTRUCTION}
    encoded = {n: Wire("text", at) for at, n in enumerate(("positive", "negative", "latent_image"))}
    return _instruction_editor(
        "Qwen-Image 2.1",
        "qwen_image_2_1_edit",
        loaders,
        patched=Node("QwenImage21Cache", {"model": MODEL}),
        text=Node("TextEncodeQwenImage21", seen | {"resolution": 1024}, 260, "Instruction"),
        sample=_sampler(Wire("patched"), 25, **encoded),
    )


def _flux_2_klein() -> Template:
    loaders = {
        "model": loader(
            "UNETLoader",
            unet_name="black-forest-labs/FLUX.2-klein-4b-fp8:flux-2-klein-4b-fp8.safetensors",
        ),
        "clip": loader(
            "CLIPLoader",
            {"type": "flux2"},
            clip_name="Comfy-Org/z_image_turbo:split_files/text_encoders/qwen_3_4b.safetensors",
        ),
        "vae": loader(
            "VAELoader", vae_name="Comfy-Org/flux2-dev:split_files/vae/flux2-vae.safetensors"
        ),
    }
    size = {"width": Wire("size"), "height": Wire("size", 1)}
    guided = {"model": MODEL, "positive": Wire("positive"), "negative": Wire("negative"), "cfg": 1}
    parts = {name: Wire(name) for name in ("noise", "guider", "sampler", "sigmas", "latent_image")}
    return _instruction_editor(
        "Flux.2 Klein 4B",
        "flux_2_klein",
        loaders,
        # The official template takes the nearest pixel, which makes moiré of a large photograph.
        scale=Node("ImageScaleToTotalPixels", {"image": PICTURE, "upscale_method": "lanczos"}),
        size=Node("GetImageSize", {"image": Wire("scale")}),
        encode=Node("VAEEncode", {"pixels": Wire("scale"), "vae": VAE}),
        text=Node("CLIPTextEncode", {"clip": CLIP, "text": INSTRUCTION}, 100, "Instruction"),
        nothing=Node("ConditioningZeroOut", {"conditioning": Wire("text")}),
        positive=Node("ReferenceLatent", {"conditioning": Wire("text"), "latent": Wire("encode")}),
        negative=Node(
            "ReferenceLatent", {"conditioning": Wire("nothing"), "latent": Wire("encode")}
        ),
        guider=Node("CFGGuider", guided),
        noise=Node("RandomNoise", {"noise_seed": SEED}),
        sampler=Node("KSamplerSelect", {"sampler_name": "euler"}),
        sigmas=Node("Flux2Scheduler", size | {"steps": 4}),
        latent_image=Node("EmptyFlux2LatentImage", size),
        sample=Node("SamplerCustomAdvanced", parts),
    )


def _flux_kontext() -> Template:
    encoders = "comfyanonymous/flux_text_encoders:"
    loaders = {
        "model": loader(
            "UNETLoader",
            unet_name="Comfy-Org/flux1-kontext-dev_ComfyUI:split_files/diffusion_models/"
            "flux1-dev-kontext_fp8_scaled.safetensors",
        ),
        "clip": loader(
            "DualCLIPLoader",
            {"type": "flux"},
            clip_name1=f"{encoders}clip_l.safetensors",
            clip_name2=f"{encoders}t5xxl_fp8_e4m3fn_scaled.safetensors",
        ),
        "vae": loader(
            "VAELoader",
            vae_name="Comfy-Org/Lumina_Image_2.0_Repackaged:split_files/vae/ae.safetensors",
        ),
    }
    return _instruction_editor(
        "Flux Kontext",
        "flux_kontext",
        loaders,
        scale=Node("FluxKontextImageScale", {"image": PICTURE}),
        encode=Node("VAEEncode", {"pixels": Wire("scale"), "vae": VAE}),
        text=Node("CLIPTextEncode", {"clip": CLIP, "text": INSTRUCTION}, 100, "Instruction"),
        reference=Node("ReferenceLatent", {"conditioning": Wire("text"), "latent": Wire("encode")}),
        positive=Node("FluxGuidance", {"conditioning": Wire("reference"), "guidance": 2.5}),
        negative=Node("ConditioningZeroOut", {"conditioning": Wire("text")}),
        sample=_sampler(MODEL, 20),
    )


def _nano_banana_pro() -> Template:
    handed = {"prompt": INSTRUCTION, "images": ALL_PICTURES, "seed": SEED}
    editor = Node("GeminiImage2Node", handed | {"resolution": "2K"})
    return (
        _instruction_editor("", "nano_banana_pro", {}, sample=editor)
        .changed("plan", variations=1)
        .changed("check", edited=Wire("sample"))
        .adding(note=note(terms("nano_banana_pro") + PAID_NOTE, 260))
        .grouped(
            _first_row("note", "photo"),
            Group("Paid editor", [(340, ["judge", "hand"]), (400, ["sample"])], starts_a_row=True),
        )
    )


def editor_templates() -> dict[str, Template]:
    return {
        "garden any editor": _garden(),
        "qwen image 2 1 edit": _qwen_image_2_1(),
        "qwen image 2 1 planner": _qwen_image_2_1()
        .changed("plan", planner=CLIP)
        .adding(note=note(terms("qwen_image_2_1_planner") + PLANNER_NOTE, 260)),
        "qwen image edit": _qwen_image_edit(),
        "flux 2 klein": _flux_2_klein(),
        "flux kontext": _flux_kontext(),
        "nano banana pro": _nano_banana_pro(),
    }
