"""Cuts lines of the graph language into tokens, which remember where they stand.

The names and values that a graph's text uses, which settle what its other lines mean.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...errors import CausalError
from ...text.phrasing import NearSpellings, excerpt, fold, tidy, visible
from ..draft import WordedValue
from ..names import checked_name, without_article

MAX_PARTS = 20_000
"""Of a line, and statements in a text. No graph within the other limits needs as many."""
QUOTED, ARROW, STRAY = '"', "->", "'"
PUNCTUATION = (QUOTED, ARROW, STRAY, "!=", "=", ",", ":", ";")

_TOKEN = re.compile(
    r"""(?P<comment>(?:\#|//).*)
    | (["“”„«](?:[^"“”„«»\\]|\\.)*["“”»] | ['‘](?:[^'’]|['’](?=\w))*['’])
    | (<[-–—]{1,99}>? | [-–—=]{1,99}> | [←→↔⟵⟶⟷⇒])
    | (["“”„«»'‘].*)
    | (!==?|≠) | (==?|＝) | ([,，、]) | ([:：]) | (;)
    | (?P<word>(?:(?![-–—]{1,99}>|<[-–—]|//|!=)[^\s,，、;:：=＝≠\#"“”„«»←→↔⟵⟶⟷⇒])+)""",
    re.VERBOSE,
)
_NOT_IN_A_NAME = re.compile(r"[<>\[\]{}]|--|(?<!\S)[-–—]\s|\((?i:hidden|latent)\)")


class Token(NamedTuple):
    key: str
    """One of PUNCTUATION, however it was typed, or a word in lower case."""
    start: int
    end: int


class Line(NamedTuple):
    text: str
    place: str
    has_columns: bool
    example: str = ""
    """How to write what was expected here, for when it cannot be read."""


class Span:
    """Tokens that follow each other on one line. `start` locates it even if there are none."""

    __slots__ = ("keys", "line", "start", "tokens")

    def __init__(self, line: Line, tokens: Sequence[Token], start: int = 0) -> None:
        self.line, self.tokens, self.start = line, tokens, tokens[0].start if tokens else start
        self.keys = [token.key for token in tokens]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "Span":
        tokens = self.tokens[part]
        if tokens or not self.tokens:
            return Span(self.line, tokens, self.start)
        first = part.indices(len(self))[0]
        return Span(self.line, (), self.tokens[first].start if first < len(self) else self.end)

    @property
    def end(self) -> int:
        return self.tokens[-1].end if self.tokens else self.start

    @property
    def is_quoted(self) -> bool:
        return self.keys == [QUOTED]

    @property
    def is_words(self) -> bool:
        return bool(self) and self.find(*PUNCTUATION) is None

    @property
    def typed(self) -> str:
        return self.line.text[self.start : self.end]

    @property
    def text(self) -> str:
        """Without quotation marks, if it is one quotation."""
        inside = re.sub(r'\\(["“”„«»\\])', r"\1", self.typed[1:-1]) if self.is_quoted else None
        return tidy(self.typed if inside is None else inside)

    @property
    def folded(self) -> str:
        return fold(self.text)

    @property
    def place(self) -> str:
        place = self.line.place
        return f"{place}, column {self.start + 1}" if self.line.has_columns else place

    def find(self, *keys: str, start: int = 0) -> int | None:
        for at in range(start, len(self.keys)):
            if self.keys[at] in keys:
                return at
        return None

    def find_inside(self, *keys: str) -> int | None:
        """The first of these that has a token on each side."""
        at = self.find(*keys, start=1)
        return None if at == len(self.keys) - 1 else at

    def split(self, *keys: str) -> list["Span"]:
        cuts = [at for at, key in enumerate(self.keys) if key in keys]
        if len(cuts) > MAX_PARTS:
            raise self.error(f"this line has more than {MAX_PARTS:,} parts. Shorten it.")
        if not cuts:
            return [self]
        return [self[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(self)], strict=True)]

    def items(self, *separators: str) -> list["Span"]:
        """The parts of a list. Spare commas do no harm, but it must start with an item."""
        first, *rest = self.split(",", *separators)
        return [first, *filter(None, rest)]

    def cut(self, position: int) -> tuple["Span", "Span"]:
        """The parts before and after a position on the line, which may be inside a word."""
        before = (t._replace(end=min(t.end, position)) for t in self.tokens if t.start < position)
        after = (t._replace(start=max(t.start, position)) for t in self.tokens if t.end > position)
        return Span(self.line, tuple(before), self.start), Span(self.line, tuple(after), position)

    def without_full_stop(self) -> "Span":
        return self.cut(self.end - 1)[0] if self.typed.endswith((".", "!", "。")) else self

    def expecting(self, example: str) -> "Span":
        return Span(self.line._replace(example=example), self.tokens, self.start)

    def value(self) -> str:
        """The text, which must be plain words or one quotation."""
        if not (self.is_quoted or self.is_words):
            raise self[self.find(*PUNCTUATION, start=self.keys[:1] == [QUOTED]) or 0 :].unreadable()
        return checked_name(self.text, self.place)

    def name(self) -> str:
        """Like `value`, less the marks that other formats use between names."""
        if self.is_words and (mark := _NOT_IN_A_NAME.search(self.typed)):
            raise Span(self.line, (), self.start + mark.start()).unreadable()
        return self.value()

    def error(self, message: str) -> CausalError:
        return CausalError(f"{self.place}: {message}")

    def unreadable(self) -> CausalError:
        rest = excerpt(self.line.text[self.start :], 30)
        problem = f'cannot be read from "{rest}" on' if rest else "stops short"
        return self.error(f'"{excerpt(self.line.text)}" {problem}. {self.line.example}')


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered as an editor shows them."""
    for number, line in enumerate(re.split(r"\r\n?|[\n\u2028\u2029]", visible(text)), 1):
        if line.strip():
            yield number, line.rstrip()


def tokenize(line: Line) -> Span:
    found = (match for match in _TOKEN.finditer(line.text) if match.lastgroup != "comment")
    tokens = tuple(Token(_key(match), *match.span()) for match in found)
    span = Span(line, tokens)
    if tokens and tokens[-1].key == STRAY:
        raise span[-1:].expecting("Close the quotation marks.").unreadable()
    return span


def comment_of(line: str) -> str:
    return next((m[0] for m in _TOKEN.finditer(line) if m.lastgroup == "comment"), "")


def _key(match: re.Match[str]) -> str:
    if match.lastgroup == "word":
        return match[0].lower().replace("’", "'")
    return PUNCTUATION[(match.lastindex or 0) - 2]


@dataclass
class Vocabulary:
    """Every key is folded."""

    stated: set[str] = field(default_factory=set)
    """Names that are surely whole: they are quoted, wired, or given a value."""
    in_arrows: set[str] = field(default_factory=set)
    names: dict[str, str] = field(default_factory=dict)
    """The first spelling of each factor."""
    values: dict[str, dict[str, WordedValue]] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    """The factors whose `values` are the whole list."""
    _owners: dict[str, dict[str, str]] = field(default_factory=dict)
    _bare_names: dict[str, str] = field(default_factory=dict)
    _near: NearSpellings = field(default_factory=NearSpellings)

    def add_name(self, name: str) -> str:
        self._near.add(name)
        self._bare_names.setdefault(fold(without_article(name)), name)
        return self.names.setdefault(fold(name), name)

    def add_values(self, name: str, values: Iterable[WordedValue], *, declared: bool) -> None:
        """What a rule names adds nothing to a declared list."""
        if fold(name) in self.declared and not declared:
            return
        name, known = self.add_name(name), self.values.setdefault(fold(name), {})
        if declared:
            self.declared.add(fold(name))
        values = list(values)
        for each in values:
            known.setdefault(fold(each.value), each)
        # A value's own name wins over another value's words.
        spellings = [(v.value, v.value) for v in values] + [(v.words, v.value) for v in values]
        for spelling, value in spellings:
            if spelling:
                self._near.add(spelling)
                self._owners.setdefault(fold(without_article(spelling)), {}).setdefault(name, value)

    def factor(self, name: str) -> str | None:
        """The factor of this name, with or without an article."""
        return self.names.get(fold(name)) or self._bare_names.get(fold(without_article(name)))

    def is_number(self, name: str) -> bool:
        return any(v.scale for v in self.values.get(fold(self.factor(name) or ""), {}).values())

    def declares(self, name: str, value: str) -> bool:
        return fold(name) in self.declared and fold(value) in self.values[fold(name)]

    def owners(self, text: str) -> dict[str, str]:
        """Each factor that has this value, or a value with these words, and that value."""
        return self._owners.get(fold(without_article(text)), {})

    def mentions(self, folded: str) -> bool:
        """Whether some line uses this name. It is known before any line is read in full."""
        return folded in self.stated or folded in self.in_arrows

    def near(self, text: str) -> str | None:
        """A name, value or wording that is one slip away."""
        return self._near.find(text)
