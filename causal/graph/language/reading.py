"""Reads the graph language: sorts its statements by kind, and hands each to its reader."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Literal

from ...text.phrasing import fold
from ..diagram import Graph
from ..draft import Draft, WordedValue
from ..names import check_length, in_quotes
from ..rules import Rule
from . import (
    rules,
    rules as short_form,
    statements as arrows,
    statements as subjects,
    values as declarations,
)
from .meaning import read_statements, to_rule, words_heard
from .rules import SIGNS, VERBS
from .statements import Said, SaysChances, SaysValues
from .tokens import ARROW, MAX_PARTS, QUOTED, Line, Span, Vocabulary, numbered_lines, tokenize
from .values import chance_follows, read_comparison

_FACTS_EXAMPLE = "Write each as factor = value, like this: weather = sunny, age = old"
_VALUES_EXAMPLE = 'Write values like this: no "empty hands", yes "holding an umbrella"'

_Kind = Literal["arrows", "values", "chances"]


def read_language(text: str, draft: Draft, known: Vocabulary) -> list[Said]:
    """`known` starts with what is wired. Lines may come in any order, so names are read first."""
    spans = list(islice(_statement_spans(text, draft.warnings), MAX_PARTS + 1))
    if len(spans) > MAX_PARTS:
        raise spans[-1].error(f"the graph has more than {MAX_PARTS:,} statements. Remove some.")
    owned = [subjects.read_subject(s, draft) for s in spans if subjects.is_about_a_subject(s)]
    spans = [span for span in spans if not subjects.is_about_a_subject(span)]
    for span in spans:
        _note_names(span, known)
    kinds: dict[_Kind, list[Span]] = defaultdict(list)
    for span in spans:
        kinds[_kind(span, known)].append(span)

    drawn = [arrows.read_arrows(s.expecting(arrows.EXAMPLE), known, draft) for s in kinds["arrows"]]
    joined = set(known.names)
    declared = [_declare(span, known, draft) for span in kinds["values"]]
    for span in kinds["arrows"]:
        is_lone = not (arrows.is_causal_sentence(span, known) or known.mentions(span.folded))
        if is_lone and short_form.has_lost_colon(span, known):
            raise span.error(f"this line needs brings: or ends: in it. {rules.SHORT_EXAMPLE}")
    for said in declared:
        if fold(said.name) not in joined:
            short_form.check_lost_verb(said.span, known, draft.warnings)
    others = _with_chances(kinds["chances"], known, draft)
    statements = [s for said in others if isinstance(said, SaysChances) for s in said.statements]
    read_statements(statements, known, draft)
    return [*drawn, *declared, *others, *owned]


def read_values(line: str, place: str, warnings: list[str]) -> list[WordedValue]:
    """A list of values with no factor's name before it."""
    return declarations.read_values(tokenize(Line(line, place, False, _VALUES_EXAMPLE)), warnings)


def read_rules(
    line: str, place: str, name: str, known: Vocabulary, warnings: list[str]
) -> list[Rule]:
    """The rules on one line of a factor node, whose `name = ` may be left out."""
    span, own = (tokenize(Line(text, place, False)) for text in (line, in_quotes(name)))
    is_named = any(span[: span.find(*keys) or 0].folded == own.folded for keys in (SIGNS, VERBS))
    parsed = rules.parse_rule(span, known, None if is_named else own)
    return [to_rule(statement, known, warnings) for statement in parsed]


def read_pairs(text: str, place: str, graph: Graph) -> Iterator[tuple[str, str]]:
    """The names and values of `weather = sunny, age is old`."""
    check_length(text, place)
    known = Vocabulary()
    for factor in graph.factors.values():
        values = (WordedValue(value, scale=factor.scale) for value in factor.values)
        known.add_values(factor.name, values, declared=factor.closed)
    for _, line in numbered_lines(text):
        span = tokenize(Line(line, place, False, _FACTS_EXAMPLE))
        yield from rules.parse_pairs(span, known)


def _statement_spans(text: str, warnings: list[str]) -> Iterator[Span]:
    ends_in_a_comma = False
    for number, typed in numbered_lines(text):
        line = tokenize(Line(typed, f"Line {number}", True))
        if line and ends_in_a_comma and line.find(ARROW, ":", *SIGNS) is None:
            warnings.append(
                f"{line.place}: the line above ends in a comma, but a list does not go on to the "
                "next line. Join the two lines, or remove the comma."
            )
        ends_in_a_comma = line.keys[-1:] == [","]
        parts = list(filter(None, line.split(";")))
        for before, part in pairwise(parts):
            if part.is_words and short_form.find_verb(before) is not None:
                warnings.append(
                    f"{part.place}: a semicolon ends the statement, so this is no part of the "
                    "list before it. Use a comma, or give this a line of its own."
                )
        yield from parts


def _note_names(span: Span, known: Vocabulary) -> None:
    """A name before a colon or a sign, or in quotes, is whole whatever words it holds."""
    for clause in (span, *span.split(",", "if", ARROW)):
        end = clause.find(":", *SIGNS)
        if end is not None or clause.keys[:1] == [QUOTED]:
            known.stated.add(clause[: end or 1].folded)
    if span.find(ARROW) is not None or arrows.is_causal_sentence(span, known):
        known.in_arrows.update(name.folded for name in arrows.mentions(span, known))


def _kind(span: Span, known: Vocabulary) -> _Kind:
    first = span.find(ARROW, ":", *SIGNS)
    if first is None:
        return "chances" if _is_rule_in_words(span, known) else "arrows"
    if span.keys[first] == ARROW:
        return "arrows"
    if span.keys[first] in SIGNS or short_form.find_verb(span) is not None:
        return "chances"
    has_verb = span[:first].find_inside(*VERBS, "then") is not None or read_comparison(span[:first])
    return "chances" if has_verb and chance_follows(span, first) else "values"


def _is_rule_in_words(span: Span, known: Vocabulary) -> bool:
    """`sky is dark` is a rule if sky is a factor. `door is open -> draught` makes it a name."""
    if all(known.mentions(name.folded) for name in span.items()):
        return False
    verb = span.find_inside(*VERBS)
    if verb is not None and known.mentions(span[:verb].folded.removeprefix("otherwise ")):
        return True
    at = span[:-1].find("if", "when")
    if at is not None and (span.find(*VERBS, "then", start=at) or known.mentions(span[:at].folded)):
        return True
    if at is not None and read_comparison(span[:at]):
        return True
    return short_form.find_verb(span) is not None


def _declare(span: Span, known: Vocabulary, draft: Draft) -> SaysValues:
    span = span.expecting(declarations.EXAMPLE if span.find(*SIGNS) is None else rules.EXAMPLE)
    colon = span.find(":") or 0
    name, listed = span[:colon], span[colon + 1 :]
    text, values = name.name(), declarations.read_values(listed, draft.warnings)
    known.add_values(text, values, declared=True)
    draft.values(text, values, span.place)
    return SaysValues(span, text)


def _with_chances(spans: Sequence[Span], known: Vocabulary, draft: Draft) -> list[Said]:
    """In the order of their lines. An `... ends:` may yet turn out to list values."""
    parsed: dict[int, SaysChances] = {}
    doubtful: dict[int, int] = {}
    for at, span in enumerate(spans):
        verb = short_form.find_verb(span)
        if verb is None:
            parsed[at] = SaysChances(span, list(rules.parse_rule_or_sentence(span, known)))
        elif short_form.is_surely_short(span, verb, known):
            parsed[at] = SaysChances(span, [rules.parse_short_form(span, verb, known)], verb)
        else:
            doubtful[at] = verb
    heard = {w for said in parsed.values() for one in said.statements for w in words_heard(one)}
    declared = []
    for at, verb in doubtful.items():
        span = spans[at]
        if short_form.lists_values(span, verb, known, heard, draft.warnings):
            declared.append(_declare(span, known, draft))
        else:
            parsed[at] = SaysChances(span, [rules.parse_short_form(span, verb, known)], verb)
    return [*declared, *(parsed[at] for at in sorted(parsed))]
