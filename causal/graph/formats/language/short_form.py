"""Tells the short form, `night ends: shadows`, from a list of values, `split ends: no, yes`."""

from collections.abc import Collection

from ....text.phrasing import excerpt
from ....text.spelling import NearSpellings
from ...names import in_quotes, quote_if_needed
from ...wording import yes_and_no
from .chances import MENTION, chance_follows
from .rules import BRINGS, ENDS, SIGNS, VERBS
from .tokens import ARROW, QUOTED, Span
from .vocabulary import Vocabulary

_LIST_VERBS = ("brings", "ends", "causes")
_NEAR_VERBS = NearSpellings(_LIST_VERBS)
MOST_WORDS = 8
"""How far into a line its verb is looked for."""


def find_verb(span: Span) -> int | None:
    """Where `brings` or `ends` stands, if the statement has the short form's shape."""
    colon = span.find(":")
    if colon is None:
        at = span.find_inside(*BRINGS) if span.find(ARROW, "if") is None else None
        return None if at is None or span.keys[at + 1] in (*SIGNS, ",") else at
    is_rule = span[:colon].find(*SIGNS) is not None and chance_follows(span, colon)
    has_verb = colon > 1 and span.keys[colon - 1] in BRINGS + ENDS
    return colon - 1 if has_verb and not is_rule else None


def is_surely_short(span: Span, verb: int, known: Vocabulary) -> bool:
    if span.find(":") is None or span[:verb].find(*SIGNS) is not None:
        return True
    return span.keys[verb] in BRINGS and span[: verb + 1].folded not in known.names


def lists_values(
    span: Span, verb: int, known: Vocabulary, heard: Collection[str], warnings: list[str]
) -> bool:
    """Whether `... ends:` is a factor's name. `heard` is what the rules name, folded."""
    name, cause, listed = span[: verb + 1], span[:verb], span[verb + 2 :]
    if name.folded in known.names or {i[:1].folded for i in listed.items()} == {"yes", "no"}:
        return True
    parts = [part for part in cause.split(",", "or", "and", "no", "not", *VERBS) if part]
    if cause.keys[0] == "no" and len(cause) > 1:
        return False
    if any(known.factor(p.text) or known.owners(p.text) or p.folded in heard for p in parts):
        return False
    if span.keys[verb] == "end" or listed.find(QUOTED) is not None:
        return True
    if known.near(cause.text) or MENTION.search(span.typed) or listed.find(",") is None:
        return False
    warnings.append(
        f'{span.place}: no factor has the value "{excerpt(cause.text)}", so this lists the '
        f"values of a factor named {in_quotes(excerpt(name.text))}. If it says what ends, "
        f'start it with "{quote_if_needed(excerpt(cause.text))} = yes ends:". If not, put the '
        "name in quotes."
    )
    return True


def has_lost_colon(span: Span, known: Vocabulary) -> bool:
    """`night ends sharp shadows`, even with the verb misspelt. Arrows would make it a name."""
    first = span.split(",")[0][:MOST_WORDS]
    verbs = (at for at in range(1, len(first) - 1) if _is_like_a_verb(first.keys[at]))
    return span.find(ARROW) is None and any(known.owners(first[:at].text) for at in verbs)


def _is_like_a_verb(word: str) -> bool:
    return word.startswith(_LIST_VERBS) or _NEAR_VERBS.find(word) is not None


def check_lost_verb(span: Span, known: Vocabulary, warnings: list[str]) -> None:
    """A factor that no arrow names may be the short form, with its verb lost, moved or misspelt."""
    colon = span.find(":") or 0
    name, listed = span[:colon], span[colon + 1 :]
    if name.is_quoted or listed.find(QUOTED) is not None:
        return
    has_verb = any(map(_is_like_a_verb, name.keys[1:])) or bool(MENTION.search(name.text))
    has_verb |= "brings" in listed.folded or not {*name.keys, *listed.keys}.isdisjoint(_LIST_VERBS)
    parts = (name, name[:-1], name[:1], *([name[1:]] if has_verb else []))
    cause = next((p for p in parts if p and known.owners(p.text).keys() - {name.text}), None)
    is_yes_no = yes_and_no([item.text for item in listed.items()])
    if is_yes_no or (cause is None and not has_verb):
        return
    shown = excerpt((cause or name[:-1] or name).text)
    message = (
        f"this lists the values of a factor named {in_quotes(excerpt(name.text))}. For what "
        f'follows from {shown}, start the line with "{shown} brings:" or "{shown} ends:". If it '
        "is a factor, put its name in quotes."
    )
    if sum([cause is not None, has_verb, bool(MENTION.search(listed.typed))]) > 1:
        raise name.error(message)
    warnings.append(f"{name.place}: {message}")
