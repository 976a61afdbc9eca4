"""Rules about numbers. They keep their ranges as written, and hold on the intervals inside."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..errors import CausalError
from ..numeric.ranges import Range
from ..text.phrasing import excerpt, listed
from .factor import Factor, check_value_count
from .names import quote_if_needed
from .rules import Rule


def spelt_ranges(factor: Factor, typed: Sequence[str], place: str) -> tuple[str, ...]:
    """The ranges in their one spelling. `55 or over` arrives in two parts."""
    scale, name = factor.scale, quote_if_needed(factor.name)
    assert scale is not None
    found = []
    for text in [whole] if Range.read(whole := " or ".join(typed)) else typed:
        asked = Range.read(text)
        if asked is None:
            middle = scale.rounded((scale.low + scale.high) / 2)
            raise CausalError(
                f'{place}: {factor.name} is a number, and "{excerpt(text)}" is neither a number '
                f"nor a range. Write it like this: {name} > {middle}"
            )
        if asked.within(scale.whole).is_empty:
            raise CausalError(
                f'{place}: {factor.name} is never "{excerpt(text)}", since it runs from '
                f"{scale.low:f} to {scale.high:f}. Correct the rule, or widen that range."
            )
        found.append(asked)
    return tuple(dict.fromkeys(map(scale.name_of, sorted(found))))


def cut_at_thresholds(factors: Mapping[str, Factor]) -> Iterator[Factor]:
    """Each number gets the intervals that the rules tell apart, as its values."""
    named: dict[str, list[str]] = {name: [] for name in factors}
    for name, factor in factors.items():
        for rule in factor.rules:
            for other, values in [(name, (rule.value,)), *rule.conditions.items()]:
                named[other] += values
    for name, factor in factors.items():
        if factor.scale is not None:
            scale = factor.scale.cut_by(filter(None, map(Range.read, named[name])))
            check_value_count(f"Cut at every threshold, {name}", len(scale.intervals))
            factor = replace(factor, scale=scale, values=tuple(scale.intervals))
            _check_outcomes(factor)
        yield factor


def on_intervals(factor: Factor, causes: Mapping[str, Factor]) -> Factor:
    """The factor with each range in its rules replaced by the intervals that it holds."""

    def resolved(rule: Rule) -> Rule:
        conditions = {name: _held(causes[name], each) for name, each in rule.conditions.items()}
        return replace(rule, value=_held(factor, [rule.value])[0], conditions=conditions)

    return replace(factor, rules=tuple(map(resolved, factor.rules)))


def _held(factor: Factor, values: Sequence[str]) -> tuple[str, ...]:
    if (scale := factor.scale) is None:
        return tuple(values)
    held = {
        name for each in filter(None, map(Range.read, values)) for name in scale.intervals_in(each)
    }
    return tuple(name for name in factor.values if name in held)


def _check_outcomes(factor: Factor) -> None:
    for rule in factor.rules:
        if len(parts := _held(factor, [rule.value])) > 1:
            quoted = listed(f'"{part}"' for part in parts)
            raise CausalError(
                f'{rule.place}: other thresholds cut "{rule.value}" into {quoted}, and it is not '
                "known how they share the chance. Give each a rule of its own, as in: "
                f"{quote_if_needed(factor.name)} = {quote_if_needed(parts[0])}: 50%"
            )
