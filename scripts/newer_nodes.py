"""The sockets of stock nodes that are newer than the pinned ComfyUI, as a node pack.

They do nothing. With them, the pinned editor can lay out a template that is for a later host. The
names and their order are those of that host's own template.
"""

from typing import Any


class TextEncodeQwenImage21:
    RETURN_TYPES = "CONDITIONING", "CONDITIONING", "LATENT"
    RETURN_NAMES = "positive", "negative", "latent"

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        text = "STRING", {"multiline": True}
        wires = {"clip": ("CLIP",), "images.image_1": ("IMAGE",), "vae": ("VAE",)}
        resolution = "INT", {"default": 1024, "max": 2048}
        return {
            "required": wires | {"prompt": text, "negative_prompt": text, "resolution": resolution}
        }


class QwenImage21Cache:
    RETURN_TYPES = ("MODEL",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        return {"required": {"model": ("MODEL",), "device": (["auto"],), "dtype": (["default"],)}}


NODE_CLASS_MAPPINGS = {kind.__name__: kind for kind in (TextEncodeQwenImage21, QwenImage21Cache)}
