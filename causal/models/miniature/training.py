"""The training loops of a miniature's UNet and text encoder, and of its judge."""

import copy
import random
from collections.abc import Callable, Collection, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...pictures.tensors import to_pixels
from ..diffusers_library import SD_SCHEDULE, trained_sigmas
from .judge import MiniJudge, Phrases
from .loading import miniature_unet
from .networks import FILLERS, TOKENS, BlockVAE, Numbers, TextEncoder, classifier, words

UNCAPTIONED = 0.1
"""The share of pictures that are trained on with no words, for guidance."""
SIZE_IDS = (128.0, 128.0, 0.0, 0.0, 128.0, 128.0)
"""What ComfyUI passes for a 16 x 16 latent."""
WARM_UP = 200


def scattered(parts: Sequence[str]) -> str:
    """A caption in random order, with fillers between its parts where there is room."""
    parts = random.sample(parts, len(parts))
    leads = (random.sample(FILLERS, random.choice((0, 0, 1, 2))) for _ in parts)
    caption = ", ".join(" ".join([*lead, part]) for lead, part in zip(leads, parts, strict=True))
    return caption if len(words(caption)) <= TOKENS - 2 else ", ".join(parts)


class Painter:
    """A text encoder and a UNet in training, with a running average of their weights."""

    def __init__(self, text: TextEncoder, steps: int, device: str) -> None:
        self._text, self._unet = text.to(device), miniature_unet().to(device)
        self._weights = [*text.parameters(), *self._unet.parameters()]
        self._average = [weight.detach().clone() for weight in self._weights]
        self._sigmas = torch.tensor(trained_sigmas(SD_SCHEDULE), device=device)
        self._adam = torch.optim.AdamW(self._weights, 1.5e-3, (0.9, 0.99), weight_decay=0)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._adam, lambda step: min(1, (step + 1) / WARM_UP) * (1.02 - step / steps)
        )
        self._steps, self._done, self._device = steps, 0, device

    def learn(self, pictures: Tensor, tokens: Tensor) -> float:
        """One step on a batch. Returns its loss."""
        device, count = self._device, len(pictures)
        clean = BlockVAE().encode(to_pixels(pictures)).to(device)
        timestep = torch.randint(len(self._sigmas), (count,), device=device)
        sigma, noise = self._sigmas[timestep].view(-1, 1, 1, 1), torch.randn_like(clean)
        shrink = (1 + sigma**2).rsqrt()
        in_bf16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16, enabled=in_bf16):
            context, pooled = self._text(tokens.to(device))
            sizes = torch.tensor([SIZE_IDS] * count, device=device)
            added = {"text_embeds": pooled, "time_ids": sizes}
            noisy = shrink * (clean + sigma * noise)
            v = self._unet(noisy, timestep, context, added_cond_kwargs=added).sample
        loss = F.mse_loss(v.float(), shrink * (noise - sigma * clean))
        self._adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._adam.step()
        self._schedule.step()
        self._done += 1
        share = max(0.002, 16 / self._steps, 1 / self._done)
        for mean, weight in zip(self._average, self._weights, strict=True):
            mean.lerp_(weight.detach(), min(share, 1))
        return loss.item()

    def averaged(self) -> tuple[TextEncoder, dict[str, Tensor]]:
        """Copies of the text encoder and the UNet's weights, averaged over the last steps."""
        text, unet = (copy.deepcopy(each).cpu() for each in (self._text, self._unet))
        weights = [*text.parameters(), *unet.parameters()]
        for mean, weight in zip(self._average, weights, strict=True):
            weight.data = mean.cpu().clone()
        return text.eval().requires_grad_(False), unet.state_dict()


def fit_judge(
    phrases: Phrases,
    numbers: Numbers,
    examples: Callable[[], tuple[Tensor, Tensor]],
    steps: Collection[object],
    device: str,
) -> MiniJudge:
    """`examples` gives pictures and their labels: each class's index, and then each number on a
    scale of -1 to 1. A label that is not known is NaN."""
    sizes = [*map(len, phrases.values()), *[1] * len(numbers)]
    network = classifier(sum(sizes)).to(device)
    adam = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 3e-3, total_steps=len(steps))
    for _ in steps:
        pictures, labels = examples()
        pictures = pictures.movedim(-1, 1)
        noise = 0.12 * torch.rand(len(pictures), 1, 1, 1) * torch.randn_like(pictures)
        heads = network((pictures + noise).clamp(0, 1).to(device)).split(sizes, 1)
        losses = map(_loss, heads, labels.T.to(device))
        adam.zero_grad()
        torch.stack(list(losses)).sum().backward()
        adam.step()
        schedule.step()
    return MiniJudge(network.cpu().eval().requires_grad_(False), phrases, numbers)


def _loss(head: Tensor, labels: Tensor) -> Tensor:
    known = ~labels.isnan()
    if head.shape[1] == 1:
        return (head[known, 0] - labels[known]).abs().sum() / len(labels)
    return F.cross_entropy(head[known], labels[known].long(), reduction="sum") / len(labels)
