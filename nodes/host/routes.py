"""The diagram editor's routes. They take and give text, and read the model and input folders."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import server
from aiohttp import web
from comfy.cli_args import args

from ...causal.errors import CausalError
from ...causal.migrations.workflows import migrate_inputs
from .history import add_history_routes, note_sender, stamp_prompt
from .library import StillDownloading, cancel_text_model, library
from .origins import mark_of_file
from .paid import stamp_paid_editors
from .planner import prepare_plans

MAX_BODY_BYTES = 4 * 10**6

_WORKERS = ThreadPoolExecutor(8, "causal_edit")
"""Off the server's loop, so that a large graph holds up no progress message and no other graph."""


def add_routes() -> None:
    """Register the pack's routes and hooks, if a server is running."""
    running = getattr(server.PromptServer, "instance", None)
    if running is not None:
        running.routes.post("/causal_edit/board")(_board)
        running.routes.get("/causal_edit/library")(_library)
        running.routes.post("/causal_edit/cancel_download")(cancel_text_model)
        running.routes.get("/causal_edit/photograph")(_photograph)
        add_history_routes(running.routes)
        if not running.app.frozen:
            running.app.on_response_prepare.append(_serve_as_module)
            running.app.middlewares.extend([note_sender] if args.multi_user else [])
        running.add_on_prompt_handler(_on_prompt)


def _on_prompt(sent: Any) -> Any:
    """Migrate and stamp a prompt as it is queued."""
    stamp_paid_editors(sent.get("prompt", {}))
    for node in sent.get("prompt", {}).values():
        migrate_inputs(node.get("class_type"), node.get("inputs", {}))
    stamp_prompt(sent.get("prompt", {}))
    prepare_plans(sent.get("prompt", {}))
    return sent


async def _serve_as_module(request: web.Request, response: web.StreamResponse) -> None:
    """Serve our `.mjs` files as the host serves `.js`: with the right type, and never cached."""
    if request.path.startswith("/extensions/") and request.path.endswith(".mjs"):
        response.headers.update({"Content-Type": "text/javascript", "Cache-Control": "no-cache"})


async def _board(request: web.Request) -> web.Response:
    """{document, gesture?, plans?} gives {document, view, note}, or {error} if nothing was done."""
    if request.content_type != "application/json":
        return web.json_response({"error": "Send JSON."}, status=415)
    if not 0 < (request.content_length or 0) <= MAX_BODY_BYTES:
        return web.json_response({"error": f"Send up to {MAX_BODY_BYTES:,} bytes."}, status=413)
    body = await request.read()
    answer = await asyncio.get_running_loop().run_in_executor(_WORKERS, _answer, body)
    return web.json_response(answer)


def _answer(body: bytes) -> dict[str, Any]:
    try:
        from ...causal.diagram_editor.document import EDITABLE_FIELDS, Document
        from ...causal.diagram_editor.gestures import (
            apply_gesture,
            describe_losses,
            describe_replacement,
        )
        from ...causal.diagram_editor.view import build_view

        sent = json.loads(body)
        document, gesture = Document.from_json(sent["document"]), sent.get("gesture")
        note = ""
        if gesture is not None:
            before, document = document, apply_gesture(document, gesture, library(waits=False))
            note = describe_losses(before, document, gesture["kind"])
            if gesture["kind"] == "say":
                note = describe_replacement(before, document, library())
    except StillDownloading as waiting:
        return {"download": str(waiting)}
    except CausalError as error:
        return {"error": str(error)}
    except (ValueError, KeyError, TypeError, RecursionError):
        return {"error": "Send a JSON object with a document."}
    texts = {name: getattr(document, name) for name in EDITABLE_FIELDS}
    seen = build_view(document, plans=bool(sent.get("plans", True)), library=library())
    return {"document": texts, "view": seen, "note": note}


async def _photograph(request: web.Request) -> web.Response:
    file = request.query.get("file", "")
    mark = await asyncio.get_running_loop().run_in_executor(_WORKERS, mark_of_file, file)
    return web.json_response({"mark": mark})


async def _library(_: web.Request) -> web.Response:
    try:
        from ...causal.planning.answers import REQUEST
        from ...causal.planning.catalogue import EXAMPLES

        catalogue = library().catalogue()
        causes = {name: cause.header("say") for name, cause in catalogue.causes.items()}
    except CausalError as error:  # A package is missing, or one of the artist's files is amiss.
        return web.json_response({"error": str(error)})
    hints = causes | {name: scene.change for name, scene in EXAMPLES.items()}
    scenes = [
        {"name": n, "change": hint, "everyday": n not in EXAMPLES} for n, hint in hints.items()
    ]
    return web.json_response({"scenes": scenes, "request": REQUEST, "skipped": catalogue.skipped})
