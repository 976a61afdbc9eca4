"""A VGG-16 with random weights, saved where and as LPIPS looks for the trained one."""

import torch
import torchvision
from safetensors.torch import save_file


def save_random_backbone(folder):
    torch.manual_seed(0)
    weights = torchvision.models.vgg16().features.state_dict(prefix="features.")
    (folder / "vgg16.tv_in1k").mkdir(parents=True)
    save_file(weights, folder / "vgg16.tv_in1k" / "model.safetensors")
