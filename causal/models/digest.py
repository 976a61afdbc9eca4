"""A digest of a model's files, by which a manifest knows that the weights have changed."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

READ_WHOLE, SAMPLE = 64 * 2**20, 4096


def weights_digest(path: Path) -> str:
    """Of a safetensors file or a diffusers folder. It does not depend on where or when it lies."""
    kinds = ".safetensors", ".json", ".txt"
    parts = (file for file in path.glob("[!.]*/[!.]*") if file.suffix in kinds)
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else sorted(parts, key=Path.as_posix):
        for sample in _samples(file):
            digest.update(sample)
    return digest.hexdigest()[:16]


def _samples(path: Path) -> Iterator[bytes]:
    """A small file whole. Of a large one, the header and the middle of every tensor."""
    if path.suffix != ".safetensors" or path.stat().st_size <= READ_WHOLE:
        yield path.read_bytes()
        return
    with path.open("rb") as file:
        yield (header := file.read(int.from_bytes(file.read(8), "little")))
        spans = (v["data_offsets"] for k, v in json.loads(header).items() if k != "__metadata__")
        for start, end in sorted(spans):
            file.seek(8 + len(header) + max(start, (start + end - SAMPLE) // 2))
            yield file.read(SAMPLE)
