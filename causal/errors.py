"""The errors that bad input raises, and helpers that word them."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CausalError(ValueError):
    """Input that cannot be used. The message names the cause and the fix."""


class MismatchError(CausalError):
    """Inputs that do not belong together, such as a plan and the wrong number of pictures."""


class AlignmentError(MismatchError):
    """An edited picture that cannot be aligned with any part of its source."""


class UnsupportedFileError(CausalError):
    """A valid picture file of a kind that cannot be edited faithfully, such as a camera's raw."""


class MissingFactError(CausalError):
    """An edit needs a fact that was not stated. A judge may still read it from the picture."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, led by a space, or "" if none."""
    by_folded = {o.casefold(): o for o in known if not o.lstrip("+-").isdecimal()}  # 1 is not -1.
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[near[0]]}"?' if near else ""


def check_choice(name: str, value: str, options: Collection[str]) -> str:
    """Return the value, or raise if it is not an option. Older hosts let any text through."""
    if value not in options:
        raise CausalError(
            f'{name} is "{value}".{did_you_mean(value, options)} Use one of: {", ".join(options)}.'
        )
    return value


@contextmanager
def requires(*packages: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that gives the pip command.

    The command names the running interpreter, since portable and Desktop ComfyUI have their own.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        raise CausalError(
            f"The package {(error.name or packages[0]).partition('.')[0]} is not installed. Run "
            f"this, then restart: {python} -m pip install {' '.join(packages)}"
        ) from error
