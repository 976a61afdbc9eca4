"""The server's side of the diagram editor: gestures become changes to text, and text a view."""

from ..errors import needing

with needing("networkx"):
    import networkx
