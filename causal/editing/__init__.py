"""What an editor is. `diffusion` holds ours. Nothing here knows about graphs or plans."""
