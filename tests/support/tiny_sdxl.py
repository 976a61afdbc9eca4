"""A whole diffusers SDXL pipeline with random weights, small enough to run in seconds."""

import string

import diffusers
import torch
import transformers

from causal.models.diffusers_library import SD_SCHEDULE

WIDTH, NARROWER = 32, 16  # In a checkpoint, diffusers tells the text encoders apart by width.


def save_tiny_sdxl(folder, text_layers=2):
    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *string.digits, *",.-"]
    tokens = [
        *letters,
        *(f"{letter}</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)

    def text(width):
        return transformers.CLIPTextConfig(
            vocab_size=len(tokens),
            hidden_size=width,
            intermediate_size=width,
            projection_dim=width,
            num_attention_heads=2,
            num_hidden_layers=text_layers,
            bos_token_id=len(tokens) - 2,
            eos_token_id=len(tokens) - 1,
        )

    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(WIDTH, WIDTH),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        cross_attention_dim=NARROWER + WIDTH,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=WIDTH + 6 * 8,
    )
    vae = diffusers.AutoencoderKL(
        block_out_channels=(8,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=4,
        scaling_factor=0.13025,
    )
    pipeline = diffusers.StableDiffusionXLPipeline(
        vae,
        transformers.CLIPTextModel(text(NARROWER)),
        transformers.CLIPTextModelWithProjection(text(WIDTH)),
        tokenizer,
        tokenizer,
        unet,
        diffusers.EulerDiscreteScheduler(**SD_SCHEDULE),
    )
    pipeline.save_pretrained(folder)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline
