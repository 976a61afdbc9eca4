"""Whom factors belong to: `"the man on the left" has: age, wrinkles`."""

from ...draft import Draft
from .outline import SaysSubject
from .tokens import QUOTED, Span

EXAMPLE = 'Write it like this: "the man on the left" has: age, wrinkles'


def is_about_a_subject(span: Span) -> bool:
    return span.keys[:3] in ([QUOTED, "has", ":"], [QUOTED, "have", ":"])


def read_subject(span: Span, draft: Draft) -> SaysSubject:
    span = span.expecting(EXAMPLE)
    items, subject = span[3:].items(), span[:1].value()
    for item in items:
        draft.subject(item.name(), subject, item.place)
    return SaysSubject(span, subject, [item.name() for item in items])
