"""A function of the user's own, named as FILE.py:FUNCTION."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import CausalError, did_you_mean


def names_a_function(name: str) -> bool:
    return ".py:" in name.lower() or name.lower().endswith(".py")


def load_function(name: str) -> Callable[..., Any]:
    """The file is run as a module, and may import those beside it."""
    file, _, function = name.rpartition(":")
    path = Path(file)
    if not file.lower().endswith(".py"):
        raise CausalError(f"Name the function too, as in {name}:my_function.")
    if not path.is_file():
        raise CausalError(f"{path} is not a file. Check the path.")
    spec = importlib.util.spec_from_file_location(f"_own_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise CausalError(f"{path} cannot be imported. Give it a name that ends in .py.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # It is the user's code, which may raise anything.
        raise CausalError(f"{path} failed as it was loaded: {error!r}. Mend it.") from error
    if not callable(found := getattr(module, function, None)):
        near = did_you_mean(function, vars(module))
        raise CausalError(f"{path} has no function {function}.{near}")
    return found
