"""Causal diagrams: the graph language, other formats, wiring, and backdoor sets."""

from ..errors import needing

with needing("networkx"):
    from .diagram import Backdoor, Graph, find_backdoor
    from .factor import Factor
    from .facts import Facts, facts_text, read_facts
    from .formats.dot import to_dagitty
    from .formats.mermaid import to_mermaid
    from .formats.reading import WiredFactor, read_graph
    from .language.writing import to_text
    from .rules import CHANCE_WORDS, Rule
