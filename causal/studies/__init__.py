"""Researchers' questions: what a classifier depends on, and how editors compare."""
