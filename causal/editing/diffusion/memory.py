"""How many rows to denoise together, and how torch says that it was too many."""

import math

import torch
from torch import Tensor

MOST_ROWS, MOST_AREA = 64, 4 * 128 * 128
USABLE_MEMORY, MEMORY_MARGIN = 0.8, 1.5
"""The share of a device that may be planned on, and what estimates are multiplied by."""
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
"""How CUDA and MPS, and the CPU on Linux and on Windows, word it in a RuntimeError."""


def rows_that_fit(latent: Tensor, total: float, weights: float, guided_row: float) -> int:
    """From the device's total bytes, not its free ones: a batch size that varied would vary the
    rounding. Past `MOST_AREA`, which is 4 rows of SDXL at 1024 px, a larger batch is no faster."""
    fitting = (USABLE_MEMORY * total - weights) / (MEMORY_MARGIN * guided_row)
    return max(1, int(min(fitting, MOST_ROWS, MOST_AREA // math.prod(latent.shape[2:]))))


def torch_ran_out_of_memory(error: Exception) -> bool:
    """Only CUDA's caching allocator has an exception class for it."""
    said = isinstance(error, RuntimeError) and any(s in str(error).lower() for s in OUT_OF_MEMORY)
    return said or isinstance(error, torch.cuda.OutOfMemoryError)
