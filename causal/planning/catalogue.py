"""The library of causes and things, read from data files. docs/library.md gives their format.

Menus list it at start-up, so the files are only cut into lines here. They are read as graphs once
a plan uses them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ..errors import CausalError, chosen
from ..text.files import read_text
from ..text.phrasing import fold, tidy, visible

FOLDER = Path(__file__).parent / "library"
MOST_BYTES = 10**6

_HEADER = re.compile(r"# ?(change|facts|scene|of|degree|with|not with|is|say|undo) ?: ?(.*)", re.I)
_MECHANISM = re.compile(r"([^:#]+?) (?:brings?|ends?|may bring) *:(.*)", re.IGNORECASE)
_DECLARATION = re.compile(r"([^:#=>]+):(.*)")
_ASIDE = re.compile(r'(?:\b(?:not|ask|say) )?"(?:[^"\\]|\\.)*"|\([^()]*\)|#.*')


@dataclass(frozen=True)
class Entry:
    """One file: a cause, or a kind of thing."""

    name: str
    text: str

    @cached_property
    def _headers(self) -> Mapping[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for header in filter(None, map(_header, self.text.splitlines())):
            found[header[1].lower()] += filter(None, map(str.strip, header[2].split("|")))
        return found

    def all(self, key: str) -> list[str]:
        return self._headers.get(key, [])

    def one(self, key: str) -> str:
        return next(iter(self.all(key)), "")

    def names(self, key: str) -> list[str]:
        """The other files that a header lists."""
        return [fold(name) for line in self.all(key) for name in line.split(",")]

    @property
    def headers(self) -> list[str]:
        return list(filter(_header, self.text.splitlines()))

    @property
    def lines(self) -> list[str]:
        return [each for each in self.text.splitlines() if each.strip() and not _header(each)]

    @property
    def factor(self) -> str:
        """The one that a cause sets."""
        return self.one("change").partition("=")[0].strip()

    @property
    def value(self) -> str:
        return self.one("change").partition("=")[2].strip()

    @property
    def terms(self) -> list[str]:
        """What it may be called."""
        return self.all("is") or ([] if self.all("not with") else [self.name])


@dataclass(frozen=True)
class Catalogue:
    causes: Mapping[str, Entry]
    things: Mapping[str, Entry]
    shared: Sequence[str]
    """The lists of values that any file may refer to."""
    skipped: Sequence[str] = ()
    """A warning for each of the artist's files that cannot be used."""

    def cause(self, name: str) -> Entry:
        return self.causes[chosen("The cause", fold(name), self.causes)]

    def rivals(self, cause: Entry) -> list[Entry]:
        """The causes that cannot hold together with this one."""
        return [
            other
            for other in self.causes.values()
            if other.name in cause.names("not with") or cause.name in other.names("not with")
        ]

    def declares(self, name: str) -> bool:
        """Whether a factor of the library has this name, or a value by it."""
        return fold(name) in self._owners

    def completed(self, lines: Sequence[str]) -> str:
        """Graph text from these lines, and the lists of values that they refer to."""
        own = {name for name, _ in map(_declared, lines)}
        needed = (name for line in lines for name in self.mentioned(line) if name not in own)
        borrowed = [self._declarations[name] for name in dict.fromkeys(needed)]
        return "\n\n".join("\n".join(dict.fromkeys(p)) for p in (lines, borrowed) if p) + "\n"

    def mentioned(self, line: str) -> Iterator[str]:
        """The library's factors that a `brings` or an `ends` names, by name or by value."""
        if mechanism := _MECHANISM.match(_ASIDE.sub("", line)):
            conditions, effects = (list(_terms(side)) for side in mechanism.groups())
            names = [*(self._owners.get(term, term) for term in conditions), *effects]
            yield from (name for name in names if name in self._declarations)

    @cached_property
    def _declarations(self) -> dict[str, str]:
        lines = [*(line for cause in self.causes.values() for line in cause.lines), *self.shared]
        return {name: line for line in lines if (name := _declared(line)[0])}

    @cached_property
    def _owners(self) -> dict[str, str]:
        """A factor's own name wins over another's value."""
        values = {v: name for name, line in self._declarations.items() for v in _declared(line)[1]}
        return values | {name: name for name in self._declarations}


def _declared(line: str) -> tuple[str, list[str]]:
    """The factor whose values a line lists, if it does, and those values."""
    bare = _ASIDE.sub("", line)
    found = None if _MECHANISM.match(bare) else _DECLARATION.match(bare)
    return (fold(found[1]), list(_terms(found[2]))) if found else ("", [])


def _terms(text: str) -> Iterator[str]:
    for item in re.split(r",| or ", text):
        yield fold(re.sub(r"^\s*not? |!?=.*", "", item))


@cache
def built_in() -> Catalogue:
    def entries(folder: str) -> dict[str, Entry]:
        files = sorted((FOLDER / folder).glob("*.graph"))
        return {_name(file): Entry(_name(file), file.read_text("utf-8")) for file in files}

    shared = (FOLDER / "picture.graph").read_text("utf-8").splitlines()
    return Catalogue(entries("causes"), entries("things"), shared)


def read_catalogue(folders: Iterable[Path] = ()) -> Catalogue:
    """Ours, and the artist's files in these folders. One with the name of ours replaces it."""
    ours = built_in()
    causes, things, skipped = dict(ours.causes), dict(ours.things), []
    for file in (file for folder in folders for file in sorted(folder.glob("[!.]*.graph*"))):
        if file.suffix in (".graph", ".txt"):  # Notepad adds the second.
            try:
                entry = _own_entry(file)
                (things if "{thing}" in entry.text else causes)[entry.name] = entry
            except CausalError as error:
                skipped.append(f"A file in the library is skipped. {error}")
    return Catalogue(causes, things, ours.shared, skipped)


def _own_entry(file: Path) -> Entry:
    entry = Entry(_name(file), visible(read_text(file, file.name, MOST_BYTES)))
    if not ("{thing}" in entry.text or (entry.factor and entry.value)):
        raise CausalError(
            f"{file.name} does not say what it changes. Start it with a line such as: "
            "# change: weather = rainy"
        )
    return entry


def _name(file: Path) -> str:
    return fold(file.name.partition(".graph")[0].replace("-", " "))


def _header(line: str) -> re.Match[str] | None:
    return _HEADER.match(tidy(line))
