"""SDXL outside ComfyUI."""
