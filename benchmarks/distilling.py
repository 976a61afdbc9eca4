"""Distilling a miniature to few steps, with its guidance built in (Luhman and Luhman 2021)."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import trange

from causal.editing.diffusion.conditioning import stack
from causal.models.diffusers_backend import DiffusersBackend, size_ids
from causal.models.model import Model

TIMESTEPS = (999, 874, 749, 624, 499, 374, 249, 124)
GUIDANCE, RATE = 2.0, 2e-4
BATCH, LEVELS_A_STEP = 8, 3


def distilled(model: Model, pictures: Tensor, captions: Sequence[str], steps: int) -> Model:
    """From any level, the student learns to jump to where the teacher's guided sampling ends.

    So it answers with one finished picture, where the teacher answers with the mean of many.
    """
    teacher = model.backend
    assert isinstance(teacher, DiffusersBackend)
    torch.manual_seed(0)
    size = size_ids(model.vae.encode(pictures[:1]))
    sigmas = [*(teacher.trained[t] for t in TIMESTEPS), 0.0]
    prompts, blank = list(map(cache(model.encode_text), captions)), model.encode_text("")

    def walk(some: Tensor) -> Tensor:
        """Levels x pictures, from the top to the clean end."""
        ends = [stack([prompts[at] for at in some]), stack([blank] * len(some))]
        clean = model.vae.encode(pictures[some])
        way = [clean + sigmas[0] * torch.randn_like(clean)]
        for sigma, cleaner in pairwise(sigmas):
            wanted, plain = teacher.denoised(way[-1].repeat(2, 1, 1, 1), sigma, ends, size).chunk(2)
            way.append(plain.lerp(wanted, GUIDANCE).clamp(-1, 1).lerp(way[-1], cleaner / sigma))
        return torch.stack(way)

    with torch.no_grad():
        ways = torch.cat([walk(some) for some in torch.arange(len(prompts)).split(16)], 1)
    student = replace(teacher, unet=copy.deepcopy(teacher.unet).requires_grad_(True))
    adam = torch.optim.AdamW(student.unet.parameters(), RATE, weight_decay=0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, RATE, total_steps=steps, pct_start=0.1)
    for _ in trange(steps, desc="Distilling", disable=None):
        adam.zero_grad()
        for at in torch.randperm(len(TIMESTEPS))[:LEVELS_A_STEP].tolist():
            some = torch.randint(len(prompts), (BATCH,))
            prompt = stack([prompts[each] for each in some])
            made = student.denoised(ways[at, some], sigmas[at], [prompt], size)
            F.huber_loss(made, ways[-1, some], delta=0.1).backward()
        torch.nn.utils.clip_grad_norm_(student.unet.parameters(), 1.0)
        adam.step()
        schedule.step()
    student.unet.requires_grad_(False)
    return replace(model, backend=student)
