"""The pack's own wire types, and the inputs that several nodes share.

Errors in `causal` state the fact. Here they gain advice about wires.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from comfy_api.latest import io

from ..causal.errors import CausalError, MismatchError

CATEGORY = "causal edit"

Graph = io.Custom("CAUSAL_GRAPH")
Factors = io.Custom("CAUSAL_FACTORS")
Facts = io.Custom("CAUSAL_FACTS")
Plan = io.Custom("CAUSAL_PLAN")
Inversion = io.Custom("CAUSAL_INVERSION")
Editor = io.Custom("CAUSAL_EDITOR")
Judge = io.Custom("CAUSAL_JUDGE")
Fit = io.Custom("CAUSAL_FIT")


def text_box(name: str, tooltip: str, example: str = "") -> Any:
    """A box whose braces reach the node as typed. `example` shows while it is empty."""
    return io.String.Input(
        name,
        multiline=True,
        default="",
        placeholder=f"{name}, such as\n{example}" if example else name,
        dynamic_prompts=False,
        tooltip=tooltip,
    )


def seed(tooltip: str) -> Any:
    return io.Int.Input(
        "seed", default=0, min=0, max=2**64 - 1, control_after_generate=True, tooltip=tooltip
    )


def strength(tooltip: str) -> Any:
    return io.Float.Input(
        "strength", default=1.0, min=0, max=2, step=0.05, round=0.01, tooltip=tooltip
    )


def retries(optional: bool = False) -> Any:
    tooltip = "With a judge: the most new attempts at each picture that fails."
    return io.Int.Input("retries", default=2, min=0, max=50, optional=optional, tooltip=tooltip)


def again(optional: bool = False) -> Any:
    tooltip = (
        "Variations to make again, such as: 3 stronger, 4 again, 5 umbrella = no. The buttons "
        "beside the result fill this in."
    )
    return io.String.Input("again", default="", optional=optional, tooltip=tooltip)


def history() -> Any:
    tooltip = "The name of this node's history, which the editor fills in. Empty keeps none."
    return io.String.Input("history", default="", optional=True, tooltip=tooltip)


def report_output() -> Any:
    return io.String.Output(display_name="report", tooltip="The report on the node, as Markdown.")


def changed_output() -> Any:
    return io.Mask.Output(
        display_name="changed", tooltip="What changed. Black is your photograph, pixel for pixel."
    )


def with_options(widget: Any, **options: Any) -> Any:
    """Options that older hosts' input classes have no argument for, and their editors ignore."""
    widget.extra_dict.update(options)
    return widget


def found_by(schema: io.Schema, *words: str) -> io.Schema:
    """Further words that find a node in the search box, on hosts that know of them."""
    if hasattr(schema, "search_aliases"):
        schema.search_aliases = list(words)
    return schema


def internal(node_id: str, inputs: list[Any], outputs: list[Any]) -> io.Schema:
    """A node that only an expansion makes. Editors keep deprecated nodes out of their menus."""
    return io.Schema(
        node_id=node_id,
        display_name="Check Edits (internal)",
        category=f"{CATEGORY}/internal",
        description="Check Edits adds this for a retry. It is of no use in a workflow.",
        inputs=[io.Custom("CAUSAL_WORK").Input("work"), *inputs],
        outputs=outputs,
        is_input_list=True,
        is_deprecated=True,
        enable_expand=True,
    )


def advanced(widget: Any) -> Any:
    return with_options(widget, advanced=True)


def factor_inputs(prefix: str, tooltip: str) -> list[Any]:
    return [Factors.Input(f"{prefix}_{n}", optional=True, tooltip=tooltip) for n in range(1, 5)]


def joined(wires: Mapping[str, tuple[Any, ...]]) -> tuple[Any, ...]:
    """The factors on all of these wires, each once."""
    return tuple(dict.fromkeys(factor for _, wire in sorted(wires.items()) for factor in wire))


def judged_inputs(optional: bool) -> list[Any]:
    return [
        Editor.Input("editor", tooltip="From the sampler or a baseline."),
        io.Vae.Input("vae", tooltip="The VAE that encoded the pictures."),
        # The edits come first, since a bypassed node passes on its first picture input.
        io.Image.Input("edited", tooltip="The decoded edits."),
        io.Image.Input("source", tooltip="The pictures that went into VAE Encode."),
        Plan.Input("plan", optional=optional, tooltip="What the edits should show."),
        Judge.Input("judge", optional=optional, tooltip="Reads what they do show."),
    ]


def only_one(values: list[Any], name: str) -> Any:
    """For a node that takes lists, an input that must not be one."""
    if len(values) != 1:
        raise CausalError(f"{name} came in as a list of {len(values)}. Give it one value.")
    return values[0]


STEP_BY_STEP = (
    "Wire the pictures that went into VAE Encode, and the editor, decoded edits and plan of the "
    "same edit."
)


@contextmanager
def advice(text: str, kind: type[CausalError] = MismatchError) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise kind(f"{error} {text}") from error
