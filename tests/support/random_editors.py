"""A node pack for the test server: Qwen-Image-Edit and Flux Kontext, small and random.

The networks, tokenizers and VAEs are the host's own classes. Its loaders would build them at
their full size, so this node stands where they do.
"""

from types import SimpleNamespace

import comfy.ldm.wan.vae
import comfy.ops
import comfy.sd
import comfy.supported_models as kinds
import torch
from comfy.ldm.flux.model import FluxParams
from comfy.ldm.models.autoencoder import AutoencoderKL
from comfy.text_encoders import flux, qwen_image, qwen_vl

from .random_models import VAE, random_model, randomise

WIDTH = 128
SMALL = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 1}


def small_clip(tokenizer, encoder, **configs):
    target = SimpleNamespace(params={}, tokenizer=tokenizer, clip=encoder)
    options = {f"{name}_model_config": config for name, config in configs.items()}
    return comfy.sd.CLIP(target, model_options=options | {"dtype": torch.float32})


def without_attention(vae):
    """At the templates' 1024 px it takes minutes on a CPU, and it changes no shape."""
    network = vae.first_stage_model
    for name, module in list(network.named_modules()):
        if type(module).__name__ in ("AttentionBlock", "AttnBlock"):
            network.set_submodule(name, torch.nn.Identity())
    return vae


def qwen_image_edit():
    config = {"image_model": "qwen_image", "num_layers": 1, "num_attention_heads": 1}
    config |= {"joint_attention_dim": WIDTH, "dtype": torch.float32}
    language = SMALL | {"num_hidden_layers": 1, "num_key_value_heads": 1}
    clip = small_clip(
        qwen_image.QwenImageTokenizer, qwen_image.QwenImageTEModel, qwen25_7b=language
    )
    clip.cond_stage_model.qwen25_7b.transformer.visual = qwen_vl.Qwen2VLVisionTransformer(
        64, WIDTH, 64, num_heads=2, num_layers=1, dtype=torch.float32, ops=comfy.ops.manual_cast
    )
    network = comfy.ldm.wan.vae.WanVAE(dim=4, z_dim=16, temperal_downsample=[False, True, True])
    return kinds.QwenImage, config, clip, comfy.sd.VAE(randomise(network).state_dict())


def flux_kontext():
    config = {"image_model": "flux", "in_channels": 16, "out_channels": 16, "patch_size": 2}
    config |= {"vec_in_dim": WIDTH, "context_in_dim": WIDTH, "hidden_size": 32, "mlp_ratio": 1.0}
    config |= {"num_heads": 2, "depth": 1, "depth_single_blocks": 1, "axes_dim": [4, 6, 6]}
    config |= {"theta": 10000, "qkv_bias": True, "guidance_embed": True, "dtype": torch.float32}
    config |= {"txt_ids_dims": []} if "txt_ids_dims" in FluxParams.__annotations__ else {}
    t5 = {"d_model": WIDTH, "d_ff": WIDTH, "d_kv": 64, "num_heads": 2, "num_layers": 1}
    clip_l = SMALL | {"num_hidden_layers": 2}
    clip = small_clip(flux.FluxTokenizer, flux.FluxClipModel, t5xxl=t5, clip_l=clip_l)
    shape = VAE | {"z_channels": 16, "ch": 32, "ch_mult": [1, 1, 1, 1], "num_res_blocks": 1}
    params = {"ddconfig": shape, "embed_dim": 16}
    weights = randomise(AutoencoderKL(**params)).state_dict()
    vae = comfy.sd.VAE(weights, config={"params": {"embed_dim": 16, "ddconfig": shape}})
    vae.latent_channels = 16
    return kinds.Flux, config, clip, vae


class RandomEditor:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "build", ("MODEL", "CLIP", "VAE")

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"name": (["qwen_image_edit", "flux_kontext"],)}}

    def build(self, name):
        kind, config, clip, vae = {
            "qwen_image_edit": qwen_image_edit,
            "flux_kontext": flux_kontext,
        }[name]()
        randomise(clip.cond_stage_model)
        return random_model(kind, config), clip, without_attention(vae)


NODE_CLASS_MAPPINGS = {"RandomEditor": RandomEditor}
