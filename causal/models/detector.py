"""Finding "the man on the left" in a photograph, with DETR's boxes of 80 kinds of thing."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ..pictures.tensors import to_bytes
from ..planning.saying.grammar import noun_of
from ..text.packages import needing
from .judges.remembering import Notes
from .meanings import load_meanings
from .pretrained import MODELS, load_whole, loading, source_of

DETECTOR = "facebook/detr-resnet-50"
SIZE = {"shortest_edge": 512, "longest_edge": 853}
SURE, SAME_KIND = 0.8, 0.6
"""The detector's least chance, and the least cosine between a noun and the name of a kind."""
BYSTANDER = 0.15
"""With less than this share of the largest one's area, a thing is in the background."""
OTHER_NAMES = {
    "person": ("man", "woman", "lady", "guy", "boy", "girl", "child", "kid", "baby", "player"),
    "car": ("van", "taxi", "vehicle"),
    "couch": ("sofa",),
    "cup": ("mug",),
}


class Detection(NamedTuple):
    """Its sides are shares of the picture's."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


_FIRST: dict[str, Callable[[Detection], float]] = {
    "left": lambda box: box.left + box.right,
    "right": lambda box: -box.left - box.right,
    "middle|cent(?:re|er)": lambda box: abs(box.left + box.right - 1),
    "top": lambda box: box.top + box.bottom,
    "bottom": lambda box: -box.top - box.bottom,
    "back|background|farthest|furthest": lambda box: box.area,
    "front|foreground|nearest": lambda box: -box.area,
}
_WHERE = re.compile(rf"\b(?:far |({'|'.join(_FIRST)})(?:-?most|[- ]hand)?\b)", re.IGNORECASE)


class Detector:
    """It runs on the CPU, once for each picture."""

    def __init__(self, network: Any, processor: Any) -> None:
        self.network, self.processor = network.eval().requires_grad_(False), processor
        self.kinds = {n: kind for n, kind in network.config.id2label.items() if kind != "N/A"}
        self._notes = Notes()

    def __call__(self, picture: Tensor) -> list[tuple[str, Detection]]:
        known = self._notes.of(picture)
        if "boxes" not in known:
            image = Image.fromarray(to_bytes(picture))
            with torch.no_grad():
                outputs = self.network(**self.processor(image, size=SIZE, return_tensors="pt"))
            (seen,) = self.processor.post_process_object_detection(outputs, SURE)
            pairs = zip(seen["labels"].tolist(), seen["boxes"].clamp(0, 1).tolist(), strict=True)
            known["boxes"] = [(self.kinds.get(label), Detection(*box)) for label, box in pairs]
        return known["boxes"]


@lru_cache(maxsize=1)
def load_detector(folders: tuple[Path, ...]) -> Detector:
    with needing("timm"):
        import timm  # noqa: F401  DETR's backbone is built with it.
    with loading("The detector", [DETECTOR], folders) as transformers:
        source = source_of(DETECTOR, folders)
        network = load_whole(transformers.AutoModelForObjectDetection, source).float()
        return Detector(network, transformers.AutoImageProcessor.from_pretrained(source))


def find_subject(
    picture: Tensor, subject: str, folders: Sequence[Path] = (MODELS,)
) -> list[Detection]:
    """The subject's box, and then those of the others of its kind. Empty if none is seen.

    Where the words give no side, the largest is taken.
    """
    detector, meanings = load_detector(tuple(folders)), load_meanings(tuple(folders))
    names = {
        n: kind for kind in detector.kinds.values() for n in (kind, *OTHER_NAMES.get(kind, ()))
    }
    noun = _WHERE.sub("", noun_of(subject)).strip()
    likeness = (meanings(list(names)) @ meanings([noun, noun.rpartition(" ")[2]]).T).max(1)
    kind = list(names.values())[likeness.argmax()] if likeness.max() >= SAME_KIND else None
    boxes = sorted((box for seen, box in detector(picture) if seen == kind), key=lambda b: -b.area)
    side = next(filter(None, _WHERE.findall(subject)), "front").lower()
    order = next(key for words, key in _FIRST.items() if re.fullmatch(words, side))
    is_far = side.startswith(("back", "f")) and not side.startswith(("front", "fore"))
    main = [box for box in boxes if is_far or box.area >= BYSTANDER * boxes[0].area]
    best = sorted(main, key=order)[:1]
    return [*best, *(box for box in boxes if box not in best)]
