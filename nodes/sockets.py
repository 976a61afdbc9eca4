"""The pack's own wire types, and the parts from which every node's schema is built."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from comfy_api.latest import io

from ..causal.choices import DEFAULT_RETRIES, MAX_CANDIDATES, MAX_RETRIES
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


def schema(
    node: type,
    title: str,
    inputs: list[Any],
    outputs: list[Any],
    *,
    reads_prompt: bool = True,
    aliases: Sequence[str] = (),
    **flags: Any,
) -> io.Schema:
    """Build a node's schema. Its id is the class's name, and its description the docstring.

    A node that `reads_prompt` can see the workflow around it, but the host then caches its result
    for that one node id. `aliases` find it in the search box, on hosts that know of them.
    """
    context = [io.Hidden.unique_id, io.Hidden.prompt, io.Hidden.extra_pnginfo]
    built = io.Schema(
        node_id=node.__name__,
        display_name=title,
        description=" ".join((inspect.getdoc(node) or "").split()),
        inputs=inputs,
        outputs=outputs,
        hidden=context if reads_prompt else [],
        **{"category": CATEGORY, **flags},
    )
    if hasattr(built, "search_aliases"):
        built.search_aliases = list(aliases)
    return built


def optional(kind: Any, name: str, tooltip: str) -> Any:
    """Return an input that may be left unwired."""
    return kind.Input(name, optional=True, tooltip=tooltip)


def output(kind: Any, name: str, tooltip: str, **options: Any) -> Any:
    """Return an output of this wire type."""
    return kind.Output(display_name=name, tooltip=tooltip, **options)


def integer(name: str, default: int, limits: tuple[int, int], tooltip: str, **options: Any) -> Any:
    """Return a widget for a whole number between two limits."""
    low, high = limits
    return io.Int.Input(name, default=default, min=low, max=high, tooltip=tooltip, **options)


def number(
    name: str,
    default: float,
    limits: tuple[float, float],
    step: float,
    tooltip: str,
    **options: Any,
) -> Any:
    """Return a widget for a number between two limits, with two decimals."""
    options |= {"min": limits[0], "max": limits[1], "step": step, "round": 0.01}
    return io.Float.Input(name, default=default, tooltip=tooltip, **options)


def switch(name: str, tooltip: str, default: bool = False, **options: Any) -> Any:
    """Return a widget that is on or off."""
    return io.Boolean.Input(name, default=default, tooltip=tooltip, **options)


def menu(name: str, choices: Iterable[str], tooltip: str, **options: Any) -> Any:
    """Return a menu. Its first choice is the default, unless another is given."""
    choices = list(choices)
    options.setdefault("default", next(iter(choices), None))
    return io.Combo.Input(name, choices, tooltip=tooltip, **options)


def text(name: str, tooltip: str, default: str = "", **options: Any) -> Any:
    """Return a widget for one line of text."""
    return io.String.Input(name, default=default, tooltip=tooltip, **options)


def text_box(name: str, tooltip: str, example: str = "") -> Any:
    """Return a box whose braces reach the node as typed. `example` shows while it is empty."""
    placeholder = f"{name}, such as\n{example}" if example else name
    return text(name, tooltip, multiline=True, placeholder=placeholder, dynamic_prompts=False)


def with_options(widget: Any, **options: Any) -> Any:
    """Add options that older hosts' input classes lack, and their frontends ignore."""
    widget.extra_dict.update(options)
    return widget


def advanced(widget: Any) -> Any:
    """Fold a widget away until the artist asks for the advanced ones."""
    return with_options(widget, advanced=True)


def seed(tooltip: str) -> Any:
    """Return the seed widget, with the host's control for changing it after each run."""
    return integer("seed", 0, (0, 2**64 - 1), tooltip, control_after_generate=True)


def strength(tooltip: str) -> Any:
    """Return the dial for how strong our sampler's edit is."""
    return number("strength", 1.0, (0, 2), 0.05, tooltip)


def retries(**options: Any) -> Any:
    """Return the widget for how often a failing edit is tried again."""
    tooltip = "With a judge: the most new attempts at each picture that fails. 0 only checks."
    return integer("retries", DEFAULT_RETRIES, (0, MAX_RETRIES), tooltip, **options)


def candidates(**options: Any) -> Any:
    """Return the widget for how many first attempts each edit gets."""
    tooltip = "First tries at each variation, of which the judge keeps the best."
    return integer("candidates", 1, (1, MAX_CANDIDATES), tooltip, **options)


def again(**options: Any) -> Any:
    """Return the widget that lists the variations to make again."""
    tooltip = (
        "Variations to make again, such as: 3 stronger, 4 again, 5 umbrella = no. The buttons "
        "beside the result fill this in."
    )
    return text("again", tooltip, **options)


def history() -> Any:
    """Return the widget that names a viewer's history."""
    tooltip = "The name of this node's history, which the editor fills in. Empty keeps none."
    return text("history", tooltip, optional=True)


def keep_mask() -> Any:
    """Return the input for the part of a photograph that must not change."""
    return optional(io.Mask, "keep_mask", "What you paint comes back pixel for pixel.")


def report_output() -> Any:
    """Return the output that gives a node's report as text."""
    return output(io.String, "report", "The report on the node, as Markdown.")


def changed_output(**options: Any) -> Any:
    """Return the output for the mask of what changed."""
    tooltip = "What changed. Black is your photograph, pixel for pixel."
    return output(io.Mask, "changed", tooltip, **options)


def only_one(values: Sequence[Any], name: str) -> Any:
    """For a node that takes lists, return the value of an input that must not be one."""
    if len(values) != 1:
        raise CausalError(f"{name} came in as a list of {len(values)}. Give it one value.")
    return values[0]


@contextmanager
def advice(text: str, kind: type[CausalError] = MismatchError) -> Iterator[None]:
    """Add advice about wires to an error from `causal`, which knows nothing of them."""
    try:
        yield
    except kind as error:
        raise kind(f"{error} {text}") from error


def internal_schema(node: type, inputs: list[Any], outputs: list[Any], **flags: Any) -> io.Schema:
    """Build the schema of a node that Check Edits adds. Editors keep deprecated ones off menus."""
    inputs = [io.Custom("CAUSAL_WORK").Input("work"), *inputs]
    flags |= {"category": f"{CATEGORY}/internal", "reads_prompt": False, "is_deprecated": True}
    return schema(node, "Check Edits (internal)", inputs, outputs, **flags)
