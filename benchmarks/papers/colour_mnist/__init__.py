"""Monteiro et al. (2023) on Colour MNIST: the data, the judge, the editors and their table."""
