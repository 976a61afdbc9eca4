"""Draws diagrams, plots and contact sheets as RGB arrays, with Matplotlib."""

from ..errors import requires

with requires("matplotlib"):
    import matplotlib
