"""SDXL's two text encoders, outside ComfyUI."""

from typing import Any

import torch

from ...editing.diffusion import Conditioning


@torch.no_grad()
def encode_text(pipeline: Any, text: str) -> Conditioning:
    """Both encoders' last states but one, and the second's pooled vector.

    A long text is read in windows of 75 tokens, as in ComfyUI, where diffusers would cut it.
    """
    states = []
    for tokenizer, encoder in (
        (pipeline.tokenizer, pipeline.text_encoder),
        (pipeline.tokenizer_2, pipeline.text_encoder_2),
    ):
        ids = torch.tensor(_windows(tokenizer, text), device=encoder.device)
        output = encoder(ids, output_hidden_states=True)
        states.append(output.hidden_states[-2].flatten(0, 1))
    return Conditioning(torch.cat(states, -1)[None].float().cpu(), output[0][:1].float().cpu())


def _windows(tokenizer: Any, text: str) -> list[list[int]]:
    ids = tokenizer(text, add_special_tokens=False, verbose=False).input_ids
    room = tokenizer.model_max_length - 2
    parts = [ids[at : at + room] for at in range(0, max(len(ids), 1), room)]
    start, end, pad = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    return [[start, *part, end] + [pad] * (room - len(part)) for part in parts]
