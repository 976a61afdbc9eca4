"""Causal Plan's sentence, box and reply, and editing when the judge cannot be had."""

import folder_paths
import pytest
import torch
from huggingface_hub import constants

from causal_edit.causal.errors import CausalError
from causal_edit.causal.planning.catalogue import SCENES
from scripts.host_nodes import call
from support.host_nodes import report_text

GARDEN = vars(SCENES["garden"])


def test_a_sentence_needs_no_editor_and_the_artists_changes_to_its_draft_stand():
    drafted = call("CausalPlan", say="get rid of the fog", graph="")
    assert drafted[0].rows[0].change == {"fog": "none"}
    own = {"graph": "# Drafted from: get rid of the fog\nhat: no, yes", "change": "hat = yes"}
    assert call("CausalPlan", say="get rid of the fog", **own)[0].rows[0].change == {"hat": "yes"}
    assert call("CausalPlan", say="make it pour", **own)[0].rows[0].change == {"weather": "rainy"}


def test_a_sentence_never_replaces_a_graph_that_it_did_not_draft():
    result = call("CausalPlan", say="make it night", graph="hat: no, yes", change="hat = yes")
    assert result[0].rows[0].change == {"hat": "yes"}
    assert "The sentence is not used" in report_text(result)


def test_the_artists_own_cause_is_found_in_the_models_folder(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "hail.graph").write_text(
        "# change: hail = yes\n# say: pellets of ice falling\nhail brings: dents\n"
    )
    monkeypatch.setitem(
        folder_paths.folder_names_and_paths, "causal_edit", ([str(tmp_path)], set())
    )
    assert call("CausalPlan", say="make it hail", graph="")[0].rows[0].drawn == {"dents": "yes"}


def test_the_request_holds_the_sentence_and_a_wired_reply_is_the_graph():
    request = call("CausalPlan", say="make the sea stormy", graph="")[4]
    assert request.startswith("You plan an edit of a photograph")
    assert request.endswith("make the sea stormy")
    reply = "Hi!\n```\n# change: sea = rough\nsea: calm, rough\nrough brings: spray\n```\nEnjoy 🌊"
    (row,) = call("CausalPlan", graph="old -> new", reply=reply)[0].rows
    assert (row.change, row.drawn) == ({"sea": "rough"}, {"spray": "yes"})


def test_a_box_or_a_mask_keeps_the_edit_to_one_of_two_gardens():
    model, clip, vae, judge, pictures = call("CausalDemoLoader", world="garden", count=2)
    both, mask = torch.cat(list(pictures), 1)[None], torch.zeros(1, 32, 64)
    mask[:, 8:24, 40:56] = 1
    asked = GARDEN | {"change": "umbrella = yes"}
    loaded = {"model": model, "clip": clip, "vae": vae, "judge": judge, "photo": both}
    boxed = call("CausalEdit", **loaded, plan=call("CausalPlan", **asked, box="32,0,64,32")[0])
    masked = call("CausalEdit", **loaded, plan=call("CausalPlan", **asked)[0], within=mask)
    for result in (boxed, masked):
        assert torch.equal(result[0][:, :, :32], both[:, :, :32])
        assert result.ui["causal_results"][0]["verdict"] == "pass"
        assert result.ui["causal_seen"][0]["boxes"] == {"": (32, 0, 64, 32)}


def test_with_no_network_the_judge_says_so_and_the_edit_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    (judge,) = call("CausalJudgeLoader", name="HuggingFaceTB/SmolVLM-256M-Instruct")
    model, clip, vae, _, photo = call("CausalDemoLoader", world="garden", count=1)
    planned = call("CausalPlan", **GARDEN, pictures=photo, judge=judge)
    loaded = {"model": model, "clip": clip, "vae": vae, "judge": judge}
    result = call("CausalEdit", **loaded, photo=photo, plan=planned[0])
    for each in (planned, result):
        assert "Going on without a judge" in report_text(each)
    assert result[0].mean() < 0.9 * photo.mean()
    with pytest.raises(CausalError, match="could not be loaded"):
        call("CausalReadPicture", graph=planned[3], judge=judge, pictures=photo)


def test_a_consequence_is_held_on_the_node():
    asked = {"graph": "rain brings: puddles, mud", "change": "rain = yes", "hold": "mud"}
    (row,) = call("CausalPlan", facts="rain = no, puddles = no, mud = no", **asked)[0].rows
    assert row.expected == {"rain": "yes", "puddles": "yes", "mud": "no"}
