"""Models come from the cache with no request, and a download that stalls or is cancelled ends."""

import psutil
import pytest
from huggingface_hub import constants

import causal
from causal.graph import read_graph
from causal.models import downloads
from causal.models.downloads import RELEASES, TEXT_MODEL
from causal.models.judges import HUB_JUDGES
from causal.models.judges.loading import load_siglip
from causal.models.judges.siglip import DINO_MODEL
from support.mock_hub import mock_hub
from support.tiny_sdxl import save_tiny_sdxl
from support.weights import save_tiny_siglip


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has the text model, and answers nothing yet. The cache is empty."""
    with mock_hub(downloads.downloaded(TEXT_MODEL)) as running:
        monkeypatch.setattr(constants, "ENDPOINT", running.url)
        template = running.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        yield running


def snapshot(tmp_path, name):
    """Where another program, or an earlier release, left a model's main branch."""
    folder = tmp_path / "cache" / f"models--{name.replace('/', '--')}"
    (folder / "refs").mkdir(parents=True)
    (folder / "refs" / "main").write_text("0" * 40)
    (folder / "snapshots").mkdir()
    return folder / "snapshots" / ("0" * 40)


def test_a_cached_model_costs_no_request(hub, tmp_path):
    hub.answers.set()
    snapshot(tmp_path, TEXT_MODEL).symlink_to(hub.folder)
    save_tiny_sdxl(snapshot(tmp_path, "somebody/sdxl"))
    scene = causal.say("it should be chucking it down", folders=[tmp_path])
    assert (scene.change, read_graph(scene.graph).warnings) == ("weather = rainy", ())
    assert causal.load_model("somebody/sdxl", device="cpu").weights()
    assert hub.requests == []


def test_a_silent_hub_is_given_up_and_not_asked_again_at_once(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 1)
    scene = causal.say("make it rain", folders=[tmp_path])
    (warning,) = read_graph(scene.graph).warnings
    assert scene.change == "weather = rainy"
    assert "nothing arrived for 1 seconds" in warning
    monkeypatch.setattr(downloads, "Download", None)
    assert causal.say("make it rain", folders=[tmp_path]) == scene


def test_a_download_shows_progress_is_cancelled_and_then_gets_its_revision(
    hub, tmp_path, monkeypatch
):
    def cancel_half_way(download):
        if download.megabytes >= 45:
            raise KeyboardInterrupt

    hub.answers.set()
    monkeypatch.setattr(downloads, "WATCHERS", [cancel_half_way])
    with pytest.raises(KeyboardInterrupt):
        causal.say("make it rain", folders=[tmp_path])
    children = [each for each in psutil.Process().children() if each.status() != "zombie"]
    assert not any(TEXT_MODEL in child.cmdline() for child in children)
    assert not [*tmp_path.rglob("*.incomplete")]
    assert downloads.cached(TEXT_MODEL) is None

    downloads.WATCHERS.clear()
    hub.finishes.set()
    folder, revision = downloads.downloaded(TEXT_MODEL), RELEASES[TEXT_MODEL].revision
    assert folder.name == revision
    assert all(revision in path for path in hub.requests if TEXT_MODEL in path)
    assert (folder / "tokenizer.json").read_bytes() == (hub.folder / "tokenizer.json").read_bytes()


def test_every_judge_that_may_be_downloaded_is_pinned():
    assert {*HUB_JUDGES, DINO_MODEL} <= RELEASES.keys()


def test_a_judge_without_dinov2_says_so(tmp_path, caplog):
    save_tiny_siglip(tmp_path / "tiny")
    (tmp_path / "dinov2-small").mkdir()
    load_siglip("tiny", tmp_path)
    assert "by outlines and colours alone" in caplog.text
    assert f"huggingface.co/{DINO_MODEL} into {tmp_path / 'dinov2-small'}" in caplog.text
