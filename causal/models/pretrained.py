"""What pretrained models share: finding their files, loading them, and caching their outputs."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ..errors import CausalError, requires
from .downloads import DownloadFailed, downloaded

MODELS = Path("models")  # where local copies are looked for outside ComfyUI
_MAX_WHOLE_BYTES = 64 * 2**20  # the digest of a larger weights file reads only samples of it
_SAMPLE_BYTES = 4096

P = TypeVar("P", bound=Any)  # a tensor; reading a sentence must not wait for torch
V = TypeVar("V")


class NotLoaded(CausalError):
    """A model is not on this machine and could not be fetched, or its files are unreadable."""


def place_of(name: str, folders: Sequence[Path]) -> Path:
    """The local folder where a copy of the model is, or else where one should be put."""
    places = [folder / name.rpartition("/")[2] for folder in folders]
    return next(filter(Path.is_dir, places), places[0])


def find_model(what: str, names: Sequence[str], folders: Sequence[Path]) -> Path:
    """The folder of the first model: a local copy, or else the hub's. Errors list them all."""
    local = place_of(names[0], folders)
    try:
        return local if local.is_dir() else downloaded(names[0])
    except DownloadFailed as error:
        raise unavailable(what, names, folders, str(error)) from None


@contextmanager
def loading(what: str, names: Sequence[str], folders: Sequence[Path]) -> Iterator[tuple[Any, str]]:
    """Yield transformers and the first model's folder, and turn errors in loading into advice."""
    with requires("transformers"):
        import transformers
    source, verbosity = find_model(what, names, folders), transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # It warns of harmless slips in published settings.
    try:
        yield transformers, str(source)
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        raise unavailable(what, names, folders, type(error).__name__) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def unavailable(what: str, names: Sequence[str], folders: Sequence[Path], why: str) -> NotLoaded:
    """The error for models that could not be loaded, which says where to put them."""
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


def load_whole(kind: Any, source: str, **options: Any) -> Any:
    """Call `from_pretrained` on safetensors, and refuse missing weights, which would be random."""
    network, found = kind.from_pretrained(
        source, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **options
    )
    refuse_missing_weights(source, sorted(found["missing_keys"]))
    return network


def refuse_missing_weights(source: str, names: Sequence[str]) -> None:
    """Raise an error that names the first of these weights, if there are any."""
    if names:
        raise CausalError(f"{source} lacks the weight {names[0]}. Download it again.")


def weights_digest(path: Path) -> str:
    """A hash of a safetensors file or a diffusers folder, by which manifests tell models apart."""
    kinds = ".safetensors", ".json", ".txt"
    parts = (file for file in path.glob("[!.]*/[!.]*") if file.suffix in kinds)
    digest = hashlib.sha256()
    for part in [path] if path.is_file() else sorted(parts, key=Path.as_posix):
        if part.suffix != ".safetensors" or part.stat().st_size <= _MAX_WHOLE_BYTES:
            digest.update(part.read_bytes())
            continue
        with part.open("rb") as file:  # The header, and the middle of every tensor.
            digest.update(header := file.read(int.from_bytes(file.read(8), "little")))
            tensors = (v for k, v in json.loads(header).items() if k != "__metadata__")
            for start, end in sorted(tensor["data_offsets"] for tensor in tensors):
                file.seek(8 + len(header) + max(start, (start + end - _SAMPLE_BYTES) // 2))
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


class InferenceCache:
    """A network's most recently used outputs, so that another node need not compute them again."""

    def __init__(self, max_size: int) -> None:
        with requires("cachetools"):  # The nodes import this module at start-up.
            from cachetools import LRUCache
        self._cache: LRUCache[Hashable, Any] = LRUCache(max_size)

    def of_picture(self, picture: P, compute: Callable[[P], V], *more: Hashable) -> V:
        """The output for a picture. Its key is the 8-bit pixels, and anything `more`."""
        levels = picture.mul(255).round().clamp(0, 255).byte().cpu().numpy()
        key = hashlib.sha256(levels.tobytes()).digest(), picture.shape, *more
        if key not in self._cache:
            self._cache[key] = compute(picture)
        return self._cache[key]

    def of_texts(self, texts: Sequence[str], make: Callable[[list[str]], Iterable[V]]) -> list[V]:
        """The output for each text. All that are missing are made in one call."""
        found = {text: self._cache[text] for text in texts if text in self._cache}
        if new := [text for text in dict.fromkeys(texts) if text not in found]:
            for text, output in zip(new, make(new), strict=True):
                self._cache[text] = found[text] = output
        return [found[text] for text in texts]
