"""Write workflows/ from template_specs.py, with ComfyUI's own editor, and their thumbnails.

python -m scripts.make_templates
"""

import json
import shutil
import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageOps

from causal.planning.catalogue import SCENES

from .browser import open_editor
from .environment import current_host, link_pack
from .server import Server, serve
from .template_parts import TERMS
from .template_specs import templates
from .workflow import TEMPLATES, to_prompt, with_sheet

BUILD = Path(__file__).with_name("build_template.js")
SIDE, MARGIN, WORDS_HEIGHT, LINE_HEIGHT = 512, 28, 150, 38
DESCRIPTIONS = {
    "garden_demo": "Start here, with nothing to download: make it rain in a tiny garden.",
    "sdxl_any_photo": "Edit your own photograph. Say what to change, and run.",
    "garden_step_by_step": "The garden demo taken apart, with the paper's controls.",
    "garden_survey": "Type no chances: learn them from the model's own pictures.",
    "sdxl_step_by_step": "The paper's four scenes on SDXL, with all its controls.",
    "garden_any_editor": "A stock KSampler carries out the plan, with retries.",
    "qwen_image_2_1_edit": "Qwen-Image 2.1: lined up, retried, and back at full size.",
    "qwen_image_2_1_planner": "Qwen-Image 2.1, whose text encoder also sees what follows.",
    "qwen_image_edit": "Qwen-Image-Edit 2509: lined up, retried, and back at full size.",
    "flux_2_klein": "Flux.2 Klein: lined up, retried, and back at full size.",
    "nano_banana_pro": "Nano Banana Pro, which is paid: within a limit, and at full size.",
    "flux_kontext": "Flux Kontext: lined up, retried, and back at full size.",
}


def picture_of(server: Server, workflow: dict[str, Any]) -> Image.Image:
    """The demo's sheet, or the plan's diagram: no SDXL picture is shown that was not made."""
    prompt = to_prompt(workflow, server.request("/object_info"))
    kinds = {node["class_type"]: number for number, node in prompt.items()}
    if "CausalDemoLoader" not in kinds:
        prompt, wire = _planning_alone(prompt, kinds)
    elif "CausalEdit" in kinds:
        prompt, wire = with_sheet(prompt)
    else:
        wire = (
            [kinds["CausalCheckEdits"], 2]
            if "CausalPlan" in kinds
            else [kinds["SoundnessMetrics"], 1]
        )
    prompt["shown"] = {"class_type": "PreviewImage", "inputs": {"images": wire}}
    (image,) = server.run(prompt)["shown"]["images"]
    with Image.open(server.base / "temp" / image["filename"]) as picture:
        return picture.convert("RGB")


def _planning_alone(prompt: dict[str, Any], kinds: dict[str, str]) -> tuple[dict[str, Any], list]:
    planner = prompt[kinds.get("CausalPlan") or kinds["BackdoorSet"]]["inputs"]
    unwired = "pictures", "read", "clip", "judge", "planner"
    asked = {k: v for k, v in planner.items() if k not in unwired}
    asked["facts"] = asked["facts"] or SCENES["sunny to rainy"].facts
    if "CausalGraph" in kinds:
        asked |= {"wired_graph": asked["graph"], "graph": "", "pattern": ""}
    graph = {k: n for k, n in prompt.items() if n["class_type"] == "CausalGraph"}
    return graph | {"plan": {"class_type": "CausalPlan", "inputs": asked}}, ["plan", 2]


def thumbnail(picture: Image.Image, description: str, terms: str) -> Image.Image:
    """The host describes a pack's template by its file name alone, so the picture does it."""
    card = Image.new("RGB", (SIDE, SIDE), "white")
    lines = "\n".join(textwrap.wrap(description, 29))
    ImageDraw.Draw(card).text((MARGIN, MARGIN), lines, "black", font_size=33)
    warned = textwrap.wrap(terms, 29)
    ImageDraw.Draw(card).text((MARGIN, WORDS_HEIGHT), "\n".join(warned), "darkred", font_size=33)
    top = WORDS_HEIGHT + LINE_HEIGHT * len(warned)
    room = SIDE - 2 * MARGIN, SIDE - top - 2 * MARGIN
    card.paste(ImageOps.pad(picture, room, color="white"), (MARGIN, top))
    return card


def main() -> None:
    TEMPLATES.mkdir(exist_ok=True)
    script = BUILD.read_text(encoding="utf-8").rstrip().removesuffix(";")
    with tempfile.TemporaryDirectory() as scratch:
        link_pack(Path(scratch, "custom_nodes"))
        for name in ("newer_nodes.py", "paid_nodes.py"):
            shutil.copy(Path(__file__).with_name(name), Path(scratch, "custom_nodes"))
        with serve(current_host(), Path(scratch)) as server, open_editor(server) as page:
            for name, template in templates().items():
                plain = json.loads(json.dumps(asdict(template)))
                workflow = json.loads(page.evaluate(script, plain))
                text = json.dumps(workflow, indent=1, ensure_ascii=False) + "\n"
                (TEMPLATES / f"{name}.json").write_text(text, encoding="utf-8")
                words = DESCRIPTIONS[name], TERMS.get(name, "")
                picture = thumbnail(picture_of(server, workflow), *words)
                picture.save(TEMPLATES / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
