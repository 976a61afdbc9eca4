"""Edits a graph's text to describe a changed graph, rewriting only the statements concerned."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ..errors import CausalError
from ..graph import Graph, Rule, WiredFactor, to_text
from ..graph.language.parser import Parsed, ParsedArrows, ParsedRules, ParsedSubject, ParsedValues
from ..graph.language.rules import Outcome, Statement
from ..graph.names import quote_if_needed
from ..graph.reading import with_causes
from ..graph.writing import condition_text, phrase_text, rule_text, subject_lines, values_line
from ..text.phrasing import fold
from .document import Document, parse_cached

_ERROR_POSITION = re.compile(r"^(?:Line \d+, column \d+(?:, | and )?)+: ")

_Edge = tuple[str, str, str]  # A factor, `->` or `<->`, and another factor.
_Mention = tuple[str, bool]  # A factor's name, and whether it is marked `(hidden)` there.


def patch_graph_text(document: Document, new: Graph, renamed: Mapping[str, str]) -> str:
    """Return the document's graph text, edited to describe `new`. Comments and order stay.

    The result is parsed again, and kept only if it means `new`. If editing statements fails that
    test, they are all dropped and the graph is written out in the long form.
    """
    old, statements = parse_cached(document.graph, document.wired)
    reparsed = cache(lambda: _meaning(_round_trip(new)))
    for keeps_statements in (True, False):
        rewriter = _Rewriter(old, new, renamed, document.wired)
        edits = rewriter.rewrite(statements) if keeps_statements else [(s, "") for s in statements]
        lines = [*_apply_edits(document.graph, edits), *rewriter.remaining_lines()]
        text, meaning = "".join(f"{line}\n" for line in lines), None
        with suppress(CausalError):
            meaning = _meaning(replace(document, graph=text).read_graph())
        if meaning == _meaning(new) or meaning == reparsed():
            return text
    raise CausalError("That part of the graph comes from a Factor node. Change it on that node.")


def _round_trip(graph: Graph) -> Graph:
    """Write and parse a graph. An error loses its position, as nobody sees that text."""
    try:
        return Document(to_text(graph)).read_graph()
    except CausalError as error:
        raise CausalError(re.sub("^the ", "The ", _ERROR_POSITION.sub("", str(error)))) from None


def _meaning(graph: Graph) -> dict[str, object]:
    """Return a value that is equal for graphs that differ only in order and notation."""
    meaning: dict[str, object] = {}
    for name, factor in graph.factors.items():
        rules: Counter[object] = Counter()
        for rule in factor.rules:
            conditions = frozenset((c, frozenset(values)) for c, values in rule.conditions.items())
            rules[rule.value, rule.chance, rule.verb, rule.negated, conditions] += 1
        is_open = not factor.closed and set(factor.values) != {"no", "yes"}
        values = set(factor.values), is_open, factor.own_texts, factor.scale
        meaning[name] = factor.hidden, factor.causes, factor.partners, factor.subject, values, rules
    return meaning


def _apply_edits(text: str, edits: Sequence[tuple[Parsed, str]]) -> Iterator[str]:
    """Yield the lines with their statements replaced. A line goes if nothing is left of it."""
    by_line = defaultdict(list)
    for statement, new in sorted(edits, key=lambda edit: edit[0].span.start):
        by_line[statement.span.line.location].append((statement.span, new))
    for number, line in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
        spans = by_line[f"Line {number}"]
        if all(new == span.typed for span, new in spans):
            yield line
            continue
        typed, indent = spans[0][0].line.text, line.removesuffix(line.lstrip())
        comment = typed[spans[-1][0].end :].lstrip("; \t")
        uncommented = typed.removesuffix(comment)
        gap = uncommented[len(uncommented.rstrip()) :] or " "
        code = "; ".join(new for _, new in spans if new)
        if code or comment:
            yield indent + gap.join(filter(None, [code, comment]))


class _KeptRule(NamedTuple):
    outcome: Outcome  # As it was typed.
    name: str
    rule: Rule  # As it is in the new graph.
    is_unchanged: bool


class _Rewriter:
    """Rewrites statements for a new graph, while ticking off the parts of it that they express."""

    def __init__(
        self, old: Graph, new: Graph, renamed: Mapping[str, str], wired: Sequence[WiredFactor]
    ) -> None:
        self.old, self.new, self.renamed = old, new, renamed
        self.old_rules, self.new_rules = _rules_by_place(old), _rules_by_place(new)
        self.new_edges = set(_edges(new))
        added = self.new_edges.difference(_edges(old))
        self.newly_joined = {end for one, _, other in added for end in (one, other)}
        # What no statement has expressed yet. The dicts are ordered sets.
        self.factors = dict.fromkeys(new.factors)
        self.hidden = {name: None for name, factor in new.factors.items() if factor.hidden}
        self.values = {name: None for name, factor in new.factors.items() if factor.closed}
        self.edges = dict.fromkeys(_edges(new))
        self.rules = [(name, rule) for name, f in new.factors.items() for rule in f.rules]
        self.subjects = {name: factor for name, factor in new.factors.items() if factor.subject}
        for factor in with_causes(wired):
            self._tick_off_wired(factor)

    def rewrite(self, statements: Sequence[Parsed]) -> list[tuple[Parsed, str]]:
        """Return each statement with its new text, which is empty if it goes."""
        edits: list[tuple[Parsed, str]] = []
        edits += [(s, self._rewrite_values(s)) for s in statements if isinstance(s, ParsedValues)]
        edits += [(s, self._rewrite_chances(s)) for s in statements if isinstance(s, ParsedRules)]
        edits += [(s, self._rewrite_subject(s)) for s in statements if isinstance(s, ParsedSubject)]
        # Arrows come last, since they take up any edges that nothing else expresses.
        arrows = [statement for statement in statements if isinstance(statement, ParsedArrows)]
        for edge in (edge for statement in arrows for edge in self._surviving(statement)[1]):
            self.edges.pop(edge, None)
        return edits + [(statement, self._rewrite_arrows(statement)) for statement in arrows]

    def remaining_lines(self) -> Iterator[str]:
        """Yield statements for all that is not yet expressed."""
        yield from self._arrow_statements(self.edges, {})
        yield from map(self._mention, list(self.factors | self.hidden))
        yield from (values_line(self.new.factors[name]) for name in self.values)
        yield from (rule_text(name, rule) for name, rule in self.rules)
        yield from subject_lines(self.subjects.values())

    def _new_name(self, typed: str) -> str:
        """Return what a factor is called now, or "" if it is gone."""
        factor = self.old.find(typed)
        name = self.renamed.get(factor.name, factor.name) if factor else ""
        return name if name in self.new.factors else ""

    def _mention(self, name: str, was_marked: bool = False) -> str:
        """Write a factor's name. A hidden one is marked at its first mention, and where it was."""
        is_marked = name in self.hidden or (was_marked and self.new.factors[name].hidden)
        self.factors.pop(name, None)
        self.hidden.pop(name, None)
        return _format_mention(name, is_marked)

    def _has_same_values(self, typed: str, name: str) -> bool:
        old, new = self.old.factor(typed, ""), self.new.factors[name]
        return (old.values, old.own_texts, old.scale) == (new.values, new.own_texts, new.scale)

    def _tick_off_wired(self, factor: WiredFactor) -> None:
        name = self._new_name(factor.name)
        self.factors.pop(name, None)
        if factor.hidden:
            self.hidden.pop(name, None)
        if name and factor.read_values([]) and self._has_same_values(factor.name, name):
            self.values.pop(name, None)
        for cause in factor.causes:
            self.edges.pop((self._new_name(cause.name), "->", name), None)
        self.rules = [
            pair for pair in self.rules if not pair[1].location.startswith(factor.location)
        ]

    def _rewrite_subject(self, statement: ParsedSubject) -> str:
        names = [self._new_name(typed) for typed in statement.names]
        factors = [self.subjects.pop(name) for name in names if name in self.subjects]
        if names == statement.names:
            return statement.span.typed
        return "; ".join(subject_lines(factors))

    def _rewrite_values(self, statement: ParsedValues) -> str:
        name = self._new_name(statement.name)
        if not name or not self.new.factors[name].closed:
            return ""
        is_first = name in self.values
        self.values.pop(name, None)
        self.factors.pop(name, None)
        if name not in self.renamed.values() and self._has_same_values(statement.name, name):
            return statement.span.typed
        return values_line(self.new.factors[name]) if is_first else ""

    def _surviving(self, statement: ParsedArrows) -> tuple[list[list[_Mention]], list[_Edge]]:
        """Return a chain's groups of names without deleted factors, and the edges between them."""
        groups = [
            [(name, is_marked) for typed, is_marked in group if (name := self._new_name(typed))]
            for group in statement.groups
        ]
        return groups, [
            _normal_edge(left, kind, right)
            for kind, (lefts, rights) in zip(statement.kinds, pairwise(groups), strict=True)
            for left, _ in lefts
            for right, _ in rights
        ]

    def _rewrite_arrows(self, statement: ParsedArrows) -> str:
        groups, edges = self._surviving(statement)
        if not statement.kinds:  # A lone name is no longer needed once it gets its first arrow.
            groups = [[pair for pair in groups[0] if pair[0] not in self.newly_joined or pair[1]]]
        elif statement.kinds == ["->"] and len(groups[0]) == 1:  # It takes its cause's new effects.
            for edge in [edge for edge in self.edges if edge[:2] == (groups[0][0][0], "->")]:
                groups[1].append((edge[2], False))
                del self.edges[edge]
                edges.append(edge)
        if not (all(groups) and self.new_edges.issuperset(edges)):  # The chain is broken.
            marks = dict(mention for group in groups for mention in group)
            kept = [edge for edge in edges if edge in self.new_edges]
            return "; ".join(self._arrow_statements(kept, marks))
        written = [", ".join(self._mention(*pair) for pair in group) for group in groups]
        if written == [", ".join(_format_mention(*pair) for pair in g) for g in statement.groups]:
            return statement.span.typed
        links = zip(statement.kinds, written[1:], strict=True)
        return written[0] + "".join(f" {kind} {names}" for kind, names in links)

    def _arrow_statements(self, edges: Iterable[_Edge], marks: Mapping[str, bool]) -> Iterator[str]:
        ends = defaultdict(list)
        for one, kind, other in edges:
            ends[one, kind].append(other)
        for (one, kind), others in ends.items():
            start, *rest = (self._mention(name, marks.get(name, False)) for name in (one, *others))
            yield f"{start} {kind} {', '.join(rest)}"

    def _rewrite_chances(self, statement: ParsedRules) -> str:
        first = statement.statements[0]
        rules = [self._kept_rule(each, o) for each in statement.statements for o in each.outcomes]
        kept = list(filter(None, rules))
        is_unchanged = len(kept) == len(rules) and all(each.is_unchanged for each in kept)
        if first.adds_arrows and (is_unchanged or statement.verb is not None):
            for each in kept:
                self._tick_off_implied(each)
        if is_unchanged or not kept:
            return statement.span.typed if kept else ""
        conditions = kept[0].rule.conditions
        if statement.verb is None or any(  # The short form cannot express it any more.
            rule.conditions != conditions
            or not (same or (rule.verb == first.verb and not o.negated))
            for o, _, rule, same in kept
        ):
            return "; ".join(rule_text(each.name, each.rule) for each in kept)
        cause = statement.span[: statement.verb + 1 - len(first.verb.split())].typed
        if self.old_rules[kept[0].outcome.name.location, True][1].conditions != conditions:
            cause = self._short_condition(kept[0].rule)
        phrases = (o.typed if same else phrase_text(n, r, is_short=True) for o, n, r, same in kept)
        return f"{cause} {first.verb}: {', '.join(phrases)}"

    def _kept_rule(self, statement: Statement, outcome: Outcome) -> _KeptRule | None:
        key = outcome.name.location, bool(statement.conditions)
        if key not in self.new_rules:
            return None
        (old_name, _), (name, rule) = old, new = self.old_rules[key], self.new_rules[key]
        self.rules = [pair for pair in self.rules if pair[1] is not rule]
        has_no_texts = outcome.words is None and not (outcome.negative or outcome.question)
        is_only_name = has_no_texts and outcome.name.text == name
        is_unchanged = old == new and (is_only_name or self._has_same_values(old_name, name))
        return _KeptRule(outcome, name, rule, is_unchanged)

    def _tick_off_implied(self, kept: _KeptRule) -> None:
        """The short form also implies its arrows, and that a phrase is a yes/no factor."""
        has_words = kept.is_unchanged and kept.outcome.words is not None
        for name in (kept.name, *kept.rule.conditions):
            self.edges.pop((name, "->", kept.name), None)
            self.factors.pop(name, None)
            factor = self.new.factors[name]
            needs_texts = any(factor.own_texts) and not (has_words and name == kept.name)
            if set(factor.values) == {"no", "yes"} and not needs_texts:
                self.values.pop(name, None)

    def _short_condition(self, rule: Rule) -> str:
        """Write `night` or `rain` where that is unambiguous, and otherwise `time = night`."""
        (name, values), *others = rule.conditions.items()
        factor, word = self.new.factors[name], name if values == ("yes",) else values[0]
        users = [f for f in self.new.factors.values() if f.find(word) or fold(f.name) == fold(word)]
        is_declared = (factor.closed or word == name) and not factor.scale
        if others or rule.negated or len(values) > 1 or len(users) > 1 or not is_declared:
            return condition_text(rule.conditions, rule.negated).removeprefix(" if ")
        return quote_if_needed(word)


def _rules_by_place(graph: Graph) -> dict[tuple[str, bool], tuple[str, Rule]]:
    """The key also says whether a rule has conditions, since its `otherwise` shares its place."""
    pairs = ((name, rule) for name, factor in graph.factors.items() for rule in factor.rules)
    return {(rule.location, bool(rule.conditions)): (name, rule) for name, rule in pairs}


def _edges(graph: Graph) -> list[_Edge]:
    return [(a, "->", b) for a, b in graph.arrows] + [(a, "<->", b) for a, b in graph.links]


def _normal_edge(left: str, kind: str, right: str) -> _Edge:
    if kind == "<-" or (kind == "<->" and fold(right) < fold(left)):
        left, right = right, left
    return left, kind if kind == "<->" else "->", right


def _format_mention(name: str, is_marked: bool) -> str:
    return quote_if_needed(name) + (" (hidden)" if is_marked else "")
