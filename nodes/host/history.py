"""The viewer's routes to the history, and whose history a request or a run belongs to.

With --multi-user, each user has one. The host tells a node nothing of who queued it, so the viewers
in a prompt are stamped as it arrives. The stamp also keeps the host from answering with a cached
result that this history lacks: another user's, or one from before it was erased.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from mimetypes import guess_type
from pathlib import Path
from typing import Any
from urllib.parse import quote

import folder_paths
import server
from aiohttp import web
from comfy.cli_args import args

from ...causal.errors import CausalError
from ...causal.history.store import History, short_digest
from ...causal.pictures.files import atomic_write
from .files import input_folder
from .origins import mark_of_file
from .prompt import EDIT_NODES

STAMP = "causal_stamp"
"""An input that no node declares. It is a digest, since saved pictures hold their prompt."""
_ROUTE = "/causal_edit/history"

# A change waits for any run that is being stored, and must keep no picture waiting.
_READERS = ThreadPoolExecutor(2, "causal_takes")
_WRITER = ThreadPoolExecutor(1, "causal_stars")
_sender: ContextVar[str | None] = ContextVar("causal_sender", default=None)
_history_in = cache(History)


def history_of(user: str | None) -> History:
    """Return a user's history, or the only one on a server without users."""
    if user is not None and user not in _users():
        raise CausalError("Each user of this server has a history. Choose a user, and try again.")
    return _history_in(Path(folder_paths.get_user_directory(), user or "", "causal_edit"))


def _user_of(request: web.Request) -> str | None:
    """None on a server without users. A picture's address names its user, as it sends no header."""
    if not args.multi_user:
        return None
    return request.headers.get("comfy-user") or request.query.get("user", "default")


def user_behind(node: Any) -> str | None:
    """Return the user who queued a node, from its stamp. None on a server without users."""
    if not args.multi_user:
        return None
    stamp = str(node.hidden.prompt[node.hidden.unique_id]["inputs"].get(STAMP))
    return next((user for user in _users() if stamp.startswith(short_digest(user, 16))), "")


@web.middleware
async def note_sender(request: web.Request, handler: Any) -> web.StreamResponse:
    """Note which user a request is from, for `stamp_prompt`."""
    _sender.set(_user_of(request))
    return await handler(request)


def sender() -> str | None:
    """Return the user whose prompt is arriving. None on a server without users."""
    return user if (user := _sender.get()) is None or user in _users() else "unknown user"


def stamp_prompt(prompt: dict[str, Any]) -> None:
    """Add the sender's stamp to each node with a viewer, in a prompt that has just arrived."""
    user, erased = _sender.get(), 0
    with suppress(CausalError, OSError):  # The run says so, when it comes to be stored.
        erased = history_of(user).erased_at()
    for node in prompt.values() if user is not None or erased else ():
        if node.get("class_type") in EDIT_NODES:
            node["inputs"][STAMP] = short_digest(user, 16) + short_digest(erased, 8)


def _users() -> Any:
    return server.PromptServer.instance.user_manager.users


def notify_pages(user: str | None, **news: str) -> None:
    """Tell each of the user's open pages that the history has changed."""
    if running := getattr(server.PromptServer, "instance", None):
        running.send_sync("causal_history", {"user": user, **news})


def add_history_routes(routes: Any) -> None:
    """Register a route for each operation, under the name of its function."""
    for add, works in (
        (routes.get, (_run, _takes, _picture, _file, _edit_preview, _look)),
        (routes.post, (_star, _clear, _limit, _erase, _go_on, _brush)),
    ):
        for work in works:
            add(f"{_ROUTE}/{work.__name__[1:]}")(_handler(work))


def _handler(work: Callable[[History, Any], Any]) -> Any:
    async def handle(request: web.Request) -> web.StreamResponse:
        is_change, user = request.method == "POST", _user_of(request)
        if is_change and request.content_type != "application/json":
            return web.json_response({"error": "Send JSON."}, status=415)
        try:
            asked = history_of(user), await request.json() if is_change else request.query
            pool = _WRITER if is_change else _READERS
            answer = await asyncio.get_running_loop().run_in_executor(pool, work, *asked)
        except CausalError as error:
            return web.json_response({"error": str(error)}, status=404)
        except (ValueError, KeyError, TypeError, OverflowError):
            return web.json_response({"error": "A field is missing or amiss."}, status=400)
        if is_change:
            notify_pages(user)
        return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

    return handle


def _run(history: History, sent: Any) -> Any:
    run = history.run(sent.get("node", ""), sent.get("id", ""))
    for take in run["takes"] if run else ():
        del take["record"]
        take.get("unbrushed", {}).pop("record", None)
    return {"run": run}


def _takes(history: History, sent: Any) -> Any:
    return history.listing(sent.get("node"))


def _picture(history: History, sent: Any) -> Any:
    headers = {
        "Cache-Control": "private, max-age=31536000, immutable",
        "Content-Type": "image/png",
        "Vary": "Comfy-User",
    }
    return web.FileResponse(history.album.path(sent["name"], sent["size"]), headers=headers)


def _file(history: History, sent: Any) -> Any:
    name, data = _export(history, sent, sent["part"])
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return web.Response(body=data, content_type=guess_type(name)[0], headers=headers)


def _export(history: History, sent: Any, part: str) -> tuple[str, bytes]:
    from ...causal.history.retouching import export_take

    asked = *_take_named(sent), part, sent.get("format", "png")
    captions = bool(sent.get("captions"))
    return export_take(history, *asked, captions=captions, is_bare=args.disable_metadata)


def _take_named(sent: Any) -> tuple[str, int]:
    return str(sent["run"]), int(sent["number"])


def _edit_preview(history: History, sent: Any) -> Any:
    from ...causal.history.retouching import edit_preview

    return web.Response(body=edit_preview(history, *_take_named(sent)), content_type="image/png")


def _brush(history: History, sent: Any) -> Any:
    from ...causal.history.retouching import brush_take

    return {"run": brush_take(history, *_take_named(sent), sent["strokes"])}


def _look(history: History, sent: Any) -> Any:
    from ...causal.history.retouching import look_of_take

    return {"look": look_of_take(history, *_take_named(sent)).to_text()}


def _star(history: History, sent: Any) -> Any:
    history.star(str(sent["take"]), bool(sent["starred"]))
    return {}


def _clear(history: History, sent: Any) -> Any:
    return history.clear(sent["node"] and str(sent["node"]), sent.get("agreed"))._asdict()


def _limit(history: History, sent: Any) -> Any:
    return history.set_limit(int(sent["bytes"]), sent.get("agreed"))._asdict()


def _erase(history: History, sent: Any) -> Any:
    return history.erase(str(sent["agreed"]))._asdict()


def _go_on(history: History, sent: Any) -> Any:
    """Copies a take into the input folder. A file of that name may have been retouched since."""
    name, data = _export(history, sent, "after")
    path, copies = input_folder() / name, 1
    while path.exists() and path.read_bytes() != data:
        copies += 1
        path = path.with_name(f"{Path(name).stem}_{copies}.png")
    atomic_write(path, data)
    return {"name": path.name, "mark": mark_of_file(path.name)}
