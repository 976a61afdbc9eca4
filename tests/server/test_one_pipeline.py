"""Every way of editing gives the same photograph back."""

import json

import numpy as np
import pytest
from PIL import Image

import causal
from benchmarks.subjects import two_gardens
from causal.cli import main
from causal.models import garden
from causal.pictures.decoding import read_source
from causal.pictures.files import load_mask
from causal.pictures.tensors import to_uint8
from causal.text.boxes import box_text
from scripts.workflow import only
from support.picture_files import CREDITS, PLACE, PROFILE, retouched_png
from support.prompts import finished, pictures, prompt_of, report_text, saving

SCENE = causal.SCENES["garden"]
WRONG = "weather = sunny, age = young"
SIZE = (1200, 1100)
WEAK = 0.55
"""A strength at which first attempts fail, and retries mend them."""
TWO_LADIES = """
weather: sunny "a sunny day", rainy "a rainy day"
age: old "an old lady", young "a young lady"
umbrella: no, yes "holding an umbrella"
"the left lady" has: age
"the right lady" has: umbrella
"""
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
    names = "facts", "drawn", "verdict", "faults", "attempt", "warnings"
    return {name: result[name] for name in names}


def read(path):
    assert PLACE.encode() not in path.read_bytes() or path.name == "large.png"
    return read_source(path.read_bytes(), path)


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def with_files(prompt, photo):
    mask = node("LoadImageMask", image="large_keep.png", channel="red")
    return prompt | {"file": node("LoadImage", image=photo), "mask": mask}


def run_and_save(server, prompt, last):
    """The photographs that the node `last` gives, and what it shows."""
    kept = {name: each for name, each in prompt.items() if "Save" not in each["class_type"]}
    save = node("CausalSavePhoto", pictures=[last, 0], filename_prefix="large")
    shown = server.run(kept | {"save": save})
    files = [server.base / "output" / each["filename"] for each in shown["save"]["images"]]
    return list(map(read, files)), finished(shown[last])


def causal_edit(server, object_info, photo, plan, **dials):
    prompt = prompt_of("garden_demo", object_info, CausalPlan={"variations": 1} | plan)
    edit = only(prompt, "CausalEdit")
    prompt[edit]["inputs"] |= {"photo": ["file", 0], "keep_mask": ["mask", 0]} | dials
    made, shown = run_and_save(server, with_files(prompt, photo), edit)
    return made, shown["causal_results"]


def command(photo, out, graph, **flags):
    out.mkdir()
    (out / "graph").write_text(graph)
    flags |= {"graph": out / "graph", "keep": photo.with_name("large_keep.png")}
    flags |= {"model": "garden", "judge": "own", "out": out}
    each = ((f, v) for f, values in flags.items() for v in np.atleast_1d(values))
    assert main(["edit", str(photo), *(f"--{flag}={value}" for flag, value in each)]) == 0
    lines = (out / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
    return list(map(read, sorted(out.glob("*.png")))), list(map(json.loads, lines))


def python(editor, judge, photo, out, plan, **options):
    keep = load_mask(photo.with_name("large_keep.png"))
    result = causal.edit(editor, plan, photo, keep=keep, judge=judge, **options)
    causal.save_picture(result.pictures[0], out)
    return [read(out)], [each.as_json() for each in result.edits]


def assert_same_pictures(made, expected, levels=2):
    """ComfyUI rounds in another order, which can move a pixel by a level or two in 65,535."""
    for one, other in zip(made, expected, strict=True):
        assert one.metadata == other.metadata
        assert np.abs(one.pixels.astype(int) - other.pixels).max() <= levels


def assert_same(way, expected, levels=2):
    assert list(map(told, way[1])) == list(map(told, expected[1]))
    assert_same_pictures(way[0], expected[0], levels)


def garden_plan(facts):
    world = causal.World(causal.read_graph(SCENE.graph))
    return causal.make_plan(world, facts, SCENE.change, scene=SCENE.scene)


def test_the_node_the_command_and_python_agree(server, object_info, folder, tmp_path, garden_model):
    photo, judge = folder / "large.png", garden_model.judge
    expected = python(garden_model, judge, photo, tmp_path / "a.png", garden_plan(WRONG))
    (edit,), (result,) = expected
    differs = (edit.pixels != read(photo).pixels).any(-1)
    assert not differs[:200, :300].any()
    assert differs[:200, 400:].mean() > 0.9
    assert (edit.pixels.dtype, edit.metadata.profile) == (np.uint16, PROFILE)
    assert (edit.metadata.credits, edit.metadata.is_edited) == (CREDITS, True)
    assert result["facts"] == {"weather": "sunny", "age": "young", "umbrella": "no"}
    assert "age = young, but the judge sees old" in result["warnings"][0]

    assert_same(causal_edit(server, object_info, photo.name, {"facts": WRONG}), expected)
    flags = {"given": WRONG, "do": SCENE.change, "scene": SCENE.scene}
    assert_same(command(photo, tmp_path / "out", SCENE.graph, **flags), expected, levels=0)


@pytest.mark.parametrize(
    ("last", "retries"), [("CausalRestorePhoto", 0), ("CausalCheckAndRetry", 2)]
)
def test_the_step_by_step_nodes_finish_as_causal_edit_does(
    server, object_info, folder, last, retries
):
    made, (result,) = causal_edit(
        server, object_info, "large.png", {}, strength=WEAK, retries=retries
    )
    assert (result["attempt"] > 0) == (retries > 0)

    unused = dict.fromkeys(["SoundnessMetrics", "CounterfactualBound", "MaskPreview"])
    prompt = prompt_of("garden_step_by_step", object_info, **unused)
    kinds = "CausalDemoLoader", "BackdoorSet", "VAEEncode", "BDCLSEditSampler", "VAEDecode"
    model, plan, encode, sampler, decode = (only(prompt, kind) for kind in kinds)
    photo = {"pictures": ["file", 0], "keep_mask": ["mask", 0]}
    prompt["fit"] = node("CausalFitPhoto", **photo, megapixels=1.0, model=[model, 0])
    prompt[plan]["inputs"] |= {"pictures": ["file", 0], "variations": 1, "scene": SCENE.scene}
    prompt[encode]["inputs"]["pixels"] = ["fit", 0]
    prompt[sampler]["inputs"] |= {"strength": WEAK, "keep_mask": ["fit", 1]}
    wires = {"fit": ["fit", 2], "edited": [decode, 0], "vae": [model, 2], "editor": [sampler, 1]}
    if retries:
        wires |= {"source": ["fit", 0], "plan": [plan, 0], "judge": [model, 3], "retries": retries}
    prompt["last"] = node(last, **wires)
    apart, shown = run_and_save(server, with_files(prompt, "large.png"), "last")
    assert_same_pictures(apart, made)
    verdicts = [f"{step}', '{found}" for step, found, _ in result["attempt_log"] if retries]
    for text in result["warnings"] + verdicts:
        assert text in report_text(shown)


def test_two_subjects_with_retries_come_out_alike_through_every_entrance(
    server, object_info, folder, tmp_path, garden_model
):
    pixels, boxes = two_gardens(seed=1, side=640)
    photo, judge = folder / "two.png", garden_model.judge
    Image.fromarray(pixels).save(photo)
    within = dict(zip(["the left lady", "the right lady"], boxes, strict=True))
    typed = [f"{subject}={box_text(box)}" for subject, box in within.items()]
    change = "age = young, umbrella = yes"
    asked = {"graph": TWO_LADIES, "facts": "", "change": change, "scene": SCENE.scene}
    asked |= {"box": "\n".join(typed), "variations": 1}
    plan = causal.Request(causal.World(causal.read_graph(TWO_LADIES)), "", change, SCENE.scene)

    weak = 0.7  # Retries do not make her young at `WEAK`.
    dials = {"within": within, "strength": weak}
    expected = python(garden_model, judge, photo, tmp_path / "a.png", plan, **dials)
    (edit,), (result,) = expected
    assert result["attempt"] > 0
    assert result["facts"]["weather"] == "sunny"  # Only the judge could know.
    differs = (edit.pixels != pixels).any(-1)
    inside = [differs[top:bottom, left:right].sum() for left, top, right, bottom in boxes]
    assert 0 < min(inside) < sum(inside) == differs.sum()
    assert_same(causal_edit(server, object_info, photo.name, asked, strength=weak), expected, 1)
    flags = {"do": change, "scene": SCENE.scene, "within": typed, "strength": weak}
    assert_same(command(photo, tmp_path / "out", TWO_LADIES, **flags), expected, levels=0)

    # Check Edits has other nodes for its editor, so it is held to a function that does the same.
    expected = python(lambda p, *_: 1 - p, judge, photo, tmp_path / "b.png", plan, within=within)
    prompt = prompt_of("garden_any_editor", object_info, CausalPlan=asked)
    hand, check = only(prompt, "CausalHandOutEdits"), only(prompt, "CausalCheckEdits")
    prompt["invert"] = node("ImageInvert", image=[hand, 1])
    prompt["seeded"] = node("Spy", image=["invert", 0], seed=[hand, 2])
    prompt[hand]["inputs"]["pictures"] = ["file", 0]
    wires = {"source": ["file", 0], "edited": ["seeded", 0], "keep_mask": ["mask", 0]}
    prompt[check]["inputs"] |= wires | {"retries": 2}
    made, shown = run_and_save(server, with_files(prompt, photo.name), check)
    assert shown["causal_results"][0]["attempts"] > 1
    assert_same((made, shown["causal_results"]), expected, levels=1)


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
