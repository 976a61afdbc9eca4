"""The library of causes, things and ready-made scenes. docs/graph-language.md has their format.

Menus list it at start-up, so the files are only cut into lines here. They are parsed as graphs once
a plan uses them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ..errors import CausalError, check_choice
from ..text.files import read_text
from ..text.phrasing import fold, strip_invisible, tidy

LIBRARY_FOLDER = Path(__file__).parent / "library"
DEFAULT_SCENE_TEXT = "a photo"
_MAX_FILE_BYTES = 10**6

_HEADER = re.compile(r"# ?(change|facts|scene|of|degree|with|not with|is|say|undo) ?: ?(.*)", re.I)
_SUGGESTION = re.compile(r"^# *(facts|change|scene)(?: to try)?: *(.*)\n?", re.I | re.M)
_MECHANISM = re.compile(r"([^:#]+?) (?:brings?|ends?|may bring) *:(.*)", re.I)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_EFFECTS = re.compile(rf'(((?:{_QUOTED}|[^:#"])+?) (?:brings?|ends?|may bring)) *:([^#]*).*', re.I)
_ITEM = re.compile(rf'(?:{_QUOTED}|\([^)]*\)|[^,"(])+')
_CHANCE = re.compile(r" *\([^()]*\)$")
_DECLARATION = re.compile(r"([^:#=>]+):(.*)")
_QUOTES_AND_COMMENTS = re.compile(r'(?:\b(?:not|ask|say) )?"(?:[^"\\]|\\.)*"|\([^()]*\)|#.*')


@dataclass(frozen=True)
class Scene:
    """A graph's text, with an edit to try on it."""

    graph: str
    facts: str
    change: str
    scene: str = ""  # The text that both prompts share.


@dataclass(unsafe_hash=True)  # By its text, so that a file that is read again still hits caches.
class LibraryEntry:
    """One file of the library: a cause, such as rain, or a kind of thing, such as a vehicle."""

    file_name: str
    text: str

    def __post_init__(self) -> None:
        self.name = fold(self.file_name.partition(".graph")[0].replace("-", " "))
        self.header_lines: list[str] = []
        self.graph_lines: list[str] = []
        self.header_items: defaultdict[str, list[str]] = defaultdict(list)  # `# key: item | item`
        for line in self.text.splitlines():
            if header := _HEADER.match(tidy(line)):
                self.header_lines.append(line)
                self.header_items[header[1].lower()] += filter(None, re.split(r" ?\| ?", header[2]))
            elif line.strip():
                self.graph_lines.append(line)
        # A cause sets its factor from the usual value to its own: weather, from dry to rainy.
        self.factor, _, self.value = map(str.strip, self.header("change").partition("="))
        self.usual_value = self.header("facts").partition("=")[2].strip()
        # The words by which a sentence may name it.
        self.terms = self.header_items["is"] or (
            [] if self.header_items["not with"] else [self.name]
        )

    def header(self, key: str) -> str:
        """Return the first item of a header, or "" if there is none."""
        return next(iter(self.header_items[key]), "")

    def related(self, key: str) -> list[str]:
        """Return the names of the entries that a `with` or `not with` header lists."""
        return [fold(name) for item in self.header_items[key] for name in item.split(",")]


@dataclass(frozen=True)
class Catalogue:
    """The library's causes and things, by name."""

    causes: Mapping[str, LibraryEntry]
    things: Mapping[str, LibraryEntry]
    skipped: Sequence[str] = ()  # A warning for each of the user's files that cannot be used.

    def cause(self, name: str) -> LibraryEntry:
        """Return the cause with this name, or raise an error that lists the causes."""
        return self.causes[check_choice("The cause", fold(name), self.causes)]

    def rivals(self, cause: LibraryEntry) -> list[LibraryEntry]:
        """Return the causes that cannot be in one picture with this one."""
        return [
            other
            for other in self.causes.values()
            if other.name in cause.related("not with") or cause.name in other.related("not with")
        ]

    def declares(self, name: str) -> bool:
        """Return whether a factor of the library, or one of its values, has this name."""
        return fold(name) in self._factor_by_term

    def words_of(self, name: str) -> str:
        """Return the prompt words and instructions of a library factor, or "" if there is none."""
        return " ".join(re.findall(r'"(.*?)"', self._declarations.get(fold(name), "")))

    def graph_text(self, lines: Sequence[str]) -> str:
        """Join graph lines, and append the declarations of the library factors that they use."""
        declared = {name for name, _ in map(_parse_declaration, lines)}
        used = (name for line in lines for name in self.factors_in(line))
        added = [self._declarations[name] for name in used if name not in declared]
        return "\n\n".join("\n".join(dict.fromkeys(part)) for part in (lines, added) if part) + "\n"

    def factors_in(self, line: str) -> list[str]:
        """Return the library factors that a `brings` or `ends` line names, by name or by value."""
        if not (mechanism := _MECHANISM.match(_QUOTES_AND_COMMENTS.sub("", line))):
            return []
        conditions, effects = map(_split_terms, mechanism.groups())
        names = [*(self._factor_by_term.get(term, term) for term in conditions), *effects]
        return [name for name in names if name in self._declarations]

    @cached_property
    def _declarations(self) -> dict[str, str]:
        """The line that lists each factor's values. Every file may use those of picture.graph."""
        lines = [line for cause in self.causes.values() for line in cause.graph_lines]
        lines += library_lines("picture.graph")
        return {name: line for line in lines if (name := _parse_declaration(line)[0])}

    @cached_property
    def _factor_by_term(self) -> dict[str, str]:
        """The factor that each name or value stands for. A name wins over another's value."""
        declared = map(_parse_declaration, self._declarations.values())
        by_value = {value: name for name, values in declared for value in values}
        return by_value | {name: name for name in self._declarations}


def _parse_declaration(line: str) -> tuple[str, list[str]]:
    """Return the factor and values of a line such as `time: day, night`. Other lines have none."""
    bare = _QUOTES_AND_COMMENTS.sub("", line)
    found = None if _MECHANISM.match(bare) else _DECLARATION.match(bare)
    return (fold(found[1]), _split_terms(found[2])) if found else ("", [])


def _split_terms(text: str) -> list[str]:
    return [fold(re.sub(r"^\s*not? |!?=.*", "", item)) for item in re.split(r",| or ", text)]


def filter_effects(lines: Sequence[str], is_wanted: Callable[[str, str], bool]) -> list[str]:
    """Keep the effects that are wanted, given their line up to its colon and their own name.

    A line that is left with no effects goes, and so do the values of factors that are left unused.
    """
    kept, before, after = [], set[str](), set[str]()
    for line in lines:
        if found := _EFFECTS.fullmatch(line):
            items = {_CHANCE.sub("", x.strip()): x.strip() for x in _ITEM.findall(found[3])}
            conditions = _split_terms(found[2])
            before.update(conditions, map(fold, items))
            if not (items := {n: item for n, item in items.items() if is_wanted(found[1], n)}):
                continue
            after.update(conditions, map(fold, items))
            line = f"{found[1]}: {', '.join(items.values())}"
        kept.append(line)
    is_unused = (before - after).__contains__
    return [x for x in kept if "{sentence}" in x or not is_unused(_parse_declaration(x)[0])]


def library_lines(name: str) -> list[str]:
    """Return the lines of one of the built-in library's files, without comments."""
    lines = (LIBRARY_FOLDER / name).read_text("utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


@cache
def builtin_catalogue() -> Catalogue:
    """Return the causes and things that ship with the package."""

    def read_folder(name: str) -> dict[str, LibraryEntry]:
        files = sorted((LIBRARY_FOLDER / name).glob("*.graph"))
        entries = (LibraryEntry(file.name, file.read_text("utf-8")) for file in files)
        return {entry.name: entry for entry in entries}

    return Catalogue(read_folder("causes"), read_folder("things"))


def read_catalogue(folders: Iterable[Path] = ()) -> Catalogue:
    """Return the built-in library with the user's files, which replace entries of the same name."""
    causes, things = dict(builtin_catalogue().causes), dict(builtin_catalogue().things)
    skipped = []
    files = (file for folder in folders for file in sorted(folder.glob("[!.]*.graph*")))
    for file in (file for file in files if file.suffix in (".graph", ".txt")):  # Notepad adds .txt.
        try:
            text = strip_invisible(read_text(file, file.name, _MAX_FILE_BYTES))
            entry, is_thing = LibraryEntry(file.name, text), "thing}" in text
            if not (is_thing or (entry.factor and entry.value)):
                raise CausalError(
                    f"{file.name} does not say what it changes. Start it with a line such as: "
                    "# change: weather = rainy"
                )
            (things if is_thing else causes)[entry.name] = entry
        except CausalError as error:
            skipped.append(f"A file in the library is skipped. {error}")
    return Catalogue(causes, things, skipped)


def split_suggestions(text: str) -> tuple[str, dict[str, str]]:
    """Split a text into its graph and its first `# facts:`, `# change:` and `# scene:` lines."""
    graph = re.sub(r"\n{3,}", "\n\n", _SUGGESTION.sub("", text)).strip("\n") + "\n"
    return graph, {key.lower(): line.strip() for key, line in _SUGGESTION.findall(text)[::-1]}


def scene_of(cause: LibraryEntry, catalogue: Catalogue) -> Scene:
    """Return the scene in which only this cause changes."""
    graph, text = catalogue.graph_text(cause.graph_lines), cause.header("scene")
    return Scene(graph, cause.header("facts"), cause.header("change"), text or DEFAULT_SCENE_TEXT)


def _read_examples() -> dict[str, Scene]:
    """`02-sunny-to-rainy.graph` is listed second, as "sunny to rainy"."""
    scenes = {}
    for file in sorted((LIBRARY_FOLDER / "examples").glob("[0-9]*.graph")):
        graph, suggestions = split_suggestions(file.read_text("utf-8"))
        scenes[" ".join(file.stem.split("-")[1:])] = Scene(graph, **suggestions)
    return scenes


EXAMPLES = _read_examples()  # The two miniature worlds, and Pan and Bareinboim's four scenes.
SCENES: Mapping[str, Scene] = EXAMPLES | {
    name: scene_of(cause, builtin_catalogue()) for name, cause in builtin_catalogue().causes.items()
}
