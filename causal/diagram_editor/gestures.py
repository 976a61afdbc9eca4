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
from ..graph.sentence import OFFERED_HEADER, Sentence
from ..planning.answers import BadReply, find_answer, read_answer
from ..planning.catalogue import (
    DEFAULT_SCENE_TEXT,
    EXAMPLES,
    Catalogue,
    Scene,
    builtin_catalogue,
    scene_of,
)
from ..planning.chat import read_reply
from ..planning.request import listed_names
from ..planning.sentences.drafting import draft_scene
from ..planning.sentences.matching import SentenceMatcher
from ..text.boxes import rename_places
from ..text.phrasing import excerpt, fold, join_and, pluralize, tidy
from .document import Document, parse_values, rewrite_values, text_field
from .graph_edits import EDIT_KINDS, GraphEdit

_DOCUMENT_KINDS = ("say", "tick", "scene", "paste", "clear", "go_on")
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
            sentence = Sentence.typed(text_field(gesture, "text"))
            scene = library.draft(sentence) if sentence else None
            new = replace(document, say="", omit="" if scene else document.omit)
            new = apply_draft(new, scene, library) if scene else new
        case "tick":
            names, others = text_field(gesture, "names").split("\n"), document.omit.splitlines()
            omit = [n for n in others if n not in names] + names * (not text_field(gesture, "on"))
            offers = [OFFERED_HEADER + name for name in names]
            lines = (line for line in document.graph.split("\n") if line not in offers)
            new = replace(document, omit="\n".join(omit), graph="\n".join(lines))
        case "scene":
            new = _apply_scene(document, text_field(gesture, "name"), library.catalogue())
        case "paste":
            new = _paste(document, gesture, library)
        case "clear":
            new = replace(document, graph="", facts="", change="", say="", box="", own="")
        case "go_on":  # A result becomes the photograph, with its facts and nothing yet asked.
            own = text_field(gesture, "facts")
            new = replace(document, facts="", own=own, change="", say="", box="", places="")
        case kind:
            new = GraphEdit(document, gesture).apply(kind)
    if (new.places or new.omit) and new.graph != document.graph:  # They go when their factor does.
        with suppress(CausalError):
            graph, omitted = new.read_graph(), new.omit.splitlines()
            if gesture["kind"] == "rename" and gesture.get("factor") in omitted:
                omitted.append(tidy(text_field(gesture, "name")))
            places = rename_places(new.places, lambda name: name if graph.find(name) else None)
            return replace(new, places=places, omit="\n".join(filter(graph.find, omitted)))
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


def describe_replacement(before: Document, after: Document, library: Library) -> str:
    """Return a sentence on what a new draft has replaced, if there was anything."""
    if not before.graph.strip() or before.graph == after.graph:
        return ""
    if not (old := Sentence.in_graph(before.graph)):
        return "This replaced the diagram that was here. Ctrl+Z brings it back."
    whose = "the planner's answer to" if old.photograph else "the plan for"
    is_own = not old.photograph and is_changed_by_hand(before, library)
    own = ", with your changes to it" if is_own or before.omit else ""
    return f'This replaced {whose} "{excerpt(old)}"{own}. Ctrl+Z brings it back.'


def is_changed_by_hand(document: Document, library: Library) -> bool:
    """Return whether the graph or the change differs from the library's draft of its sentence."""
    draft = library.draft(Sentence.in_graph(document.graph))
    with suppress(CausalError):
        factors = read_graph(draft.graph).factors, read_graph(document.graph).factors
        return factors[0] != factors[1] or draft.change != document.change
    return True


def apply_draft(document: Document, scene: Scene, library: Library) -> Document:
    """Take a new draft. The user's own facts, boxes and scene text stay where they fit it."""
    old, sentence = Sentence.in_graph(document.graph), Sentence.in_graph(scene.graph)
    generated = ["", DEFAULT_SCENE_TEXT, *(example.scene for example in EXAMPLES.values())]
    is_own = document.scene.strip() not in generated and not old.photograph
    is_own = is_own and not (old and document.scene == library.draft(old).scene)
    scene = Scene(scene.graph, scene.facts, scene.change, document.scene if is_own else scene.scene)
    graph = read_graph(scene.graph)
    facts = dict(parse_pairs(scene.facts, graph, "Facts"))
    # What the sentence starts from wins, or "add a dog" would do nothing once there is one.
    own, stated = _without_factors(document.own, scene.facts, graph), ""
    with suppress(CausalError):  # What the last change started from was only assumed for it.
        stated = _without_factors(document.facts, document.change, document.read_graph())
    stated = "" if old.photograph else stated  # A planner's facts were for its own graph.
    for name, value in parse_pairs(stated, graph, "Facts"):
        if (factor := graph.find(name)) and factor.find(value):
            facts.setdefault(factor.name, value)
    boxes = document.box.splitlines()
    boxes = [line for line in boxes if fold(line.rpartition("=")[0]) in fold(scene.graph)]
    scene = replace(scene, facts=facts_text(facts))
    omitted = (name for name in listed_names(document.omit, graph) if graph.find(name))
    texts: dict[str, Any] = {"say": str(sentence), "box": "\n".join(boxes), "own": own}
    return replace(document, **vars(scene), **texts, omit="\n".join(omitted) * (old == sentence))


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
    return replace(document, graph=text + "\n", facts=facts, change=change)


def apply_reply(document: Document, reply: str) -> Document:
    """Take the graph from a chat model's reply, with any facts, change and scene it suggests."""
    graph, suggestions = read_reply(reply)
    texts: dict[str, Any] = {"facts": "", "change": ""} | suggestions if suggestions else {}
    new = replace(document, graph=graph, say=str(Sentence.in_graph(graph)), **texts)
    if not ((read := new.read_graph()).arrows or read.links or (read.factors and suggestions)):
        raise CausalError("It has no graph, such as weather -> umbrella.")
    return new


def _paste(document: Document, gesture: Mapping[str, Any], library: Library) -> Document:
    """Take a planner's answer or a graph. Anything else is refused, and so replaces nothing."""
    text = text_field(gesture, "text")
    try:
        if find_answer(text) is None:
            return apply_reply(document, text)
        sentence = Sentence.typed(text_field(gesture, "sentence") or document.say, document.photo)
        return apply_draft(document, read_answer(text, sentence), library)
    except CausalError as error:
        why = f"The planner {error}." if isinstance(error, BadReply) else error
        raise CausalError(
            f"Nothing was changed, since what was pasted cannot be used. {why}"
        ) from None
