"""The masks that `--within` names. Its boxes need no torch, and are read with the request."""

from argparse import Namespace

from torch import Tensor

from ..pictures.files import load_mask
from .options import mask_files


def read_masks(options: Namespace) -> dict[str, Tensor]:
    return {subject: load_mask(file)[0] for subject, file in mask_files(options).items()}
