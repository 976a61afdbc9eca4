"""What an artist does with a stored take: save it as a file, brush it, or share its look."""

import json
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ..choices import FORMATS
from ..errors import check_choice
from ..judging.verdict import NOT_READ
from ..pictures.brush import read_strokes, stroke_masks
from ..pictures.compositing.planes import resize_to_planes
from ..pictures.files import add_png_texts, encode_png, read_bytes
from ..pictures.grades import measure_grade
from ..pictures.layer_stack import changed_mask, paint
from ..pictures.places import Rect
from ..pictures.saving import encode_picture
from ..pictures.source import FACTS_KEY, EditLayer, Source
from ..pictures.tensors import Pixels
from ..planning.look import Look
from .album import StoredPicture
from .database import Record
from .recording import PictureWriter
from .store import History, short_digest

_BRUSHED = {"verdict": NOT_READ, "summary": "Brushed by hand.", "depth": "brushed", "outlines": []}


def export_take(
    history: History,
    run_id: str,
    number: int,
    part: str,
    kind: str = "png",
    *,
    captions: bool = False,
    is_bare: bool = False,
) -> tuple[str, bytes]:
    """Return the name and the file of a take's `after`, in one of FORMATS, or of its `mask`.

    Unless it `is_bare`, a PNG holds its workflow, so dropping it on ComfyUI opens its run.
    """
    run, take = history.take(run_id, number)
    path = history.album.path(take[check_choice("part", part, ("after", "mask"))]["name"])
    if part == "mask":
        return f"{take['stem']}_mask.png", read_bytes(path)
    name = take["stem"] + FORMATS[check_choice("format", kind, FORMATS)][0]
    fields = {name: run[name] for name in ("prompt", "workflow") if run[name]}
    fields |= {"causal_edit": take["record"] | {"seed": run["seed"]}, FACTS_KEY: take["shows"]}
    texts = {} if is_bare else {name: json.dumps(value) for name, value in fields.items()}
    if kind == "png" and not captions:
        return name, add_png_texts(read_bytes(path), texts)
    result = _load(history, take) if kind == "psd" else history.album.read(take["after"]["name"])
    own = tuple((field, tuple(values)) for field, values in take.get("captions", ()))
    result = replace(result, metadata=replace(result.metadata, captions=own))
    return name, encode_picture(result, kind, captions, texts)


def brush_take(history: History, run_id: str, number: int, sent: Any) -> str:
    """Add a run in which a take has these strokes, and return its id.

    They replace any that it has, so fewer strokes undo some. The take that they replace is dropped
    unless it is starred, or a session of brushing would push older work out of the history.
    """
    strokes, (run, shown) = read_strokes(sent), history.take(run_id, number)
    take = base = {key: v for key, v in shown.get("unbrushed", shown).items() if key != "starred"}
    if strokes:
        result = _load(history, base)
        result = paint(result, *stroke_masks(strokes, result.size))
    with history.writing():
        history.take(run_id, number)  # Its pictures may have been cleared meanwhile.
        if strokes:
            own = {"unbrushed": base, "strokes": [stroke._asdict() for stroke in strokes]}
            take = _store_brushed(history, base, result) | own
        takes = [take if each is shown else each for each in run.pop("takes")]
        stored = {key: run[key] for key in run.keys() - {"id", "time", "damage"}}
        return history.add(run["node"], stored, takes, run_id if "unbrushed" in shown else "")


def _store_brushed(history: History, base: Record, result: Source) -> Record:
    writer, changed = PictureWriter(history), changed_mask(result)
    if (first := result.layers[0]).under.shape[:2] == result.size:
        writer.remember(first.under, StoredPicture(**base["before"]))
        changed = first.mask if len(result.layers) == 1 else changed
    after = writer.put(result.pixels, result.metadata.after(changed))
    name = short_digest([base["id"], after], 16)
    unjudged: Record = {"faults": "", "seen": {}, "standing": None, "rules": [], "is_mended": False}
    return (
        base
        | _BRUSHED
        | {
            "id": name,
            "stem": f"{base['stem']}_brushed-{name[:4]}",
            "after": after._asdict(),
            "mask": writer.put(changed)._asdict(),
            "stray": None,
            "layers": [writer.put_layer(layer) for layer in result.layers],
            "record": base["record"] | _BRUSHED | unjudged,
        }
    )


def edit_preview(history: History, run_id: str, number: int) -> bytes:
    """Return a small PNG of a take with all of its edit taken, for the brush to show at once."""
    _, take = history.take(run_id, number)
    result = _load(history, take.get("unbrushed", take), "preview")
    everywhere, nowhere = (np.full(result.size, level, np.uint8) for level in (255, 0))
    return encode_png(paint(result, everywhere, nowhere))


def look_of_take(history: History, run_id: str, number: int) -> Look:
    """Return a take's consequences and grade, for the change that it was made for."""
    _, take = history.take(run_id, number)
    pair = (history.album.read(take[part]["name"], "preview") for part in ("before", "after"))
    return Look(take["record"]["drawn"], measure_grade(*pair), take.get("asked", ""))


def _load(history: History, take: Record, size: str = "full") -> Source:
    """Load a take with its layers. One from an earlier release has only what it shows."""
    read = cache(lambda name: history.album.read(name, size))
    result, whole = read(take["after"]["name"]), (take["after"]["height"], take["after"]["width"])
    only = {"box": (0, 0, *whole[::-1]), "under": take["before"], "mask": take["mask"]}
    layers = []
    for stored in take.get("layers") or [only]:
        box = Rect.of(stored["box"], whole).in_pixels(result.size)
        under, mask = (read(stored[part]["name"]).pixels for part in ("under", "mask"))
        if result.size != whole:
            under, mask = _fitted(under, box), _fitted(mask, box)
        edit = stored.get("edit") and read(stored["edit"]["name"]).pixels
        loaded = {"box": box, "under": under, "mask": mask[..., 0].copy(), "edit": edit}
        layers.append(EditLayer(**stored | loaded))
    return replace(result, layers=layers)


def _fitted(pixels: Pixels, box: Any) -> Pixels:
    """Each preview has a scale of its own, so a layer's is brought to its box."""
    size = box[3] - box[1], box[2] - box[0]
    planes = resize_to_planes(pixels, size, "linear", pixels.shape[-1])
    return np.rint(255 * np.moveaxis(planes, 0, -1)).astype(np.uint8)
