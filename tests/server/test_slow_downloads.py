"""A first use on a slow line, with a server of its own whose cache of models is empty."""

import pytest
from playwright.sync_api import expect

from causal.models.downloads import TEXT_MODEL, downloaded
from scripts.browser import open_editor
from scripts.environment import current_host
from scripts.server import WorkflowError, serve
from support.artist import Artist
from support.installing import install_pack
from support.mock_hub import mock_hub

PLAN = "CausalPlan"


def test_a_download_is_shown_and_can_be_cancelled_and_the_sentence_is_kept(tmp_path, monkeypatch):
    install_pack(tmp_path, "causal_edit")
    with mock_hub(downloaded(TEXT_MODEL)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        with serve(current_host(), tmp_path) as server, open_editor(server, 1366, 768) as page:
            asked = {"say": "make it rain", "graph": "", "facts": "", "change": "", "scene": ""}
            asked |= {"variations": 1, "seed": 0, "descendants": "drawn", "pattern": ""}
            run = server.queue({"1": {"class_type": PLAN, "inputs": asked}})
            next(None for _ in server.polling(120) if hub.requests)
            server.request("/interrupt", {})
            with pytest.raises(WorkflowError, match="cancelled"):
                server.wait(run)

            hub.answers.set()
            artist = Artist(page, server, "slow_line")
            panel = artist.open_empty(PLAN)
            sentence = panel.get_by_label("Say what to change")
            artist.click(sentence)
            artist.enter("make it night")
            expect(panel).to_contain_text("45 of 91 MB. Your sentence is read", timeout=120_000)
            expect(sentence).to_have_value("make it night")
            artist.screenshot("downloading")
            artist.press(panel, "Cancel download")
            expect(panel).to_contain_text("The editor is told", timeout=120_000)
            artist.press(panel, "Diagram")
            expect(artist.factor("time")).to_contain_text("day → night")
            assert artist.widget(PLAN, "say") == "make it night"
            assert "the download was cancelled" in artist.widget(PLAN, "graph")
