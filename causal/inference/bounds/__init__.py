"""Bounds on the chance of a counterfactual outcome."""
