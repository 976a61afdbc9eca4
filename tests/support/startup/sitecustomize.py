"""Runs first in the tests, and in every Python that they start."""

import gc

# With torch and its kin loaded, a full collection takes half a second.
gc.set_threshold(50_000, 20, 100)
