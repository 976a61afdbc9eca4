"""The editor interface and its cache, and our own editor in `diffusion`. It knows no graphs."""
