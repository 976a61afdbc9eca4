"""Everything that touches ComfyUI beyond its node API."""
