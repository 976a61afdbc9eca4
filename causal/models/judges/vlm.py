"""The judge that asks a vision-language model, and weighs its answers together with SigLIP's.

Yes or no from a vision-language model, read from its logits in place of generated text.
"""

import hashlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from ...errors import CausalError
from ...judging.asked import is_a_thing, is_ambience
from ...judging.judge import Look, OwnQuestion, Question
from ...pictures.tensors import to_bytes
from .remembering import Notes
from .siglip import SiglipJudge, named_values, parts, question_about, tells_apart

KINDS = ("idefics3", "smolvlm")
"""The families whose prompts are known to split into a picture and then a question."""
BATCH, MOST_TOKENS = 16, 96
_SLOT = "QUESTION"
_ANSWERS = ("yes", "no")


class Answerer(nn.Module):
    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__()
        self.network, self.processor = network.eval().requires_grad_(False), processor
        content = [{"type": "image"}, {"type": "text", "text": _SLOT}]
        prompt = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        self._opening, self._closing = prompt.split(_SLOT)
        # transformers is renaming this argument.
        takes = signature(network.model.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"
        self._spellings = [self._first_tokens(answer) for answer in _ANSWERS]
        self._last: tuple[object, Any] = None, None

    @torch.no_grad()
    def log_odds(self, picture: Tensor, questions: Sequence[str]) -> Tensor:
        """Of yes against no, for each question. The picture goes through the model once."""
        seen = self._seen(to_bytes(picture))
        batches = (questions[at : at + BATCH] for at in range(0, len(questions), BATCH))
        return torch.cat([self._answers(seen, batch) for batch in batches])

    def _seen(self, pixels: NDArray[np.uint8]) -> Any:
        """The last picture's keys and values are kept, since its questions come in rounds."""
        key = hashlib.sha256(pixels.tobytes()).digest(), pixels.shape, self.network.device
        if self._last[0] == key:
            return self._last[1]
        size = self.processor.image_processor.max_image_size
        inputs = self.processor(
            text=self._opening,
            images=[Image.fromarray(pixels)],
            images_kwargs={"do_image_splitting": False, "size": size},
            return_tensors="pt",
        ).to(self.network.device, self.network.dtype)
        self._last = key, self.network.model(**inputs, use_cache=True).past_key_values
        return self._last[1]

    def _answers(self, seen: Any, questions: Sequence[str]) -> Tensor:
        rows = [torch.tensor(self._tokens(question)) for question in questions]
        # Padding comes last, where no earlier token attends to it.
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.network.device)
        cache = deepcopy(seen)
        cache.batch_repeat_interleave(len(rows))
        hidden = self.network.model(input_ids=tokens, **{self._cache_name: cache}).last_hidden_state
        logits = self.network.lm_head(hidden[range(len(rows)), [len(row) - 1 for row in rows]])
        yes, no = (logits[:, each].float().logsumexp(1) for each in self._spellings)
        if not (yes - no).isfinite().all():
            raise CausalError("The judge gave non-finite values. Download its files again.")
        return (yes - no).cpu()

    def _tokens(self, question: str) -> list[int]:
        """The artist's words stay text, even if they spell one of the model's own marks."""
        encode = self.processor.tokenizer.encode
        plain = {"add_special_tokens": False, "split_special_tokens": True}
        ending = encode(f" Answer yes or no.{self._closing}", add_special_tokens=False)
        return [*encode(question, **plain)[:MOST_TOKENS], *ending]

    def _first_tokens(self, answer: str) -> list[int]:
        spellings = (lead + word for lead in ("", " ") for word in (answer, answer.title()))
        encode = self.processor.tokenizer.encode
        return list({encode(text, add_special_tokens=False)[0] for text in spellings})


NONE_OF_THESE = -2.0
"""The log odds of a setting or a quality that nobody listed. Every picture has some weather, so
a listed one is expected. Listed things get no such benefit."""
TRUST_IN_AMBIENCE = 0.5
"""The weights were set on objects. Whether there is darkness or sunlight is a matter of degree."""


class Weights(NamedTuple):
    """The log odds that a thing is there, from an answer's log odds and SigLIP's prominence."""

    answer: float = 0.51
    prominence: float = 0.53
    bias: float = -1.04


class AnsweringJudge(nn.Module):
    def __init__(self, answerer: Answerer, siglip: SiglipJudge, weights: Weights) -> None:
        super().__init__()
        self.answerer, self.siglip, self.weights = answerer, siglip, weights
        self._notes, self.warnings = Notes(), siglip.warnings

    @torch.no_grad()
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        askable = {name: each for name, each in questions.items() if _can_be_asked(each)}
        if not askable:
            return {}
        worded = (w for each in askable.values() for w in named_values(_unasked(each)).values())
        phrases = list(dict.fromkeys(part for words in worded for part in parts(words)))
        own = list(dict.fromkeys(q for each in askable.values() for q in _own(each).values()))
        asked = [*map(question_about, phrases), *own]
        answers = torch.stack([self._answers(picture, asked) for picture in pictures])
        odds = self.weights.answer * answers[:, : len(phrases)] + self.weights.bias
        if phrases:
            odds += self.weights.prominence * self.siglip.prominence(pictures, phrases)
        of_phrases = dict(zip(phrases, odds.T, strict=True))
        of_own = dict(zip(own, answers[:, len(phrases) :].T, strict=True))
        return {
            name: _chances(each, of_phrases, of_own, len(pictures))
            for name, each in askable.items()
        }

    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> Look:
        return self.siglip.compare(before, after, old, new)

    def _answers(self, picture: Tensor, questions: Sequence[str]) -> Tensor:
        known = self._notes.of(picture)
        if new := [each for each in dict.fromkeys(questions) if each not in known]:
            known.update(zip(new, self.answerer.log_odds(picture, new).tolist(), strict=True))
        return torch.tensor([known[each] for each in questions])


def _own(question: Question) -> Mapping[str, str]:
    return question.asked if isinstance(question, OwnQuestion) else {}


def _unasked(question: Question) -> Question:
    """The values that are judged by their words. One alone needs none: it is what is left."""
    rest = {value: words for value, words in question.items() if value not in _own(question)}
    return dict.fromkeys(rest, "") if _own(question) and len(rest) == 1 else rest


def _can_be_asked(question: Question) -> bool:
    rest = _unasked(question)
    return (bool(_own(question)) and len(rest) <= 1) or tells_apart(rest, named_values(rest))


def _chances(
    question: Question, of_phrases: Mapping[str, Tensor], of_own: Mapping[str, Tensor], count: int
) -> Tensor:
    """Each answer is about one value, and at most one value holds: so odds are shared out."""
    named = named_values(_unasked(question))
    odds = {v: torch.stack([of_phrases[p] for p in parts(w)]).amin(0) for v, w in named.items()}
    is_whole = len(odds) + len(_own(question)) < len(question)
    if is_whole:
        odds = {v: TRUST_IN_AMBIENCE * o if is_ambience(named[v]) else o for v, o in odds.items()}
    odds |= {value: of_own[asked] for value, asked in _own(question).items()}
    are_things = len(question) == 1 or (bool(named) and all(map(is_a_thing, named.values())))
    unlisted = -torch.inf if is_whole else 0.0 if are_things else NONE_OF_THESE
    columns = [odds.get(value, torch.zeros(count)) for value in question]
    return torch.stack([*columns, torch.full((count,), unlisted)], 1).softmax(1)[:, :-1]
