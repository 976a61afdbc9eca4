"""The LPIPS distance (Zhang et al. 2018): the lpips package, on a VGG-16 from safetensors."""

import warnings
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from ..errors import CausalError, requires
from ..pictures.masks import masked_mean
from .downloads import WEIGHTS, DownloadFailed, downloaded

BACKBONE = "timm/vgg16.tv_in1k"  # torchvision's weights, which lpips would fetch as a pickle
_MIN_SIDE = 16  # in pixels


class LPIPS(nn.Module):
    """A perceptual `Distance`. Its backbone is downloaded unless `folder` has a copy."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        with requires("lpips"):
            import lpips
        path = backbone_file(folder)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # It uses torchvision's old arguments.
            self.metric = lpips.LPIPS(net="vgg", pnet_rand=True, spatial=True, verbose=False)
        try:
            with safe_open(path, "pt") as file:
                # The package splits VGG's layers into slices, but keeps their numbers.
                names = {k: "features." + k.split(".", 1)[1] for k in self.metric.net.state_dict()}
                self.metric.net.load_state_dict({k: file.get_tensor(v) for k, v in names.items()})
        except (SafetensorError, RuntimeError) as error:
            raise CausalError(f"{path} is not {BACKBONE}. Delete it and run again.") from error
        self.requires_grad_(False)

    def forward(self, a: Tensor, b: Tensor, mask: Tensor | None = None) -> Tensor:
        """The mean distance of each pair of pictures, within any mask."""
        if min(a.shape[1:3]) < _MIN_SIDE:
            raise CausalError(f"LPIPS needs pictures of {_MIN_SIDE} px or more. Use L1.")
        device = next(self.parameters()).device
        maps = [  # Pair by pair: at a megapixel, one takes about 3 GB.
            self.metric(x[None].to(device), y[None].to(device), normalize=True)[:, 0].cpu()
            for x, y in zip(a.movedim(-1, 1), b.movedim(-1, 1), strict=True)
        ]
        return masked_mean(torch.cat(maps), mask)


def local_backbone(folder: Path) -> Path:
    """Where a copy of the backbone's weights belongs in a models folder."""
    return folder / BACKBONE.split("/")[1] / WEIGHTS


def backbone_file(folder: Path) -> Path:
    """The backbone's weights: the local copy, or else the hub's."""
    if (local := local_backbone(folder)).is_file():
        return local
    try:
        return downloaded(BACKBONE) / WEIGHTS
    except DownloadFailed as error:
        raise CausalError(
            f"LPIPS's weights could not be downloaded ({error}). Get {WEIGHTS} from "
            f"https://huggingface.co/{BACKBONE} and save it as {local}, or use L1, "
            "which needs no download."
        ) from error
