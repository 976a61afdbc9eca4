"""Every way of editing gives the same photograph back."""

import json

import numpy as np
import pytest
from PIL import Image

import causal
from causal.cli import main
from causal.models import garden
from causal.pictures.decoding import read_source
from causal.pictures.files import load_mask
from causal.pictures.tensors import to_uint8
from scripts.workflow import only
from support.picture_files import CREDITS, PLACE, PROFILE, retouched_png
from support.prompts import pictures, prompt_of, saving

pytestmark = pytest.mark.xdist_group("server")
SCENE = causal.SCENES["garden"]
WRONG = "weather = sunny, age = young"
SIZE = (1200, 1100)
DEFAULTED = {"CausalPlan", "CausalEdit", "BackdoorSet", "DDPMInvertNoise", "BDCLSEditSampler"}


@pytest.fixture(scope="module")
def folder(server):
    """An old lady, in 16 bits with grain, and a mask whose paint is 70% opaque."""
    lady = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1)[0]
    large = np.asarray(Image.fromarray(to_uint8(lady)).resize(SIZE, Image.BICUBIC)) * 257.0
    large = large[..., [1, 0, 2]]  # The profile swaps them back.
    large += np.random.default_rng(0).normal(0, 600, large.shape)
    folder, mask = server.base / "input", np.zeros(SIZE[::-1], np.uint8)
    (folder / "large.png").write_bytes(retouched_png(large.clip(0, 65535).astype(np.uint16)))
    mask[:200, :300] = 179
    Image.fromarray(mask).save(folder / "large_keep.png")
    return folder


def told(result):
    return {name: result[name] for name in ("facts", "drawn", "verdict", "faults", "warnings")}


def in_comfyui(server, object_info):
    prompt = prompt_of("garden_demo", object_info, CausalPlan={"facts": WRONG, "variations": 1})
    edit = only(prompt, "CausalEdit")
    mask = {"image": "large_keep.png", "channel": "red"}
    prompt["file"] = {"class_type": "LoadImage", "inputs": {"image": "large.png"}}
    prompt["mask"] = {"class_type": "LoadImageMask", "inputs": mask}
    prompt[edit]["inputs"] |= {"photo": ["file", 0], "keep_mask": ["mask", 0]}
    del prompt[only(prompt, "SaveImage")]
    saved = {"pictures": [edit, 0], "filename_prefix": "large"}
    shown = server.run(prompt | {"save": {"class_type": "CausalSavePhoto", "inputs": saved}})
    files = [server.base / "output" / each["filename"] for each in shown["save"]["images"]]
    return files, shown[edit]["causal_results"]


def on_the_command_line(folder, out):
    (out / "graph").write_text(SCENE.graph)
    flags = {"graph": out / "graph", "given": WRONG, "do": SCENE.change, "scene": SCENE.scene}
    flags |= {"keep": folder / "large_keep.png", "model": "garden", "judge": "own"}
    named = (f"--{flag}={value}" for flag, value in flags.items())
    assert main(["edit", str(folder / "large.png"), *named, "--out", str(out)]) == 0
    lines = (out / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
    return sorted(out.glob("large_*.png")), list(map(json.loads, lines))


def in_python(folder, out, model):
    world = causal.World(causal.read_graph(SCENE.graph))
    plan = causal.make_plan(world, WRONG, SCENE.change, scene=SCENE.scene)
    keep = load_mask(folder / "large_keep.png")
    result = causal.edit(model, plan, folder / "large.png", keep=keep, judge=model.judge)
    files = [out / "python.png"]
    for picture, file in zip(result.pictures, files, strict=True):
        causal.save_picture(picture, file)
    return files, [each.as_json() for each in result.edits]


def read(path):
    assert PLACE.encode() not in path.read_bytes() or path.name == "large.png"
    return read_source(path.read_bytes(), path)


def test_the_node_the_command_and_python_agree(server, object_info, folder, tmp_path, garden_model):
    source = read(folder / "large.png")
    files, results = in_python(folder, tmp_path, garden_model)
    expected = list(map(read, files))
    for edit, result in zip(expected, results, strict=True):
        differs = (edit.pixels != source.pixels).any(-1)
        assert not differs[:200, :300].any()
        assert differs[:200, 400:].mean() > 0.9
        assert (edit.pixels.dtype, edit.metadata.profile) == (np.uint16, PROFILE)
        assert (edit.metadata.credits, edit.metadata.is_edited) == (CREDITS, True)
        assert result["facts"] == {"weather": "sunny", "age": "young", "umbrella": "no"}
        assert "age = young, but the judge sees old" in result["warnings"][0]

    # ComfyUI rounds in another order, which can move a pixel by a level or two in 65,535.
    ways = {2: in_comfyui(server, object_info), 0: on_the_command_line(folder, tmp_path)}
    for levels, (files, others) in ways.items():
        assert list(map(told, others)) == list(map(told, results))
        for edit, other in zip(expected, map(read, files), strict=True):
            assert other.metadata == edit.metadata
            assert np.abs(other.pixels.astype(int) - edit.pixels).max() <= levels


def test_the_six_nodes_with_their_defaults_give_causal_edits_pictures(server, object_info):
    one = {"CausalDemoLoader": {"count": 2}, "SaveImage": None}
    whole = prompt_of("garden_demo", object_info, **one, CausalEdit={"retries": 0})
    apart = prompt_of("garden_step_by_step", object_info, **one, SoundnessMetrics=None)
    for prompt in (whole, apart):
        for node in (n for n in prompt.values() if n["class_type"] in DEFAULTED):
            inputs = object_info[node["class_type"]]["input"]
            for name, (*_, options) in (inputs["required"] | inputs.get("optional", {})).items():
                if options.get("default", "") != "" and name != "retries":
                    node["inputs"][name] = 3 if name == "variations" else options["default"]
    shown = server.run(saving(whole, "CausalEdit"))
    verdicts = [each["verdict"] for each in shown[only(whole, "CausalEdit")]["causal_results"]]
    assert verdicts == ["pass"] * 6
    six = pictures(server, server.run(saving(apart, "VAEDecode"))["saved"])
    assert np.abs(pictures(server, shown["saved"]) - six).max() <= 1
