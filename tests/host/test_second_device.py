"""Every node, with the models on a device other than the CPU."""

import json
import shutil

import comfy.model_management
import pytest
import torch

from causal_edit.causal.models import garden
from causal_edit.causal.planning.catalogue import SCENES
from causal_edit.nodes.host.files import model_folders
from scripts import host_nodes
from support.host_nodes import report_text
from support.photos import photo as real_photo
from support.second_device import DEVICE, second_device
from support.vgg import provide_backbone

SCENE = SCENES["garden"]
ALWAYS_ON_THE_GPU = ("get_torch_device", "vae_device", "text_encoder_device")
WITH_GPU_ONLY = ("intermediate_device", "unet_offload_device", "vae_offload_device")


def every_node(called):
    """One workflow through all of the pack's nodes. Returns what a user would keep."""

    def call(node_id, **inputs):
        called.add(node_id)
        return host_nodes.call(node_id, **inputs)

    def handed_on(tensor):
        return tensor.to(comfy.model_management.intermediate_device())

    model, clip, vae, judge, pictures = call("CausalDemoLoader", world="garden", count=1)
    photo = handed_on(torch.cat([pictures, torch.full_like(pictures[..., :1], 0.5)], -1))
    face = torch.zeros(1, 32, 32)
    face[:, 28:] = 1
    _, keep, fit = call(
        "CausalFitPhoto", pictures=photo, keep_mask=handed_on(face), megapixels=0.01
    )
    pictures = handed_on(pictures)

    group = call("CausalFactorGroup", factor_1=call("CausalFactor", name="age")[0])[0]
    graph = call("CausalGraph", text=SCENE.graph, factor_1=group)[0]
    read = call("CausalReadPicture", graph=graph, judge=judge, pictures=pictures)[0]
    asked = {"facts": "", "change": SCENE.change, "read": read, "variations": 4}
    plan = call("BackdoorSet", graph=graph, clip=clip, **asked)[0]
    alone = call("CausalPlan", graph=SCENE.graph, **asked)[0]
    source, target = call("CausalEncodePlan", plan=alone, clip=clip)
    assert {row.absent for row in plan.rows} == {"", "holding an umbrella"}
    ((context, extras),) = host_nodes.call("CLIPTextEncode", clip=clip, text="photo")[0]
    negative = [[handed_on(context), {"pooled_output": handed_on(extras["pooled_output"])}]]
    latent = {"samples": vae.encode(pictures), "noise_mask": handed_on(torch.ones(1, 1, 32, 32))}
    setup = {"model": model, "latent": latent, "source": source, "negative": negative}
    setup |= {"steps": 2, "cfg": 2.0, "skip": 0.0}

    inversion = call("DDPMInvertNoise", **setup, chained_noise=True)[0]
    toward = {"target": target, "keep_mask": handed_on(keep)}
    edit = call("BDCLSEditSampler", inversion=inversion, depth="regions", hold=True, **toward)
    edited = vae.decode(edit[0]["samples"])
    baselines = [
        call("CausalBaselineEditor", method=method, dds_rounds=1, **setup, **toward)[0]["samples"]
        for method in ("SDEdit", "DDS")
    ]
    judged = {"editor": edit[1], "vae": vae, "source": pictures, "plan": plan, "judge": judge}
    unedited = handed_on(torch.cat([pictures.cpu(), edited[1:].cpu()]))
    retried = call("CausalCheckAndRetry", edited=unedited, retries=1, **judged)[0]
    scored = {"distance": "L1 and LPIPS", "mask": handed_on(face), "cycles": 1, "null_rounds": 0}
    scores = json.loads(call("SoundnessMetrics", edited=edited, **judged, **scored)[2])
    call("CounterfactualBound", plan=plan, judge=judge, edited=edited)
    restored = call("CausalRestorePhoto", fit=fit, edited=edited)[0]
    handed = call("CausalHandOutEdits", plan=[plan], pictures=[pictures], candidates=[1])[1]
    returned = {"edited": [*handed[:1], edited[1:]], "keep_mask": [handed_on(face)]}
    checked = call("CausalCheckEdits", plan=[plan], source=[pictures], judge=[judge], **returned)
    drift = [each["value"] for each in json.loads(checked[3])["drift"]]
    distances = torch.tensor([*(each["editor"] for each in scores["distances"]), *drift])
    model_folders()[0].mkdir(parents=True, exist_ok=True)
    shutil.copy(garden.MODEL_FILE, model_folders()[0])
    own = call("CausalMiniatureLoader", miniature=garden.MODEL_FILE.name)
    loaded = {"model": own[0], "clip": own[1], "vae": own[2], "judge": own[3], "plan": alone}
    drawing = {name: [loaded[name]] for name in ("model", "clip", "vae", "judge")}
    texts = {name: [""] for name in ("scene", "facts", "change")} | {"folder": ["none"]}
    table = call("CausalSurvey", graph=[graph], count=[2], steps=[3], seed=[0], **drawing, **texts)[
        1
    ]
    assert table.startswith("age,weather,umbrella,count")
    dials = {"again": "1 gentler", "steps": 1, "retries": 0}
    whole = call("CausalEdit", **loaded, photo=photo, keep_mask=handed_on(face), **dials)
    call("CausalCompositeEdit", edit=handed_on(edited[:1]), photo=photo, keep_mask=handed_on(face))
    call("CausalSavePhoto", pictures=handed_on(whole[0]))
    return model, [
        t.cpu() for t in (whole[0], restored, retried, edit[3], *baselines, distances / 255)
    ]


@pytest.fixture(scope="module")
def on_the_cpu():
    provide_backbone(model_folders()[0])
    with torch.inference_mode():
        return every_node(set())[1]


@pytest.fixture(params=[(), WITH_GPU_ONLY], ids=["as usual", "--gpu-only"])
def elsewhere(request, monkeypatch):
    manager = comfy.model_management
    for name in (*ALWAYS_ON_THE_GPU, *request.param):
        monkeypatch.setattr(manager, name, lambda: DEVICE)
    for name in ("get_free_memory", "get_total_memory"):
        real = getattr(manager, name)
        monkeypatch.setattr(
            manager, name, lambda _=None, *a, real=real, **k: real(torch.device("cpu"), *a, **k)
        )
    monkeypatch.setattr(manager, "current_loaded_models", [])
    # The CPU does this device's arithmetic, and most can only emulate bf16.
    monkeypatch.setattr(manager, "should_use_bf16", lambda *_, **__: False)
    with second_device():
        yield


@pytest.mark.xdist_group("second device")
def test_every_node_gives_the_cpus_result(on_the_cpu, elsewhere):
    called = {"CausalJudgeLoader"}  # It has the next test.
    called |= {"CausalHandOutRound", "CausalCheckRound"}  # These only call on the nodes they copy.
    called |= {"CausalKeepPaid"}  # It only stores a picture, and the paid template's test runs it.
    model, results = every_node(called)
    assert next(model.model.diffusion_model.parameters()).device == DEVICE
    ours = {k for k, node in host_nodes.registry().items() if "causal_edit" in node.__module__}
    assert called == ours
    torch.testing.assert_close(results, on_the_cpu, atol=0.01, rtol=0)


@pytest.mark.xdist_group("photographs")
@pytest.mark.parametrize("elsewhere", [WITH_GPU_ONLY], indirect=True, ids=["--gpu-only"])
def test_the_photo_judge_reads_on_the_device_under_the_hosts_memory_management(elsewhere):
    judge = host_nodes.call("CausalJudgeLoader")[0]
    graph = host_nodes.call("CausalGraph", text='pet: cat "a cat", dog "a dog"')[0]
    asked = {"graph": graph, "judge": judge, "pictures": real_photo("cat").to(DEVICE)}
    result = host_nodes.call("CausalReadPicture", **asked, facts="pet = dog")
    assert "pet = dog, but the judge sees cat" in report_text(result)
    assert judge.patcher in comfy.model_management.loaded_models()
    assert {each.device for each in judge.patcher.model.parameters()} == {DEVICE}
    moved = [name for name, _ in judge.patcher.model.named_parameters() if "network." in name]
    assert any("vision_model.head" in name for name in moved)
    assert not any("siglip.network.text_model" in name for name in moved)


def test_the_second_device_notices_a_mix():
    with second_device(), pytest.raises(RuntimeError, match="same device"):
        torch.ones(2).to(DEVICE) + torch.ones(2)
