"""Graph text for a sentence, put together from the library."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...errors import CausalError
from ...graph import Graph, facts_text, read_graph, to_text
from ...graph.facts import typed_pairs
from ...graph.formats.reading import CHECK
from ...graph.names import MAX_NAME, in_quotes, quote_if_needed, quote_in_a_phrase
from ...text.phrasing import excerpt, fold, tidy
from ..catalogue import Catalogue, Entry
from ..scenes import ANY_PHOTO, Scene
from . import grammar
from .matching import Matcher, Wish
from .topics import words_of

LONGEST_SENTENCE = 1000
SAID = "# Drafted from: "

_LEAD_IN = re.compile(rf"{grammar.VERBS} (?:it |this )?(?:look |seem )?(?:like |into )?", re.I)
_WAYS = {"on": "", "off": ", undone", "more": ", but more", "less": ", but less"}
_PEOPLE = {"him": "a man", "his": "a man", "her": "a woman", "she": "a woman", "he": "a man"}
_FILLERS = frozenset(
    words_of("make turn add it this the a an some look like to be into scene photo picture day and")
    + words_of("stop remove no with")
)


@dataclass
class _Part:
    """What one wish adds to the draft."""

    lines: list[str]
    facts: str
    change: str
    checks: list[str] = field(default_factory=list)


def draft(sentence: str, matcher: Matcher, checks: Sequence[str] = ()) -> Scene:
    """`checks` are further things that the artist should be told."""
    sentence, catalogue = tidy(sentence), matcher.catalogue
    if len(sentence) > LONGEST_SENTENCE or not grammar.pieces(sentence):
        raise CausalError(
            f'Say: write what to change in up to {LONGEST_SENTENCE:,} characters, such as "make it '
            'a rainy night".'
        )
    wishes = _with_their_parts(matcher.wishes(sentence), catalogue)
    ruled_out = _ruled_out(wishes, catalogue)
    parts: list[_Part] = []
    for wish in wishes:
        part = _part(wish, _still_to_say(wish, wishes), matcher, len(parts))
        lines = [x for x in part.lines if ruled_out.isdisjoint(catalogue.mentioned(x))]
        parts.append(_of_its_subject(replace(part, lines=lines), wish, len(wishes) > 1, catalogue))
    told = [*checks, *(check for part in parts for check in part.checks)]
    head = [SAID + sentence, *(CHECK + tidy(text) for text in told)]
    graph = catalogue.completed([*head, *(line for part in parts for line in part.lines)])
    facts, change = (
        ", ".join(dict.fromkeys(filter(None, (getattr(part, box) for part in parts))))
        for box in ("facts", "change")
    )
    return Scene(graph, facts, change, _scene(wishes))


def sentence_of(graph: str) -> str | None:
    """What a graph text was drafted from, if it was."""
    found = re.search(rf"^{SAID}(.*)", graph, re.MULTILINE)
    return found and tidy(found[1])


def facts_kept(old: str, scene: Scene) -> str:
    """A draft's facts, with what the artist had stated of the factors that it does not set."""
    graph = read_graph(scene.graph)
    own = dict(typed_pairs(scene.facts, graph, "Facts"))
    for name, value in typed_pairs(old, graph, "Facts"):
        if (factor := graph.find(name)) and factor.find(value):
            own.setdefault(factor.name, value)
    return facts_text(own)


def _with_their_parts(wishes: Sequence[Wish], catalogue: Catalogue) -> list[Wish]:
    """A thunderstorm is also rain. A cause that is asked for twice counts once."""
    found: dict[object, Wish] = {}
    for at, wish in enumerate(wishes):
        key = (wish.cause.name, grammar.pointed_at(wish.clause)) if wish.cause else at
        found[key] = replace(wish, kind=found[key].kind) if key in found else wish
    for wish in [wish for wish in wishes if wish.cause and wish.kind in ("on", "off")]:
        for name in wish.cause.names("with") if wish.cause else ():
            found.setdefault((name, ""), Wish(wish.kind, "", catalogue.cause(name)))
    return list(found.values())


def _ruled_out(wishes: Sequence[Wish], catalogue: Catalogue) -> set[str]:
    """The factors of causes that cannot hold after the change. Asking for one is refused."""
    wanted = {w.cause.name: w.cause for w in wishes if w.cause and w.kind in ("on", "more")}
    rivals = [(cause, rival) for cause in wanted.values() for rival in catalogue.rivals(cause)]
    for cause, rival in rivals:
        if rival.name in wanted:
            raise CausalError(
                f'Say: "{cause.name}" and "{rival.name}" cannot both be in one picture. Ask for '
                "one of them."
            )
    changed = {wish.cause.factor for wish in wishes if wish.cause}
    return {fold(rival.factor) for _, rival in rivals if rival.factor not in changed}


def _still_to_say(wish: Wish, wishes: Sequence[Wish]) -> str:
    """The clause, if it says more than the names of its causes. The last of them passes it on."""
    sharing = [each for each in wishes if each.cause and each.clause == wish.clause]
    names = (term for each in sharing if each.cause for term in each.cause.terms)
    is_said = _FILLERS.union(*map(words_of, names)).issuperset(words_of(wish.clause))
    return "" if is_said or sharing[-1:] != [wish] else wish.clause


def _part(wish: Wish, own_words: str, matcher: Matcher, number: int) -> _Part:
    if wish.cause is None:
        return _of_things(wish, matcher) if wish.kind == "thing" else _plain(wish.clause, number)
    part = _of_a_cause(wish, wish.cause, own_words)
    if wish.is_doubtful:
        part.checks.append(
            f'"{excerpt(wish.clause)}" is read as {wish.cause.name}{_WAYS[wish.kind]}. If that is '
            "wrong, say it in other words."
        )
    return part


def _of_a_cause(wish: Wish, cause: Entry, own_words: str) -> _Part:
    old, new = cause.one("facts"), cause.one("change")
    if wish.kind == "on":
        return _Part(_in_own_words(own_words, cause, cause.value), old, new)
    if wish.kind == "off":
        back = old or f"{cause.factor} = other"
        return _Part(_in_own_words(own_words, cause, back.partition("=")[2].strip()), new, back)
    name = quote_if_needed(f"{wish.kind} {next(iter(cause.terms), cause.name)}")
    quality, whom = cause.one("degree") or cause.value, cause.one("of") or "it"
    words = f"{'very' if wish.kind == 'more' else 'only slightly'} {quality}"
    said = f"Make {whom} look {'much more' if wish.kind == 'more' else 'less'} {quality}"
    said = wish.clause if grammar.has_a_verb(wish.clause) else said
    lines = [line for line in cause.lines if line.startswith(f"{cause.factor}:")]
    lines.append(f'{name}: no "", yes {in_quotes(words)} say {in_quotes(said)}')
    start = "|".join(map(re.escape, (new, cause.value, cause.factor)))
    retargeted = (re.subn(rf"^(?:{start})(?=(?:,.*)? brings:)", name, x) for x in cause.lines)
    lines += [line for line, count in retargeted if count and wish.kind == "more"]
    return _Part(lines, f"{new}, {name} = no", f"{name} = yes")


def _in_own_words(clause: str, cause: Entry, value: str) -> list[str]:
    """The cause's lines, with the artist's clause added to what the editor is told of a value."""
    own, quoted = clause[:1].upper() + clause[1:], r'"(?:[^"\\]|\\.)*"'
    start = rf"^{re.escape(cause.factor)}:(?:.*,)? {re.escape(value)} {quoted}(?: \w+ {quoted})*?"

    def worded(found: re.Match[str]) -> str:
        is_enough = fold(own) == fold(found[2]) or (cause.one("of") and grammar.has_a_verb(own))
        return found[1] + in_quotes(own if is_enough else f"{found[2]}. {own}")

    return [re.sub(rf'({start} say )"(.*?)"', worded, x) if clause else x for x in cause.lines]


def _of_things(wish: Wish, matcher: Matcher) -> _Part:
    old, new = wish.frame
    said = wish.clause if grammar.has_a_verb(wish.clause) and new else _plainly(old, new)
    lines, facts, change = [], {}, {}
    for phrase, value, was in ((old, "no", "yes"), (new, "yes", "no")):
        if phrase:
            noun = excerpt(grammar.noun_of(phrase), MAX_NAME // 4)
            name = f"new {noun}" if noun in facts else noun
            texts = {"no": '""', "yes": in_quotes(grammar.as_a_thing(phrase))}
            texts[value] += f" say {in_quotes(said)}"
            name = f"this {name}" if matcher.catalogue.declares(name) else name
            lines.append(f"{quote_if_needed(name)}: no {texts['no']}, yes {texts['yes']}")
            lines += _brought_by(name, noun, matcher.kind_of_thing(noun), matcher.catalogue)
            facts[name], change[name] = was, value
    return _Part(lines, facts_text(facts), facts_text(change))


def _plainly(old: str, new: str) -> str:
    if old and new:
        return f"Replace {old} with {new}"
    return f"Add {new}" if new else f"Remove {old}, and fill in the background"


def _brought_by(name: str, noun: str, kind: str, catalogue: Catalogue) -> Iterator[str]:
    def filled(phrase: re.Match[str]) -> str:
        return " " + quote_in_a_phrase(phrase[0].strip().replace("{the thing}", f"the {noun}"))

    entry = catalogue.things[kind]
    for each in (*(catalogue.things[other] for other in entry.names("with")), entry):
        for line in each.lines:
            head, colon, effects = line.partition(":")
            effects = re.sub(r"[^,(]*\{the thing\}[^,(]*?(?=,| \(|$)", filled, effects)
            yield head.replace("{thing}", f"{quote_if_needed(name)} = yes") + colon + effects


def _plain(clause: str, number: int) -> _Part:
    name = f"change {number + 1}" if number else "change"
    words = in_quotes(_LEAD_IN.sub("", clause, 1) if grammar.has_a_verb(clause) else clause)
    check = (
        f'The library knows no consequences of "{excerpt(clause)}", so it is made as a plain '
        "change. Draw any that should follow."
    )
    line = f'{name}: before "", after {words} say {in_quotes(clause)}'
    return _Part([line], f"{name} = before", f"{name} = after", [check])


def _of_its_subject(
    part: _Part, wish: Wish, is_one_of_several: bool, catalogue: Catalogue
) -> _Part:
    """Among several changes, a subject's factors get names of their own, and so their own draws."""
    if not (subject := grammar.pointed_at(wish.clause)):
        return part
    graph = read_graph(catalogue.completed(part.lines))
    facts, change = (dict(typed_pairs(text, graph, "Say")) for text in (part.facts, part.change))
    if not is_one_of_several:
        names = ", ".join(map(quote_if_needed, change))
        return replace(part, lines=[*part.lines, f"{in_quotes(subject)} has: {names}"])
    own = {*facts, *change, *graph.descendants(change)}
    now = {name: f"{name} of {subject}" if name in own else name for name in graph.factors}
    worded = (
        replace(f, wording={v: f.words(v) for v in f.values}, subject=subject)
        if f.name in own
        else f
        for f in graph.factors.values()
    )
    lines = [line for line in to_text(Graph.of(worded).renamed(now)).splitlines() if line]
    old, new = (facts_text({now[name]: v for name, v in each.items()}) for each in (facts, change))
    return _Part(lines, old, new, part.checks)


def _scene(wishes: Sequence[Wish]) -> str:
    """SDXL needs to know whom "elderly" is said of."""
    (wish, *others) = wishes
    if wish.cause is None or others or not wish.cause.one("of"):
        return (wish.cause and not others and wish.cause.one("scene")) or ANY_PHOTO
    words = re.findall(r"\w+", fold(wish.clause))
    pointed = grammar.pointed_at(wish.clause)
    whom = pointed and grammar.as_a_thing(f"the {grammar.noun_of(pointed)}")
    whom = whom or next((_PEOPLE[word] for word in words if word in _PEOPLE), "")
    whom = whom or ("a person" if wish.cause.one("of") == "the person" else "")
    return f"{ANY_PHOTO} of {whom}" if whom else ANY_PHOTO
