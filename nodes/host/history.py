"""The history in ComfyUI's user folder, and the routes by which the viewer works with it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import folder_paths
import server
from aiohttp import web
from comfy.cli_args import args

from ...causal.errors import CausalError
from ...causal.history.delivery import delivered
from ...causal.history.store import History
from ...causal.pictures.files import write_whole
from .files import input_folder

CHANGED = "causal_history"
ROUTE = "/causal_edit/history"

_READERS, _WRITER = ThreadPoolExecutor(2, "causal_takes"), ThreadPoolExecutor(1, "causal_stars")
"""A change waits for any run that is being stored, and must keep no picture waiting."""


def history() -> History:
    return _history_in(folder_paths.get_user_directory())


@cache
def _history_in(user_folder: str) -> History:
    return History(Path(user_folder, "causal_edit"))


def tell_everyone(**news: str) -> None:
    """Every open page hears of a change, whichever of them made it."""
    if running := getattr(server.PromptServer, "instance", None):
        running.send_sync(CHANGED, news)


def add_history_routes(routes: Any) -> None:
    routes.get(f"{ROUTE}/run")(_handler(_run))
    routes.get(f"{ROUTE}/takes")(_handler(_takes))
    routes.get(f"{ROUTE}/picture")(_handler(_picture))
    routes.get(f"{ROUTE}/file")(_handler(_file))
    for change in (_star, _clear, _limit, _go_on):
        routes.post(f"{ROUTE}/{change.__name__[1:]}")(_handler(change))


def _handler(work: Callable[[Any], Any]) -> Any:
    async def handle(request: web.Request) -> web.StreamResponse:
        is_change = request.method == "POST"
        if is_change and request.content_type != "application/json":
            return web.json_response({"error": "Send JSON."}, status=415)
        try:
            sent = await request.json() if is_change else request.query
            pool = _WRITER if is_change else _READERS
            answer = await asyncio.get_running_loop().run_in_executor(pool, work, sent)
        except CausalError as error:
            return web.json_response({"error": str(error)}, status=404)
        except (ValueError, KeyError, TypeError, OverflowError):
            return web.json_response({"error": "A field is missing or amiss."}, status=400)
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

    return handle


def _run(sent: Any) -> Any:
    run = history().run(sent.get("node", ""), sent.get("id", ""))
    for take in run["takes"] if run else ():
        del take["about"], take["account"]
    return {"run": run}


def _takes(sent: Any) -> Any:
    return history().listing(sent.get("node"))


def _picture(sent: Any) -> Any:
    headers = {"Cache-Control": "private, max-age=31536000, immutable", "Content-Type": "image/png"}
    return web.FileResponse(history().album.path(sent["name"], sent["size"]), headers=headers)


def _file(sent: Any) -> Any:
    name, data = _delivered(sent, sent["part"])
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return web.Response(body=data, content_type="image/png", headers=headers)


def _delivered(sent: Any, part: str) -> tuple[str, bytes]:
    asked = str(sent["run"]), int(sent["number"]), part
    return delivered(history(), *asked, is_bare=args.disable_metadata)


def _star(sent: Any) -> Any:
    history().star(str(sent["take"]), bool(sent["starred"]))
    return _told()


def _clear(sent: Any) -> Any:
    history().clear(sent["node"] and str(sent["node"]))
    return _told()


def _limit(sent: Any) -> Any:
    history().set_limit(int(sent["bytes"]))
    return _told()


def _told() -> Any:
    tell_everyone()
    return {}


def _go_on(sent: Any) -> Any:
    """Copies a take into the input folder. A file of that name may have been retouched since."""
    name, data = _delivered(sent, "after")
    path, copies = input_folder() / name, 1
    while path.exists() and path.read_bytes() != data:
        copies += 1
        path = path.with_name(f"{Path(name).stem}_{copies}.png")
    write_whole(path, data)
    return {"name": path.name}
