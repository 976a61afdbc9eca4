"""Running an editor that has the host's API nodes in it, each call of which is paid for.

The host would make a whole list of calls at once, lose them all if one failed, and forget them at
a restart. So such an editor never runs as it stands. Hand Out Edits is stamped to give it nothing,
and Check Edits runs a copy for one picture at a time, with a node after each call that keeps it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder

from ...causal.errors import CausalError
from ...causal.history.store import short_digest
from .. import sockets
from .files import paid_folder
from .prompt import CHECK, HAND_OUT, EditorChain, Prompt, is_wire, node_class, output_type

_STAMP = "causal_paid"
_KEPT_TYPES = ("IMAGE", "STRING", "INT", "FLOAT", "BOOLEAN")
_NOT_OF_THE_JOB = ("max_calls", "history")


def paid_nodes(chain: EditorChain) -> list[str]:
    """Return the ids of an editor's API nodes."""
    kinds = {each: node_class(chain.prompt[each]["class_type"]) for each in chain.nodes}
    return [each for each, kind in kinds.items() if getattr(kind, "API_NODE", False)]


def stamp_paid_editors(prompt: Prompt) -> None:
    """Stamp each Hand Out Edits of a paid editor. That also keeps the host's cache of it apart."""
    for node in prompt.values():
        if node.get("class_type") == HAND_OUT:
            node["inputs"].pop(_STAMP, None)
    for name, node in prompt.items():
        chain = node.get("class_type") == CHECK and EditorChain.of(prompt, name)
        if chain and paid_nodes(chain):
            prompt[chain.start]["inputs"][_STAMP] = True


def is_held_back(prompt: Prompt, hand_out: str) -> bool:
    """Whether this Hand Out Edits gives nothing, so that Check Edits must make every picture."""
    return _STAMP in prompt[hand_out]["inputs"]


def signature(prompt: Prompt, node_id: str, known: Mapping[tuple[str, int], Any] = {}) -> str:
    """Return a digest of all that a node depends on, with the contents of any file that is loaded.

    It stays the same after a restart. `known` stands in for some outputs, by node and position.
    """

    @cache
    def of_node(name: str) -> str:
        node = prompt[name]
        own = {k: v for k, v in node["inputs"].items() if k not in _NOT_OF_THE_JOB}
        inputs = {k: of_value(v) for k, v in own.items() if not k.startswith("causal_")}
        return short_digest([node["class_type"], repr(node.get("is_changed")), inputs], 32)

    def of_value(value: Any) -> Any:
        if not is_wire(value, prompt):
            return value
        return known[tuple(value)] if tuple(value) in known else [of_node(value[0]), value[1]]

    return of_node(node_id)


@dataclass(frozen=True, eq=False)
class PaidChain:
    """An editor's API nodes, with what each has already returned for a request."""

    chain: EditorChain
    handed: Callable[[Any], list[Any]]
    """For a request, what identifies each output of Hand Out Edits."""

    def __post_init__(self) -> None:
        for name in paid_nodes(self.chain):
            kind = self.chain.prompt[name]["class_type"]
            for carried in (output_type(kind, at) for at in self.chain.outputs_of(name)):
                if carried not in _KEPT_TYPES:
                    raise CausalError(
                        f"The {carried} that {kind} returns cannot be kept, and would be paid for "
                        "again. Use a node that returns pictures or text."
                    )

    def editor(self, check: str, max_calls: int) -> Any:
        """Return the loop's `PaidEditor`. Runs with the same settings share one count of calls."""
        from ...causal.pipeline.paid import CallLimit, PaidEditor

        file = paid_folder() / "calls" / f"{signature(self.chain.prompt, check)}.txt"
        return PaidEditor(CallLimit(file, max_calls), self.cost, len(paid_nodes(self.chain)))

    def cost(self, request: Any) -> int:
        """Return how many of the API nodes have yet to be called for a request."""
        return len({name for (name, _), key in self._keys(request).items() if key not in _kept()})

    def tap(self, graph: GraphBuilder, request: Any) -> Callable[[list[Any], Any], Any]:
        """Return the `tap` that gives what was paid for before, or keeps it as it arrives."""
        keys, keepers = self._keys(request), dict[str, Any]()

        def tapped(wire: list[Any], copy: Any) -> Any:
            if (key := keys.get((wire[0], wire[1]))) is None:
                return copy
            if key in _kept():
                return _kept().load(key)
            if key not in keepers:
                keep = partial(_kept().save, key)
                keepers[key] = graph.node("CausalKeepPaid", work=keep, value=copy).out(0)
            return keepers[key]

        return tapped

    def _keys(self, request: Any) -> dict[tuple[str, int], str]:
        chain = self.chain
        known = {(chain.start, at): value for at, value in enumerate(self.handed(request))}
        return {
            (name, at): f"{signature(chain.prompt, name, known)}_{at}"
            for name in paid_nodes(chain)
            for at in chain.outputs_of(name)
        }


def _kept() -> Any:
    from ...causal.pipeline.paid import PaidAnswers

    return PaidAnswers(paid_folder())


class CausalKeepPaid(io.ComfyNode):
    """Check Edits adds this after a paid node. It is of no use in a workflow."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        passed = sockets.output(io.AnyType, "value", "As it came.")
        return sockets.internal_schema(cls, [io.AnyType.Input("value")], [passed])

    @classmethod
    def execute(cls, work: Callable[[Any], None], value: Any) -> io.NodeOutput:
        work(value)
        return io.NodeOutput(value)
