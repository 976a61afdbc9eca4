"""Causal diagrams: the graph language, other formats, wiring, and backdoor sets."""

from .backdoor import Backdoor, find_backdoor
from .dot import to_dagitty
from .facts import Facts, facts_text, read_facts
from .language import to_text
from .mermaid import to_mermaid
from .model import Factor, Graph
from .reading import read_graph
from .rules import CHANCE_WORDS, Rule
from .wiring import WiredFactor

__all__ = [
    "CHANCE_WORDS",
    "Backdoor",
    "Factor",
    "Facts",
    "Graph",
    "Rule",
    "WiredFactor",
    "facts_text",
    "find_backdoor",
    "read_facts",
    "read_graph",
    "to_dagitty",
    "to_mermaid",
    "to_text",
]
