"""Reads and writes the graph language. Its grammar is in language.lark."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from ...errors import CausalError, did_you_mean
from ...text.phrasing import excerpt
from ...text.spelling import fold, tidy, visible
from ..diagram import Graph
from ..draft import Draft, WordedValues
from ..factor import Factor
from ..names import checked_name, in_quotes, quote_if_needed
from ..rules import CHANCE_WORDS, Rule, rule_text

MAX_TEXT = 500_000

_CERTAIN_WORDS = {"always": 1.0, "never": 0.0}
_FORMS = {
    "arrows": "Write arrows like this: weather -> umbrella, shadows (or age <-> weather).",
    "declaration": 'Write values like this: weather: sunny "on a sunny day", rainy',
    "rule": "Write a rule like this: umbrella = yes: 72% if weather = rainy or snowy, age = old",
    "values": 'Write values like this: no "empty hands", yes "holding an umbrella"',
    "facts": "Write each as factor = value, like this: weather = sunny, age = old",
}


def check_length(text: str, what: str) -> None:
    if len(text) > MAX_TEXT:
        raise CausalError(
            f"{what} has {len(text):,} characters, and the limit is {MAX_TEXT:,}. Shorten it."
        )


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered as an editor shows them."""
    for number, line in enumerate(re.split(r"\r\n?|[\n\u2028\u2029]", visible(text)), 1):
        if line.strip():
            yield number, line.strip()


def read_language(text: str, draft: Draft) -> None:
    for number, line in numbered_lines(text):
        place = f"Line {number}"
        for statement in filter(None, _parse(line, "line", place)):
            if statement.data == "chain":
                _add_chain(statement, draft, place)
            elif statement.data == "declaration":
                name, values = statement.children
                draft.values(_name(name, place), _values(values.children, place), place)
            else:
                draft.rule(*_rule(statement, place))


def read_values(line: str, place: str) -> WordedValues:
    """A list of values with no factor's name before it."""
    return _values(_parse(line, "values", place), place)


def read_rule(line: str, name: str, place: str) -> Rule:
    """A rule for one factor, whose `name = ` may be left out."""
    named = fold(line.partition("=")[0].strip(' "“”')) == fold(name) and "=" in line
    lead = "" if named else f"{quote_if_needed(name)} = "
    return _rule(Tree("rule", _parse(lead + line, "rule", place)), place)[1]


def read_pairs(text: str, place: str) -> Iterator[tuple[str, str]]:
    """The names and values of `weather = sunny, age = old`."""
    check_length(text, place)
    for _, line in numbered_lines(text):
        for fact in _parse(line, "facts", place):
            name, value = fact.children
            yield _name(name, place), _name(value, place)


@cache
def _parser() -> Lark:
    starts = ["line", "values", "rule", "facts"]
    return Lark.open("language.lark", rel_to=__file__, parser="lalr", start=starts)


def _parse(line: str, start: str, place: str) -> list[Any]:
    try:
        return _parser().parse(line, start).children
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = excerpt(line[error.pos_in_stream :], 30)
        problem = "stops short" if ended else f'cannot be read from "{rest}" on'
        raise CausalError(f'{place}: "{excerpt(line)}" {problem}. {_fix(line, start)}') from None


def _fix(line: str, start: str) -> str:
    if len(re.findall('["“”„«»]', line)) % 2:
        return "Close the quotation marks."
    if start != "line":
        return _FORMS[start]
    return _FORMS["rule" if "=" in line else "declaration" if ":" in line else "arrows"]


def _text(token: Token) -> str:
    return re.sub(r'\\(["“”„«»\\])', r"\1", token[1:-1]) if token.type == "QUOTED" else str(token)


def _name(token: Token, place: str) -> str:
    return checked_name(_text(token), place)


def _add_chain(chain: Any, draft: Draft, place: str) -> None:
    groups = [
        [
            draft.factor(_text(name), place, hidden=mark is not None)
            for name, mark in (mention.children for mention in group.children)
        ]
        for group in chain.children[::2]
    ]
    for lefts, arrow, rights in zip(groups, chain.children[1::2], groups[1:], strict=False):
        back, forth = arrow[0] in "<←⟵↔⟷", arrow[-1] in ">→⟶⇒↔⟷"
        draft.join(lefts, "<->" if back and forth else "<-" if back else "->", rights, place)


def _values(values: list[Any], place: str) -> WordedValues:
    return [
        (_name(value, place), None if words is None else tidy(_text(words)))
        for value, words in (item.children for item in values)
    ]


def _rule(tree: Any, place: str) -> tuple[str, Rule]:
    name, value, chance, clauses = tree.children
    conditions: dict[str, tuple[str, ...]] = {}
    for clause in clauses.children if clauses else ():
        cause, *options = (_name(token, place) for token in clause.children)
        if fold(cause) in map(fold, conditions):
            raise CausalError(
                f"{place}: the rule has two conditions on {cause}. For either value, write "
                f"{cause} = a or b."
            )
        conditions[cause] = tuple(options)
    typed = "always" if chance is None else unicodedata.normalize("NFKC", chance).lower()
    word = typed if typed in CHANCE_WORDS else ""
    rule = Rule(_name(value, place), _chance(typed, place), word, conditions, place)
    return _name(name, place), rule


def _chance(typed: str, place: str) -> float:
    words = CHANCE_WORDS | _CERTAIN_WORDS
    if typed in words:
        return words[typed]
    number = re.fullmatch(r"(-?(?:\d{1,9}(?:[.,]\d{1,20})?|\.\d{1,20}))\s*(%?)", typed)
    if not number:
        raise CausalError(
            f'{place}: "{excerpt(typed)}" is not a chance.{did_you_mean(excerpt(typed), words)} '
            "Write a percentage such as 72%, or usually, sometimes, rarely or never."
        )
    amount = float(number[1].replace(",", "."))
    if not number[2]:
        meant = amount * 100 if amount <= 1 else amount
        raise CausalError(f"{place}: the chance {typed} needs a % sign, as in {meant:g}%.")
    if not 0 <= amount <= 100:
        raise CausalError(f"{place}: the chance {typed} is impossible. Use 0% to 100%.")
    return round(amount / 100, 14)


def to_text(graph: Graph) -> str:
    """The whole graph in the graph language: arrows, then values, then rules."""
    factors = graph.factors.values()
    diagram = [line for factor in factors for line in _diagram_lines(graph, factor)]
    diagram += [f"{quote_if_needed(a)} <-> {quote_if_needed(b)}" for a, b in graph.links]
    values = [_values_line(factor) for factor in factors if factor.closed]
    rules = [rule_text(factor.name, rule) for factor in factors for rule in factor.rules]
    return "\n\n".join("\n".join(part) for part in (diagram, values, rules) if part) + "\n"


def _diagram_lines(graph: Graph, factor: Factor) -> Iterator[str]:
    name = quote_if_needed(factor.name) + (" (hidden)" if factor.hidden else "")
    effects = list(graph.directed.successors(factor.name))
    if effects:
        yield f"{name} -> {', '.join(map(quote_if_needed, effects))}"
    elif factor.hidden or not (factor.causes or factor.partners):
        yield name


def _values_line(factor: Factor) -> str:
    words = {value: " " + in_quotes(text) for value, text in factor.wording.items()}
    values = (quote_if_needed(value) + words.get(value, "") for value in factor.values)
    return f"{quote_if_needed(factor.name)}: {', '.join(values)}"
