"""Small models of each kind, and things to plug into them."""

import comfy.cldm.cldm
import comfy.controlnet
import comfy.model_management
import comfy.sd
import comfy.supported_models as kinds
import torch

from scripts.host_nodes import call
from scripts.random_models import UNET, random_model, randomise

WIDTH = 64
SD15_UNET = UNET | {
    "model_channels": 32,
    "channel_mult": [1, 2],
    "num_res_blocks": [1, 1],
    "transformer_depth": [0, 1],
    "transformer_depth_output": [0, 0, 1, 1],
    "transformer_depth_middle": 1,
    "context_dim": WIDTH,
    "num_heads": -1,
    "num_head_channels": 16,
    "dtype": torch.float32,
}
SDXL_UNET = SD15_UNET | {"adm_in_channels": WIDTH + 1536, "num_classes": "sequential"}
SD3_DIT = {
    "in_channels": 16,
    "depth": 2,
    "patch_size": 2,
    "adm_in_channels": WIDTH,
    "pos_embed_max_size": 16,
    "num_patches": 256,
    "input_size": None,
    "context_embedder_config": {
        "target": "torch.nn.Linear",
        "params": {"in_features": WIDTH, "out_features": 128},
    },
    "dtype": torch.float32,
}


def sdxl(*marks):
    return random_model(kinds.SDXL, SDXL_UNET, marks)


def sd3():
    model = random_model(kinds.SD3, SD3_DIT)
    model.model.diffusion_model.pos_embed.normal_(generator=torch.Generator().manual_seed(0))
    return model


MODELS = {
    "SDXL": sdxl,
    "v-prediction": lambda: sdxl("v_pred"),
    "zero terminal SNR": lambda: sdxl("v_pred", "ztsnr"),
    "distilled": lambda: call("ModelSamplingDiscrete", model=sdxl(), sampling="lcm")[0],
    "Playground": lambda: sdxl("edm_mean", "edm_std"),
    "SD 1.5": lambda: random_model(kinds.SD15, SD15_UNET),
    "flow": sd3,
}


def noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def text(seed, tokens=77, rows=1, **extras):
    pooled = noise(seed + 100, rows, WIDTH)
    return [[noise(seed, rows, tokens, WIDTH), {"pooled_output": pooled, **extras}]]


def latent_for(model, count=1, size=(8, 8)):
    return noise(7, count, model.model.latent_format.latent_channels, *size)


def lora_weights():
    name = "lora_unet_middle_block_1_transformer_blocks_0_attn2_to_v"
    return {
        f"{name}.lora_up.weight": noise(1, 64, 4),
        f"{name}.lora_down.weight": 0.2 * noise(2, 4, WIDTH),
    }


def with_lora(model):
    return comfy.sd.load_lora_for_models(model, None, lora_weights(), 1.0, 0.0)[0]


def with_controlnet(source, negative, hints, **settings):
    network = randomise(comfy.cldm.cldm.ControlNet(hint_channels=3, **SDXL_UNET), seed=1)
    network.input_hint_block[-1].weight *= 100  # Its eight SiLU layers shrink a random signal.
    device = comfy.model_management.get_torch_device()
    control = comfy.controlnet.ControlNet(network, load_device=device)
    inputs = {"positive": source, "negative": negative, "control_net": control, "image": hints}
    applied = call("ControlNetApplyAdvanced", **inputs, **settings)
    return applied[0], applied[1]


def watch_calls(model):
    """The model, and a list that gains (x, sigmas, conditioning) at every pass of its network."""
    calls, watched = [], model.clone()

    def wrapper(apply_model, args):
        calls.append((args["input"], args["timestep"], args["c"]))
        return apply_model(args["input"], args["timestep"], **args["c"])

    watched.set_model_unet_function_wrapper(wrapper)
    return watched, calls
