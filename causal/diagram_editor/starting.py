"""Gestures that bring a whole graph: a sentence, a ready-made scene, or a chat model's reply."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import CausalError, chosen
from ..graph import read_graph
from ..graph.formats.reading import in_our_language
from ..planning.catalogue import Catalogue, built_in
from ..planning.chat import read_reply
from ..planning.saying.drafting import SAID, draft, facts_kept
from ..planning.saying.matching import Matcher
from ..planning.scenes import ANY_PHOTO, EXAMPLES, Scene, scene_of
from ..text.phrasing import fold, tidy
from .document import Document, restated, stated, text_of


class Library(NamedTuple):
    """Each is called only when a gesture needs it, since it may read files or load a model."""

    catalogue: Callable[[], Catalogue]
    say: Callable[[str], Scene]


OUR_LIBRARY = Library(built_in, lambda sentence: draft(sentence, Matcher(built_in(), None)))


def said(document: Document, sentence: str, library: Library) -> Document:
    """The artist's own facts and scene text stay, as far as they fit the new graph."""
    scene = library.say(sentence)
    is_usual = document.scene.strip() in ("", *(each.scene for each in EXAMPLES.values()))
    is_drafted = document.scene.strip() in (ANY_PHOTO, *_drafted_scenes(document, library))
    text = scene.scene if is_usual or is_drafted else document.scene
    facts = facts_kept(_without_the_change(document), scene)
    box = "\n".join(line for line in document.box.splitlines() if _still_fits(line, scene))
    graph = read_graph(scene.graph)
    # What the sentence starts from wins, or "add a dog" would do nothing once there is one.
    own = restated(document.own, graph, dict.fromkeys(stated(scene.facts, graph)))
    scene = replace(scene, scene=text, facts=facts)
    return replace(document, **vars(scene), say=sentence, box=box, own=own)


def _drafted_scenes(document: Document, library: Library) -> list[str]:
    return (
        [library.say(document.say).scene] if SAID in document.graph and document.say.strip() else []
    )


def _without_the_change(document: Document) -> str:
    """What an earlier change started from was assumed for it, and may not be so."""
    try:
        graph = document.read_graph()
    except CausalError:
        return ""
    return restated(document.facts, graph, dict.fromkeys(stated(document.change, graph)))


def _still_fits(line: str, scene: Scene) -> bool:
    return "=" not in line or fold(line.rpartition("=")[0]) in fold(scene.graph)


def _say(document: Document, gesture: Mapping[str, Any], library: Library) -> Document:
    sentence = tidy(text_of(gesture, "text"))
    return said(document, sentence, library) if sentence else replace(document, say="")


def _pick_scene(document: Document, gesture: Mapping[str, Any], library: Library) -> Document:
    """An example replaces everything. A cause is added to what is there, unless that is one."""
    catalogue = library.catalogue()
    name = chosen("The scene", text_of(gesture, "name"), [*EXAMPLES, *catalogue.causes])
    scene = EXAMPLES.get(name) or scene_of(catalogue.causes[name], catalogue)
    is_an_example = document.graph.strip() in (each.graph.strip() for each in EXAMPLES.values())
    if name in EXAMPLES or is_an_example:
        return replace(document, **vars(scene), say="")
    if not document.graph.strip():
        scene = replace(scene, scene=document.scene or scene.scene)
        return replace(document, **vars(scene), say="")
    return _with_a_cause(document, name, scene, catalogue)


def _with_a_cause(document: Document, name: str, scene: Scene, catalogue: Catalogue) -> Document:
    own = in_our_language(document.graph).rstrip().split("\n")
    new = [line for line in scene.graph.splitlines() if line and line not in own]
    text = "\n".join(
        [*(line for line in own if not line.startswith(SAID)), *[""][: len(new)], *new]
    )
    advice = "Press Clear first, or change the graph."
    changed = stated(document.change, document.read_graph())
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
        restated(old, graph, {n: (n, value) for n, value in stated(more, graph).items()})
        for old, more in ((document.facts, scene.facts), (document.change, scene.change))
    )
    return replace(document, graph=text + "\n", facts=facts, change=change, say="")


def _paste(document: Document, gesture: Mapping[str, Any], _: Library) -> Document:
    """A reply with a slip can be mended in place, but a stray Ctrl+V must replace nothing."""
    text = text_of(gesture, "text")
    if not text_of(gesture, "only_a_graph"):
        return replied(document, text)
    refusal = (
        "Nothing was changed, since the clipboard holds no graph, such as weather -> umbrella."
    )
    try:
        graph = (pasted := replied(document, text)).read_graph()
    except CausalError as error:
        raise CausalError(f"{refusal} {error}") from None
    if not (graph.arrows or graph.links):
        raise CausalError(refusal)
    return pasted


def replied(document: Document, reply: str) -> Document:
    """A chat model's reply. Its `# facts:`, `# change:` and `# scene:` lines go to their boxes."""
    graph, found = read_reply(reply)
    boxes: dict[str, Any] = {"facts": "", "change": ""} | found if found else {}
    return replace(document, graph=graph, say="", **boxes)


def _clear(document: Document, _: Mapping[str, Any], __: Library) -> Document:
    return replace(document, graph="", facts="", change="", say="", box="", own="")


def _go_on(document: Document, gesture: Mapping[str, Any], _: Library) -> Document:
    """A result becomes the photograph. `facts` are its own, and nothing is asked of it yet."""
    own = text_of(gesture, "facts")
    return replace(document, facts="", own=own, change="", say="", box="", places="")


WHOLE = {"say": _say, "scene": _pick_scene, "paste": _paste, "clear": _clear, "go_on": _go_on}
