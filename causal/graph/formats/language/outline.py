"""What each statement of a text says and where it stands, for changing the text in place."""

from collections.abc import Sequence
from typing import NamedTuple

from .rules import Statement
from .tokens import Span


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
