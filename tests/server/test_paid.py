"""The paid template on a real server, with the host's own API node calling a mock."""

import shutil
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from psd_tools import PSDImage

from benchmarks.staged import Stage, sticky_edit
from causal.pictures.tensors import as_floats, to_uint8
from scripts.environment import ROOT, current_host
from scripts.server import WorkflowError, serve
from scripts.workflow import only
from support.installing import install_pack
from support.paid_service import paid_service
from support.photos import sand
from support.prompts import finished, pictures, prompt_of, report_text

STAGE = Stage(as_floats(to_uint8(sand((400, 600)))), "shadow")
PLAN, HAND, CHECK, SAVE = "CausalPlan", "CausalHandOutEdits", "CausalCheckEdits", "CausalSavePhoto"


def sticky(instruction, pictures):
    if instruction.startswith("remove"):
        return Image.fromarray(to_uint8(STAGE.render(None)))
    return Image.fromarray(to_uint8(sticky_edit(STAGE, as_floats(np.array(pictures[0])), "")))


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
    base = tmp_path_factory.mktemp("paid")
    install_pack(base, "causal_edit")
    for file in ("scripts/paid_nodes.py", "tests/support/sticky.py"):
        shutil.copy(ROOT / file, base / "custom_nodes")
    shutil.copy(ROOT / "benchmarks" / "staged.py", base / "staged.txt")
    np.save(base / "ground.npy", STAGE.ground.numpy())
    with paid_service(sticky) as service, ExitStack() as running:

        def restart():
            running.close()
            options = "--comfy-api-base", service.url
            both.server = running.enter_context(serve(current_host(), base, options))

        both = SimpleNamespace(service=service, restart=restart)
        restart()
        yield both


@pytest.fixture
def service(paid):
    paid.service.calls.clear()
    paid.service.edit = sticky
    return paid.service


def template(server, seed, variations=1, **checking):
    """With a staged photograph and its judge. Another seed makes it another job."""
    plan = {"say": "remove the crate", "seed": seed, "variations": variations}
    changes = {PLAN: plan, CHECK: checking}
    prompt = prompt_of("nano_banana_pro", server.request("/object_info"), **changes)
    photo, judge = only(prompt, "LoadImage"), only(prompt, "CausalJudgeLoader")
    staging = {"kind": "shadow", "photo": str(server.base / "ground.npy"), "seed": 0}
    prompt[photo] = {"class_type": "StagedPhoto", "inputs": staging}
    del prompt[judge], prompt[only(prompt, CHECK)]["inputs"]["keep_mask"]
    for kind in (PLAN, CHECK):
        prompt[only(prompt, kind)]["inputs"]["judge"] = [photo, 1]
    return prompt


def changed(prompt, kind, **inputs):
    prompt[only(prompt, kind)]["inputs"].update(inputs)
    return prompt


def report(server, prompt):
    return report_text(server.run(prompt)[only(prompt, CHECK)])


def test_the_template_repairs_with_references_and_saves_layers(paid, service):
    server = paid.server
    prompt = changed(template(server, 0), SAVE, format="psd")
    Image.new("RGB", (50, 100), "blue").save(server.base / "input" / "reference.png")
    prompt["reference"] = {"class_type": "LoadImage", "inputs": {"image": "reference.png"}}
    # The host would run the paid node by itself for this preview, outside any limit.
    preview = {"images": [only(prompt, "GeminiImage2Node"), 0]}
    prompt["preview"] = {"class_type": "PreviewImage", "inputs": preview}
    shown = server.run(changed(prompt, HAND, reference_2=["reference", 0]))
    assert "1 of 1 pass" in report_text(shown[only(prompt, CHECK)])
    (first, _), (second, _) = service.calls
    assert (first[:16], second[:17]) == ("remove the crate", "Remove the shadow")
    for text, (_, reference) in service.calls:
        assert text.endswith("Image 1 is the picture to edit and image 2 is the reference.")
        assert (reference.getpixel((300, 200)), reference.getpixel((5, 5))) == (
            (0, 0, 255),
            (127,) * 3,
        )
    (file,) = finished(shown[only(prompt, SAVE)])["files"]
    names = [layer.name for layer in PSDImage.open(server.base / "output" / file["filename"])]
    assert names == ["Photograph", "Edit", "Repair: a shadow cast by the crate"]


def test_first_attempts_that_pass_the_limit_are_refused_before_any_call(paid, service):
    prompt = changed(template(paid.server, 1, variations=2), HAND, candidates=2)
    with pytest.raises(
        WorkflowError, match=r"needs 4 paid calls, but max_calls is 3. Raise it to 4"
    ):
        paid.server.run(prompt)
    assert service.calls == []


def test_variations_and_repairs_share_the_limit_and_raising_it_pays_only_for_more(paid, service):
    prompt = template(paid.server, 2, variations=2)
    text = report(paid.server, prompt)
    assert ("1 of 2 pass" in text, "limit on paid calls was reached" in text) == (True, True)
    assert len(service.calls) == 3
    text = report(paid.server, changed(prompt, CHECK, max_calls=9))
    assert ("2 of 2 pass" in text, "limit" in text, len(service.calls)) == (True, False, 4)
    report(paid.server, changed(prompt, CHECK, again="1 stronger"))
    assert len(service.calls) == 5


def test_the_limit_holds_through_a_failure_a_cancel_a_later_error_and_a_restart(paid, service):
    prompt = template(paid.server, 3, variations=3, max_calls=6)
    has_arrived, is_cancelled = threading.Event(), threading.Event()

    def unreliable(*asked):
        if len(service.calls) == 4:
            has_arrived.set()
            is_cancelled.wait(60)
        return None if len(service.calls) == 2 else sticky(*asked)

    service.edit = unreliable
    with pytest.raises(WorkflowError, match="The mock refuses"):
        paid.server.run(prompt)
    queued = paid.server.queue(prompt)
    assert has_arrived.wait(60)
    paid.server.request("/interrupt", {})
    with pytest.raises(WorkflowError, match=r"(?i)cancel"):
        paid.server.wait(queued)
    is_cancelled.set()
    with pytest.raises(WorkflowError, match="is not a name inside"):
        paid.server.run(changed(prompt, SAVE, filename_prefix="../outside"))
    assert len(service.calls) == 6

    paid.restart()
    shown = paid.server.run(changed(prompt, SAVE, filename_prefix="inside"))
    assert "1 of 3 pass" in report_text(shown[only(prompt, CHECK)])
    assert pictures(paid.server, shown[only(prompt, SAVE)]).shape == (3, 400, 600, 3)
    assert len(service.calls) == 6


def test_a_picture_is_kept_though_the_very_next_node_fails(paid, service):
    prompt = template(paid.server, 4, retries=0)
    made = {"image": [only(prompt, "GeminiImage2Node"), 0]}
    prompt["next"] = {"class_type": "FailingNode", "inputs": made | {"fails": True}}
    with pytest.raises(WorkflowError, match="as it was told to"):
        paid.server.run(changed(prompt, CHECK, edited=["next", 0]))
    assert "0 of 1 pass" in report(paid.server, changed(prompt, "FailingNode", fails=False))
    assert len(service.calls) == 1
