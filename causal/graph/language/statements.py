"""What each statement of a text says and where it stands, for changing the text in place.

Arrows, such as `age, weather -> umbrella` and `rain causes puddles`, and lone factors.

Whom factors belong to: `"the man on the left" has: age, wrinkles`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...text.phrasing import excerpt, fold, listed
from ..draft import Draft
from ..names import in_quotes
from .rules import Statement
from .tokens import ARROW, QUOTED, Span, Vocabulary


class SaysArrows(NamedTuple):
    span: Span
    groups: Sequence[Sequence[tuple[str, bool]]]
    """The names between the arrows, each with whether it is marked as hidden here."""
    kinds: Sequence[str]
    """`->`, `<-` or `<->`, between each group and the next."""


class SaysValues(NamedTuple):
    span: Span
    name: str


class SaysChances(NamedTuple):
    span: Span
    statements: Sequence[Statement]
    verb: int | None = None
    """Where `brings` or `ends` stands, in the short form."""


class SaysSubject(NamedTuple):
    span: Span
    subject: str
    names: Sequence[str]


Said = SaysArrows | SaysValues | SaysChances | SaysSubject


EXAMPLE = "Write arrows like this: weather -> umbrella, shadows (or age <-> weather)."

_HIDDEN = re.compile(r"[(\[](?:hidden|latent)[)\]]$", re.IGNORECASE)
_SENTENCE = re.compile(
    r"\S\s+(?:is|are|if|when|unless|then|or|because|makes?|means?|affects?|influences?|"
    r"determines?|implies|gives?|creates?|produces?|prevents?|stops?|removes?|adds?|changes|"
    r"increases|decreases|becomes?|turns?|brings?|ends|caused|(?:leads?|due) to|depends? on|"
    r"results? in|goes with)\s+\S|[%~]|\s[+&|]\s"
    r"|[(\s](?:usually|sometimes|rarely|always|never|often|also|may|can|not)\)?$",
    re.IGNORECASE,
)
_SET_PHRASES = {"black and white", "salt and pepper", "rock and roll", "fish and chips"}


def is_causal_sentence(span: Span, known: Vocabulary) -> bool:
    return any(_verb(item, known) is not None for item in span.split(",", ARROW))


def read_arrows(span: Span, known: Vocabulary, draft: Draft) -> SaysArrows:
    whole = span
    is_sentence, span = span.find(ARROW) is None, _verbs_as_arrows(span, known)
    is_sentence = is_sentence and span.find(ARROW) is not None
    span = span.without_full_stop() if is_sentence else span
    arrows = [span[at : at + 1] for at, key in enumerate(span.keys) if key == ARROW]
    kinds = [_direction(arrow.typed) for arrow in arrows]
    groups = []
    for at, group in enumerate(span.split(ARROW)):
        are_effects = kinds[at - 1 : at] == ["->"] or kinds[at : at + 1] == ["<-"]
        items = [
            each
            for item in group.items()
            for each in _listed(item, known, are_effects or is_sentence, draft.warnings)
        ]
        groups.append([_add_factor(item, known, draft) for item in items])
    for at, kind in enumerate(kinds):
        lefts, rights = ([name for name, _ in group] for group in groups[at : at + 2])
        draft.join(lefts, kind, rights, arrows[at].place)
    return SaysArrows(whole, groups, kinds)


def mentions(span: Span, known: Vocabulary) -> Iterator[Span]:
    """The names in a statement of arrows, as they stand between its commas."""
    return (_unmarked(item)[0] for item in _verbs_as_arrows(span, known).split(",", ARROW))


def _direction(arrow: str) -> str:
    back, forth = arrow[0] in "<←⟵↔⟷", arrow[-1] in ">→⟶⇒↔⟷"
    return "<->" if back and forth else "<-" if back else "->"


def _verb(item: Span, known: Vocabulary) -> int | None:
    """Where `causes` is a verb. In `root causes` and `the cause of death` it is not."""
    name = _unmarked(item)[0]
    at = name.find_inside("causes", "cause")
    is_noun = at is None or name.keys[at + 1] == "of" or name.folded in known.stated
    return None if is_noun else at


def _verbs_as_arrows(span: Span, known: Vocabulary) -> Span:
    verbs = {
        token
        for item in span.split(",", ARROW)
        if _verb(item, known) is not None
        for token in item.tokens[1:-1]
        if token.key in ("causes", "cause")
    }
    tokens = tuple(token._replace(key=ARROW) if token in verbs else token for token in span.tokens)
    return Span(span.line, tokens, span.start)


def _listed(
    item: Span, known: Vocabulary, is_likely_a_list: bool, warnings: list[str]
) -> list[Span]:
    """`umbrella and shadows` is two factors, and `salt and pepper` one. Other lines tell which."""
    whole = _unmarked(item)[0].folded
    if whole in known.stated or whole in _SET_PHRASES:
        return [item]
    if len(item) > 1 and item.keys[0] == "and":
        item = item[1:]
    parts = item.split("and")
    if len(parts) == 1 or not all(parts):
        return [item]
    names = [_unmarked(part)[0] for part in parts]
    if item.find(QUOTED) is not None or any(known.mentions(name.folded) for name in names):
        return parts
    quoted = in_quotes(excerpt(item.text))
    read_as = listed(in_quotes(excerpt(name.text)) for name in names)
    warnings.append(
        f"{item.place}: {quoted} is read as "
        f"{f'the factors {read_as}' if is_likely_a_list else 'one factor'}. Put commas between "
        "factors, or quotes around one name."
    )
    return parts if is_likely_a_list else [item]


def _unmarked(item: Span) -> tuple[Span, bool]:
    """The name without its `(hidden)`, and whether it had one."""
    mark = _HIDDEN.search(item.typed)
    return (item.cut(item.start + mark.start())[0], True) if mark else (item, False)


def _add_factor(item: Span, known: Vocabulary, draft: Draft) -> tuple[str, bool]:
    span, hidden = _unmarked(item)
    name = draft.factor(span.name(), span.place, hidden=hidden)
    known.add_name(name)
    if fold(name) not in known.stated and _SENTENCE.search(name):
        draft.warnings.append(
            f"{span.place}: {in_quotes(excerpt(name))} looks like a sentence, but is read as one "
            "factor's name. Write a cause as rain -> umbrella, or as rain brings: an umbrella "
            "(70%). If it is a name, put it in quotes."
        )
    return name, hidden


EXAMPLE_SUBJECTS = 'Write it like this: "the man on the left" has: age, wrinkles'


def is_about_a_subject(span: Span) -> bool:
    return span.keys[:3] in ([QUOTED, "has", ":"], [QUOTED, "have", ":"])


def read_subject(span: Span, draft: Draft) -> SaysSubject:
    span = span.expecting(EXAMPLE_SUBJECTS)
    items, subject = span[3:].items(), span[:1].value()
    for item in items:
        draft.subject(item.name(), subject, item.place)
    return SaysSubject(span, subject, [item.name() for item in items])
