"""Causal Plan's planner: a text encoder that can write, or the server in the user's settings.

A workflow can never name a server. As a prompt arrives, its sender's settings are read, and each
Causal Plan is stamped with a random token that only this process can turn into an address.
"""

import json
import secrets
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import comfy.model_management
import folder_paths
from comfy.cli_args import args
from comfy_execution.graph_utils import is_link

from ...causal.errors import CausalError
from .history import STAMP, sender
from .prompt import prompt_of, walk

_SETTINGS = ("CausalEdit.Planner.Address", "CausalEdit.Planner.Model")  # As in web/settings.js.
_PLAN = "CausalPlan"
_REQUEST_OUTPUT = 4
_WIDGET_TYPES = ("STRING", "INT", "FLOAT", "BOOLEAN", "COMBO")

_tokens: dict[tuple[str, ...], str] = {}  # By address and model.
_encoders: WeakValueDictionary[str, Any] = WeakValueDictionary()  # By their Causal Plan's id.
_replies_by_encoder: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def prepare_plans(prompt: dict[str, Any]) -> None:
    """Stamp each Causal Plan of a prompt that has just arrived, and open any loop through it."""
    plans = {name: node for name, node in prompt.items() if node.get("class_type") == _PLAN}
    server = _configured_server() if plans else ()
    for name, node in plans.items():
        node["inputs"].pop(STAMP, None)
        if server and node["inputs"].get("say"):
            node["inputs"][STAMP] = _tokens.setdefault(server, secrets.token_hex(8))
        _open_loop(prompt, name)


def _configured_server() -> tuple[str, ...]:
    path = Path(folder_paths.get_user_directory(), sender() or "default", "comfy.settings.json")
    with suppress(OSError, ValueError):
        settings = json.loads(path.read_bytes())
        address, model = (str(settings.get(name) or "").strip() for name in _SETTINGS)
        return (address, model) if address else ()
    return ()


def _open_loop(prompt: dict[str, Any], plan: str) -> None:
    """The host runs no cycle, so nodes between `request` and `reply` get the request elsewhere."""
    from ...causal.planning.answers import REQUEST

    def wires(name: str) -> list[list[Any]]:
        inputs = prompt[name]["inputs"].values() if name != plan else ()
        return [wire for wire in inputs if is_link(wire) and wire[0] in prompt]

    if is_link(reply := prompt[plan]["inputs"].get("reply")) and reply[0] in prompt:
        behind = walk([reply[0]], lambda name: (wire[0] for wire in wires(name)))
        for wire in [w for name in behind for w in wires(name) if w == [plan, _REQUEST_OUTPUT]]:
            wire[:] = f"{plan}_request", 0
            texts = {"string_a": REQUEST, "string_b": prompt[plan]["inputs"].get("say", "")}
            prompt[wire[0]] = {
                "class_type": "StringConcatenate",
                "inputs": texts | {"delimiter": ""},
            }


def planner_of(node: Any, clip: Any, caption: Any) -> Any:
    """Return the wired text encoder as a planner, or else the server in the settings, or None.

    `caption` is called for the photograph's description, if the encoder cannot see pictures.
    """
    if clip is not None:
        from .text_encoder import TextEncoderPlanner

        planner = TextEncoderPlanner(clip, caption)
        planner.replies = _replies_by_encoder.setdefault(clip, planner.replies)
        return planner
    server = _server_of(node)
    return server and _server_planner(*server)


def note_encoder(node: Any, clip: Any) -> None:
    """Remember the text encoder that a Causal Plan has, for the nodes that check its edits."""
    own = node.hidden and node.hidden.unique_id
    _encoders.pop(own, None)
    if clip is not None:
        _encoders[own] = clip


def planner_behind(node: Any) -> Any:
    """Return the planner of the Causal Plan that is wired to this node, or None."""
    prompt = prompt_of(node)
    wire = prompt[node.hidden.unique_id]["inputs"].get("plan") if prompt else None
    if not (wire and is_link(wire)) or (plan := prompt[wire[0]])["class_type"] != _PLAN:
        return None
    if "planner" in plan["inputs"] and (clip := _encoders.get(wire[0])) is not None:
        from .text_encoder import TextEncoderPlanner

        return TextEncoderPlanner(clip, None)
    server = _server_stamped(plan["inputs"].get(STAMP))
    return _server_planner(*server) if server else None


def forget_server(node: Any) -> None:
    """After a failure, give the next prompt a new stamp, so that the host runs the node again."""
    if server := _server_of(node):
        del _tokens[server]


def _server_of(node: Any) -> tuple[str, ...] | None:
    prompt = prompt_of(node)
    return _server_stamped(prompt[node.hidden.unique_id]["inputs"].get(STAMP) if prompt else None)


def _server_stamped(stamp: Any) -> tuple[str, ...] | None:
    return next((server for server, token in _tokens.items() if token == stamp), None)


@lru_cache(maxsize=8)
def _server_planner(address: str, model: str) -> Any:
    from ...causal.models.planners import Planner

    try:  # Any user of a shared server could name an address, and so be sent the owner's key.
        planner = Planner(address, model, key="" if args.multi_user else None)
    except CausalError as error:
        raise CausalError(f"{error} Correct them in Settings, under Causal Edit.") from None
    planner.poll = comfy.model_management.throw_exception_if_processing_interrupted
    return planner


def store_in_run(node: Any, texts: dict[str, str]) -> None:
    """Put texts into the node's widgets in the running prompt, and in the workflow to be saved.

    Pictures from this very run then carry the planner's answer. The page does the same live.
    """
    if not (prompt := prompt_of(node)):
        return
    inputs = prompt[node.hidden.unique_id]["inputs"]
    texts = {name: text for name, text in texts.items() if not is_link(inputs.get(name))}
    inputs.update(texts)
    with suppress(LookupError, TypeError, StopIteration):  # A prompt may come with no workflow.
        values = _saved_node(node.hidden.extra_pnginfo["workflow"], node.hidden.unique_id)
        for at, name in enumerate(_widget_names(node)):
            if name in texts:
                values["widgets_values"][at] = texts[name]


def _saved_node(workflow: Any, path: str) -> Any:
    """Find a node by its id or, within subgraphs, by ids such as "12:3"."""
    graph, (*outer, own) = workflow, path.split(":")
    for name in outer:
        kind = next(each["type"] for each in graph["nodes"] if str(each["id"]) == name)
        graph = next(each for each in workflow["definitions"]["subgraphs"] if each["id"] == kind)
    return next(each for each in graph["nodes"] if str(each["id"]) == own)


def _widget_names(node: Any) -> list[str]:
    """In the order in which a workflow stores their values. A seed's control has one too."""
    types, names = node.INPUT_TYPES(), []
    for name, (kind, options) in (types["required"] | types["optional"]).items():
        if kind in _WIDGET_TYPES and not options.get("forceInput"):
            names += [name, ""] if options.get("control_after_generate") else [name]
    return names
