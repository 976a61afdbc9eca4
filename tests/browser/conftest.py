"""The real editor on a laptop's screen: both frontends, with Nodes 2.0 on and off."""

import shutil

import pytest

from scripts.browser import open_editor
from scripts.environment import ROOT, current_host, new_frontend
from scripts.server import serve
from support.artist import Artist, page_errors
from support.installing import install_pack


@pytest.fixture(scope="session", params=["pinned", "newest"])
def server(request, tmp_path_factory):
    base = tmp_path_factory.mktemp("comfyui")
    install_pack(base, "causal_edit")
    shutil.copy(ROOT / "scripts" / "paid_nodes.py", base / "custom_nodes")
    options = ["--front-end-root", str(new_frontend())] if request.param == "newest" else []
    with serve(current_host(), base, options) as running:
        yield request.param, running


def pytest_generate_tests(metafunc):
    if metafunc.config.getoption("--every-editor"):
        metafunc.parametrize("page", ["usual", "other"], indirect=True, scope="module")


@pytest.fixture(scope="module")
def page(request, server):
    """Classic nodes go with the pinned frontend, and Nodes 2.0 with the newest."""
    frontend, running = server
    is_new_kind = (frontend == "newest") == (getattr(request, "param", "usual") == "usual")
    theme = "light" if is_new_kind else "dark"
    settings = {"Comfy.VueNodes.Enabled": is_new_kind, "Comfy.ColorPalette": theme}
    with open_editor(running, 1366, 768, settings) as opened:
        opened.set_default_timeout(60_000)
        opened.context.grant_permissions(["clipboard-read", "clipboard-write"])
        yield f"{frontend}_{'nodes2' if is_new_kind else 'classic'}", opened


@pytest.fixture
def artist(server, page):
    name, opened = page
    with page_errors(opened) as errors:
        yield Artist(opened, server[1], name)
        opened.evaluate("app.api.fetchApi = window.plainFetch ?? app.api.fetchApi; 0")
    assert errors == []
