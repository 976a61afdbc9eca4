"""Yes or no from a vision-language model, read from its logits in place of generated text."""

import hashlib
from collections.abc import Sequence
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from ...errors import CausalError
from ...pictures.tensors import to_bytes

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
