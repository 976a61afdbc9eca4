"""Write workflows/ from template_specs.py, with ComfyUI's own editor, and their thumbnails.

python -m scripts.make_templates
"""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageOps

from causal.planning.scenes import SCENES

from .browser import open_editor
from .environment import current_host, link_pack
from .server import Server, serve
from .template_specs import templates
from .workflow import TEMPLATES, only, to_prompt

BUILD = Path(__file__).with_name("build_template.js")
SIDE, MARGIN = 512, 28


def thumbnail(server: Server, workflow: dict[str, Any]) -> Image.Image:
    """The demo's sheet, or the plan's diagram: no SDXL picture is shown that was not made."""
    prompt = to_prompt(workflow, server.request("/object_info"))
    kinds = {node["class_type"] for node in prompt.values()}
    if "CausalDemoLoader" in kinds:
        shown_by = only(prompt, "CausalCheckEdits" if "CausalPlan" in kinds else "SoundnessMetrics")
    elif "CausalPlan" in kinds:
        shown_by = only(prompt, "CausalPlan")
        prompt = {shown_by: prompt[shown_by]}
    else:
        shown_by = only(prompt, "BackdoorSet")
        plan = prompt[shown_by]
        inputs = {k: v for k, v in plan["inputs"].items() if k not in ("pictures", "read")}
        inputs |= {"clip": ["demo", 1], "facts": inputs["facts"] or SCENES["sunny to rainy"].facts}
        graph = {
            k: n for k, n in prompt.items() if n["class_type"] in ("CausalGraph", "CausalFactor")
        }
        facts = {"digit": "1", "ink": "red", "bar_color": "red", "bar_width": "thin"}
        demo = {"class_type": "CausalDemoLoader", "inputs": facts | {"count": 1, "seed": 0}}
        prompt = graph | {shown_by: plan | {"inputs": inputs}, "demo": demo}
    (image,) = server.run(prompt)[shown_by]["images"]
    with Image.open(server.base / "temp" / image["filename"]) as picture:
        inner = ImageOps.pad(picture.convert("RGB"), (SIDE - 2 * MARGIN,) * 2, color="white")
    return ImageOps.expand(inner, (MARGIN, 2 * MARGIN, MARGIN, 0), "white")


def main() -> None:
    TEMPLATES.mkdir(exist_ok=True)
    script = BUILD.read_text(encoding="utf-8").rstrip().removesuffix(";")
    with tempfile.TemporaryDirectory() as scratch:
        link_pack(Path(scratch, "custom_nodes"))
        with serve(current_host(), Path(scratch)) as server, open_editor(server) as page:
            for name, template in templates().items():
                plain = json.loads(json.dumps(asdict(template)))
                workflow = json.loads(page.evaluate(script, plain))
                text = json.dumps(workflow, indent=1, ensure_ascii=False) + "\n"
                (TEMPLATES / f"{name}.json").write_text(text, encoding="utf-8")
                picture = thumbnail(server, workflow)
                title = name.removeprefix("sdxl_").replace("_", " ")
                ImageDraw.Draw(picture).text((16, 12), title, "black", font_size=32)
                picture.save(TEMPLATES / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
