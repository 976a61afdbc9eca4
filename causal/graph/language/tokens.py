"""Cuts lines of the graph language into tokens, and keeps the vocabulary of known names."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...errors import CausalError
from ...text.phrasing import TypoIndex, excerpt, fold, strip_invisible, tidy, without_article
from ..builder import WordedValue
from ..names import clean_name

MAX_PARTS = 20_000  # of a line, and statements of a text; no graph within the limits needs as many
QUOTED = '"'
ARROW = "->"
_UNCLOSED_QUOTE = "'"
_PUNCTUATION = (QUOTED, ARROW, _UNCLOSED_QUOTE, "!=", "=", ",", ":", ";")  # as in _TOKEN's groups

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


class _Token(NamedTuple):
    key: str  # one of _PUNCTUATION, however it was typed, or a word in lower case
    start: int
    end: int


class _Line(NamedTuple):
    text: str
    location: str
    example: str  # how to write what is expected here, for syntax errors
    has_columns: bool  # whether errors give the column too


class Span:
    """A run of tokens on one line, which slices like a list. `keys` has their kinds or words."""

    __slots__ = ("keys", "line", "start", "tokens")

    def __init__(self, line: _Line, tokens: Sequence[_Token], start: int = 0) -> None:
        self.line, self.tokens, self.start = line, tokens, tokens[0].start if tokens else start
        self.keys = [token.key for token in tokens]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "Span":
        if tokens := self.tokens[part]:
            return Span(self.line, tokens)
        first = part.indices(len(self))[0]  # An empty span keeps its column, for errors.
        return Span(self.line, (), self.tokens[first].start if first < len(self) else self.end)

    @property
    def end(self) -> int:
        """The offset in the line just after the last token."""
        return self.tokens[-1].end if self.tokens else self.start

    @property
    def is_quoted(self) -> bool:
        """Whether the span is one quotation."""
        return self.keys == [QUOTED]

    @property
    def is_words(self) -> bool:
        """Whether the span is one or more words, with no punctuation."""
        return bool(self) and not self.has(*_PUNCTUATION)

    @property
    def typed(self) -> str:
        """The text exactly as it was typed."""
        return self.line.text[self.start : self.end]

    @property
    def text(self) -> str:
        """The tidied text, unquoted if it is one quotation."""
        inside = re.sub(r'\\(["“”„«»\\])', r"\1", self.typed[1:-1]) if self.is_quoted else None
        return tidy(self.typed if inside is None else inside)

    @property
    def folded(self) -> str:
        """The case-folded text, for comparing."""
        return fold(self.text)

    @property
    def location(self) -> str:
        """What starts an error message about this span."""
        return self.line.location + f", column {self.start + 1}" * self.line.has_columns

    def has(self, *keys: str) -> bool:
        """Return whether any token has one of these keys."""
        return any(map(self.keys.__contains__, keys))

    def find(self, *keys: str, start: int = 0) -> int | None:
        """Return the index of the first token from `start` on that has one of these keys."""
        for at in range(start, len(self.keys)):
            if self.keys[at] in keys:
                return at
        return None

    def find_inside(self, *keys: str) -> int | None:
        """Like `find`, but only with a token on each side."""
        at = self.find(*keys, start=1)
        return None if at == len(self.keys) - 1 else at

    def split(self, *keys: str) -> list["Span"]:
        """Split at each token with one of these keys, as `str.split` does."""
        cuts = [at for at, key in enumerate(self.keys) if key in keys]
        if len(cuts) > MAX_PARTS:
            raise self.error(f"this line has more than {MAX_PARTS:,} parts. Shorten it.")
        return [self[a + 1 : b] for a, b in pairwise([-1, *cuts, len(self)])] if cuts else [self]

    def items(self) -> list["Span"]:
        """Split at commas, dropping empty items other than the first, which is an error later."""
        first, *rest = self.split(",")
        return [first, *filter(None, rest)]

    def cut(self, offset: int) -> tuple["Span", "Span"]:
        """Return the parts before and after an offset in the line, which may be inside a word."""
        before = [t._replace(end=min(t.end, offset)) for t in self.tokens if t.start < offset]
        after = [t._replace(start=max(t.start, offset)) for t in self.tokens if t.end > offset]
        return Span(self.line, before, self.start), Span(self.line, after, offset)

    def strip_word(self, *words: str) -> tuple["Span", bool]:
        """Drop a first word that is one of these, unless it is alone. Say if one was dropped."""
        return (self[1:], True) if len(self) > 1 and self.keys[0] in words else (self, False)

    def without_full_stop(self) -> "Span":
        """Drop the mark that ends a sentence, if there is one."""
        return self.cut(self.end - 1)[0] if self.typed.endswith((".", "!", "。")) else self

    def expecting(self, example: str) -> "Span":
        """Return the span with another example for its syntax errors."""
        return Span(self.line._replace(example=example), self.tokens, self.start)

    def value(self) -> str:
        """Return the text as a factor's value. Raises unless it is plain words or one quotation."""
        if not (self.is_quoted or self.is_words):
            stray = self.find(*_PUNCTUATION, start=self.keys[:1] == [QUOTED])
            raise self[stray or 0 :].syntax_error()
        return clean_name(self.text, self.location)

    def name(self) -> str:
        """Like `value`, but also refuse the marks that other formats put between names."""
        if self.is_words and (mark := _NOT_IN_A_NAME.search(self.typed)):
            raise Span(self.line, (), self.start + mark.start()).syntax_error()
        return self.value()

    def error(self, message: str) -> CausalError:
        """Make an error that starts with the location."""
        return CausalError(f"{self.location}: {message}")

    def syntax_error(self) -> CausalError:
        """Make an error that quotes the line from this span on, and shows the example."""
        rest = excerpt(self.line.text[self.start :], 30)
        problem = f'cannot be read from "{rest}" on' if rest else "stops short"
        return self.error(f'"{excerpt(self.line.text)}" {problem}. {self.line.example}')


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, numbered as an editor shows them."""
    lines = re.split(r"\r\n?|[\n\u2028\u2029]", strip_invisible(text))
    return ((number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip())


def tokenize(text: str, location: str, example: str = "", *, has_columns: bool = False) -> Span:
    """Cut one line into tokens, without its comment."""
    tokens = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "word":
            tokens.append(_Token(match[0].lower().replace("’", "'"), *match.span()))
        elif match.lastgroup != "comment":
            tokens.append(_Token(_PUNCTUATION[(match.lastindex or 0) - 2], *match.span()))
    span = Span(_Line(text, location, example, has_columns), tokens)
    if span.keys[-1:] == [_UNCLOSED_QUOTE]:
        raise span[-1:].expecting("Close the quotation marks.").syntax_error()
    return span


def comment_of(line: str) -> str:
    """Return a line's comment with its `#` or `//`, or "" if it has none."""
    return next((m[0] for m in _TOKEN.finditer(line) if m.lastgroup == "comment"), "")


class Vocabulary:
    """The names and values that a text has used so far. Every key is case-folded."""

    def __init__(self) -> None:
        self.whole_names: set[str] = set()  # surely one name: quoted, wired, or given a value
        self.mentioned: set[str] = set()  # what stands between the commas and arrows of any line
        self.names: dict[str, str] = {}  # the first spelling of each factor
        self.values: dict[str, dict[str, WordedValue]] = {}
        self.declared: set[str] = set()  # the factors whose `values` are complete
        self.typos = TypoIndex()  # of names, values and their words
        self._owners: dict[str, dict[str, str]] = {}
        self._bare_names: dict[str, str] = {}

    def add_name(self, name: str) -> str:
        """Add a factor's name, and return its first spelling."""
        self.typos.add(name)
        self._bare_names.setdefault(fold(without_article(name)), name)
        return self.names.setdefault(fold(name), name)

    def add_values(self, name: str, values: Sequence[WordedValue], *, declared: bool) -> None:
        """Add a factor's values. Those that are not `declared` add nothing to a declared list."""
        if fold(name) in self.declared and not declared:
            return
        name, known = self.add_name(name), self.values.setdefault(fold(name), {})
        if declared:
            self.declared.add(fold(name))
        for each in values:
            known.setdefault(fold(each.value), each)
        # A value's own name wins over another value's words.
        spellings = [(v.value, v.value) for v in values] + [(v.words, v.value) for v in values]
        for spelling, value in spellings:
            if spelling:
                self.typos.add(spelling)
                self._owners.setdefault(fold(without_article(spelling)), {}).setdefault(name, value)

    def factor(self, name: str) -> str | None:
        """Return the factor of this name, with or without an article, if there is one."""
        return self.names.get(fold(name)) or self._bare_names.get(fold(without_article(name)))

    def owners(self, text: str) -> dict[str, str]:
        """Return each factor that has this value, or a value with these words, and that value."""
        return self._owners.get(fold(without_article(text)), {})

    def knows(self, span: Span) -> bool:
        """Return whether a span is a factor's name, a value, or a value's words."""
        return bool(self.factor(span.text) or self.owners(span.text))

    def is_number(self, name: str) -> bool:
        """Return whether a factor was declared as a range of numbers."""
        return any(v.scale for v in self.values.get(fold(self.factor(name) or ""), {}).values())

    def mentions(self, folded: str) -> bool:
        """Return whether some line uses this name, which is known before any is parsed in full."""
        return folded in self.whole_names or folded in self.mentioned
