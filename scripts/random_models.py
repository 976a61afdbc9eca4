"""ComfyUI's own model classes with random weights, for tests and benchmarks of the plumbing.

They say nothing about picture quality. Import this after `load_host`.
"""

from pathlib import Path
from typing import Any

import comfy.cldm.cldm
import comfy.model_management
import comfy.model_patcher
import comfy.sdxl_clip
import comfy.supported_models
import torch
from comfy.ldm.models.autoencoder import AutoencoderKL
from safetensors.torch import save_file

UNET = {
    "image_size": 32,
    "in_channels": 4,
    "out_channels": 4,
    "use_spatial_transformer": True,
    "use_linear_in_transformer": True,
    "legacy": False,
    "use_temporal_attention": False,
}
SDXL_UNET = UNET | {
    "model_channels": 320,
    "channel_mult": [1, 2, 4],
    "num_res_blocks": [2, 2, 2],
    "transformer_depth": [0, 0, 2, 2, 10, 10],
    "transformer_depth_output": [0, 0, 0, 2, 2, 2, 10, 10, 10],
    "transformer_depth_middle": 10,
    "context_dim": 2048,
    "adm_in_channels": 2816,
    "num_classes": "sequential",
}
SMALLEST_SDXL_UNET = SDXL_UNET | {
    "channel_mult": [1, 1, 1],
    "num_res_blocks": [1, 1, 1],
    "transformer_depth": [0, 2, 5],
    "transformer_depth_output": [0] * 6,
    "transformer_depth_middle": 1,
}
"""A shrunken KOALA, which the stock loader takes for SDXL: it ignores width multipliers."""
VAE = {
    "double_z": True,
    "z_channels": 4,
    "resolution": 256,
    "in_channels": 3,
    "out_ch": 3,
    "ch": 128,
    "ch_mult": [1, 2, 4, 4],
    "num_res_blocks": 2,
    "attn_resolutions": [],
    "dropout": 0.0,
}


def randomise(network: torch.nn.Module, seed: int = 0) -> Any:
    """The host skips initialisation. This keeps activations near unit size."""
    generator = torch.Generator().manual_seed(seed)
    _allocate(network)
    for name, weight in network.requires_grad_(False).named_parameters():
        if weight.ndim > 1:
            weight.copy_(torch.randn(weight.shape, generator=generator) / weight[0].numel() ** 0.5)
        else:
            weight.fill_(name.endswith("weight"))
    return network


def _allocate(network: torch.nn.Module) -> None:
    """With dynamic VRAM, the host's linear layers have no weights until some are loaded."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear) and layer.weight is None:
            shapes = {
                "weight": (layer.out_features, layer.in_features),
                "bias": (layer.out_features,),
            }
            if not layer.comfy_need_lazy_init_bias:
                del shapes["bias"]
            dtype = layer.weight_comfy_model_dtype
            layer.load_state_dict(
                {k: torch.empty(shape, dtype=dtype) for k, shape in shapes.items()}
            )


def random_model(kind: Any, config: dict[str, Any], marks: tuple[str, ...] = ()) -> Any:
    """A MODEL of one of `comfy.supported_models`. `marks` are checkpoint keys like "v_pred"."""
    settings = kind(config)
    settings.unet_config.update(config)  # Ours win over the kind's head sizes.
    model = randomise(settings.get_model(dict.fromkeys(marks)))
    manager = comfy.model_management
    return comfy.model_patcher.ModelPatcher(
        model, manager.get_torch_device(), manager.unet_offload_device()
    )


def save_sdxl_checkpoint(path: Path) -> None:
    """A whole SDXL checkpoint of 130 MB."""
    _save(_checkpoint_shapes(_smallest_sdxl()), path)


def save_full_size_sdxl(path: Path) -> None:
    """A .safetensors checkpoint with the shapes of SDXL's own, which takes 7 GB."""
    config = comfy.supported_models.SDXL(SDXL_UNET | {"dtype": torch.float16})
    device = comfy.model_management.get_torch_device()
    weights = {
        name: (torch.randn(shape, device=device) / shape[1:].numel() ** 0.5).half().cpu()
        if len(shape) > 1
        else torch.full(shape, float(name.endswith("weight")), dtype=torch.float16)
        for name, shape in _checkpoint_shapes(config).items()
        if not name.endswith("position_ids")
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(weights, path)


def save_sdxl_controlnet(path: Path) -> None:
    """One that fits that checkpoint."""
    config = {k: v for k, v in _smallest_sdxl().unet_config.items() if k != "out_channels"}
    network = comfy.cldm.cldm.ControlNet(hint_channels=3, device="meta", **config)
    _save({name: weight.shape for name, weight in network.state_dict().items()}, path)


def save_sdxl_lora(path: Path) -> None:
    """One that changes that checkpoint's last layer."""
    shapes = {"lora_up": (4, 4, 1, 1), "lora_down": (4, 320, 3, 3)}
    _save({f"lora_unet_out_2.{k}.weight": torch.Size(v) for k, v in shapes.items()}, path)


def _checkpoint_shapes(config: Any) -> dict[str, torch.Size]:
    text = comfy.sdxl_clip.SDXLClipModel(device="meta", dtype=torch.float16)
    parts = {
        "model.diffusion_model.": config.get_model({}, device="meta").diffusion_model.state_dict(),
        "first_stage_model.": AutoencoderKL(ddconfig=VAE, embed_dim=4).state_dict(),
        "": config.process_clip_state_dict_for_saving(text.state_dict()),
    }
    return {prefix + k: v.shape for prefix, part in parts.items() for k, v in part.items()}


def _smallest_sdxl() -> Any:
    return comfy.supported_models.KOALA_700M(SMALLEST_SDXL_UNET | {"dtype": torch.float16})


def _save(shapes: dict[str, torch.Size], path: Path) -> None:
    """Every matrix is a view of one random buffer, which keeps the file small."""
    path.parent.mkdir(parents=True, exist_ok=True)
    generator = torch.Generator().manual_seed(0)
    size = max(shape.numel() for shape in shapes.values())
    buffer = (0.02 * torch.randn(size, generator=generator)).half()
    weights = {
        name: buffer[: shape.numel()].view(shape)
        if len(shape) > 1
        else torch.full(shape, float(name.endswith("weight")), dtype=torch.float16)
        for name, shape in shapes.items()
        if not name.endswith("position_ids")
    }
    torch.save(weights, path)
