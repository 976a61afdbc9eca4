"""Writes an edit as an instruction, by filling in a pattern with placeholders such as {add}.

A value's words are written for a prompt ("holding an umbrella"), so they are cut down to the
thing itself ("an umbrella") before they go into a sentence.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..choices import INSTRUCTION_PATTERN
from ..errors import CausalError, check_choice
from ..graph import Factor, Facts, Graph
from ..graph.factor import ENDS
from ..graph.names import check_length
from ..graph.sentence import Sentence
from ..text.phrasing import excerpt, fold, is_plural, join_and, without_article
from .roles import Role, Roles, with_role

_PLACEHOLDER_NAMES = ("what", "change", "add", "remove", "withhold", "free", "keep", "prompt")
_PLACEHOLDER = re.compile(r"\{\s*(\w+)\s*\}")
_SENTENCE = re.compile(r".+?(?:[.!?]+[\"'”’)]*(?:\s+|$)|[。！？\n]\s*|$)", re.DOTALL)
_HAS_AN_ENDING = re.compile(r"[.!?。！？…][\"'”’)]*$")
_CLAUSE = re.compile(r".+?(?:[,;，；、]\s*|$)", re.DOTALL)

_PREPOSITION = re.compile(
    r"^(?:wearing|holding|carrying|having|with|in|on|at|during|under(?= an? | the )) ", re.I
)
_HELD_IN_HAND = re.compile(r"(?:holding|carrying) (?!.*\b(?:in|on|over|under|with|hands?)\b)", re.I)
_FOLLOWS_MAKE_IT = re.compile(r"(?:on )?an? ", re.I)  # "on a rainy day", "a young lady"
_FUNCTION_WORD = re.compile(
    r"\b(?:an?|the|of|on|in|at|to|for|from|with|without|by|under|over|near|behind|his|her|their|"
    r"its|wearing|holding|carrying)\b|'s\b",
    re.I,
)
_SCENE_FACTOR = re.compile(r"time(?: of \w+)?|season|weather|temperature|condition|state", re.I)


class InstructionPattern:
    """A template whose clauses are left out when they have nothing to say.

    Each clause belongs to one *slot*, which is named after its placeholder. {what} and {change}
    share the slot "change", whose clause is repeated for each change.
    """

    def __init__(self, text: str = "") -> None:
        check_length(text, "The instruction pattern")
        text = text.strip() or INSTRUCTION_PATTERN
        if not _slots_in(text):
            raise CausalError(
                "The instruction pattern has no place in braces, so every edit would get the same "
                f"words. Leave it empty, or start from this one: {INSTRUCTION_PATTERN}"
            )
        self.names_factors = any(name.lower() == "what" for name in _PLACEHOLDER.findall(text))
        self.says_changes = "change" in _slots_in(text)
        self._sentences = [_split_clauses(sentence) for sentence in _SENTENCE.findall(text + " ")]

    def fill(self, slots: Mapping[str, Sequence[Mapping[str, str]]]) -> str:
        """Write each clause once for each set of placeholder words that its slot has."""
        text = ""
        for clauses in self._sentences:
            names = [slot for _, slot in clauses if slot]
            if names and not any(map(slots.get, names)):
                continue
            for clause, slot in clauses:
                for words in slots.get(slot, []) if slot else [{}]:
                    text += _fill_clause(clause, words)
            last, slot = clauses[-1]
            if slot and not slots.get(slot):  # The last clause is left out, but its ending stays.
                ending = last[len(last.rstrip(".!?。！？ \n")) :]
                text = re.sub(r"[,;，；、]\s*$", "", text) + ending
        return text.strip(" \n,;")


def _slots_in(text: str) -> list[str]:
    what = "A place in the instruction pattern"
    names = (
        check_choice(what, name.lower(), _PLACEHOLDER_NAMES) for name in _PLACEHOLDER.findall(text)
    )
    return list(dict.fromkeys("change" if name == "what" else name for name in names))


def _split_clauses(sentence: str) -> list[tuple[str, str]]:
    """Return each clause with its slot, which is "" for fixed text."""
    clauses = _CLAUSE.findall(sentence) if len(_slots_in(sentence)) > 1 else [sentence]
    for clause in clauses:
        if len(slots := _slots_in(clause)) > 1:
            raise CausalError(
                f'The instruction pattern has {{{slots[0]}}} and {{{slots[1]}}} in one clause, "'
                f'{excerpt(clause)}". Put a comma or a full stop between them, so that either can '
                "be left out."
            )
    return [(clause, "".join(_slots_in(clause))) for clause in clauses]


def _fill_clause(clause: str, words: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda placeholder: words[placeholder[1].lower()], clause)


def write_instruction(
    pattern: InstructionPattern, graph: Graph, roles: Roles, old: Facts, new: Facts, prompt: str
) -> str:
    """Say what to change, add, remove and keep, to get from the old values to the new.

    If the artist's sentence asks for the change, it comes first, and only consequences are added.
    """
    changes, custom, phrases = [], [], defaultdict[str, list[str]](list)
    changed = with_role(roles, Role.SET)
    is_said = pattern.says_changes and any(
        is_said_by_the_sentence(graph.factors[name], new.get(name)) and old.get(name) != new[name]
        for name in changed
    )
    for name in with_role(roles, Role.SET, Role.FOLLOWS, Role.STAYS):
        factor, before, after = graph.factors[name], old.get(name), new.get(name)
        if is_said and not is_worth_adding(factor, roles[name], graph, old, new, changed):
            continue
        slot, words = _slot_phrase(factor, roles[name], before, after)
        has_own_sentence = after in factor.instructions and before != after and slot != "keep"
        if has_own_sentence and pattern.says_changes:
            custom.append(as_sentence(factor.instructions[new[name]]))
        elif slot == "change":
            changes.append(_change_words(factor, words, roles[name], pattern.names_factors))
        elif words:
            phrases[slot].append(words)
    # After a sentence, that would argue against whatever follows from it and we have not named.
    if "free" not in phrases and not is_said:
        rest = "everything else" if custom or changes or phrases else "everything"
        phrases["keep"].append(rest)
    if prompt:
        phrases["prompt"] = [prompt]
    slots = {slot: [{slot: _join_phrases(items)}] for slot, items in phrases.items()}
    added = [*dict.fromkeys(custom), pattern.fill(slots | {"change": changes})]
    return followed_by(graph.sentence if is_said else "", *added)


def is_worth_adding(
    factor: Factor, role: Role, graph: Graph, old: Facts, new: Facts, changed: Iterable[str]
) -> bool:
    """Whether to add a factor to a sentence: not a mere condition, nor what may not be there."""
    name, after = factor.name, new.get(factor.name)
    if is_said_by_the_sentence(factor, after) or (role is Role.STAYS and name in graph.conditional):
        return False
    things = (each for each in changed if "yes" in graph.factors[each].values)
    if name in old or after is None or factor.words(after) or belongs_to(factor, things):
        return True
    rules = (rule for rule in factor.rules if rule.verb == ENDS or rule.chance == 1)
    return any(rule.holds(new if rule.verb == ENDS else old) for rule in rules) or after == "yes"


def belongs_to(factor: Factor, things: Iterable[str]) -> bool:
    """Return whether it is named after one of these causes, as "a reflection of the boat" is."""
    nouns = (re.sub(r"^(?:this|other) ", "", name) for name in things if name in factor.causes)
    return any(re.search(rf"\bthe {re.escape(noun)}\b", factor.name) for noun in nouns)


def followed_by(text: str, *sentences: str) -> str:
    """Add sentences to a text. It gains a full stop only if it has none and something follows."""
    if not (more := " ".join(filter(None, sentences))):
        return str(text)
    return f"{text}{'' if _HAS_AN_ENDING.search(text) else '.'} {more}" if text else more


def with_references(instruction: str, count: int) -> str:
    """Say which of an editor's pictures are references, by both names that an artist may use."""
    numbers = range(1, count + 1)
    named = [
        f"image {n + 1} is {f'reference {n}' if count > 1 else 'the reference'}" for n in numbers
    ]
    roles = join_and(["Image 1 is the picture to edit", *named], count + 1)
    return followed_by(instruction, f"{roles}.") if count else instruction


def is_said_by_the_sentence(factor: Factor, value: str | None) -> bool:
    """Return whether the artist's own sentence is the instruction for this value."""
    return isinstance(factor.instructions.get(value or ""), Sentence)


def sentence_for(factor: Factor, old: str | None, new: str) -> str:
    """Return what an instruction would say of one consequence alone, or "" if nothing."""
    if new in factor.instructions:
        return "" if is_said_by_the_sentence(factor, new) else as_sentence(factor.instructions[new])
    slot, words = _slot_phrase(factor, Role.FOLLOWS, old, new)
    filled = _change_words(factor, words, Role.FOLLOWS, True) if slot == "change" else {slot: words}
    return InstructionPattern().fill({slot: [filled]}) if words else ""


def retry_sentence(factor: Factor, old: str | None, new: str) -> str:
    """Return a sentence to add to the instruction after an edit failed to show the new value."""
    slot, words = _slot_phrase(factor, Role.FOLLOWS, old, new)
    if slot == "add":
        thing = _with_determiner("the", _thing(factor, new))
        noun = _FUNCTION_WORD.split(without_article(thing))[0].strip()
        return as_sentence(f"{thing} {'are' if is_plural(noun) else 'is'} missing")
    if slot in ("remove", "withhold"):
        return f"The result must not show {words}."
    if slot == "keep":
        return f"Leave {words} exactly as in the original."
    change = _change_words(factor, words, Role.SET, names_factor=True)
    return f"Be sure to make {change['what']} {change['change']}."


def _slot_phrase(factor: Factor, role: Role, old: str | None, new: str | None) -> tuple[str, str]:
    """Return the slot of the pattern that a factor belongs in, and its words there."""
    present = [value for value in factor.values if not _is_absence(factor, value)]
    is_optional, name = len(present) < len(factor.values), _spaced_name(factor)
    if new is None and role is Role.FOLLOWS:
        return "free", _with_determiner("any" if is_optional else "the", name)
    if new is None:
        return "keep", "" if is_optional else _with_determiner("the", name)
    if fold(new) in ("on", "off") and new not in factor.wording and role is not Role.STAYS:
        return "change", new  # A lamp that is switched off is still there.
    if not _is_absence(factor, new):
        thing = _thing(factor, new)
        if old == new or role is Role.STAYS:  # One word, such as "young", is no name for a thing.
            is_noun = is_optional or " " in thing or fold(name) in fold(thing)
            return "keep", _with_determiner("the", thing if is_noun else name)
        if is_optional and (old is None or _is_absence(factor, old)):
            return "add", f"{thing} in hand" if _HELD_IN_HAND.match(factor.words(new)) else thing
        return "change", factor.short_words(new)
    if role is Role.STAYS:
        return "keep", ""  # Naming what is not there would invite it.
    if old is None:
        return "remove", " or ".join(_with_determiner("any", _thing(factor, v)) for v in present)
    if _is_absence(factor, old):
        return "withhold", " or ".join(_thing(factor, value) for value in present)
    return "remove", _with_determiner("the", _thing(factor, old))


def _change_words(factor: Factor, words: str, role: Role, names_factor: bool) -> dict[str, str]:
    """Return the words of {what} and {change}: "it" and "a rainy day", or "the ink" and "green"."""
    thing, name = _PREPOSITION.sub("", words), _spaced_name(factor)
    repeats_name = set(fold(name).split()) & set(fold(thing).split())
    is_scene_wide = _FOLLOWS_MAKE_IT.match(words) and not repeats_name
    if role is Role.SET and (is_scene_wide or _SCENE_FACTOR.fullmatch(name)):
        return {"what": "it", "change": thing}
    what = name if thing[:1].isdigit() else re.sub(r"(?i)(?:^| )age$", "", name)
    change = _drop_factor_name(thing, name) if names_factor else thing
    return {"what": _with_determiner("the", what or "subject"), "change": change}


def _drop_factor_name(thing: str, name: str) -> str:
    """For the factor ink, "green ink" becomes "green". For sky, "a dark sky" becomes "dark".

    Only the noun that ends a plain run of adjectives is dropped: "a layer of snow" stays whole.
    """
    words, nouns = without_article(thing).split(), fold(name).split()
    adjectives = " ".join(words[:-1])
    if adjectives and fold(words[-1]) in nouns and not _FUNCTION_WORD.search(adjectives):
        return adjectives
    return words[1] if len(words) == 2 and fold(thing.split()[0]) in nouns else thing


def _join_phrases(phrases: Sequence[str]) -> str:
    """List each phrase once. "any ice" and "any frost" become "any ice and frost"."""
    first, *rest = dict.fromkeys(phrases)
    if all(phrase.startswith("any ") for phrase in phrases):
        rest = [phrase.removeprefix("any ") for phrase in rest]
    return join_and([first, *rest], len(phrases))


def as_sentence(text: str) -> str:
    """Give a text a capital and a full stop."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(tuple(".!?。！？")) else ".")


def _is_absence(factor: Factor, value: str) -> bool:
    return fold(value) in ("no", "none") or not factor.words(value)


def _thing(factor: Factor, value: str) -> str:
    words = factor.words(value)
    return _PREPOSITION.sub("", _spaced_name(factor) if words == factor.name else words)


def _spaced_name(factor: Factor) -> str:
    return factor.name.replace("_", " ")


def _with_determiner(determiner: str, thing: str) -> str:
    return f"{determiner} {without_article(thing)}"
