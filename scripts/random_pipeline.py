"""A diffusers folder with SDXL's shapes and random weights, for measuring time and memory."""

from pathlib import Path

import diffusers
import torch
import transformers

from causal.models.diffusers_library import SD_SCHEDULE

from .environment import current_host


def save_full_size_pipeline(folder: Path, device: str = "cuda") -> None:
    def text(width: int, layers: int) -> transformers.CLIPTextConfig:
        return transformers.CLIPTextConfig(
            hidden_size=width,
            intermediate_size=4 * width,
            projection_dim=width,
            num_attention_heads=width // 64,
            num_hidden_layers=layers,
        )

    tokenizer = transformers.CLIPTokenizer.from_pretrained(
        current_host() / "comfy" / "sd1_tokenizer", model_max_length=77
    )
    with torch.device(device):
        unet = diffusers.UNet2DConditionModel(
            sample_size=128,
            block_out_channels=(320, 640, 1280),
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            transformer_layers_per_block=(1, 2, 10),
            attention_head_dim=(5, 10, 20),
            cross_attention_dim=2048,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=256,
            projection_class_embeddings_input_dim=2816,
        )
        vae = diffusers.AutoencoderKL(
            block_out_channels=(128, 256, 512, 512),
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            layers_per_block=2,
            sample_size=1024,
            scaling_factor=0.13025,
        )
        small = transformers.CLIPTextModel(text(768, 12))
        large = transformers.CLIPTextModelWithProjection(text(1280, 32))
    scheduler = diffusers.EulerDiscreteScheduler(**SD_SCHEDULE)
    pipeline = diffusers.StableDiffusionXLPipeline(
        vae, small, large, tokenizer, tokenizer, unet, scheduler
    )
    pipeline.to(dtype=torch.float16).save_pretrained(folder)
