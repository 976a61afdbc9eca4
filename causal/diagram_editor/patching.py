"""Changes a graph's text to say another graph, rewriting only the statements that must change.

Rewrites single statements for a changed graph, and lists what no statement says yet.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise

from ..errors import CausalError
from ..graph import Factor, Graph, Rule, WiredFactor, to_text
from ..graph.formats.reading import with_causes
from ..graph.language.rules import Outcome, Statement
from ..graph.language.statements import Said, SaysArrows, SaysChances, SaysSubject, SaysValues
from ..graph.language.writing import subject_lines, values_line
from ..graph.names import quote_if_needed
from ..graph.rules import condition_text, phrase_text, rule_text
from ..text.phrasing import fold
from .document import Document

_Key = tuple[str, bool]
"""A rule's place, and whether it has conditions: its `otherwise` shares the place."""


class Rewriter:
    """With `keeps` off, it drops every statement and writes the whole graph in the long form."""

    def __init__(
        self,
        old: Graph,
        new: Graph,
        renamed: Mapping[str, str],
        wired: Sequence[WiredFactor],
        *,
        keeps: bool,
    ) -> None:
        self.old, self.new, self.renamed, self.keeps = old, new, renamed, keeps
        self._old_rules, self._new_rules = _by_place(old), _by_place(new)
        # What is still to be said:
        self.factors = dict.fromkeys(new.factors)
        self.hidden = {name: None for name, factor in new.factors.items() if factor.hidden}
        self.values = {name: None for name, factor in new.factors.items() if factor.closed}
        self.edges = dict.fromkeys(_edges(new))
        self.rules = [(name, rule) for name, f in new.factors.items() for rule in f.rules]
        self.owned = {name: factor for name, factor in new.factors.items() if factor.subject}
        for factor in with_causes(wired):
            self._count_wired(factor)

    def statements(self, outline: Sequence[Said]) -> list[tuple[Said, str]]:
        """Each with its new text, which is empty if it goes."""
        if not self.keeps:
            return [(said, "") for said in outline]
        now = [(s, self._values(s)) for s in outline if isinstance(s, SaysValues)]
        others: list[tuple[Said, str]] = [
            (s, self._chances(s)) for s in outline if isinstance(s, SaysChances)
        ]
        others += [(s, self._subject(s)) for s in outline if isinstance(s, SaysSubject)]
        arrows = [said for said in outline if isinstance(said, SaysArrows)]
        for said in arrows:
            for edge in self._edges_in(self._surviving(said), said.kinds):
                self.edges.pop(edge, None)
        return [*now, *others, *((said, self._arrows(said)) for said in arrows)]

    def missing(self) -> Iterator[str]:
        effects: dict[tuple[str, str], list[str]] = {}
        for one, kind, other in self.edges:
            effects.setdefault((one, kind), []).append(other)
        for (one, kind), others in effects.items():
            yield f"{self._mention(one)} {kind} {', '.join(map(self._mention, others))}"
        yield from map(self._mention, list(self.factors | self.hidden))
        yield from (values_line(self.new.factors[name]) for name in self.values)
        yield from (rule_text(name, rule) for name, rule in self.rules)
        yield from subject_lines(self.owned.values())

    def _subject(self, said: SaysSubject) -> str:
        names = [self._name(typed) for typed in said.names]
        factors = [self.owned.pop(name) for name in names if name and name in self.owned]
        return said.span.typed if names == said.names else "; ".join(subject_lines(factors))

    def _name(self, typed: str) -> str | None:
        """What the factor is called now, or None if it is gone."""
        factor = self.old.find(typed)
        name = self.renamed.get(factor.name, factor.name) if factor else None
        return name if name in self.new.factors else None

    def _mention(self, name: str, marked: bool = False) -> str:
        self.factors.pop(name, None)
        marked = name in self.hidden or (marked and self.new.factors[name].hidden)
        self.hidden.pop(name, None)
        return _as_written(name, marked)

    def _count_wired(self, factor: WiredFactor) -> None:
        name = self._name(factor.name) or ""
        self.factors.pop(name, None)
        if factor.hidden:
            self.hidden.pop(name, None)
        if name and factor.read_values([]) and self._has_same_values(factor.name, name):
            self.values.pop(name, None)
        for cause in factor.causes:
            self.edges.pop((self._name(cause.name) or "", "->", name), None)
        self.rules = [pair for pair in self.rules if not pair[1].place.startswith(factor.place)]

    def _has_same_values(self, typed: str, name: str) -> bool:
        old, new = self.old.factor(typed, ""), self.new.factors[name]
        return (old.values, old.own_texts, old.scale) == (new.values, new.own_texts, new.scale)

    def _values(self, said: SaysValues) -> str:
        name = self._name(said.name)
        if name is None or not self.new.factors[name].closed:
            return ""
        is_unsaid = name in self.values
        self.values.pop(name, None)
        self.factors.pop(name, None)
        if name not in self.renamed.values() and self._has_same_values(said.name, name):
            return said.span.typed
        return values_line(self.new.factors[name]) if is_unsaid else ""

    def _surviving(self, said: SaysArrows) -> list[list[tuple[str, bool]]]:
        named = ([(self._name(typed), mark) for typed, mark in group] for group in said.groups)
        return [[(name, mark) for name, mark in group if name] for group in named]

    def _edges_in(
        self, groups: Sequence[Sequence[tuple[str, bool]]], kinds: Sequence[str]
    ) -> list[tuple[str, str, str]]:
        return [
            _edge(left, kind, right)
            for kind, (lefts, rights) in zip(kinds, pairwise(groups), strict=True)
            for left, _ in lefts
            for right, _ in rights
        ]

    def _arrows(self, said: SaysArrows) -> str:
        groups, wanted = self._surviving(said), set(_edges(self.new))
        edges = self._edges_in(groups, said.kinds)
        if not said.kinds:  # A lone name is no longer needed once it gets its first arrow.
            joined = {
                end for one, _, other in wanted - set(_edges(self.old)) for end in (one, other)
            }
            groups = [[pair for pair in groups[0] if pair[0] not in joined or pair[1]]]
        elif said.kinds == ["->"] and len(groups[0]) == 1:
            for edge in [edge for edge in self.edges if edge[:2] == (groups[0][0][0], "->")]:
                groups[1].append((edge[2], False))
                del self.edges[edge]
                edges.append(edge)
        marks = {name: mark for group in groups for name, mark in group}
        if all(groups) and wanted.issuperset(edges):
            written = [[self._mention(*pair) for pair in group] for group in groups]
            before = [[_as_written(*pair) for pair in group] for group in said.groups]
            links = ["", *(f" {kind} " for kind in said.kinds)]
            chain = "".join(link + ", ".join(g) for link, g in zip(links, written, strict=True))
            return said.span.typed if written == before else chain
        kept: dict[tuple[str, str], list[str]] = {}
        for one, kind, other in filter(wanted.__contains__, edges):
            kept.setdefault((one, kind), []).append(self._mention(other, marks[other]))
        return "; ".join(
            f"{self._mention(one, marks[one])} {kind} {', '.join(others)}"
            for (one, kind), others in kept.items()
        )

    def _chances(self, said: SaysChances) -> str:
        kept: list[tuple[Outcome, str, Rule, bool]] = []
        for statement in said.statements:
            kept += filter(None, (self._outcome(statement, each) for each in statement.outcomes))
        is_whole = len(kept) == sum(len(each.outcomes) for each in said.statements)
        is_same = is_whole and all(same for *_, same in kept)
        first = said.statements[0]
        if first.adds_arrows and (is_same or said.verb is not None):
            for outcome, name, rule, same in kept:
                self._count_implied(name, rule, has_words=same and outcome.words is not None)
        if is_same or not kept:
            return said.span.typed if kept else ""
        if said.verb is None or any(
            rule.conditions != kept[0][2].conditions
            or (not same and (o.negated or rule.verb != first.verb))
            for o, _, rule, same in kept
        ):
            return "; ".join(rule_text(name, rule) for _, name, rule, _ in kept)
        outcome, _, rule, _ = kept[0]
        was = self._old_rules[outcome.name.place, True][1]
        typed = said.span[: said.verb + 1 - len(first.verb.split())].typed
        cause = typed if was.conditions == rule.conditions else self._cause(rule)
        phrases = (
            o.typed if same else phrase_text(name, r, is_short=True) for o, name, r, same in kept
        )
        return f"{cause} {first.verb}: {', '.join(phrases)}"

    def _outcome(
        self, statement: Statement, outcome: Outcome
    ) -> tuple[Outcome, str, Rule, bool] | None:
        """The rule as it is now, and whether its text still says that. None if it is gone."""
        key = outcome.name.place, bool(statement.conditions)
        if key not in self._new_rules:
            return None
        (was_of, was), (name, rule) = self._old_rules[key], self._new_rules[key]
        self.rules = [pair for pair in self.rules if pair[1] is not rule]
        is_bare = outcome.words is None and not (outcome.negative or outcome.question)
        is_plain = is_bare and outcome.name.text == name
        same = (was_of, was) == (name, rule) and (is_plain or self._has_same_values(was_of, name))
        return outcome, name, rule, same

    def _count_implied(self, name: str, rule: Rule, *, has_words: bool) -> None:
        """The short form also says its arrows, and that a phrase is a yes/no factor."""
        for cause in rule.conditions:
            self.edges.pop((cause, "->", name), None)
        for each in (name, *rule.conditions):
            factor = self.new.factors[each]
            self.factors.pop(each, None)
            is_worded = any(factor.own_texts) and not (has_words and each == name)
            if set(factor.values) == {"no", "yes"} and not is_worded:
                self.values.pop(each, None)

    def _cause(self, rule: Rule) -> str:
        """`night` or `rain` where that is clear, and otherwise `time = night`."""
        (name, values), *others = rule.conditions.items()
        word = name if values == ("yes",) else values[0]
        users = [f for f in self.new.factors.values() if f.find(word) or fold(f.name) == fold(word)]
        is_listed = self.new.factors[name].closed or word == name
        is_listed &= not self.new.factors[name].scale
        if others or rule.negated or len(values) > 1 or len(users) > 1 or not is_listed:
            return condition_text(rule.conditions, rule.negated).removeprefix(" if ")
        return quote_if_needed(word)


def _by_place(graph: Graph) -> dict[_Key, tuple[str, Rule]]:
    pairs = ((name, rule) for name, factor in graph.factors.items() for rule in factor.rules)
    return {(rule.place, bool(rule.conditions)): (name, rule) for name, rule in pairs}


def _edge(left: str, kind: str, right: str) -> tuple[str, str, str]:
    if kind == "<-" or (kind == "<->" and fold(right) < fold(left)):
        left, right = right, left
    return left, kind if kind == "<->" else "->", right


def _edges(graph: Graph) -> list[tuple[str, str, str]]:
    return [(a, "->", b) for a, b in graph.arrows] + [(a, "<->", b) for a, b in graph.links]


def _as_written(name: str, marked: bool) -> str:
    return quote_if_needed(name) + (" (hidden)" if marked else "")


_POSITION = re.compile(r"^(?:Line \d+, column \d+(?:, | and )?)+: ")


def patched(document: Document, old: Graph, new: Graph, renamed: Mapping[str, str]) -> str:
    """`old` is what the document says. Comments, blank lines and order all stay.

    The result is read back, so it is never kept unless it says exactly `new`.
    """
    as_read = cache(lambda: _meaning(_as_read(new)))
    for rewriter in (Rewriter(old, new, renamed, document.wired, keeps=k) for k in (True, False)):
        text = _rewritten(document.graph, document.read_outline(), rewriter)
        said = None
        with suppress(CausalError):
            said = _meaning(replace(document, graph=text).read_graph())
        if said == _meaning(new) or said == as_read():
            return text
    raise CausalError("That part of the graph comes from a Factor node. Change it on that node.")


def _as_read(graph: Graph) -> Graph:
    """Raises what reading it would, less the position in a text that nobody sees."""
    try:
        return Document(to_text(graph)).read_graph()
    except CausalError as error:
        message = _POSITION.sub("", str(error))
        raise CausalError(
            message[:1].upper() + message[1:] if message.startswith("the ") else message
        ) from None


def _meaning(graph: Graph) -> dict[str, object]:
    def of(factor: Factor) -> object:
        rules = Counter(
            (
                r.value,
                r.chance,
                r.verb,
                r.negated,
                frozenset((c, frozenset(v)) for c, v in r.conditions.items()),
            )
            for r in factor.rules
        )
        is_open = not factor.closed and set(factor.values) != {"no", "yes"}
        said = set(factor.values), is_open, factor.own_texts, factor.scale, factor.subject
        return factor.hidden, factor.causes, factor.partners, said, rules

    return {name: of(factor) for name, factor in graph.factors.items()}


def _rewritten(text: str, outline: Sequence[Said], rewriter: Rewriter) -> str:
    changes: dict[str, list[tuple[Said, str]]] = defaultdict(list)
    for said, now in rewriter.statements(outline):
        changes[said.span.line.place].append((said, now))
    lines: list[str] = []
    for number, line in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
        lines += _line(line, changes.get(f"Line {number}", []))
    lines += rewriter.missing()
    return "".join(f"{line}\n" for line in lines)


def _line(line: str, statements: Sequence[tuple[Said, str]]) -> Iterator[str]:
    """A line with its statements replaced. It goes if nothing is left of it."""
    if all(now == said.span.typed for said, now in statements):
        yield line
        return
    spans = sorted(((said.span, now) for said, now in statements), key=lambda pair: pair[0].start)
    typed, indent = spans[0][0].line.text, line[: len(line) - len(line.lstrip())]
    comment = typed[spans[-1][0].end :].lstrip("; \t")
    gap = re.search(r"\s*$", typed[: len(typed) - len(comment)])
    code = "; ".join(now for _, now in spans if now)
    if code or comment:
        yield indent + code + ((gap[0] or " ") if gap and code and comment else "") + comment
