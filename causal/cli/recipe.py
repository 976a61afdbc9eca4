"""The sampler's settings for a run: from the flags, the model, and the run that it resumes."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..editing.diffusion import BDCLS, DEPTHS, SEARCH_EFFORTS, Settings
from ..errors import CausalError
from ..models.model import Model

UNIFORM_FLAGS = ("steps", "skip", "search")
"""Without --depth, these describe an edit at one depth, as they have since version 0.1."""
SAMPLER_FLAGS = (*UNIFORM_FLAGS, "cfg", "strength", "negative")


def chooses_recipe(options: Namespace) -> bool:
    return any(getattr(options, name) is not None for name in (*UNIFORM_FLAGS, "depth"))


def settings_for(model: Model, options: Namespace, resumed: Mapping[str, Any] | None) -> Settings:
    """`resumed` is a manifest's line from version 0.1, which fills in for flags not given."""
    base = model.settings
    given = {name: value for name in SAMPLER_FLAGS if (value := getattr(options, name)) is not None}
    values = described(base) | (_recorded(resumed, described(base)) if resumed else {}) | given
    assert isinstance(base.method, BDCLS)
    method = replace(
        base.method,
        strength=values["strength"],
        search=SEARCH_EFFORTS[values["search"]],
        depth=DEPTHS[options.depth or values["depth"]],
    )
    return replace(
        base, method=method, **{k: values[k] for k in ("steps", "cfg", "skip", "negative")}
    )


def described(settings: Settings) -> dict[str, Any]:
    """As the manifest holds them."""
    method = settings.method
    assert isinstance(method, BDCLS)
    return {
        **{name: getattr(settings, name) for name in ("steps", "cfg", "skip", "negative")},
        "strength": method.strength,
        "search": next(name for name, each in SEARCH_EFFORTS.items() if each == method.search),
        "depth": next(name for name, each in DEPTHS.items() if each == method.depth),
        "unguided": settings.unguided,
    }


def _recorded(line: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    for name in SAMPLER_FLAGS:
        value = line.get(name)
        kind = {"steps": int, "search": str, "negative": str}.get(name, (int, float))
        if not isinstance(value, kind) or (name == "search" and value not in SEARCH_EFFORTS):
            raise CausalError(
                f"The manifest's line for {line['file']} has {name} = {value!r}, where a value "
                f"such as {usual[name]!r} belongs. Mend or delete that line, or use another --out."
            )
    return {name: line[name] for name in SAMPLER_FLAGS}
