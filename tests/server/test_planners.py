"""Causal Plan's three planners in real ComfyUI, and a workflow that carries their answer."""

import json
from contextlib import contextmanager

import pytest
from PIL import Image

from causal.pictures.tensors import to_uint8
from causal.planning.answers import REQUEST
from causal.text.boxes import read_places
from scripts.server import WorkflowError
from scripts.workflow import only, template, to_prompt
from support.photos import photo
from support.planner_server import GOOD, SENTENCE, SLOW, real_server, scripted_server
from support.prompts import report_text

PLANNED = "take away the cup. Remove the cup's shadow from the saucer."
FROM_THE_LIBRARY = "Leave no shadow of the removed cup."


@pytest.fixture
def prompt(server, object_info):
    """A template's Causal Plan, on a cup of coffee, with a new sentence and its diagram saved."""
    for name in ("coffee", "cat"):
        Image.fromarray(to_uint8(photo(name)[0])).save(server.base / "input" / f"{name}.png")
    whole = to_prompt(template("sdxl_any_photo"), object_info)
    plan, load = only(whole, "CausalPlan"), only(whole, "LoadImage")
    del whole[plan]["inputs"]["judge"]
    whole[plan]["inputs"]["say"], whole[load]["inputs"]["image"] = SENTENCE, "coffee.png"
    saved = {"class_type": "SaveImage", "inputs": {"images": [plan, 2], "filename_prefix": "plan"}}
    return {plan: whole[plan], load: whole[load], "saved": saved}


def inputs_of(prompt, kind="CausalPlan"):
    return prompt[only(prompt, kind)]["inputs"]


def run(server, prompt, workflow=None):
    """Causal Plan's report, the texts saved with its diagram, and the writers' requests."""
    start, shown = len(server.log), server.run(prompt, workflow)
    asked = [line for line in server.log[start:].splitlines() if "Writer was asked" in line]
    with Image.open(server.base / "output" / shown["saved"]["images"][0]["filename"]) as saved:
        return report_text(shown[only(prompt, "CausalPlan")]), saved.text, asked


@contextmanager
def in_settings(server, address, model="m"):
    names = "CausalEdit.Planner.Address", "CausalEdit.Planner.Model"
    server.request("/settings", dict(zip(names, (address, model), strict=True)))
    try:
        yield
    finally:
        server.request("/settings", dict.fromkeys(names, ""))


def test_the_server_in_the_settings_is_asked_once_and_a_saved_picture_carries_its_answer(
    server, object_info, prompt
):
    with scripted_server(GOOD) as planner, in_settings(server, planner.url):
        report, saved, _ = run(server, prompt, template("sdxl_any_photo"))
        assert PLANNED in report
        inputs_of(prompt)["seed"] = 5
        assert PLANNED in run(server, prompt)[0]
        assert len(planner.asked) == 1
    assert str(planner.server_port) not in json.dumps(saved)

    shared = inputs_of(to_prompt(json.loads(saved["workflow"]), object_info))
    texts = {name: shared[name] for name in ("graph", "facts", "change", "scene", "corrections")}
    assert texts.items() <= inputs_of(json.loads(saved["prompt"])).items()
    (own,) = json.loads(texts["corrections"]).values()
    assert read_places(own["places"])["cup"] == (150, 0, 450, 300)
    inputs_of(prompt).update(texts)
    assert PLANNED in run(server, prompt)[0]
    inputs_of(prompt, "LoadImage")["image"] = "cat.png"
    report = run(server, prompt)[0]
    assert FROM_THE_LIBRARY in report
    assert "for another photograph" in report


def test_a_workflow_cannot_reach_a_server_that_the_settings_no_longer_name(server, prompt):
    with scripted_server(GOOD) as planner:
        with in_settings(server, planner.url):
            stamp = inputs_of(json.loads(run(server, prompt)[1]["prompt"]))["causal_stamp"]
        inputs_of(prompt, "LoadImage")["image"] = "cat.png"
        for claimed in (stamp, planner.url):
            inputs_of(prompt)["causal_stamp"] = claimed
            assert FROM_THE_LIBRARY in run(server, prompt)[0]
        assert len(planner.asked) == 1


def test_a_failed_server_is_asked_again_at_the_next_run_and_a_slow_one_is_cancelled(server, prompt):
    with scripted_server(500, SLOW, GOOD) as planner, in_settings(server, planner.url):
        assert "since the planner failed with the status 500" in run(server, prompt)[0]
        queued = server.queue(prompt)
        next(_ for _ in server.polling(60) if len(planner.asked) == 2)
        server.request("/interrupt", {})
        with pytest.raises(WorkflowError, match="cancelled"):
            server.wait(queued)
        assert PLANNED in run(server, prompt)[0]


def test_the_artists_nodes_go_from_request_to_reply_on_one_plan(server, prompt):
    chat = {"prompt": [only(prompt, "CausalPlan"), 4], "reply": "I would rather not."}
    prompt["chat"] = {"class_type": "ScriptedChat", "inputs": chat}
    inputs_of(prompt)["reply"] = ["chat", 0]
    report = run(server, prompt)[0]
    assert "since the planner gave no plan" in report
    assert FROM_THE_LIBRARY in report

    chat["reply"] = f"<think>Hmm.</think>{GOOD}"
    report, saved, (asked,) = run(server, prompt)
    assert PLANNED in report
    assert asked.endswith(repr(REQUEST + SENTENCE))
    inputs_of(prompt).update(inputs_of(json.loads(saved["prompt"])))
    chat["reply"] = "A new reply would make the host run this node, if it were needed."
    report, _, asked = run(server, prompt)
    assert (PLANNED in report, asked) == (True, [])


@pytest.mark.parametrize("sees", [True, False])
def test_a_text_encoder_that_writes_is_a_planner(server, prompt, sees):
    prompt["clip"] = {"class_type": "ScriptedEncoder", "inputs": {"reply": GOOD, "sees": sees}}
    inputs_of(prompt)["planner"] = ["clip", 0]
    report, _, (asked,) = run(server, prompt)
    assert PLANNED in report
    assert ("You cannot see" in asked) != sees
    inputs_of(prompt)["seed"] = 5
    assert run(server, prompt)[2] == []


def test_one_that_cannot_write_says_so(server, prompt):
    loader = {"class_type": "CheckpointLoaderSimple", "inputs": {"ckpt_name": "random.ckpt"}}
    inputs_of(prompt)["planner"] = ["loader", 1]
    report = run(server, prompt | {"loader": loader})[0]
    assert "a text encoder that cannot write" in report
    assert FROM_THE_LIBRARY in report


def test_a_real_model_on_a_real_server_plans(server, prompt, tmp_path):
    """So small a model only repeats the request's example, so the sentence is the example's too."""
    inputs_of(prompt)["say"] = "remove the stool"
    with real_server(tmp_path) as served, in_settings(server, *served):
        report, saved, _ = run(server, prompt)
    assert "The library planned" not in report
    assert "stool = no" in inputs_of(json.loads(saved["prompt"]))["change"]
    assert "a tiled kitchen" in report
