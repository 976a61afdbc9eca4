"""Finding "the lamp" or "the man on the left" in a photograph, with OWL-ViT."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..pictures.places import SIDE, SIDE_KEYS, Rect
from ..pictures.tensors import to_uint8
from ..planning.relations import thing_named
from .pretrained import MODELS, InferenceCache, load_whole, loading

BYSTANDER = 0.15  # a thing with less than this share of the largest one's area is in the background
_MODEL = "google/owlvit-base-patch32"
_MIN_SCORE = 0.08
_MIN_RELATIVE_SCORE = 0.4  # a further thing of the same kind needs this share of the best score
_MIN_OVERLAP = 0.6  # two boxes are of one thing if they share this much of the smaller
_MAX_AREA = 0.9  # a box with more of the picture says what it shows, and not where
_AREA_POWER = 0.5  # things are ranked by their score times their area to this power
_CACHED_PICTURES = 8


class _Detector:
    """OWL-ViT on the CPU. It encodes a picture once for any number of nouns."""

    def __init__(self, network: Any, processor: Any) -> None:
        self.network, self.processor = network.eval().requires_grad_(False), processor
        self._encoded = InferenceCache(_CACHED_PICTURES)

    @torch.no_grad()
    def __call__(self, picture: Tensor, noun: str) -> list[Rect]:
        """A box for each thing of that kind, the most prominent first."""
        network, (patches, boxes) = self.network, self._encoded.of_picture(picture, self._encode)
        text = self.processor(text=[f"a photo of a {noun}"], truncation=True, return_tensors="pt")
        words = network.owlvit.text_projection(network.owlvit.text_model(**text).pooler_output)
        scores = network.class_predictor(patches, words[None])[0].flatten().sigmoid()
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        scores = scores * (areas < _MAX_AREA)
        is_seen = scores >= max(_MIN_SCORE, _MIN_RELATIVE_SCORE * scores.max().item())
        order = (scores * areas**_AREA_POWER)[is_seen].argsort(descending=True)
        return _distinct([Rect(*box) for box in boxes[is_seen][order].tolist()])

    def _encode(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.processor(images=Image.fromarray(to_uint8(picture)), return_tensors="pt")
        grid = self.network.image_embedder(inputs.pixel_values)[0]
        patches = grid.flatten(1, 2)
        centres, sides = self.network.box_predictor(patches, grid)[0].chunk(2, 1)
        return patches, torch.cat([centres - sides / 2, centres + sides / 2], 1).clamp(0, 1)


def _distinct(boxes: Sequence[Rect]) -> list[Rect]:
    """Non-maximum suppression, which also drops any box that is around two separate things."""

    def overlap(one: Rect, other: Rect) -> bool:
        return one.shared_with(other).area >= _MIN_OVERLAP * min(one.area, other.area)

    def is_a_group(box: Rect) -> bool:
        parts = [other for other in boxes if other.area < box.area and overlap(box, other)]
        return any(not overlap(*pair) for pair in combinations(parts, 2))

    found: list[Rect] = []
    for box in boxes:
        if not (is_a_group(box) or any(overlap(box, other) for other in found)):
            found.append(box)
    return found


@lru_cache(maxsize=1)
def _load_detector(folders: tuple[Path, ...]) -> _Detector:
    with loading("The detector", [_MODEL], folders) as (transformers, source):
        network = load_whole(transformers.OwlViTForObjectDetection, source).float()
        return _Detector(network, transformers.OwlViTProcessor.from_pretrained(source))


def find_subject(picture: Tensor, subject: str, folders: Sequence[Path] = (MODELS,)) -> list[Rect]:
    """Detect a subject. Returns its box, and then those of others of its kind, or no boxes.

    Where the words give no side, the most prominent is taken.
    """
    noun = " ".join(SIDE.sub("", thing_named(subject)).split()) or subject
    boxes = _load_detector(tuple(folders))(picture, noun)
    side = next(filter(None, SIDE.findall(subject)), "").lower()
    if not (boxes and side):
        return boxes
    order = next(key for words, key in SIDE_KEYS.items() if re.fullmatch(words, side))
    largest = max(box.area for box in boxes)
    is_far = bool(re.match("back|far|fur|small", side))
    best = min((box for box in boxes if is_far or box.area >= BYSTANDER * largest), key=order)
    return [best, *(box for box in boxes if box != best)]
