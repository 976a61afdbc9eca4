"""A zero-shot judge of photographs: SigLIP for the graph's words, and DINOv2 for stray change."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ...graph.factor import is_absent
from ...judging.asked import is_a_thing
from ...judging.judge import PatchComparison, Question
from ...pictures.tensors import to_uint8
from ..pretrained import InferenceCache

DINO_MODEL = "facebook/dinov2-small"
CACHED_PICTURES = 2048
_CACHED_GRIDS = 4  # the features of a picture's patches are far larger than its one vector
_CACHED_TEXTS = 4096
_DINO_LAYERS = 9  # the last three spread a change over the picture, and so blur where it is
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])
_TEXT_TOKENS = 64
_CORNER_SHARE = 0.6  # of each side; each corner is also looked at alone, to find small things
_PRESENT_Z = 2.6  # the prominence at which a thing is as likely there as not
_LISTED_Z = 1.5  # the same in a list of things with no absence, where one is expected
_LOG_ODDS_PER_Z = 2.0  # so a thing is surely there above 3.3, and surely absent below 1.9
_UNRELATED = (  # noqa: SIM905
    "a piano, a banana, a sailboat, a giraffe, a staircase, a candle, a tractor, a violin, "
    "a pizza, a tent, a waterfall, a keyboard, a butterfly, a bridge, a pillow, a hammer, a train, "
    "a fish, a basket, a mirror, a cactus, a ladder, riding a horse, reading a book, "
    "wearing a crown, holding a balloon, playing tennis, eating soup, wearing an apron, "
    "pushing a cart, sleeping, dancing"
).split(", ")  # phrases that a picture is unlikely to show, as its baseline for absence
_NEGATION = re.compile(r"\b(?:no|not|without|none|nothing)\b|n't\b", re.I)
_EMPTINESS = re.compile(r"\b(?:empty|bare)\b", re.I)
_CONNECTIVE = re.compile(
    r" (?:wearing|holding|carrying|riding|using|eating|with|and|in|on|under) (?=an? )"
    r"| (?:wearing|holding|carrying) ",
    re.I,
)


def positive_values(question: Question) -> dict[str, str]:
    """The values whose words say what is there, with those words. The rest are absences."""

    def is_positive(value: str, words: str) -> bool:
        says_empty = _EMPTINESS.search(words) and is_absent(value, list(question), closed=True)
        return bool(words.strip()) and not (says_empty or _NEGATION.search(words))

    return {value: words.strip() for value, words in question.items() if is_positive(value, words)}


def is_decidable(question: Question) -> bool:
    """Whether words tell the values apart: they all differ, and at most one is an absence."""
    texts = [words.lower() for words in positive_values(question).values()]
    return bool(texts) and len(question) - len(texts) <= 1 and len(set(texts)) == len(texts)


def required_phrases(words: str) -> list[str]:
    """The words, and each thing that they add, lest a bare cat pass for "a cat wearing a hat"."""
    return [words, *filter(None, _CONNECTIVE.split(words)[1:])]


class PatchDistance(nn.Module):
    """Compares two pictures patch by patch with DINOv2, whose features a new light hardly moves."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        network.encoder.layer = network.encoder.layer[:_DINO_LAYERS]
        self.network, self._grids = (
            network.eval().requires_grad_(False),
            InferenceCache(_CACHED_GRIDS),
        )

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        """The cosine distance at each patch of two pictures of one size."""
        grid = [side // self.network.config.patch_size for side in before.shape[:2]]
        old, new = (self._grids.of_picture(each, self._embed) for each in (before, after))
        return 1 - F.cosine_similarity(old, new).view(grid)

    def _embed(self, picture: Tensor) -> Tensor:
        pixels = ((picture - _IMAGENET_MEAN) / _IMAGENET_STD).movedim(-1, 0)[None]
        return self.network(pixels.to(self.network.device)).last_hidden_state[0, 1:].cpu()


class SiglipJudge(nn.Module):
    """Judges by a softmax over the similarities of the picture to each value's words.

    SigLIP reads "no umbrella" as "umbrella". So a value that is worded as an absence, or not at
    all, is never shown to it, and is chosen when no other value scores above unrelated phrases.
    """

    def __init__(
        self, network: Any, processor: Any, dino: PatchDistance | None, warnings: Sequence[str]
    ) -> None:
        super().__init__()
        self.network, self.processor = network.eval().requires_grad_(False), processor
        self.dino, self.warnings = dino, warnings
        # The text tower takes 1 GiB, and its vectors are cached. So it is no submodule, and stays
        # on the CPU when the judge moves to a GPU.
        self._read_tokens = network.text_model.__call__
        del network.text_model
        self._texts, self._views = InferenceCache(_CACHED_TEXTS), InferenceCache(CACHED_PICTURES)
        self._grids = InferenceCache(_CACHED_GRIDS)

    @torch.no_grad()
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """The chances of the values of each decidable factor, as pictures x values."""
        views, answers = self._view_vectors(pictures), {}
        for name, question in questions.items():
            if not is_decidable(question):
                continue
            positive = positive_values(question)
            texts = list(positive.values())
            each = [self._z_scores(views, required_phrases(text)).amin(1) for text in texts]
            best = torch.stack(each, 1).amax(1, keepdim=True)
            present = torch.ones_like(best)
            if len(texts) < max(2, len(question)):
                present = torch.sigmoid(_LOG_ODDS_PER_Z * (best - _PRESENT_Z))
            elif all(map(is_a_thing, texts)):
                present = torch.sigmoid(_LOG_ODDS_PER_Z * (best - _LISTED_Z))
            scale = self.network.logit_scale.exp().item()
            choice = (scale * views[:, 0] @ self._text_vectors(texts).T).softmax(1)
            answers[name] = (1 - present).repeat(1, len(question))
            answers[name][:, [value in positive for value in question]] = present * choice
        return answers

    @torch.no_grad()
    def prominence(self, pictures: Tensor, texts: Sequence[str]) -> Tensor:
        """Pictures x texts: how many standard deviations each lies above the unrelated phrases."""
        return self._z_scores(self._view_vectors(pictures), texts)

    @torch.no_grad()
    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> PatchComparison:
        """Map how much each patch has changed, and how well the old or the new words fit there."""
        maps = []
        for picture, texts in ((before, old), (after, new)):
            if texts and self.network.config.model_type == "siglip":  # NaFlex has no fixed grid.
                patches = self._grids.of_picture(picture, self._embed_patches)
                scores = self._z_scores(patches[:, None], texts).amax(1)
                maps.append(scores.view(math.isqrt(len(scores)), -1))
        distance = None if self.dino is None else self.dino(before, after)
        return PatchComparison(distance, torch.stack(maps).amax(0) if maps else None)

    def _z_scores(self, views: Tensor, texts: Sequence[str]) -> Tensor:
        deviation, mean = torch.std_mean(views @ self._text_vectors(_UNRELATED).T, 2, keepdim=True)
        return ((views @ self._text_vectors(texts).T - mean) / deviation).amax(1)

    def _view_vectors(self, pictures: Tensor) -> Tensor:
        """Pictures x views x features. The views are the whole picture and then its corners."""
        return torch.stack([self._views.of_picture(each, self._embed_views) for each in pictures])

    def _text_vectors(self, texts: Sequence[str]) -> Tensor:
        lowered = [text.lower() for text in texts]
        return torch.stack(self._texts.of_texts(lowered, self._embed_texts))

    def _embed_views(self, picture: Tensor) -> Tensor:
        high, wide = (max(1, int(_CORNER_SHARE * side)) for side in picture.shape[:2])
        halves = picture[:high], picture[-high:]
        corners = [corner for half in halves for corner in (half[:, :wide], half[:, -wide:])]
        return _unit_vectors(self.network.get_image_features(**self._inputs([picture, *corners])))

    def _embed_patches(self, picture: Tensor) -> Tensor:
        """Pool each patch by itself, as a whole picture would be."""
        tower = self.network.vision_model
        tokens = tower(**self._inputs([picture])).last_hidden_state
        return _unit_vectors(tower.head(tokens[0, :, None]))

    def _embed_texts(self, texts: Sequence[str]) -> Tensor:
        padding = {"padding": "max_length", "max_length": _TEXT_TOKENS, "truncation": True}
        ids = self.processor(text=texts, return_tensors="pt", **padding).input_ids
        return _unit_vectors(self._read_tokens(ids))

    def _inputs(self, pictures: Sequence[Tensor]) -> Any:
        images = [Image.fromarray(to_uint8(picture)) for picture in pictures]
        inputs = self.processor(images=images, return_tensors="pt")
        return inputs.to(self.network.device, self.network.vision_model.dtype)


def _unit_vectors(features: Any) -> Tensor:
    """Normalise features, which transformers 4 gives as a tensor, and 5 inside an object."""
    return F.normalize(getattr(features, "pooler_output", features).float().cpu(), dim=-1)
