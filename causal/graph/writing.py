"""Writes graphs, rules and lists of values in the graph language."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from .diagram import Graph
from .factor import Factor, Rule
from .names import quote, quote_if_needed, quote_in_a_phrase
from .sentence import SENTENCE_PLACEHOLDER, Sentence


def to_text(graph: Graph) -> str:
    """Write the whole graph in the graph language: arrows, then values, rules and subjects."""
    factors, diagram = graph.factors.values(), []
    for factor in factors:
        name = quote_if_needed(factor.name) + (" (hidden)" if factor.hidden else "")
        if effects := graph.directed[factor.name]:
            diagram.append(f"{name} -> {', '.join(map(quote_if_needed, effects))}")
        elif factor.hidden or not (factor.causes or factor.partners):
            diagram.append(name)
    diagram += [f"{quote_if_needed(a)} <-> {quote_if_needed(b)}" for a, b in graph.links]
    values = [values_line(factor) for factor in factors if factor.closed]
    rules = [rule_text(factor.name, rule) for factor in factors for rule in factor.rules]
    parts = graph.sentence.header(), diagram, values, rules, list(subject_lines(factors))
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def values_line(factor: Factor) -> str:
    """Write the line that declares a factor's values, with their words, or its scale."""

    def item(value: str) -> str:
        labelled = {"": factor.wording, "not ": factor.negatives, "ask ": factor.questions}
        parts = [label + quote(texts[value]) for label, texts in labelled.items() if value in texts]
        if value in factor.instructions:  # `say` is a keyword only after a quotation.
            parts = parts or [quote(factor.words(value))]
            text = factor.instructions[value]
            parts.append(
                f"say {quote(SENTENCE_PLACEHOLDER if isinstance(text, Sentence) else text)}"
            )
        return " ".join([quote_if_needed(value), *parts])

    name = quote_if_needed(factor.name)
    if scale := factor.scale:
        return f"{name}: {scale} {quote(scale.words)}" if scale.words else f"{name}: {scale}"
    return f"{name}: {', '.join(map(item, factor.values))}"


def subject_lines(factors: Iterable[Factor]) -> Iterator[str]:
    """Write a line such as `"the man" has: age, beard` for each subject of these factors."""
    owned: dict[str, list[str]] = {}
    for factor in (factor for factor in factors if factor.subject):
        owned.setdefault(factor.subject, []).append(quote_if_needed(factor.name))
    return (f"{quote(subject)} has: {', '.join(names)}" for subject, names in owned.items())


def rule_text(name: str, rule: Rule) -> str:
    """Write a rule of the factor `name` as one line."""
    conditions = condition_text(rule.conditions, rule.negated)
    if rule.verb:
        return f"{conditions.removeprefix(' if ')} {rule.verb}: {phrase_text(name, rule)}"
    chance = "" if rule.chance == 1 else f": {rule.word or percent(rule.chance)}"
    return f"{quote_if_needed(name)} = {quote_if_needed(rule.value)}{chance}{conditions}"


def condition_text(conditions: Mapping[str, Sequence[str]], negated: Collection[str] = ()) -> str:
    """Write conditions as ` if a = b or c, d != e`, or return "" if there are none."""
    options = {cause: " or ".join(map(quote_if_needed, each)) for cause, each in conditions.items()}
    parts = (f"{quote_if_needed(c)} {'!=' if c in negated else '='} {options[c]}" for c in options)
    return " if " + ", ".join(parts) if conditions else ""


def phrase_text(name: str, rule: Rule, *, is_short: bool = False) -> str:
    """Write what follows `brings:`, such as `sky = dark (70%)`. `is_short` omits `= yes`."""
    outcome = quote_in_a_phrase(name)
    outcome += "" if is_short and rule.value == "yes" else f" = {quote_in_a_phrase(rule.value)}"
    return outcome if rule.chance == 1 else f"{outcome} ({rule.word or percent(rule.chance)})"


def percent(chance: float) -> str:
    """Format a chance as a percentage, with as many decimals as it needs."""
    return f"{100 * chance:.12f}".rstrip("0").rstrip(".") + "%"
