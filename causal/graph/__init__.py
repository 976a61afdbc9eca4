"""Causal graphs: factors and rules, the formats that they are written in, and backdoor sets."""

from ..errors import requires

with requires("networkx"):
    from .diagram import Backdoor, Graph, find_backdoor
    from .dot import to_dagitty
    from .factor import CHANCE_WORDS, Factor, Rule
    from .facts import Facts, facts_text, read_facts
    from .mermaid import to_mermaid
    from .reading import WiredFactor, read_graph
    from .writing import to_text
