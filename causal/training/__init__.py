"""Training a miniature model and its judge on labelled pictures."""
