"""The errors that bad input raises.

A package that is not installed, named with the command that installs it.
"""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CausalError(ValueError):
    """Input that cannot be used. The message names the cause and the fix."""


class Mismatch(CausalError):
    """Inputs that do not belong together, such as a plan and another number of pictures."""


class Unplaceable(Mismatch):
    """An edit that shows no view of its photograph."""


class Unsupported(CausalError):
    """A sound picture file of a kind that cannot be edited faithfully, such as a camera's raw."""


class MissingFact(CausalError):
    """An edit needs a fact that was not stated. A judge may still read it from the picture."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, led by a space; empty if none is near."""
    by_folded = {o.casefold(): o for o in known if not o.lstrip("+-").isdecimal()}  # 1 is not -1.
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[near[0]]}"?' if near else ""


def chosen(name: str, value: str, options: Collection[str]) -> str:
    """The value, if it is one of the options. Older hosts pass on any text as a menu's value."""
    if value not in options:
        raise CausalError(
            f'{name} is "{value}".{did_you_mean(value, options)} Use one of: {", ".join(options)}.'
        )
    return value


@contextmanager
def needing(*packages: str) -> Iterator[None]:
    """Wraps imports. The command names this very Python, as portable and Desktop ComfyUI need."""
    try:
        yield
    except ModuleNotFoundError as error:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise CausalError(
            f"The package {(error.name or packages[0]).partition('.')[0]} is not installed. Run "
            f"this, then restart: {python} -m pip install {' '.join(packages)}"
        ) from error
