"""Check Edits runs the artist's own nodes again, by node expansion."""

import json

import numpy as np
import pytest
from PIL import Image

from causal.models import garden
from causal.pictures.tensors import to_uint8
from scripts.server import WorkflowError
from scripts.workflow import only
from support.faulty_editor import faulty_garden
from support.prompts import finished, pictures, prompt_of, report_text

SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}


def spied(prompt, wire):
    """The wire, through a node that logs each of its runs."""
    name = f"spy_{len(prompt)}"
    seed = [only(prompt, "CausalHandOutEdits"), 2]
    prompt[name] = {"class_type": "Spy", "inputs": {"image": wire, "seed": seed}}
    return [name, 0]


def looping(object_info, count=1, variations=6, seed=0, **check):
    changes = {"CausalDemoLoader": {"count": count}, "CausalCheckEdits": check}
    prompt = faulty_garden(
        object_info, CausalPlan={"variations": variations, "seed": seed}, **changes
    )
    inputs = prompt[only(prompt, "CausalCheckEdits")]["inputs"]
    inputs["edited"] = spied(prompt, inputs["edited"])
    return prompt


def run(server, prompt):
    """The pictures, what Check Edits showed, and the seeds that the editor ran with."""
    start = len(server.log)
    shown = server.run(prompt)
    seeds = [line.split()[-1] for line in server.log[start:].splitlines() if "Spy saw" in line]
    made = pictures(server, shown[only(prompt, "CausalSavePhoto")])
    return made, finished(shown[only(prompt, "CausalCheckEdits")]), seeds


def test_planted_faults_are_mended_at_the_drawn_rate_and_no_pass_is_made_again(server, object_info):
    prompt = looping(object_info, count=10, variations=10, retries=3)
    loader = only(prompt, "CausalDemoLoader")
    prompt["outside"] = {"class_type": "Spy", "inputs": {"image": [loader, 4], "seed": 7}}
    prompt[only(prompt, "CausalHandOutEdits")]["inputs"]["pictures"] = ["outside", 0]
    made, shown, seeds = run(server, prompt)

    tries = {}
    for label, _, _, outcome in shown["causal_report"][2]["rows"]:
        tries.setdefault(label, []).append(outcome)
    failed = [each for each in tries.values() if "pass" not in each]
    assert report_text(shown).startswith(f"{100 - len(failed)} of 100 pass")
    assert len(failed) <= 5 < 20 < len(tries)
    assert all(len(each) == 4 for each in failed)
    assert not any("pass" in each[:-1] for each in tries.values())
    has_umbrella = (made[:, :11, :, 0] - made[:, :11, :, 1] > 80).sum((1, 2)) > 20
    assert has_umbrella.sum() + len(failed) in (69, 70)  # The rate is 69.6%.
    seeds.remove("7")
    assert "7" not in seeds  # What lies outside the loop ran once.
    assert len(seeds) == len(set(seeds)) == 100 + sum(len(each) - 1 for each in tries.values())
    assert "moved the frame by 2%, and it was put back" in report_text(shown)


def test_a_second_run_makes_nothing_and_a_request_makes_one_picture(server, object_info):
    first, shown, seeds = run(server, looping(object_info, seed=0))
    assert len(seeds) > 6
    same, replayed, nothing = run(server, looping(object_info, seed=0))
    assert (nothing, report_text(replayed)) == ([], report_text(shown))
    assert (same == first).all()

    _, _, (again,) = run(server, looping(object_info, seed=0, again="2 again"))
    assert again not in seeds
    _, _, (stronger,) = run(server, looping(object_info, seed=0, again="2 again, 3 stronger"))
    assert stronger in seeds

    changed = looping(object_info, seed=0)
    changed[only(changed, "ImageBlend")]["inputs"]["blend_factor"] = 0.03
    other, _, afresh = run(server, changed)
    assert afresh == seeds
    assert (other != first).any((1, 2, 3)).all()


def test_cancel_stops_a_retry_and_the_next_run_is_whole(server, object_info):
    prompt = looping(object_info, seed=2)
    prompt[only(prompt, "Spy")]["inputs"]["waits_after"] = 6
    running = server.queue(prompt)
    for _ in server.polling(120):
        if "Spy waits" in server.log:
            break
    server.request("/interrupt", {})
    with pytest.raises(WorkflowError, match="cancelled"):
        server.wait(running)
    made, shown, _ = run(server, prompt)
    assert len(made) == 6
    assert "Retries mended" in report_text(shown)


def inverting(server, object_info, pixels, **plan):
    """An editor that turns whatever it is handed into its negative."""
    Image.fromarray(pixels).save(server.base / "input" / "loop.png")
    asked = {"graph": "hat: no, yes", "facts": "", "change": "hat = yes", "variations": 1} | plan
    prompt = prompt_of("garden_any_editor", object_info, CausalPlan=asked)
    prompt = {k: node for k, node in prompt.items() if node["class_type"].startswith("Causal")}
    del prompt[only(prompt, "CausalDemoLoader")]
    hand, check = only(prompt, "CausalHandOutEdits"), prompt[only(prompt, "CausalCheckEdits")]
    prompt["photo"] = {"class_type": "LoadImage", "inputs": {"image": "loop.png"}}
    prompt["negative"] = {"class_type": "ImageInvert", "inputs": {"image": [hand, 1]}}
    prompt[hand]["inputs"]["pictures"] = ["photo", 0]
    check["inputs"] |= {"source": ["photo", 0], "edited": ["negative", 0]}
    del check["inputs"]["judge"]
    return prompt, check["inputs"]


def test_a_subjects_crop_and_a_keep_mask_hold_around_any_editor(server, object_info):
    pixels = np.random.default_rng(0).integers(0, 256, (120, 200, 4), np.uint8)
    pixels[..., 3] = 255
    pixels[50:60, 50:60, 3] = 0
    prompt, check = inverting(server, object_info, pixels, box="20,10,120,120")
    check["keep_mask"] = ["photo", 1]
    (made,), _, _ = run(server, prompt)
    differs = (made[..., :3] != pixels[..., :3]).any(-1)
    assert differs[10:, 20:120].mean() > 0.9
    assert differs.sum() == differs[10:, 20:120].sum()
    assert (made[50:60, 50:60] == (128, 128, 128, 0)).all()

    prompt["negative"]["inputs"]["image"] = ["photo", 0]
    check["edited"] = spied(prompt, check["edited"])
    with pytest.raises(WorkflowError, match="Wire the picture of Hand Out Edits into the editor"):
        server.run(prompt)


def test_an_editor_that_returns_two_pictures_for_each_is_refused_at_once(server, object_info):
    prompt, check = inverting(server, object_info, np.zeros((32, 32, 3), np.uint8))
    twice = {"image": check["edited"], "amount": 2}
    prompt["twice"] = {"class_type": "RepeatImageBatch", "inputs": twice}
    check["edited"] = ["twice", 0]
    with pytest.raises(WorkflowError, match=r"Round 1 has 1 edit, but 2 .*batch size to 1"):
        server.run(prompt)


def test_composite_edit_needs_no_plan(server):
    source = to_uint8(garden.pictures(SUNNY, 1)[0]).repeat(12, 0).repeat(12, 1)
    edit = source.copy()
    edit[300:350, 20:70] = 255, 0, 255
    Image.fromarray(source).save(server.base / "input" / "before.png")
    Image.fromarray(edit).resize((256, 256)).save(server.base / "input" / "after.jpg", quality=95)
    wires = {"photo": ["before", 0], "edit": ["after", 0], "change": "automatic", "line_up": True}
    nodes = {
        "before": ("LoadImage", {"image": "before.png"}),
        "after": ("LoadImage", {"image": "after.jpg"}),
        "mend": ("CausalCompositeEdit", wires),
        "result": ("PreviewImage", {"images": ["mend", 0]}),
        "mask": ("MaskPreview", {"mask": ["mend", 1]}),
    }
    shown = server.run({k: {"class_type": c, "inputs": i} for k, (c, i) in nodes.items()})
    (result,), (mask,) = (pictures(server, shown[name]) for name in ("result", "mask"))
    assert np.abs(result - edit)[305:345, 25:65].mean() < 4
    assert (result == source)[mask == 0].all()
    assert (mask == 0).mean() > 0.9
    assert "of the photograph changed" in json.dumps(shown["mend"])
