"""The judge that asks a vision-language model yes or no, and weighs its answers with SigLIP's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from ...errors import CausalError
from ...judging.asked import is_a_thing, is_ambience, is_an_action
from ...judging.judge import OwnQuestion, PatchComparison, Question
from ...pictures.places import Rect
from ...pictures.tensors import to_uint8
from ..detector import find_subject
from ..pretrained import InferenceCache, NotLoaded
from .siglip import CACHED_PICTURES, SiglipJudge, is_decidable, positive_values, required_phrases

_BATCH_QUESTIONS = 16
_MAX_QUESTION_TOKENS = 96
_MAX_CAPTION_TOKENS = 32
_CAPTION_REQUEST = "Describe this image in one short sentence."
_CACHED_ANSWERS = 1024  # for each picture
_UNLISTED_LOG_ODDS = -2.0  # of a setting or quality that is not listed, as any picture has one
_AMBIENCE_WEIGHT = 0.5  # calibration was on objects, and darkness or sunlight comes in degrees
_SETTING = re.compile(r"(?:at|during|by|on|in|under|near|inside|outside|indoors|outdoors)\b", re.I)


class Calibration(NamedTuple):
    """A logistic regression of a thing's presence on the model's log odds and SigLIP's score."""

    answer: float = 0.51
    prominence: float = 0.53
    bias: float = -1.04


class YesNoModel(nn.Module):
    """Reads yes or no from a vision-language model's logits, in place of generating text."""

    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__()
        self.network, self.processor = network.eval().requires_grad_(False), processor
        content = [{"type": "image"}, {"type": "text", "text": "QUESTION"}]
        chat = [{"role": "user", "content": content}]
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
        self._opening, self._closing = prompt.split("QUESTION")
        arguments = signature(network.model.forward).parameters  # transformers is renaming one.
        self._kv_argument = "cache" if "cache" in arguments else "past_key_values"
        self._answer_tokens = [self._first_tokens(answer) for answer in ("yes", "no")]
        self._kv_caches = InferenceCache(1)  # A picture's questions come in rounds.

    @torch.no_grad()
    def log_odds(self, picture: Tensor, questions: Sequence[str]) -> list[float]:
        """The log odds of yes against no, for each question. The picture is encoded once."""
        kv_cache = self._kv_caches.of_picture(picture, self._encode, self.network.device)
        starts = range(0, len(questions), _BATCH_QUESTIONS)
        batches = (questions[at : at + _BATCH_QUESTIONS] for at in starts)
        return torch.cat([self._answer(deepcopy(kv_cache), each) for each in batches]).tolist()

    @torch.no_grad()
    def write(self, picture: Tensor, request: str) -> str:
        """The first sentence of the likeliest reply, taken token by token."""
        kv_cache = deepcopy(self._kv_caches.of_picture(picture, self._encode, self.network.device))
        tokenizer, reply = self.processor.tokenizer, list[int]()
        new = tokenizer.encode(request + self._closing, add_special_tokens=False)
        while len(reply) < _MAX_CAPTION_TOKENS and "." not in tokenizer.decode(reply):
            tokens = torch.tensor([new], device=self.network.device)
            output = self.network.model(input_ids=tokens, **{self._kv_argument: kv_cache})
            new = [int(self.network.lm_head(output.last_hidden_state[0, -1]).argmax())]
            if new[0] in tokenizer.all_special_ids:
                break
            reply += new
        return str(tokenizer.decode(reply)).strip()

    def _encode(self, picture: Tensor) -> Any:
        size = self.processor.image_processor.max_image_size
        inputs = self.processor(
            text=self._opening,
            images=[Image.fromarray(to_uint8(picture))],
            images_kwargs={"do_image_splitting": False, "size": size},
            return_tensors="pt",
        ).to(self.network.device, self.network.dtype)
        return self.network.model(**inputs, use_cache=True).past_key_values

    def _answer(self, kv_cache: Any, questions: Sequence[str]) -> Tensor:
        rows = [torch.tensor(self._tokens(question)) for question in questions]
        # Padding comes last, where no earlier token attends to it.
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.network.device)
        kv_cache.batch_repeat_interleave(len(rows))
        output = self.network.model(input_ids=tokens, **{self._kv_argument: kv_cache})
        last = output.last_hidden_state[range(len(rows)), [len(row) - 1 for row in rows]]
        logits = self.network.lm_head(last)
        yes, no = (logits[:, each].float().logsumexp(1) for each in self._answer_tokens)
        if not (yes - no).isfinite().all():
            raise CausalError("The judge gave non-finite values. Download its files again.")
        return (yes - no).cpu()

    def _tokens(self, question: str) -> list[int]:
        """The artist's words stay text, even if they spell one of the model's special tokens."""
        encode = partial(self.processor.tokenizer.encode, add_special_tokens=False)
        tokens = encode(question, split_special_tokens=True)[:_MAX_QUESTION_TOKENS]
        return tokens + encode(f" Answer yes or no.{self._closing}")

    def _first_tokens(self, answer: str) -> list[int]:
        spellings = (lead + word for lead in ("", " ") for word in (answer, answer.title()))
        encode = self.processor.tokenizer.encode
        return list({encode(text, add_special_tokens=False)[0] for text in spellings})


class AnsweringJudge(nn.Module):
    """Asks about each value's words, or asks the artist's own question where there is one."""

    def __init__(
        self,
        vlm: YesNoModel,
        siglip: SiglipJudge,
        calibration: Calibration,
        folders: Sequence[Path],
    ) -> None:
        super().__init__()
        self._folders = folders  # where the detector's weights may be
        self.vlm, self.siglip, self.calibration = vlm, siglip, calibration
        self._answers, self.warnings = InferenceCache(CACHED_PICTURES), siglip.warnings
        self._captions = InferenceCache(CACHED_PICTURES)

    @torch.no_grad()
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """The chances of the values of each factor that it can ask about, as pictures x values."""
        askable = dict(_askable(questions))
        if not askable:
            return {}
        texts = (text for each in askable.values() for text in each.worded.values())
        phrases = list(dict.fromkeys(part for text in texts for part in required_phrases(text)))
        own = list(dict.fromkeys(text for each in askable.values() for text in each.own.values()))
        asked = [*map(question_about, phrases), *own]
        answers = torch.tensor([self._log_odds(picture, asked) for picture in pictures])
        odds = self.calibration.answer * answers[:, : len(phrases)] + self.calibration.bias
        if phrases:
            odds += self.calibration.prominence * self.siglip.prominence(pictures, phrases)
        of_phrases = dict(zip(phrases, odds.T, strict=True))
        of_own = dict(zip(own, answers[:, len(phrases) :].T, strict=True))
        return {name: each.chances(of_phrases, of_own) for name, each in askable.items()}

    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> PatchComparison:
        """Compare two pictures as `SiglipJudge.compare` does."""
        return self.siglip.compare(before, after, old, new)

    def caption(self, picture: Tensor) -> str:
        """One short sentence on what the picture shows."""
        return self._captions.of_picture(picture, partial(self.vlm.write, request=_CAPTION_REQUEST))

    def locate(self, picture: Tensor, words: str) -> Sequence[Rect]:
        """The detector's boxes. If it cannot be loaded there are none, and words alone decide."""
        try:
            return find_subject(picture, words, self._folders)
        except NotLoaded:
            return ()

    def _log_odds(self, picture: Tensor, questions: Sequence[str]) -> list[float]:
        answers = self._answers.of_picture(picture, lambda _: InferenceCache(_CACHED_ANSWERS))
        return answers.of_texts(questions, partial(self.vlm.log_odds, picture))


def question_about(words: str) -> str:
    """Turn a value's words into a positive yes-or-no question. Small models fail on negations."""
    if is_an_action(words):
        return f"Is someone {words} in the image?"
    if _SETTING.match(words):
        return f"Is this scene {words}?"
    if is_ambience(words) or re.fullmatch(r"\w+(?:y|ed|ing)", words):
        return f"Does the image show {words}?"
    is_plural = re.search(r"(?<![sui])s$", words) and not re.match(r"an? ", words, re.I)
    return f"{'Are' if is_plural else 'Is'} there {words} in the image?"


class _Factor(NamedTuple):
    """How each of a factor's values is asked about. At most one is in neither mapping."""

    values: list[str]
    worded: Mapping[str, str]  # by its words
    own: Mapping[str, str]  # by the artist's question

    def chances(self, of_phrases: Mapping[str, Tensor], of_own: Mapping[str, Tensor]) -> Tensor:
        """Each answer is about one value, and at most one holds, so a softmax shares them out."""
        has_absence = len(self.worded) + len(self.own) < len(self.values)
        odds = {value: of_own[question] for value, question in self.own.items()}
        for value, words in self.worded.items():
            least = torch.stack([of_phrases[each] for each in required_phrases(words)]).amin(0)
            odds[value] = _AMBIENCE_WEIGHT * least if has_absence and is_ambience(words) else least
        are_things = self.worded and all(map(is_a_thing, self.worded.values()))
        unlisted = 0.0 if are_things or len(self.values) == 1 else _UNLISTED_LOG_ODDS
        zero = torch.zeros_like(next(iter(odds.values())))
        columns = [odds.get(value, zero) for value in self.values]
        columns.append(zero + (-torch.inf if has_absence else unlisted))
        return torch.stack(columns, 1).softmax(1)[:, :-1]


def _askable(questions: Mapping[str, Question]) -> Iterator[tuple[str, _Factor]]:
    for name, question in questions.items():
        own = question.asked if isinstance(question, OwnQuestion) else {}
        rest = {value: words for value, words in question.items() if value not in own}
        if own and len(rest) <= 1:  # One value alone needs no words: it is what is left.
            yield name, _Factor(list(question), {}, own)
        elif is_decidable(rest):
            yield name, _Factor(list(question), positive_values(rest), own)
