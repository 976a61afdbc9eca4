"""One photograph in five colour spaces gives one look, by every way of editing in ComfyUI."""

import numpy as np

from causal.models import garden
from causal.pictures.decoding import read_source
from scripts.workflow import only
from support.colour_spaces import WIDE, icc, on_screen, tiff_in
from support.prompts import prompt_of

LADY = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1, 5)[0].numpy()


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def every_way(object_info, file):
    """Our sampler, an editor between Hand Out and Check Edits, and one that is handed the file."""
    prompt = prompt_of("garden_demo", object_info, CausalPlan={"variations": 1})
    del prompt[only(prompt, "SaveImage")]
    edit, plan, photo = only(prompt, "CausalEdit"), [only(prompt, "CausalPlan"), 0], ["file", 0]
    prompt[edit]["inputs"]["photo"] = photo
    prompt |= {
        "file": node("LoadImage", image=file),
        "hand": node("CausalHandOutEdits", plan=plan, pictures=photo, candidates=1),
        "negative": node("ImageInvert", image=["hand", 1]),
        "check": node("CausalCheckEdits", plan=plan, edited=["negative", 0], source=photo),
        "scaled": node("ImageScaleBy", image=photo, upscale_method="nearest-exact", scale_by=1),
        "put": node(
            "CausalCompositeEdit", edit=["scaled", 0], photo=photo, change="light", line_up=False
        ),
    }
    ends = {"ours": edit, "handed": "check", "unaware": "put"}
    return prompt | {
        way: node("CausalSavePhoto", pictures=[end, 0], filename_prefix=way)
        for way, end in ends.items()
    }


def test_results_look_alike_and_keep_their_own_space(server, object_info):
    looks = {"ours": [], "handed": [], "unaware": []}
    for at, space in enumerate(["sRGB", *WIDE]):
        (server.base / "input" / f"space_{at}.tif").write_bytes(tiff_in(space, LADY))
        shown = server.run(every_way(object_info, f"space_{at}.tif"))
        for way, own in looks.items():
            file = server.base / "output" / shown[way]["images"][0]["filename"]
            result = read_source(file.read_bytes(), file)
            assert (result.metadata.profile, result.pixels.dtype) == (icc(space), np.uint16)
            own.append(on_screen(result.pixels, space))
    assert np.abs(looks["ours"][0] - 255 * LADY).mean() > 20
    assert np.abs(np.stack(looks["ours"]) - looks["ours"][0]).max() < 2
    assert np.abs(np.stack(looks["handed"]) - 255 * (1 - LADY)).max() < 2
    # Load Image gave that editor only 8 bits of the file's own numbers.
    assert np.abs(np.stack(looks["unaware"]) - 255 * LADY).mean((1, 2, 3)).max() < 2
