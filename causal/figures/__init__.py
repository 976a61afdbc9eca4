"""Pictures of diagrams, bounds, thetas and edits, as RGB arrays."""

from ..errors import needing

with needing("matplotlib"):
    import matplotlib
