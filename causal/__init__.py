"""Causal image editing: change a cause, let its effects follow, keep the rest."""
