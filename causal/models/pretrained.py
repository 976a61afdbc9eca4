"""Finding and loading the transformers models that the pack may download."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import CausalError
from ..text.packages import needing

MODELS = Path("models")


class NotLoaded(CausalError):
    """A model is neither on this machine nor to be had, as when there is no network."""


def place_of(name: str, folders: Sequence[Path]) -> Path:
    """Where a copy of the model is, or else where it should be put."""
    places = [folder / name.rpartition("/")[2] for folder in folders]
    return next(filter(Path.is_dir, places), places[0])


def source_of(name: str, folders: Sequence[Path]) -> str:
    local = place_of(name, folders)
    return str(local) if local.is_dir() else name


@contextmanager
def loading(what: str, names: Sequence[str], folders: Sequence[Path]) -> Iterator[Any]:
    """Gives transformers, and turns its errors into advice. A name with a slash is the hub's."""
    with needing("transformers"):
        import transformers
    loudness = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # It warns of harmless slips in published settings.
    try:
        yield transformers
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        places = (
            f"from https://huggingface.co/{each} into {place_of(each, folders).absolute()}"
            if "/" in each
            else f"into {place_of(each, folders)} again"
            for each in names
        )
        raise NotLoaded(
            f"{what} {names[0]} could not be loaded ({type(error).__name__}). Download the .json, "
            f".model, .txt and .safetensors files {', and '.join(places)}."
        ) from error
    finally:
        transformers.logging.set_verbosity(loudness)


def load_whole(kind: Any, source: str, **options: Any) -> Any:
    """Left to itself, transformers fills missing weights at random."""
    network, found = kind.from_pretrained(
        source, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **options
    )
    if found["missing_keys"]:
        raise lacking(source, min(found["missing_keys"]))
    return network


def lacking(source: str, weight: str) -> CausalError:
    return CausalError(f"{source} lacks the weight {weight}. Download it again.")
