"""Pictures of diagrams, bounds, thetas and edits, as RGB arrays."""

from ..text.packages import needing

with needing("matplotlib"):
    import matplotlib
