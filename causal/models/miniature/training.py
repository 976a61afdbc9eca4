"""The training loops of a miniature's UNet and text encoder, and of its judge."""

import copy
import random
from collections.abc import Callable, Collection, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..diffusers_backend import size_ids
from ..diffusers_library import SD_SCHEDULE, diffusers, trained_sigmas
from . import networks
from .files import unet_settings
from .networks import FILLERS, TOKENS, LatentSpace, MiniJudge, Numbers, Phrases, TextEncoder

UNCAPTIONED = 0.1  # the share of pictures that are trained on with no words, for guidance
_LEARNING_RATE = 1.5e-3
_WARM_UP_STEPS = 200
_TIME_POWER = 0.7  # favours the noisiest levels, which decide the layout in a VAE's latent


def scattered(parts: Sequence[str]) -> str:
    """Join a caption's parts in random order, with fillers between them where there is room."""
    parts = random.sample(parts, len(parts))
    leads = (random.sample(FILLERS, random.choice((0, 0, 1, 2))) for _ in parts)
    caption = ", ".join(" ".join([*lead, part]) for lead, part in zip(leads, parts, strict=True))
    return caption if len(networks.words(caption)) <= TOKENS - 2 else ", ".join(parts)


class Painter:
    """Trains a text encoder and a UNet to predict v, and keeps a running average of the weights."""

    def __init__(self, text: TextEncoder, space: LatentSpace, steps: int, device: str) -> None:
        self._text = text.to(device)
        self._unet = diffusers.UNet2DConditionModel(**unet_settings(space)).to(device)
        self._weights = [*text.parameters(), *self._unet.parameters()]
        self._average = [weight.detach().clone() for weight in self._weights]
        self._sigmas = torch.tensor(trained_sigmas(SD_SCHEDULE), device=device)
        self._adam = torch.optim.AdamW(self._weights, betas=(0.9, 0.99), weight_decay=0, fused=True)
        self._space, self._steps, self._device = space, steps, device
        self.done = 0  # steps taken

    def learn(self, latent: Tensor, tokens: Tensor) -> Tensor:
        """Take one step on a batch of latents in the VAE's scale, and return its loss."""
        device, count = self._device, len(latent)
        clean = latent.to(device).float() * self._space.scale
        time = torch.rand(count, device=device) ** (_TIME_POWER if self._space.vae else 1)
        timestep = (time * len(self._sigmas)).long().clamp(max=len(self._sigmas) - 1)
        sigma, noise = self._sigmas[timestep].view(-1, 1, 1, 1), torch.randn_like(clean)
        c_in = (1 + sigma**2).rsqrt()
        in_bf16 = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16, enabled=in_bf16):
            context, pooled = self._text(tokens.to(device))
            added = {"text_embeds": pooled, "time_ids": size_ids(clean)}
            noisy = c_in * (clean + sigma * noise)
            v = self._unet(noisy, timestep, context, added_cond_kwargs=added).sample
        loss = F.mse_loss(v.float(), c_in * (noise - sigma * clean))
        self._adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, 1.0)
        decay = min(1, (self.done + 1) / _WARM_UP_STEPS) * (1.02 - self.done / self._steps)
        self._adam.param_groups[0]["lr"] = _LEARNING_RATE * decay
        self._adam.step()
        self.done += 1
        share = min(1, max(0.002, 16 / self._steps, 1 / self.done))
        with torch.no_grad():
            torch._foreach_lerp_(self._average, [*self._weights], share)
        return loss.detach()

    def checkpoint(self) -> dict[str, Tensor]:
        """The state that `restore` needs to go on as if training had never stopped."""
        saved = {"done": torch.tensor(self.done)}
        for at, (weight, mean) in enumerate(zip(self._weights, self._average, strict=True)):
            parts = {"weight": weight.detach(), "average": mean, **self._adam.state[weight]}
            saved |= {f"{at}.{name}": part.cpu().contiguous() for name, part in parts.items()}
        return saved

    @torch.no_grad()
    def restore(self, saved: Mapping[str, Tensor]) -> None:
        """Resume from a checkpoint."""
        self.done = int(saved["done"])
        for at, (weight, mean) in enumerate(zip(self._weights, self._average, strict=True)):
            weight.copy_(saved[f"{at}.weight"])
            mean.copy_(saved[f"{at}.average"])
            moments = {name: saved[f"{at}.{name}"] for name in ("step", "exp_avg", "exp_avg_sq")}
            self._adam.state[weight] = {k: v.to(self._device) for k, v in moments.items()}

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
    side: int = LatentSpace.side,
) -> MiniJudge:
    """Train a judge on batches of pictures and labels from `examples`.

    The labels are each head's class, and then each number from -1 to 1. An unknown one is NaN.
    """
    sizes = [*map(len, phrases.values()), *[1] * len(numbers)]
    network = networks.classifier(sum(sizes), side).to(device)
    adam = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 3e-3, total_steps=len(steps))
    for _ in steps:
        pictures, labels = examples()
        pictures = pictures.to(device).movedim(-1, 1)
        noise = 0.12 * torch.rand_like(pictures[:, :1, :1, :1]) * torch.randn_like(pictures)
        heads = network((pictures + noise).clamp(0, 1)).split(sizes, 1)
        losses = map(_loss, heads, labels.T.to(device))
        adam.zero_grad()
        torch.stack(list(losses)).sum().backward()
        adam.step()
        schedule.step()
    network.cpu().eval().requires_grad_(False)
    return MiniJudge(network, phrases, numbers, networks.judge_side(side))


def _loss(head: Tensor, labels: Tensor) -> Tensor:
    known = ~labels.isnan()
    if head.shape[1] == 1:
        return (head[known, 0] - labels[known]).abs().sum() / len(labels)
    return F.cross_entropy(head[known], labels[known].long(), reduction="sum") / len(labels)
