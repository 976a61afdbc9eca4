"""Reads GML, as networkx and DoWhy write it."""

import networkx as nx

from ...errors import CausalError
from ...text.phrasing import excerpt
from .foreign import Sketch

_PLACE = "The GML graph"


def read_gml(text: str) -> Sketch:
    try:
        graph = nx.parse_gml(text, label="id")
    except (nx.NetworkXError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise CausalError(
            f"{_PLACE} cannot be read: {excerpt(str(error), 120)}. Export it again, or write its "
            "arrows like this: weather -> umbrella"
        ) from None
    if not graph.is_directed():
        raise CausalError(f'{_PLACE} is undirected. Add "directed 1" if each source is a cause.')
    sketch = Sketch()
    for node, attributes in graph.nodes(data=True):
        sketch.places[str(node)] = _PLACE
        sketch.labels[str(node)] = str(attributes.get("label", attributes.get("name", "")))
        if str(attributes.get("observed", "yes")).lower() in ("no", "false", "0"):
            sketch.hidden.add(str(node))
    for cause, effect in graph.edges():
        sketch.join([str(cause)], "->", [str(effect)], _PLACE)
    return sketch
