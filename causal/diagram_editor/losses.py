"""Saying what a gesture took away besides what it was aimed at."""

from collections import Counter

from ..errors import CausalError
from ..graph import facts_text
from ..text.phrasing import counted, listed
from .document import Document
from .stated import stated

WITH_LOSSES = ("delete", "unjoin", "hide", "replace_value", "numbers", "add_value")


def losses(before: Document, after: Document, kind: str) -> str:
    """A sentence, or nothing."""
    if kind not in WITH_LOSSES:
        return ""
    try:
        old, new = before.read_graph(), after.read_graph()
    except CausalError:
        return ""
    lost = []
    for box, name in (("facts", "fact"), ("change", "change")):
        was, now = stated(getattr(before, box), old), stated(getattr(after, box), new)
        lost += [f"the {name} {facts_text({n: was[n]})}" for n in was if n not in now]
    rules = [Counter({n: len(f.rules) for n, f in each.factors.items()}) for each in (old, new)]
    lost += [f"{counted(count, 'chance')} of {n}" for n, count in (rules[0] - rules[1]).items()]
    return f"That also removed {listed(lost, 6)}. Ctrl+Z undoes it." if lost else ""
