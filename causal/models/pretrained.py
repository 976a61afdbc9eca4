"""Finding and loading the transformers models that the pack may download."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import CausalError, needing
from .downloads import DownloadFailed, downloaded

MODELS = Path("models")


class NotLoaded(CausalError):
    """A model is neither on this machine nor to be had, as when there is no network."""


def place_of(name: str, folders: Sequence[Path]) -> Path:
    """Where a copy of the model is, or else where it should be put."""
    places = [folder / name.rpartition("/")[2] for folder in folders]
    return next(filter(Path.is_dir, places), places[0])


def _not_loaded(what: str, names: Sequence[str], folders: Sequence[Path], why: str) -> NotLoaded:
    places = (
        f"from https://huggingface.co/{each} into {place_of(each, folders).absolute()}"
        if "/" in each
        else f"into {place_of(each, folders)} again"
        for each in names
    )
    return NotLoaded(
        f"{what} {names[0]} could not be loaded ({why}). Download the .json, .model, .txt and "
        f".safetensors files {', and '.join(places)}."
    )


def source_of(what: str, names: Sequence[str], folders: Sequence[Path]) -> Path:
    """The folder of the first model: a copy in `folders`, or else the hub's.

    The other names are of models that go with it, which the advice also lists.
    """
    local = place_of(names[0], folders)
    try:
        return local if local.is_dir() else downloaded(names[0])
    except DownloadFailed as error:
        raise _not_loaded(what, names, folders, str(error)) from None


@contextmanager
def loading(what: str, names: Sequence[str], folders: Sequence[Path]) -> Iterator[tuple[Any, str]]:
    """Gives transformers and the model's folder, and turns errors in loading into advice."""
    with needing("transformers"):
        import transformers
    source = source_of(what, names, folders)
    loudness = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # It warns of harmless slips in published settings.
    try:
        yield transformers, str(source)
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        raise _not_loaded(what, names, folders, type(error).__name__) from error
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
