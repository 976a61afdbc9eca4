"""Drafts a graph, facts and a change for a sentence, from the library's files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...errors import CausalError
from ...graph import Graph, facts_text, read_graph, to_text
from ...graph.facts import parse_pairs
from ...graph.names import MAX_NAME, quote, quote_if_needed, quote_in_a_phrase
from ...graph.reading import WARNING_COMMENT
from ...text.phrasing import excerpt, fold, tidy
from ..catalogue import DEFAULT_SCENE_TEXT, Catalogue, LibraryEntry, Scene
from . import grammar
from .matching import Intent, SentenceMatcher
from .topics import words_of

SENTENCE_HEADER = "# Drafted from: "
_MAX_SENTENCE_LENGTH = 1000  # In characters.

_LEAD_IN = re.compile(rf"{grammar.VERBS} (?:it |this )?(?:look |seem )?(?:like |into )?", re.I)
_DIRECTION_NOTES = {"on": "", "off": ", undone", "more": ", but more", "less": ", but less"}
_PRONOUNS = {"him": "a man", "his": "a man", "her": "a woman", "she": "a woman", "he": "a man"}
_FILLER_WORDS = frozenset(
    words_of("make turn add it this the a an some look like to be into scene photo picture day and")
    + words_of("stop remove no with")
)


class _Part(NamedTuple):
    """What one intent adds to the draft."""

    lines: list[str]
    facts: str
    change: str


def draft_scene(sentence: str, matcher: SentenceMatcher, warnings: Sequence[str] = ()) -> Scene:
    """Draft a scene whose graph starts with the sentence and any warnings, as comments."""
    sentence, catalogue = tidy(sentence), matcher.catalogue
    if len(sentence) > _MAX_SENTENCE_LENGTH or not grammar.split_clauses(sentence):
        raise CausalError(
            f"Say: write what to change in up to {_MAX_SENTENCE_LENGTH:,} characters, such as "
            '"make it a rainy night".'
        )
    intents = _with_implied_causes(matcher.intents(sentence), catalogue)
    ruled_out = _ruled_out_factors(intents, catalogue)
    parts = []
    for number, intent in enumerate(intents, 1):
        if intent.cause:
            part = _draft_cause(intent, intent.cause, _extra_words(intent, intents))
        elif intent.kind == "thing":
            part = _draft_things(intent, matcher)
        else:
            part = _draft_plain_change(intent.clause, number)
        lines = [line for line in part.lines if ruled_out.isdisjoint(catalogue.factors_in(line))]
        part, subject = part._replace(lines=lines), grammar.subject_of(intent.clause)
        parts.append(_assign(part, subject, len(intents) > 1, catalogue) if subject else part)
    checks = [WARNING_COMMENT + tidy(text) for text in (*warnings, *_doubts(intents))]
    lines = [SENTENCE_HEADER + sentence, *checks, *(line for part in parts for line in part.lines)]
    facts = ", ".join(dict.fromkeys(part.facts for part in parts if part.facts))
    change = ", ".join(dict.fromkeys(part.change for part in parts if part.change))
    return Scene(catalogue.graph_text(lines), facts, change, _scene_text(intents))


def drafted_sentence(graph: str) -> str | None:
    """Return the sentence that a graph's text was drafted from, if it was."""
    found = re.search(rf"^{SENTENCE_HEADER}(.*)", graph, re.MULTILINE)
    return found and tidy(found[1])


def _with_implied_causes(intents: Sequence[Intent], catalogue: Catalogue) -> list[Intent]:
    """A thunderstorm is also rain. A cause that is asked for twice counts once."""
    unique: dict[object, Intent] = {}
    for at, intent in enumerate(intents):
        key = (intent.cause.name, grammar.subject_of(intent.clause)) if intent.cause else at
        unique[key] = intent._replace(kind=unique.get(key, intent).kind)
    for kind, _, cause, *_ in list(unique.values()):
        for name in cause.related("with") if cause and kind in ("on", "off") else ():
            unique.setdefault((name, ""), Intent(kind, "", catalogue.cause(name)))
    return list(unique.values())


def _ruled_out_factors(intents: Sequence[Intent], catalogue: Catalogue) -> set[str]:
    """Return the factors of causes that cannot hold after the change. Asking for one is refused."""
    wanted = [intent.cause for intent in intents if intent.cause and intent.kind in ("on", "more")]
    rivals = [(cause, rival) for cause in wanted for rival in catalogue.rivals(cause)]
    for cause, rival in rivals:
        if rival in wanted:
            raise CausalError(
                f'Say: "{cause.name}" and "{rival.name}" cannot both be in one picture. Ask for '
                "one of them."
            )
    changed = {intent.cause.factor for intent in intents if intent.cause}
    return {fold(rival.factor) for _, rival in rivals if rival.factor not in changed}


def _doubts(intents: Sequence[Intent]) -> Iterator[str]:
    for kind, clause, cause, _, is_doubtful in intents:
        if cause and is_doubtful:
            yield (
                f'"{excerpt(clause)}" is read as {cause.name}{_DIRECTION_NOTES[kind]}. If that is '
                "wrong, say it in other words."
            )
        elif kind == "plain":
            yield (
                f'The library knows no consequences of "{excerpt(clause)}", so it is made as a '
                "plain change. Draw any that should follow."
            )


def _extra_words(intent: Intent, intents: Sequence[Intent]) -> str:
    """Return the clause if it says more than its causes' names, for the last of those causes."""
    sharing = [other for other in intents if other.cause and other.clause == intent.clause]
    names = (term for other in sharing if other.cause for term in other.cause.terms)
    says_no_more = _FILLER_WORDS.union(*map(words_of, names)).issuperset(words_of(intent.clause))
    return "" if says_no_more or sharing[-1] != intent else intent.clause


def _draft_cause(intent: Intent, cause: LibraryEntry, extra_words: str) -> _Part:
    old, new = cause.header("facts"), cause.header("change")
    if intent.kind == "on":
        return _Part(_extend_instruction(cause, cause.value, extra_words), old, new)
    if intent.kind == "off":
        lines = _extend_instruction(cause, cause.usual_value if old else "other", extra_words)
        return _Part(lines, new, old or f"{cause.factor} = other")
    # More or less of a cause is a factor of its own. More of it also brings the cause's effects.
    name = quote_if_needed(f"{intent.kind} {next(iter(cause.terms), cause.name)}")
    quality, whom = cause.header("degree") or cause.value, cause.header("of") or "it"
    words = f"{'very' if intent.kind == 'more' else 'only slightly'} {quality}"
    usual = f"Make {whom} look {'much more' if intent.kind == 'more' else 'less'} {quality}"
    instruction = intent.clause if grammar.has_verb(intent.clause) else usual
    lines = [line for line in cause.graph_lines if line.startswith(f"{cause.factor}:")]
    lines.append(f'{name}: no "", yes {quote(words)} say {quote(instruction)}')
    start = "|".join(map(re.escape, (new, cause.value, cause.factor)))
    effects = (re.subn(rf"^(?:{start})(?=(?:,.*)? brings:)", name, x) for x in cause.graph_lines)
    lines += [line for line, count in effects if count and intent.kind == "more"]
    return _Part(lines, f"{new}, {name} = no", f"{name} = yes")


def _extend_instruction(cause: LibraryEntry, value: str, clause: str) -> list[str]:
    """Return the cause's lines, with the user's clause added to the `say` text of one value."""
    own, quoted = clause[:1].upper() + clause[1:], r'"(?:[^"\\]|\\.)*"'
    start = rf"^{re.escape(cause.factor)}:(?:.*,)? {re.escape(value)} {quoted}(?: \w+ {quoted})*?"

    def extend(found: re.Match[str]) -> str:
        is_enough = fold(own) == fold(found[2]) or (cause.header("of") and grammar.has_verb(own))
        return found[1] + quote(own if is_enough else f"{found[2]}. {own}")

    return [re.sub(rf'({start} say )"(.*?)"', extend, x) if own else x for x in cause.graph_lines]


def _draft_things(intent: Intent, matcher: SentenceMatcher) -> _Part:
    old, new = intent.swap
    if not new:
        instruction = f"Remove {old}, and fill in the background"
    elif grammar.has_verb(intent.clause):
        instruction = intent.clause
    else:
        instruction = f"Replace {old} with {new}" if old else f"Add {new}"
    lines, facts, change = [], {}, {}
    for phrase, before, after in ((old, "yes", "no"), (new, "no", "yes")):
        if phrase:
            noun = excerpt(grammar.noun_of(phrase), MAX_NAME // 4)
            name = f"new {noun}" if noun in facts else noun
            name = f"this {name}" if matcher.catalogue.declares(name) else name
            texts = {"no": '""', "yes": quote(grammar.make_indefinite(phrase))}
            texts[after] += f" say {quote(instruction)}"
            lines.append(f"{quote_if_needed(name)}: no {texts['no']}, yes {texts['yes']}")
            lines += _effects_of_thing(name, noun, matcher)
            facts[name], change[name] = before, after
    return _Part(lines, facts_text(facts), facts_text(change))


def _effects_of_thing(name: str, noun: str, matcher: SentenceMatcher) -> Iterator[str]:
    def fill(phrase: re.Match[str]) -> str:
        return " " + quote_in_a_phrase(phrase[0].strip().replace("{the thing}", f"the {noun}"))

    things, kind = matcher.catalogue.things, matcher.kind_of_thing(noun)
    for each in (*things[kind].related("with"), kind):
        for line in things[each].graph_lines:
            head, colon, effects = line.partition(":")
            effects = re.sub(r"[^,(]*\{the thing\}[^,(]*?(?=,| \(|$)", fill, effects)
            yield head.replace("{thing}", f"{quote_if_needed(name)} = yes") + colon + effects


def _draft_plain_change(clause: str, number: int) -> _Part:
    name = f"change {number}" if number > 1 else "change"
    words = _LEAD_IN.sub("", clause, 1) if grammar.has_verb(clause) else clause
    line = f'{name}: before "", after {quote(words)} say {quote(clause)}'
    return _Part([line], f"{name} = before", f"{name} = after")


def _assign(part: _Part, subject: str, has_others: bool, catalogue: Catalogue) -> _Part:
    """Give a part's factors to a subject. Beside other parts they are renamed, to draw apart."""
    graph = read_graph(catalogue.graph_text(part.lines))
    facts, change = (dict(parse_pairs(text, graph, "Say")) for text in (part.facts, part.change))
    if not has_others:
        names = ", ".join(map(quote_if_needed, change))
        return part._replace(lines=[*part.lines, f"{quote(subject)} has: {names}"])
    renames = {
        name: f"{name} of {subject}" for name in {*facts, *change, *graph.descendants(change)}
    }
    factors = dict(graph.factors)
    for factor in map(graph.factors.__getitem__, renames.keys() & factors):
        wording = {value: factor.words(value) for value in factor.values}
        factors[factor.name] = replace(factor, wording=wording, subject=subject)
    lines = [line for line in to_text(Graph(factors).renamed(renames)).splitlines() if line]
    old, new = (facts_text({renames[n]: v for n, v in each.items()}) for each in (facts, change))
    return _Part(lines, old, new)


def _scene_text(intents: Sequence[Intent]) -> str:
    """Name the subject of a single change, since SDXL needs to know who is to be "elderly"."""
    clause, cause = intents[0].clause, intents[0].cause
    if cause is None or len(intents) > 1:
        return DEFAULT_SCENE_TEXT
    if not cause.header("of"):
        return cause.header("scene") or DEFAULT_SCENE_TEXT
    subject, words = grammar.subject_of(clause), re.findall(r"\w+", fold(clause))
    whom = subject and grammar.make_indefinite(f"the {grammar.noun_of(subject)}")
    whom = whom or next((_PRONOUNS[word] for word in words if word in _PRONOUNS), "")
    whom = whom or ("a person" if cause.header("of") == "the person" else "")
    return f"{DEFAULT_SCENE_TEXT} of {whom}" if whom else DEFAULT_SCENE_TEXT
