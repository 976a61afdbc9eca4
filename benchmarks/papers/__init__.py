"""Replications of the papers' experiments."""
