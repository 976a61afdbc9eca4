"""Tools for researchers: audits of classifiers, comparisons of editors, surveys and training."""
