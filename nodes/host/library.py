"""The library of causes with the artist's own files, and the small models that go with it."""

import asyncio
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.utils
import folder_paths
from aiohttp import web
from comfy_execution.utils import get_executing_context
from torch import Tensor

from ...causal.models import downloads
from ...causal.models.downloads import TEXT_MODEL
from ...causal.models.pretrained import place_of
from .files import model_folders

_LONG_POLL_SECONDS = 1
"""How long a request of the page waits for a download."""


class StillDownloading(Exception):
    """The text model has yet to arrive. The page shows this message, and asks again."""


def library(waits: bool = True) -> Any:
    """Return the library with the artist's own files.

    Unless it `waits`, a sentence raises `StillDownloading` while the text model is fetched.
    """
    from ...causal.diagram_editor.gestures import Library
    from ...causal.planning.catalogue import read_catalogue

    own = [folder / "library" for folder in model_folders()]

    def drafted(sentence: str) -> Any:
        from ...causal.models.meanings import draft_from_library

        is_here = place_of(TEXT_MODEL, model_folders()).is_dir() or downloads.cached(TEXT_MODEL)
        if not (waits or is_here):
            download = downloads.start_download(TEXT_MODEL)
            if not download.over.wait(_LONG_POLL_SECONDS):
                raise StillDownloading(f"{download}. Your sentence is read once it has arrived.")
        return draft_from_library(sentence, own, model_folders())

    return Library(lambda: read_catalogue(own), drafted)


async def cancel_text_model(_: web.Request) -> web.Response:
    """Handle the page's request to stop the text model's download."""
    await asyncio.to_thread(downloads.cancel_download, TEXT_MODEL)
    return web.json_response({})


def _show_on_the_node(download: downloads.Download) -> None:
    if get_executing_context():
        comfy.model_management.throw_exception_if_processing_interrupted()
        comfy.utils.ProgressBar(download.release.megabytes).update_absolute(download.megabytes)


def add_shared_folders() -> None:
    """Look for our models beside each stock folder, as Comfy Desktop shares only stock kinds."""
    for each in folder_paths.get_folder_paths("upscale_models"):
        if (folder := Path(each).parent / "causal_edit") not in model_folders():
            folder_paths.add_model_folder_path("causal_edit", str(folder))


downloads.WATCHERS.append(_show_on_the_node)
add_shared_folders()


def find_subject(picture: Tensor, subject: str) -> Any:
    """Run the detector, with its weights in ComfyUI's model folders."""
    from ...causal.models import detector

    return detector.find_subject(picture, subject, model_folders())
