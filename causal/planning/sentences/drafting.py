"""Drafts a graph, facts and a change for a sentence, from the library's files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ...errors import CausalError
from ...graph import Graph, facts_text, read_graph, to_text
from ...graph.facts import parse_pairs
from ...graph.names import quote, quote_if_needed
from ...graph.reading import WARNING_COMMENT
from ...graph.sentence import SENTENCE_PLACEHOLDER, Sentence
from ...graph.writing import values_line
from ...inference import World
from ...text.phrasing import excerpt, fold, join_and, tidy
from ..catalogue import DEFAULT_SCENE_TEXT, Catalogue, LibraryEntry, Scene, filter_effects
from ..planner import make_plan
from . import grammar
from .constraints import AMBIENT_ASPECTS, Constraints, aspects_of, content_stems
from .descriptions import Description, describe, without_the_picture
from .matching import BODILESS, Intent, SentenceMatcher, noun_for

MAX_SENTENCE_LENGTH = 10_000  # In characters.
_MAX_INTENTS = 12  # A longer brief has said all that it wants.

_SAY = f"say {quote(SENTENCE_PLACEHOLDER)}"
_PRONOUNS = {"him": "a man", "his": "a man", "her": "a woman", "she": "a woman", "he": "a man"}
_ON_SOMETHING_SOFT = re.compile(
    r" (?:on|onto|on top of) (?:\w+ ){1,3}(?:pillow|cushion|bed|mattress|duvet|sofa|couch)s?\b",
    re.I,
)
_STATES = {  # By verb: the placeholder of the library's lines, and the thing's old and new values.
    "move": ("{moved}", "unmoved", "moved"),
    "switch on": ("{switched on}", "off", "on"),
    "switch off": ("{switched off}", "on", "off"),
}

S = TypeVar("S", bound=Scene)


class _Part(NamedTuple):
    """What one intent adds to the draft."""

    lines: list[str]
    facts: str
    change: str
    name: str = ""  # The words by which the sentence asks for it.


def draft_scene(text: str, matcher: SentenceMatcher, warnings: Sequence[str] = ()) -> Scene:
    """Draft a scene whose graph starts with the sentence and any warnings, as comments."""
    sentence = read_sentence(text)
    intents = matcher.intents(sentence)
    try:
        if 0 < len(intents) <= _MAX_INTENTS:
            intents = _without_contradictions(intents, matcher.catalogue)
            return checked(_Draft(sentence, intents, matcher).scene(warnings))
    except CausalError:  # Its parts clash, as when two name the same factor.
        pass
    doubt = "Nothing is added to this sentence, since no consequences of it are sure."
    return _scene(
        read_sentence(text), [_plain_change("change")], [*warnings, doubt], matcher.catalogue
    )


def read_sentence(text: str) -> Sentence:
    """Return the text as a sentence, or raise if it is empty or far too long."""
    if not 0 < len(sentence := Sentence.typed(text)) <= MAX_SENTENCE_LENGTH:
        raise CausalError(
            f"Say: write what to change in up to {MAX_SENTENCE_LENGTH:,} characters, such as "
            '"make it a rainy night".'
        )
    return sentence


def checked(scene: S) -> S:
    """Return a drafted scene, or raise the error that planning it would."""
    make_plan(World(read_graph(scene.graph)), scene.facts, scene.change, descendants="likeliest")
    return scene


def _scene(
    sentence: Sentence, parts: Sequence[_Part], warnings: Sequence[str], catalogue: Catalogue
) -> Scene:
    checks = [WARNING_COMMENT + tidy(text) for text in warnings]
    graph = catalogue.graph_text([line for part in parts for line in part.lines])
    facts = ", ".join(dict.fromkeys(part.facts for part in parts if part.facts))
    change = ", ".join(dict.fromkeys(part.change for part in parts if part.change))
    return Scene("\n".join([*sentence.header(), *checks, graph]), facts, change, DEFAULT_SCENE_TEXT)


def _without_contradictions(intents: Sequence[Intent], catalogue: Catalogue) -> list[Intent]:
    """Causes that cannot be in one picture may have been misread, so they become plain changes."""

    def clashes(one: Intent, other: Intent) -> bool:
        if not (one.cause and other.cause and _subject(one) == _subject(other)):
            return False
        ends = [each.direction == "off" for each in (one, other)]
        if one.cause is other.cause:
            return ends[0] != ends[1]
        return not any(ends) and other.cause in catalogue.rivals(one.cause)

    kept = (Intent(i.clause) if any(clashes(i, o) for o in intents) else i for i in intents)
    return list({(i.cause, _subject(i)) if i.cause else i: i for i in kept}.values())


class _Draft:
    """Writes each intent's lines, and leaves out the consequences that the sentence settles."""

    def __init__(self, sentence: Sentence, intents: list[Intent], matcher: SentenceMatcher) -> None:
        self.sentence, self.matcher, self.catalogue = sentence, matcher, matcher.catalogue
        self.constraints, self.intents = Constraints(sentence), intents
        self.clauses = grammar.split_clauses(sentence)
        self.names: set[str] = set()  # Of the things so far, folded.
        self.has_held_back = self.names_an_effect = False
        self.was_described = True  # Whether the last plain clause was.

    def scene(self, warnings: Sequence[str]) -> Scene:
        intents, parts = [*self.intents, *self._implied()], []
        for number, intent in enumerate(intents, 1):
            if intent.cause:
                part = _draft_cause(intent, intent.cause, self.catalogue)
            elif intent.action:
                part = self._draft_action(intent.action, intent.clause)
            else:
                part = self._draft_plain(intent.clause, f"change {number}".removesuffix(" 1"))
            part = part._replace(lines=self._allowed_lines(part, intent))
            if subject := _subject(intent):
                part = _assign(part, subject, len(intents) > 1, self.catalogue)
            parts.append(part)
        self.sentence.offered = self._offered(intents, parts)
        parts += self._details(len(parts))
        parts += self._held_things(parts)
        scene = _scene(self.sentence, parts, [*warnings, *self._doubts()], self.catalogue)
        return replace(scene, scene=_scene_text(self.intents))

    def _offered(self, intents: Sequence[Intent], parts: Sequence[_Part]) -> tuple[str, ...]:
        """Return the causes' consequences, if the artist has gone into details of their own.

        The library's idea of Halloween may not suit one who asks for pumpkins on the porch.
        """
        is_brief = all(each.cause or each.action for each in intents)
        is_brief &= not any(each.cause and self.matcher.has_details(each) for each in intents)
        causes = [part for part, each in zip(parts, intents, strict=True) if each.cause]
        if (is_brief and not self.names_an_effect) or not causes:
            return ()
        graph = read_graph(_scene(self.sentence, causes, (), self.catalogue).graph)
        changed = dict(parse_pairs(", ".join(part.change for part in causes), graph, "Say"))
        return graph.ordered(graph.descendants(changed))

    def _details(self, count: int) -> Iterator[_Part]:
        """Keep the fireworks of "fireworks at midnight" in the prompts, beside the night."""
        coming = (each for each in self.intents if each.cause and each.direction == "on")
        clauses = (each.clause for each in coming if self.matcher.has_details(each))
        for number, clause in enumerate(dict.fromkeys(clauses), count + 1):
            if (
                not (grammar.has_verb(clause) or grammar.subject_of(clause))
                and describe(clause).after
            ):
                yield _plain_change(f"change {number}", "", clause)

    def _implied(self) -> Iterator[Intent]:
        """A thunderstorm is also rain, unless the sentence has anything against that."""
        asked = [intent.cause for intent in self.intents]
        for clause, cause, direction, *_ in () if self.constraints.clauses else self.intents:
            for name in cause.related("with") if cause and direction in ("on", "off") else ():
                if (implied := self.catalogue.cause(name)) not in asked:
                    yield Intent(clause, implied, direction)

    def _allowed_lines(self, part: _Part, intent: Intent) -> list[str]:
        """Return the lines without the consequences that are ruled out, or already spoken of."""
        wanted = [i.cause for i in self.intents if i.cause and i.direction in ("on", "more")]
        rivals = {fold(rival.factor) for cause in wanted for rival in self.catalogue.rivals(cause)}
        rivals -= {each.cause.factor for each in self.intents if each.cause}
        spoken, aspects = self._spoken_of(part, intent)
        # In "winter, but no snow", the library's idea of winter is not the artist's.
        denies_a_cause = any(map(self.matcher.names.anywhere, self.constraints.clauses))

        def is_allowed(conditions: str, name: str) -> bool:
            stems = content_stems(f"{name} {self.catalogue.words_of(name)}")
            stems -= content_stems(part.name)
            where = content_stems(conditions.partition(",")[2] if intent.cause else "")
            if self.constraints.rule_out(stems | where) or (denies_a_cause and intent.cause):
                self.has_held_back = True
                return False
            self.names_an_effect |= bool(intent.cause and stems & spoken)
            is_settled = stems & spoken or aspects_of(stems) & aspects
            return not is_settled and rivals.isdisjoint(self.catalogue.factors_in(conditions + ":"))

        return filter_effects(part.lines, is_allowed)

    def _spoken_of(self, part: _Part, intent: Intent) -> tuple[set[str], set[str]]:
        """Return the stems that the sentence has beyond its causes' names, and their aspects."""
        stems, aspects = set(), set()
        causes = [each.cause for each in self.intents if each.cause]
        names = content_stems(" ".join(word for c in causes for word in (c.factor, *c.terms)))
        for _, clause in (each for each in self.clauses if each.kind == "request"):
            stems |= (own := content_stems(clause) - names - content_stems(part.name))
            # A clause about this cause, or about another subject, settles only the light.
            is_apart = clause == intent.clause or (_subject(intent) and grammar.subject_of(clause))
            if intent.cause:
                aspects |= aspects_of(own) & AMBIENT_ASPECTS if is_apart else aspects_of(own)
        return stems, aspects - {"scene"}

    def _draft_action(self, action: grammar.Action, clause: str) -> _Part:
        if state := _STATES.get(action.verb):
            placeholder, old, new = state
            name, noun, words = self._name(action.old), noun_for(action.old), _words(action.old)
            if action.verb == "move":
                before, after = grammar.make_indefinite(f"the {noun}"), words
            else:
                lit, unlit = (grammar.make_indefinite(f"the {w} {noun}") for w in ("lit", "unlit"))
                before, after = (unlit, lit) if new == "on" else (lit, unlit)
            line = f"{name}: {old} {quote(before)}, {new} {quote(after)} {_SAY}"
            effects = self._effects(noun, {placeholder: f"{name} = {new}"})
            return _Part([line, *effects], f"{name} = {old}", f"{name} = {new}", noun)
        lines, facts, change = [], [], []
        # What takes the place of a carpet or a sky has no shadow either, whatever it is called.
        is_surface = action.old and self.matcher.kind_of_thing(noun_for(action.old)) in BODILESS
        is_worn = re.match(r"give (?:him|her|them|me) ", clause, re.I)
        has_effects = not (action.verb == "transform" or is_surface or is_worn)
        for phrase, old, new in ((action.old, "yes", "no"), (action.new, "no", "yes")):
            if phrase:
                name, texts = self._name(phrase), {"no": '""', "yes": quote(_words(phrase))}
                texts[new] += f" {_SAY}"
                states = {"{thing}": f"{name} = yes"}
                if action.verb != "replace":
                    states["{added}" if new == "yes" else "{removed}"] = f"{name} = {new}"
                if action.verb == "add" and _ON_SOMETHING_SOFT.search(phrase):
                    states["{added on something soft}"] = f"{name} = yes"
                lines.append(f"{name}: no {texts['no']}, yes {texts['yes']}")
                lines += self._effects(noun_for(phrase), states) if has_effects else []
                facts.append(f"{name} = {old}")
                change.append(f"{name} = {new}")
        nouns = " ".join(map(noun_for, action[1:]))
        return _Part(lines, ", ".join(facts), ", ".join(change), nouns)

    def _name(self, phrase: str) -> str:
        """Return a thing's factor, which neither the library nor another thing has."""
        noun = noun_for(phrase)
        options = (noun, f"this {noun}", f"other {noun}", f"{noun} {len(self.names)}")
        name = next(n for n in options if not (self.catalogue.declares(n) or fold(n) in self.names))
        self.names.add(fold(name))
        return quote_if_needed(name)

    def _effects(self, noun: str, states: dict[str, str]) -> list[str]:
        """Return the library's lines for this kind of thing, and for the events in `states`."""
        things, kind = self.catalogue.things, self.matcher.kind_of_thing(noun)
        kind = "light" if any(name.startswith("{switched") for name in states) else kind
        lines = [x for k in (*things[kind].related("with"), kind) for x in things[k].graph_lines]
        for placeholder, text in (states | {"{the thing}": f"the {noun}", "{noun}": noun}).items():
            lines = [line.replace(placeholder, text) for line in lines]
        return filter_effects(lines, lambda conditions, _: "{" not in conditions)

    def _draft_plain(self, clause: str, name: str) -> _Part:
        # In "cover it in moss and lichen", the second piece describes only if the first does.
        is_stranded = not (self.was_described or grammar.has_verb(clause))
        is_readable = not (is_stranded or self.matcher.is_foreign(clause))
        before, after, thing = describe(clause) if is_readable else Description()
        self.was_described = bool(after)
        part, noun = _plain_change(name, before, after), noun_for(thing)
        is_recoloured = noun and "colour" in aspects_of(
            content_stems(after) - content_stems(before)
        )
        if not (is_recoloured and re.search(r"\b(?:lamp|light|bulb)\b", clause, re.I)):
            return part
        effects = self._effects(noun, {"{recoloured}": f"{name} = after"})
        return part._replace(lines=[*part.lines, *effects], name=clause)

    def _held_things(self, parts: Sequence[_Part]) -> Iterator[_Part]:
        """What is kept stays in both prompts, and what is forbidden goes into the negative one."""
        cause = parts[0].change.partition(", ")[0]
        for noun in self.constraints.kept_things():
            name, words = self._name(noun), grammar.make_indefinite(f"the {noun}")
            words = noun if self.matcher.names.cause_of((noun,)) else words  # "snow", not "a snow"
            yield _Part([name, f'{name}: no "", yes {quote(words)} {_SAY}'], f"{name} = yes", "")
        for noun in self.constraints.forbidden_things():
            name = self._name(noun)
            yield _Part(
                [f'{name}: no "" {_SAY}, yes {quote(noun)}', f"{cause} ends: {name}"], "", ""
            )

    def _doubts(self) -> Iterator[str]:
        if self.has_held_back:
            quoted = join_and((f'"{excerpt(each)}"' for each in self.constraints.clauses), 3)
            yield f"Consequences that might go against {quoted} are left out."
        if self.sentence.offered:
            yield "The sentence has details of its own, so some consequences are only offered."
        plain = [each for each in self.intents if not (each.cause or each.action)]
        for each in (each for each in plain if each.guess):
            yield f'"{excerpt(each.clause)}" may mean {each.guess}. If so, add that from Scenes.'
        if unknown := [f'"{excerpt(each.clause)}"' for each in plain if not each.guess]:
            yield f"The library knows no consequences of {join_and(unknown, 3)}, so it adds none."


def _words(phrase: str) -> str:
    """Return a thing's words for a prompt, without where it is taken from or what it is for."""
    return grammar.make_indefinite(re.sub(r" (?:from|so) .*", "", without_the_picture(phrase)))


def _draft_cause(intent: Intent, cause: LibraryEntry, catalogue: Catalogue) -> _Part:
    old, new = cause.header("facts"), cause.header("change")
    if intent.direction == "on":
        return _Part(_said_by_the_sentence(cause, cause.value, catalogue), old, new)
    if intent.direction == "off":
        lines = _said_by_the_sentence(cause, cause.usual_value, catalogue)
        return _Part(lines, new, old or f"{cause.factor} = other")
    # More or less of a cause is a factor of its own. More of it also brings the cause's effects.
    name = quote_if_needed(f"{intent.direction} {next(iter(cause.terms), cause.name)}")
    is_more = intent.direction == "more"
    words = f"{'very' if is_more else 'only slightly'} {cause.header('degree') or cause.value}"
    lines = _said_by_the_sentence(cause, cause.value, catalogue)[:1]
    lines.append(f'{name}: no "", yes {quote(words)} {_SAY}')
    start = "|".join(map(re.escape, (new, cause.value, cause.factor)))
    effects = (re.subn(rf"^(?:{start})(?=(?:,.*)? brings:)", name, x) for x in cause.graph_lines)
    lines += [line for line, count in effects if count and is_more]
    return _Part(lines, f"{new}, {name} = no", f"{name} = yes")


def _said_by_the_sentence(cause: LibraryEntry, value: str, catalogue: Catalogue) -> list[str]:
    """Return a cause's lines, with the sentence as the instruction for one value, or for all."""
    declarations = [line for line in cause.graph_lines if line.startswith(f"{cause.factor}:")]
    factor = read_graph(catalogue.graph_text(cause.graph_lines)).factor(
        cause.factor, cause.file_name
    )
    values = [value] if value else factor.values
    factor = factor.with_values(filter(None, [value, cause.value, cause.usual_value]))
    said = {factor.find(each) or each: Sentence() for each in values}
    own = values_line(replace(factor, instructions={**factor.instructions, **said}))
    return [own, *(line for line in cause.graph_lines if line not in declarations)]


def _plain_change(name: str, before: str = "", after: str = "") -> _Part:
    line = f"{name}: before {quote(before)}, after {quote(after)} {_SAY}"
    return _Part([line], f"{name} = before", f"{name} = after")


def _subject(intent: Intent) -> str:
    """Return whom to edit in a crop. What goes or moves needs its surroundings, and gets none."""
    subject = grammar.subject_of(intent.clause)
    if intent.action:
        return subject if fold(intent.clause).startswith(f"give {subject} ") else ""
    is_its_own = intent.cause or fold(describe(intent.clause).thing) == subject
    has_another = re.search(r"\b(?:the|towards?|at)\b", fold(intent.clause).replace(subject, ""))
    return subject if is_its_own and not has_another else ""


def _assign(part: _Part, subject: str, has_others: bool, catalogue: Catalogue) -> _Part:
    """Give a part's factors to a subject. Beside other parts they are renamed, to draw apart."""
    graph = read_graph(catalogue.graph_text([*Sentence("-").header(), *part.lines]))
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
    text = to_text(Graph(factors).renamed(renames))
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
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
    named = re.search(rf"\b{grammar.DETERMINER} .+", without_the_picture(clause), re.I)
    noun = noun_for(subject or (named[0] if named and cause.header("of") == "it" else ""))
    noun = re.split(rf" (?:{'|'.join(map(re.escape, ['look', 'seem', *cause.terms]))})\b", noun)[0]
    whom = noun and grammar.make_indefinite(f"the {noun}")
    whom = whom or next((_PRONOUNS[word] for word in words if word in _PRONOUNS), "")
    whom = whom or ("a person" if cause.header("of") == "the person" else "")
    return f"{DEFAULT_SCENE_TEXT} of {whom}" if whom else DEFAULT_SCENE_TEXT
