"""A zero-shot judge of photographs: SigLIP, asked in the graph's own words."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ..choices import HUB_JUDGES
from ..errors import CausalError
from ..pictures.tensors import to_bytes
from ..soundness.judge import Question
from .pretrained import load_whole

TEXT_LENGTH, BATCH, MOST_REMEMBERED = 64, 8, 4096
NEGATION = re.compile(r"\b(no|not|without|none|nothing|empty|bare)\b|n't\b", re.IGNORECASE)
UNRELATED = (  # noqa: SIM905
    "a piano, a banana, a sailboat, a giraffe, a staircase, a candle, a tractor, a violin, "
    "a pizza, a tent, a waterfall, a keyboard, a butterfly, a bridge, a pillow, a hammer, a train, "
    "a fish, a basket, a mirror, a cactus, a ladder, riding a horse, reading a book, "
    "wearing a crown, holding a balloon, playing tennis, eating soup, wearing an apron, "
    "pushing a cart, sleeping, dancing"
).split(", ")
"""Phrases that a picture is unlikely to show. Their scores are its baseline for absence."""
PRESENT_AT, STEEPNESS = 2.8, 2.8
"""A thing is as likely there as not at so many standard deviations above the unrelated ones.
With this steepness, it is surely there above 3.3 and surely absent below 2.3."""


class SiglipJudge(nn.Module):
    """A softmax over the similarities of the picture to each value's words.

    SigLIP reads "no umbrella" as "umbrella". So a value that is worded as an absence, or not at
    all, is never shown to it, and is chosen when no other value scores above unrelated phrases.
    """

    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__()
        self.network, self.processor = network.eval().requires_grad_(False), processor
        self._remembered: dict[str, Tensor] = {}

    @torch.no_grad()
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        seen = torch.cat([self._picture_vectors(batch) for batch in pictures.split(BATCH)])
        scale = self.network.logit_scale.exp().item()

        def logits(texts: Sequence[str]) -> Tensor:
            return scale * seen @ self._text_vectors(texts).T

        answers = {}
        for name, question in questions.items():
            texts = [text.strip().lower() for text in question.values()]
            shown = [bool(text) and not NEGATION.search(text) for text in texts]
            named = [text for text, show in zip(texts, shown, strict=True) if show]
            if not named or len(texts) - len(named) > 1 or len(set(named)) < len(named):
                continue  # The words cannot tell the values apart.
            scores = logits(named)
            present = torch.ones(len(seen), 1)
            if len(named) < max(2, len(texts)):
                present = _presence(scores.amax(1, keepdim=True), logits(UNRELATED))
            answers[name] = (1 - present).repeat(1, len(texts))
            answers[name][:, shown] = present * scores.softmax(1)
        return answers

    def _picture_vectors(self, pictures: Tensor) -> Tensor:
        images = [Image.fromarray(pixels) for pixels in to_bytes(pictures)]
        inputs = self.processor(images=images, return_tensors="pt").to(self.network.device)
        return _unit(self.network.get_image_features(**inputs))

    def _text_vectors(self, texts: Sequence[str]) -> Tensor:
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered.clear()
        if new := [text for text in texts if text not in self._remembered]:
            padding = {"padding": "max_length", "max_length": TEXT_LENGTH, "truncation": True}
            ids = self.processor(text=new, return_tensors="pt", **padding).input_ids
            vectors = _unit(self.network.get_text_features(ids.to(self.network.device)))
            self._remembered.update(zip(new, vectors, strict=True))
        return torch.stack([self._remembered[text] for text in texts])


def load_siglip(name: str = HUB_JUDGES[0], folder: Path = Path("models")) -> SiglipJudge:
    """`name` is a model's folder inside `folder`, or one of `HUB_JUDGES`.

    A listed judge is downloaded only if `folder` has no copy of it.
    """
    local = folder / name.removeprefix("google/")
    if not local.is_dir() and name not in HUB_JUDGES:
        raise CausalError(
            f"There is no judge in {local}. Put a SigLIP model's folder there, or choose one of: "
            f"{', '.join(HUB_JUDGES)}."
        )
    try:
        from transformers import AutoModel, AutoProcessor
    except ImportError as error:
        raise CausalError("The judge needs a package: pip install transformers.") from error
    source = str(local) if local.is_dir() else name
    try:
        network = load_whole(AutoModel, source)
        processor = AutoProcessor.from_pretrained(source, trust_remote_code=False)
    except CausalError:
        raise
    except Exception as error:  # The loaders raise a dozen unrelated kinds.
        page = f"https://huggingface.co/{name if name in HUB_JUDGES else HUB_JUDGES[0]}"
        raise CausalError(
            f"The judge {name} could not be loaded ({type(error).__name__}). Download the .json, "
            f".model and .safetensors files from {page} into {local}. Edits and L1 scores work "
            "without a judge."
        ) from error
    if (kind := network.config.model_type) not in ("siglip", "siglip2"):
        raise CausalError(
            f"{source} holds a {kind} model. Use a SigLIP one, with its text and picture halves."
        )
    return SiglipJudge(network.float(), processor)


def _presence(score: Tensor, unrelated: Tensor) -> Tensor:
    deviation, mean = torch.std_mean(unrelated, 1, keepdim=True)
    return torch.sigmoid(STEEPNESS * ((score - mean) / deviation - PRESENT_AT))


def _unit(features: Any) -> Tensor:
    """transformers 4 gives the vectors themselves, and 5 an object that holds them."""
    return F.normalize(getattr(features, "pooler_output", features).float().cpu(), dim=-1)
