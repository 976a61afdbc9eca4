"""How unlike two pictures are, patch by patch, by DINOv2. A new light hardly moves its features."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .remembering import Notes

PATCH_MODEL = "facebook/dinov2-small"
LAYERS = 9
"""The last three spread a change over the whole picture, and so tell less of where it is."""
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Patches(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        network.encoder.layer = network.encoder.layer[:LAYERS]
        self.network, self._notes = network.eval().requires_grad_(False), Notes(4)

    def unlike(self, before: Tensor, after: Tensor) -> Tensor:
        """1 less the cosine, for each patch of two pictures of one size."""
        grid = [side // self.network.config.patch_size for side in before.shape[:2]]
        return 1 - F.cosine_similarity(self._features(before), self._features(after)).view(grid)

    def _features(self, picture: Tensor) -> Tensor:
        if not (known := self._notes.of(picture)):
            pixels = ((picture - _MEAN) / _DEVIATION).movedim(-1, 0)[None].to(self.network.device)
            known["features"] = self.network(pixels).last_hidden_state[0, 1:].cpu()
        return known["features"]
