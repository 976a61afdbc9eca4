"""The one import of diffusers, which is optional, and the noise schedules that it computes."""

from typing import Any

import torch

from ..errors import requires

with requires("accelerate", "diffusers", "transformers"):
    import diffusers as diffusers

SD_SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
_MIN_ALPHA = 4.9e-8  # stands for 0 in a zero-terminal-SNR schedule, so that its top is finite


def trained_sigmas(scheduler_settings: Any) -> tuple[float, ...]:
    """The sigma of each training timestep, from a diffusers scheduler's settings."""
    alphas = diffusers.DDPMScheduler.from_config(dict(scheduler_settings)).alphas_cumprod
    alphas = alphas.clamp(min=_MIN_ALPHA)
    return tuple(((1 - alphas) / alphas).sqrt().tolist())


def device_name(device: torch.device) -> str:
    """The name of a device in reports: the GPU's model, or "CPU"."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
