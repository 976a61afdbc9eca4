"""A package that is not installed, named with the command that installs it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import CausalError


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
