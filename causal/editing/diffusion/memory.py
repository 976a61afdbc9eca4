"""How many rows to denoise together, and how torch says that it was too many."""

import math

import torch
from torch import Tensor

MOST_ROWS, MOST_AREA = 64, 4 * 128 * 128
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
"""How CUDA and MPS, and the CPU on Linux and on Windows, word it in a RuntimeError."""


def batch_limit(latent: Tensor) -> int:
    """Rows past which a larger batch is no faster: for SDXL at 1024 px, 4 guided rows."""
    return max(1, min(MOST_ROWS, MOST_AREA // math.prod(latent.shape[2:])))


def torch_ran_out_of_memory(error: Exception) -> bool:
    """Only CUDA's caching allocator has an exception class for it."""
    said = isinstance(error, RuntimeError) and any(s in str(error).lower() for s in OUT_OF_MEMORY)
    return said or isinstance(error, torch.cuda.OutOfMemoryError)
