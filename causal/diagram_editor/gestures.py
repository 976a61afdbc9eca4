"""Applies a gesture to a document. A gesture is a JSON object of texts: its kind, factor and so on.

Those that bring a whole graph (a sentence, a ready-made scene or a paste) are handled here, and
those that change a part of one in `graph_edits`.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import CausalError, check_choice
from ..graph import Graph, facts_text, read_graph
from ..graph.facts import parse_pairs
from ..graph.reading import to_graph_language
from ..planning.catalogue import (
    DEFAULT_SCENE_TEXT,
    EXAMPLES,
    Catalogue,
    Scene,
    builtin_catalogue,
    scene_of,
)
from ..planning.chat import read_reply
from ..planning.sentences.drafting import SENTENCE_HEADER, draft_scene
from ..planning.sentences.matching import SentenceMatcher
from ..text.boxes import rename_places
from ..text.phrasing import fold, join_and, pluralize, tidy
from .document import Document, parse_values, rewrite_values, text_field
from .graph_edits import EDIT_KINDS, GraphEdit

_DOCUMENT_KINDS = ("say", "scene", "paste", "clear", "go_on")
_LOSSY_KINDS = ("delete", "unjoin", "hide", "replace_value", "numbers", "add_value")


class Library(NamedTuple):
    """Lazy access to the library, since it may have to read files or load a text model."""

    catalogue: Callable[[], Catalogue]
    draft: Callable[[str], Scene]


BUILTIN_LIBRARY = Library(
    builtin_catalogue, lambda text: draft_scene(text, SentenceMatcher(builtin_catalogue(), None))
)


def apply_gesture(document: Document, gesture: Any, library: Library = BUILTIN_LIBRARY) -> Document:
    """Return the document after a gesture, or raise an error that says why it cannot be made."""
    if not isinstance(gesture, Mapping):
        raise CausalError("A gesture is an object with a kind.")
    match check_choice("The gesture", text_field(gesture, "kind"), [*_DOCUMENT_KINDS, *EDIT_KINDS]):
        case "say":
            new = apply_sentence(document, tidy(text_field(gesture, "text")), library)
        case "scene":
            new = _apply_scene(document, text_field(gesture, "name"), library.catalogue())
        case "paste":
            paste = _paste_graph if text_field(gesture, "only_a_graph") else apply_reply
            new = paste(document, text_field(gesture, "text"))
        case "clear":
            new = replace(document, graph="", facts="", change="", say="", box="", own="")
        case "go_on":  # A result becomes the photograph, with its facts and nothing yet asked.
            own = text_field(gesture, "facts")
            new = replace(document, facts="", own=own, change="", say="", box="", places="")
        case kind:
            new = GraphEdit(document, gesture).apply(kind)
    if new.places and new.graph != document.graph:  # A place goes when its factor does.
        with suppress(CausalError):
            graph = new.read_graph()
            places = rename_places(new.places, lambda name: name if graph.find(name) else None)
            return replace(new, places=places)
    return new


def describe_losses(before: Document, after: Document, kind: str) -> str:
    """Return a sentence on the facts, changes and chances that a gesture removed, if any."""
    if kind not in _LOSSY_KINDS:
        return ""
    try:
        old, new = before.read_graph(), after.read_graph()
    except CausalError:
        return ""
    lost = []
    for key, noun in (("facts", "fact"), ("change", "change")):
        was, now = parse_values(getattr(before, key), old), parse_values(getattr(after, key), new)
        lost += [f"the {noun} {facts_text({name: was[name]})}" for name in was if name not in now]
    rules = [Counter({n: len(f.rules) for n, f in graph.factors.items()}) for graph in (old, new)]
    lost += [f"{pluralize(count, 'chance')} of {n}" for n, count in (rules[0] - rules[1]).items()]
    return f"That also removed {join_and(lost, 6)}. Ctrl+Z undoes it." if lost else ""


def apply_sentence(document: Document, sentence: str, library: Library) -> Document:
    """Draft a new graph. The user's own facts, boxes and scene text stay where they fit it."""
    if not sentence:
        return replace(document, say="")
    scene = library.draft(sentence)
    generated = ["", DEFAULT_SCENE_TEXT, *(example.scene for example in EXAMPLES.values())]
    if SENTENCE_HEADER in document.graph and document.say.strip():
        generated.append(library.draft(document.say).scene)
    if document.scene.strip() not in generated:
        scene = replace(scene, scene=document.scene)
    graph = read_graph(scene.graph)
    facts = dict(parse_pairs(scene.facts, graph, "Facts"))
    # What the sentence starts from wins, or "add a dog" would do nothing once there is one.
    own, stated = _without_factors(document.own, scene.facts, graph), ""
    with suppress(CausalError):  # What the last change started from was only assumed for it.
        stated = _without_factors(document.facts, document.change, document.read_graph())
    for name, value in parse_pairs(stated, graph, "Facts"):
        if (factor := graph.find(name)) and factor.find(value):
            facts.setdefault(factor.name, value)
    boxes = document.box.splitlines()
    boxes = [line for line in boxes if fold(line.rpartition("=")[0]) in fold(scene.graph)]
    scene = replace(scene, facts=facts_text(facts))
    return replace(document, **vars(scene), say=sentence, box="\n".join(boxes), own=own)


def _without_factors(facts: str, other: str, graph: Graph) -> str:
    """Remove from `facts` the factors to which the `other` text gives a value."""
    return rewrite_values(facts, graph, dict.fromkeys(parse_values(other, graph)))


def _apply_scene(document: Document, name: str, catalogue: Catalogue) -> Document:
    """An example replaces everything. A cause is added to the graph, unless that is an example."""
    check_choice("The scene", name, [*EXAMPLES, *catalogue.causes])
    scene = EXAMPLES.get(name) or scene_of(catalogue.causes[name], catalogue)
    if name in EXAMPLES or document.graph.strip() in (e.graph.strip() for e in EXAMPLES.values()):
        return replace(document, **vars(scene), say="")
    if not document.graph.strip():
        scene = replace(scene, scene=document.scene or scene.scene)
        return replace(document, **vars(scene), say="")
    lines = to_graph_language(document.graph).rstrip().split("\n")
    added = [line for line in scene.graph.splitlines() if line and line not in lines]
    lines = [line for line in lines if not line.startswith(SENTENCE_HEADER)]
    text = "\n".join([*lines, "", *added] if added else lines)
    advice = "Press Clear first, or change the graph."
    changed = parse_values(document.change, document.read_graph())
    for rival in catalogue.rivals(catalogue.causes[name]):
        if changed.get(rival.factor) == rival.value:
            raise CausalError(
                f'"{name}" and "{rival.name}" cannot both be in one picture. {advice}'
            )
    try:
        graph = read_graph(text)
    except CausalError as error:
        raise CausalError(f'"{name}" cannot be added to this graph. {error} {advice}') from None
    facts, change = (
        rewrite_values(old, graph, {pair[0]: pair for pair in parse_values(more, graph).items()})
        for old, more in ((document.facts, scene.facts), (document.change, scene.change))
    )
    return replace(document, graph=text + "\n", facts=facts, change=change, say="")


def apply_reply(document: Document, reply: str) -> Document:
    """Take the graph from a chat model's reply, with any facts, change and scene it suggests."""
    graph, suggestions = read_reply(reply)
    texts: dict[str, Any] = {"facts": "", "change": ""} | suggestions if suggestions else {}
    return replace(document, graph=graph, say="", **texts)


def _paste_graph(document: Document, text: str) -> Document:
    """Refuse anything but a readable graph, so that a stray Ctrl+V replaces nothing."""
    refusal = (
        "Nothing was changed, since the clipboard holds no graph, such as weather -> umbrella."
    )
    try:
        graph = (pasted := apply_reply(document, text)).read_graph()
    except CausalError as error:
        raise CausalError(f"{refusal} {error}") from None
    if not (graph.arrows or graph.links):
        raise CausalError(refusal)
    return pasted
