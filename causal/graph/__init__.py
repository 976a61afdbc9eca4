"""Causal diagrams: the graph language, other formats, wiring, and backdoor sets."""

from ..text.packages import needing

with needing("networkx"):
    from .backdoor import Backdoor, find_backdoor
    from .diagram import Graph
    from .factor import Factor
    from .facts import Facts, facts_text, read_facts
    from .formats.dagitty import to_dagitty
    from .formats.language.writing import to_text
    from .formats.mermaid import to_mermaid
    from .formats.reading import read_graph
    from .formats.wiring import WiredFactor
    from .rules import CHANCE_WORDS, Rule
