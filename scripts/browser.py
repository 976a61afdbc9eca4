"""ComfyUI's real editor in headless Chromium, for tests and for making the templates."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .server import Server

FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
SETTINGS = {
    "Comfy.TutorialCompleted": True,
    "LiteGraph.Canvas.MinFontSizeForLOD": 0,  # Text stays in screenshots when zoomed out.
    "LiteGraph.Canvas.MaximumFps": 10,  # With no GPU, drawing the canvas takes a whole core.
    "Comfy.Minimap.Visible": False,
    "Comfy.Workflow.ShowMissingModelsWarning": False,
    "Comfy.VueNodes.Enabled": False,
    "Comfy.ColorPalette": "dark",
}
READY = """() => Boolean(window.app?.graph && window.app.vueAppReady
    && window.LiteGraph?.registered_node_types.BackdoorSet
    && window.app.extensionManager.workflow.activeWorkflow)"""


def find_chromium() -> str | None:
    """The CHROMIUM variable, or a browser on the PATH. None means Playwright's own."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def open_editor(
    server: Server, width: int = 2400, height: int = 1350, settings: Mapping[str, Any] | None = None
) -> Iterator[Any]:
    """A Playwright page with the editor loaded."""
    from playwright.sync_api import sync_playwright

    server.request("/api/settings", {**SETTINGS, **(settings or {})})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(90_000)
        page.goto(server.url)
        page.wait_for_function(READY)
        yield page
        browser.close()
