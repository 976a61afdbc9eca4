"""A take as a file to keep: its picture, which says what it is, and its mask."""

import json

from ..errors import chosen
from ..pictures.encoding import with_texts
from ..pictures.files import read_bytes
from ..pictures.source import FACTS_TEXT
from .store import History


def delivered(
    history: History, run: str, number: int, part: str, *, is_bare: bool = False
) -> tuple[str, bytes]:
    """The file's name and content. Unless it `is_bare`, dropping it on ComfyUI opens its run."""
    record, take = history.take(run, number)
    data = read_bytes(history.album.path(take[chosen("part", part, ("after", "mask"))]["name"]))
    if part == "mask":
        return f"{take['stem']}_mask.png", data
    texts = {name: record[name] for name in ("prompt", "workflow") if record[name]}
    texts |= {"causal_edit": take["about"] | {"seed": record["seed"]}, FACTS_TEXT: take["shows"]}
    written = {} if is_bare else {name: json.dumps(value) for name, value in texts.items()}
    return f"{take['stem']}.png", with_texts(data, written)
