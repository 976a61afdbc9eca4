"""Settings with one depth for the whole picture, as in the paper, to compare the defaults with."""

from causal.editing.diffusion import BDCLS, SEARCH_EFFORTS, Settings, ThetaSearch

QUICK_SEARCH = BDCLS(search=SEARCH_EFFORTS["quick"], first_thetas="full", depth=None)
AUTHORS_METHOD = BDCLS(search=SEARCH_EFFORTS["quick"], first_thetas="gentle start", depth=None)
AUTHORS_SETTINGS = Settings(steps=38, cfg=7.5, skip=0.2, method=AUTHORS_METHOD)
"""The authors' guidance, skip and first thetas, with fewer steps and the quick search."""
PLAIN_MINIATURE_SETTINGS = Settings(steps=12, cfg=1.5, skip=0.0, method=BDCLS.ddpm_inversion())
BACKPROP_SEARCH = ThetaSearch(share=1, iterations=5, backpropagates=True)
"""The paper's update, as often as the authors' code makes its own.

That code differs: it pulls under the mixed prompt, and clamps once, at 1.2.
"""
