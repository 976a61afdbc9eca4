"""A zero-shot judge of photographs: SigLIP, asked in the graph's own words.

Turns a value's words into positive yes-or-no questions. Small models fail on negated ones.

How unlike two pictures are, patch by patch, by DINOv2. A new light hardly moves its features.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ...graph.factor import is_absent
from ...judging.asked import is_a_thing, is_ambience, is_an_action
from ...judging.judge import Look, Question
from ...pictures.tensors import to_bytes
from .remembering import Notes

_NEGATION = re.compile(r"\b(?:no|not|without|none|nothing)\b|n't\b", re.I)
_EMPTINESS = re.compile(r"\b(?:empty|bare)\b", re.I)
_SETTING = re.compile(r"(?:at|during|by|on|in|under|near|inside|outside|indoors|outdoors)\b", re.I)
_JOINT = re.compile(
    r" (?:wearing|holding|carrying|riding|using|eating|with|and|in|on|under) (?=an? )"
    r"| (?:wearing|holding|carrying) ",
    re.I,
)


def named_values(question: Mapping[str, str]) -> dict[str, str]:
    """The values whose words say what is there. The rest are absences."""

    def is_there(value: str, words: str) -> bool:
        says_no = _EMPTINESS.search(words) and is_absent(value, list(question), closed=True)
        return bool(words) and not (says_no or _NEGATION.search(words))

    return {v: words.strip() for v, words in question.items() if is_there(v, words.strip())}


def tells_apart(question: Mapping[str, str], named: Mapping[str, str]) -> bool:
    distinct = {words.lower() for words in named.values()}
    return bool(named) and len(question) - len(named) <= 1 and len(distinct) == len(named)


def parts(words: str) -> list[str]:
    """The words, then each thing that they add to their subject. All must be in the picture.

    A model that sees the cat would otherwise take it for "a cat wearing a hat".
    """
    return [words, *filter(None, _JOINT.split(words)[1:])]


def question_about(words: str) -> str:
    if is_an_action(words):
        return f"Is someone {words} in the image?"
    if _SETTING.match(words):
        return f"Is this scene {words}?"
    if is_ambience(words) or re.fullmatch(r"\w+(?:y|ed|ing)", words):
        return f"Does the image show {words}?"
    is_plural = re.search(r"(?<![sui])s$", words) and not re.match(r"an? ", words, re.I)
    return f"{'Are' if is_plural else 'Is'} there {words} in the image?"


PATCH_MODEL = "facebook/dinov2-small"
LAYERS = 9
"""The last three spread a change over the whole picture, and so tell less of where it is."""
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Patches(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        network.encoder.layer = network.encoder.layer[:LAYERS]
        self.network, self._notes = network.eval().requires_grad_(False), Notes(4)

    def unlike(self, before: Tensor, after: Tensor) -> Tensor:
        """1 less the cosine, for each patch of two pictures of one size."""
        grid = [side // self.network.config.patch_size for side in before.shape[:2]]
        return 1 - F.cosine_similarity(self._features(before), self._features(after)).view(grid)

    def _features(self, picture: Tensor) -> Tensor:
        if not (known := self._notes.of(picture)):
            pixels = ((picture - _MEAN) / _DEVIATION).movedim(-1, 0)[None].to(self.network.device)
            known["features"] = self.network(pixels).last_hidden_state[0, 1:].cpu()
        return known["features"]


TEXT_LENGTH, MOST_REMEMBERED = 64, 4096
UNRELATED = (  # noqa: SIM905
    "a piano, a banana, a sailboat, a giraffe, a staircase, a candle, a tractor, a violin, "
    "a pizza, a tent, a waterfall, a keyboard, a butterfly, a bridge, a pillow, a hammer, a train, "
    "a fish, a basket, a mirror, a cactus, a ladder, riding a horse, reading a book, "
    "wearing a crown, holding a balloon, playing tennis, eating soup, wearing an apron, "
    "pushing a cart, sleeping, dancing"
).split(", ")
"""Phrases that a picture is unlikely to show. Their scores are its baseline for absence."""
PRESENT_AT, STEEPNESS = 2.6, 2.0
"""A thing is as likely there as not at so many standard deviations above the unrelated ones.
With this steepness, it is surely there above 3.3 and surely absent below 1.9."""
LISTED_AT = 1.5
"""The same where a list of things has no absence, so that one of them is expected."""
CORNER = 0.6
"""Each corner is also looked at alone, with this share of each side, to find small things."""


class SiglipJudge(nn.Module):
    """A softmax over the similarities of the picture to each value's words.

    SigLIP reads "no umbrella" as "umbrella". So a value that is worded as an absence, or not at
    all, is never shown to it, and is chosen when no other value scores above unrelated phrases.
    """

    def __init__(
        self,
        network: Any,
        processor: Any,
        patches: Patches | None = None,
        warnings: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.warnings = warnings
        self.network, self.processor = network.eval().requires_grad_(False), processor
        self._remembered: dict[str, Tensor] = {}
        self.patches, self._notes, self._places = patches, Notes(), Notes(4)

    @torch.no_grad()
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        seen, answers = self._seen(pictures), {}
        for name, question in questions.items():
            named = named_values(question)
            if not tells_apart(question, named):
                continue
            texts = list(named.values())
            each = [self._prominence(seen, parts(text)).amin(1) for text in texts]
            best = torch.stack(each, 1).amax(1, keepdim=True)
            present = torch.ones_like(best)
            if len(named) < max(2, len(question)):
                present = torch.sigmoid(STEEPNESS * (best - PRESENT_AT))
            elif all(map(is_a_thing, texts)):
                present = torch.sigmoid(STEEPNESS * (best - LISTED_AT))
            scale = self.network.logit_scale.exp().item()
            choice = (scale * seen[:, 0] @ self._text_vectors(texts).T).softmax(1)
            answers[name] = (1 - present).repeat(1, len(question))
            answers[name][:, [value in named for value in question]] = present * choice
        return answers

    @torch.no_grad()
    def prominence(self, pictures: Tensor, texts: Sequence[str]) -> Tensor:
        """Pictures x texts: how many standard deviations each lies above the unrelated phrases."""
        return self._prominence(self._seen(pictures), texts)

    @torch.no_grad()
    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> Look:
        has_a_grid = self.network.config.model_type == "siglip"
        maps = [
            self._where(*each) for each in ((before, old), (after, new)) if each[1] and has_a_grid
        ]
        return Look(
            None if self.patches is None else self.patches.unlike(before, after),
            torch.stack(maps).amax(0) if maps else None,
        )

    def _where(self, picture: Tensor, texts: Sequence[str]) -> Tensor:
        """The prominence in each patch, which is pooled by itself as a whole picture would be."""
        if not (known := self._places.of(picture)):
            tower = self.network.vision_model
            tokens = tower(**self._inputs([picture])).last_hidden_state
            known["patches"] = _unit(tower.head(tokens[0, :, None]))
        found = self._prominence(known["patches"][:, None], texts).amax(1)
        return found.view(math.isqrt(len(found)), -1)

    def _prominence(self, seen: Tensor, texts: Sequence[str]) -> Tensor:
        deviation, mean = torch.std_mean(seen @ self._text_vectors(UNRELATED).T, 2, keepdim=True)
        return ((seen @ self._text_vectors(texts).T - mean) / deviation).amax(1)

    def _seen(self, pictures: Tensor) -> Tensor:
        """Pictures x views x features. The first view is the whole picture."""
        notes = [self._notes.of(picture) for picture in pictures]
        for picture, known in zip(pictures, notes, strict=True):
            if not known:
                known["views"] = self._picture_vectors(_views(picture))
        return torch.stack([known["views"] for known in notes])

    def _picture_vectors(self, pictures: Sequence[Tensor]) -> Tensor:
        return _unit(self.network.get_image_features(**self._inputs(pictures)))

    def _inputs(self, pictures: Sequence[Tensor]) -> Any:
        images = [Image.fromarray(to_bytes(picture)) for picture in pictures]
        inputs = self.processor(images=images, return_tensors="pt")
        return inputs.to(self.network.device, self.network.vision_model.dtype)

    def _text_vectors(self, texts: Sequence[str]) -> Tensor:
        texts = [text.lower() for text in texts]
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered.clear()
        if new := [text for text in texts if text not in self._remembered]:
            padding = {"padding": "max_length", "max_length": TEXT_LENGTH, "truncation": True}
            ids = self.processor(text=new, return_tensors="pt", **padding).input_ids
            vectors = _unit(self.network.get_text_features(ids.to(self.network.device)))
            self._remembered.update(zip(new, vectors, strict=True))
        return torch.stack([self._remembered[text] for text in texts])


def _views(picture: Tensor) -> list[Tensor]:
    high, wide = (max(1, int(CORNER * side)) for side in picture.shape[:2])
    halves = (picture[:high], picture[-high:])
    return [picture, *(corner for half in halves for corner in (half[:, :wide], half[:, -wide:]))]


def _unit(features: Any) -> Tensor:
    """transformers 4 gives the vectors themselves, and 5 an object that holds them."""
    return F.normalize(getattr(features, "pooler_output", features).float().cpu(), dim=-1)
