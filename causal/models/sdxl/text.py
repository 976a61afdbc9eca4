"""SDXL's two text encoders outside ComfyUI, which read a prompt as they do inside it."""

import re
from collections.abc import Iterator
from typing import Any

import torch

from ...editing.diffusion import Conditioning

BRACKETS_WEIGHT = 1.1
SHORT_PART = 8
"""A part of fewer tokens than this is not split between two windows."""


@torch.no_grad()
def encode_text(pipeline: Any, text: str) -> Conditioning:
    """Both encoders' last states but one, and the second's pooled vector.

    A long text is read in windows of 75 tokens, where diffusers would cut it. A weight, as in
    `(word:1.2)`, multiplies how far its tokens' states are from the empty text's.
    """
    states = []
    for tokenizer, encoder in (
        (pipeline.tokenizer, pipeline.text_encoder),
        (pipeline.tokenizer_2, pipeline.text_encoder_2),
    ):
        ids, weights = torch.tensor(_windows(tokenizer, text)).split(1, -1)
        output = encoder(ids[..., 0].long(), output_hidden_states=True)
        read = output.hidden_states[-2]
        if (weights != 1).any():
            empty = torch.tensor(_windows(tokenizer, ""))[..., 0].long()
            read = encoder(empty, output_hidden_states=True).hidden_states[-2].lerp(read, weights)
        states.append(read.flatten(0, 1))
    return Conditioning(torch.cat(states, -1)[None], output[0][:1], windows=len(ids))


def _windows(tokenizer: Any, text: str) -> list[list[tuple[int, float]]]:
    """Each token with its weight."""
    room = tokenizer.model_max_length - 2
    windows: list[list[tuple[int, float]]] = [[]]
    for part, weight in _weighted(text, 1.0):
        plain = re.sub(r"\\([()])", r"\1", part)
        ids = tokenizer(plain, add_special_tokens=False, verbose=False).input_ids
        for at, token in enumerate(ids):
            if len(windows[-1]) + (len(ids) - at if len(ids) < SHORT_PART else 1) > room:
                windows.append([])
            windows[-1].append((token, weight))
    marks = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    start, end, pad = ((mark, 1.0) for mark in marks)
    return [[start, *tokens, end] + [pad] * (room - len(tokens)) for tokens in windows]


def _weighted(text: str, weight: float) -> Iterator[tuple[str, float]]:
    """The parts of a text between its brackets. A backslash makes a bracket plain text."""
    depth = start = 0
    for mark in re.finditer(r"(?<!\\)[()]", text):
        depth += 1 if mark[0] == "(" else -1
        if (mark[0], depth) == ("(", 1):
            yield text[start : mark.start()], weight
            start = mark.start()
        elif (mark[0], depth) == (")", 0):
            inner, start = text[start + 1 : mark.start()], mark.end()
            if stated := re.fullmatch(r"(?s)(.+):\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*", inner):
                yield from _weighted(stated[1], float(stated[2]))
            else:
                yield from _weighted(inner, weight * BRACKETS_WEIGHT)
    yield text[start:], weight
