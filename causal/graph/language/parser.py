"""Parses a text in the graph language: tells what kind each statement is, and reads its arrows."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from ...text.phrasing import TypoIndex, excerpt, fold, join_and
from ..builder import GraphBuilder
from ..factor import Rule, yes_and_no
from ..names import quote, quote_if_needed
from . import rules
from .resolver import Resolver
from .rules import COPULAS, SIGNS, Statement
from .tokens import ARROW, MAX_PARTS, QUOTED, Span, Vocabulary, numbered_lines, tokenize
from .values import CHANCE_MENTION, VALUES_EXAMPLE, chance_follows, read_comparison, read_values

_ARROWS_EXAMPLE = "Write arrows like this: weather -> umbrella, shadows (or age <-> weather)."
_SUBJECT_EXAMPLE = 'Write it like this: "the man on the left" has: age, wrinkles'
_BRINGS = ("brings", "bring")
_VERBS = ("brings", "ends", "causes")
_VERB_TYPOS = TypoIndex(_VERBS)
_MAX_WORDS_BEFORE_VERB = 8
_SET_PHRASES = {"black and white", "salt and pepper", "rock and roll", "fish and chips"}
_HIDDEN = re.compile(r"[(\[](?:hidden|latent)[)\]]$", re.IGNORECASE)
_SENTENCE = re.compile(
    r"\S\s+(?:is|are|if|when|unless|then|or|because|makes?|means?|affects?|influences?|"
    r"determines?|implies|gives?|creates?|produces?|prevents?|stops?|removes?|adds?|changes|"
    r"increases|decreases|becomes?|turns?|brings?|ends|caused|(?:leads?|due) to|depends? on|"
    r"results? in|goes with)\s+\S|[%~]|\s[+&|]\s"
    r"|[(\s](?:usually|sometimes|rarely|always|never|often|also|may|can|not)\)?$",
    re.IGNORECASE,
)


class ParsedArrows(NamedTuple):
    """A statement such as `age, weather -> umbrella`, or a lone factor's name."""

    span: Span
    groups: Sequence[Sequence[tuple[str, bool]]]  # the names between arrows, and if marked hidden
    kinds: Sequence[str]  # `->`, `<-` or `<->`, between each group and the next


class ParsedValues(NamedTuple):
    """A statement such as `weather: sunny, rainy`."""

    span: Span
    name: str


class ParsedRules(NamedTuple):
    """A statement that gives chances. `verb` is the index of a short form's `brings` or `ends`."""

    span: Span
    statements: Sequence[Statement]
    verb: int | None = None


class ParsedSubject(NamedTuple):
    """A statement such as `"the man on the left" has: age, wrinkles`."""

    span: Span
    subject: str
    names: Sequence[str]


Parsed = ParsedArrows | ParsedValues | ParsedRules | ParsedSubject


def read_node_rules(span: Span, name: str, known: Vocabulary, warnings: list[str]) -> list[Rule]:
    """Parse one line of a factor node's rules, where `name =` may be left out."""
    own, resolver = tokenize(quote(name), span.location), Resolver(known, GraphBuilder(warnings))
    is_named = any(span[: span.find(*keys) or 0].folded == own.folded for keys in (SIGNS, COPULAS))
    return [
        resolver.rule(statement, outcome, resolver.outcome(outcome, adds_arrows=False)[1])
        for statement in rules.parse_rule(span, known, None if is_named else own)
        for outcome in statement.outcomes
    ]


class Parser:
    """Reads a text into a builder. `known` starts with the names of any factor nodes."""

    def __init__(self, known: Vocabulary, builder: GraphBuilder) -> None:
        self.known, self.builder = known, builder

    def parse(self, text: str) -> list[Parsed]:
        """Add what the text says to the builder, and return its statements.

        Lines may come in any order, so names are collected first, then arrows, values and rules.
        """
        spans = list(islice(self._split_statements(text), MAX_PARTS + 1))
        if len(spans) > MAX_PARTS:
            raise spans[-1].error(f"the graph has more than {MAX_PARTS:,} statements. Remove some.")
        subjects = [self._parse_subject(span) for span in spans if _is_subject(span)]
        spans = [span for span in spans if not _is_subject(span)]
        for span in spans:
            self._collect_names(span)
        kinds = [(self._kind(span), span) for span in spans]
        arrows = [self._parse_arrows(span) for kind, span in kinds if kind is ParsedArrows]
        in_arrows = set(self.known.names)
        values = [self._parse_values(span) for kind, span in kinds if kind is ParsedValues]
        for statement in arrows:
            self._check_for_lost_colon(statement.span)
        for span, name in values:
            if fold(name) not in in_arrows:
                self._check_for_lost_verb(span)
        more_values, chances = self._parse_rules([s for kind, s in kinds if kind is ParsedRules])
        Resolver(self.known, self.builder).add_rules([s for c in chances for s in c.statements])
        return [*arrows, *values, *more_values, *chances, *subjects]

    def _warn(self, span: Span, message: str) -> None:
        self.builder.warnings.append(f"{span.location}: {message}")

    def _split_statements(self, text: str) -> Iterator[Span]:
        follows_comma = False
        for number, typed in numbered_lines(text):
            line = tokenize(typed, f"Line {number}", has_columns=True)
            if line and follows_comma and not line.has(ARROW, ":", *SIGNS):
                problem = (
                    "the line above ends in a comma, but a list does not go on to the next line"
                )
                self._warn(line, f"{problem}. Join the two lines, or remove the comma.")
            follows_comma = line.keys[-1:] == [","]
            parts = list(filter(None, line.split(";")))
            for before, part in pairwise(parts):
                if part.is_words and _find_verb(before) is not None:
                    problem = (
                        "a semicolon ends the statement, so this is no part of the list before it"
                    )
                    self._warn(part, f"{problem}. Use a comma, or give this a line of its own.")
            yield from parts

    def _collect_names(self, span: Span) -> None:
        """Note the names of a statement. One before a colon or a sign, or in quotes, is whole."""
        for clause in (span, *span.split(",", "if", ARROW)):
            end = clause.find(":", *SIGNS)
            if end is not None or clause.keys[:1] == [QUOTED]:
                self.known.whole_names.add(clause[: end or 1].folded)
        if (arrows := self._causes_as_arrows(span)).has(ARROW):
            items = arrows.split(",", ARROW)
            self.known.mentioned.update(_strip_hidden(item)[0].folded for item in items)

    def _kind(self, span: Span) -> type[Parsed]:
        first = span.find(ARROW, ":", *SIGNS)
        if first is None:
            return ParsedRules if self._is_rule_in_words(span) else ParsedArrows
        if span.keys[first] == ARROW:
            return ParsedArrows
        if span.keys[first] in SIGNS or _find_verb(span) is not None:
            return ParsedRules
        is_clause = span[:first].find_inside(*COPULAS, "then") or read_comparison(span[:first])
        return ParsedRules if is_clause and chance_follows(span, first) else ParsedValues

    def _is_rule_in_words(self, span: Span) -> bool:
        """`sky is dark` is a rule if sky is a factor, unless other lines use it as one name."""
        mentions = self.known.mentions
        if all(mentions(name.folded) for name in span.items()):
            return False
        copula, at = span.find_inside(*COPULAS), span[:-1].find("if", "when")
        if copula and mentions(span[:copula].folded.removeprefix("otherwise ")):
            return True
        if at is not None and (span.find(*COPULAS, "then", start=at) or mentions(span[:at].folded)):
            return True
        return bool((at and read_comparison(span[:at])) or _find_verb(span))

    def _parse_subject(self, span: Span) -> ParsedSubject:
        span = span.expecting(_SUBJECT_EXAMPLE)
        items, subject = span[3:].items(), span[:1].value()
        self.builder.subjects += [(item.name(), subject, item.location) for item in items]
        return ParsedSubject(span, subject, [item.name() for item in items])

    def _parse_arrows(self, whole: Span) -> ParsedArrows:
        span = self._causes_as_arrows(whole.expecting(_ARROWS_EXAMPLE))
        is_sentence = span.has(ARROW) and not whole.has(ARROW)
        span = span.without_full_stop() if is_sentence else span
        arrows = [span[at : at + 1] for at, key in enumerate(span.keys) if key == ARROW]
        kinds, groups = [_direction(arrow.typed) for arrow in arrows], []
        for at, group in enumerate(span.split(ARROW)):
            is_list = is_sentence or kinds[at - 1 : at] == ["->"] or kinds[at : at + 1] == ["<-"]
            items = [each for item in group.items() for each in self._split_at_and(item, is_list)]
            groups.append([self._add_factor(item) for item in items])
        for arrow, kind, (lefts, rights) in zip(arrows, kinds, pairwise(groups), strict=True):
            self.builder.join(dict(lefts), kind, dict(rights), arrow.location)
        return ParsedArrows(whole, groups, kinds)

    def _causes_as_arrows(self, span: Span) -> Span:
        """Turn the verb `causes` into an arrow, but not the noun, as in `cause of death`."""
        verbs = set()
        for item in span.split(",", ARROW) if span.has("causes", "cause") else ():
            name = _strip_hidden(item)[0]
            at = name.find_inside("causes", "cause")
            if at and name.keys[at + 1] != "of" and name.folded not in self.known.whole_names:
                verbs |= {token for token in item.tokens[1:-1] if token.key in ("causes", "cause")}
        tokens = [token._replace(key=ARROW) if token in verbs else token for token in span.tokens]
        return Span(span.line, tokens, span.start)

    def _split_at_and(self, item: Span, is_likely_a_list: bool) -> list[Span]:
        """Split `umbrella and shadows`, but not `salt and pepper`. Other lines may tell which."""
        whole = _strip_hidden(item)[0].folded
        if whole in self.known.whole_names or whole in _SET_PHRASES:
            return [item]
        item = item.strip_word("and")[0]
        parts = item.split("and")
        if len(parts) == 1 or not all(parts):
            return [item]
        names = [_strip_hidden(part)[0] for part in parts]
        if item.has(QUOTED) or any(self.known.mentions(name.folded) for name in names):
            return parts
        factors = f"the factors {join_and(quote(excerpt(name.text)) for name in names)}"
        read_as = factors if is_likely_a_list else "one factor"
        fix = "Put commas between factors, or quotes around one name."
        self._warn(item, f"{quote(excerpt(item.text))} is read as {read_as}. {fix}")
        return parts if is_likely_a_list else [item]

    def _add_factor(self, item: Span) -> tuple[str, bool]:
        span, hidden = _strip_hidden(item)
        name = self.builder.add_factor(span.name(), span.location, hidden=hidden)
        self.known.add_name(name)
        if fold(name) not in self.known.whole_names and _SENTENCE.search(name):
            self._warn(
                span,
                f"{quote(excerpt(name))} looks like a sentence, but is read as one factor's name. "
                "Write a cause as rain -> umbrella, or as rain brings: an umbrella (70%). If it is "
                "a name, put it in quotes.",
            )
        return name, hidden

    def _parse_values(self, span: Span) -> ParsedValues:
        span = span.expecting(rules.RULE_EXAMPLE if span.has(*SIGNS) else VALUES_EXAMPLE)
        colon = span.find(":") or 0
        name, values = span[:colon].name(), read_values(span[colon + 1 :], self.builder.warnings)
        self.known.add_values(name, values, declared=True)
        self.builder.value_lists.append((name, values, span.location))
        return ParsedValues(span, name)

    def _parse_rules(self, spans: Sequence[Span]) -> tuple[list[ParsedValues], list[ParsedRules]]:
        """Parse rules. Those like `split ends: ...` wait until last, as they may list values."""
        known, verbs = self.known, {span: _find_verb(span) for span in spans}
        parsed: dict[Span, list[Statement]] = {}
        for span, verb in verbs.items():
            if verb is None:
                is_named = known.factor(span[: span.find(*SIGNS)].text)
                is_if_then = span.keys[0] in ("if", "when") and not is_named
                parse = rules.parse_if_then if is_if_then else rules.parse_rule
                parsed[span] = list(parse(span, known))
            elif (
                not span.has(":")
                or span[:verb].has(*SIGNS)
                or (span.keys[verb] in _BRINGS and span[: verb + 1].folded not in known.names)
            ):
                parsed[span] = [rules.parse_short_form(span, verb, known)]
        in_rules = {word for each in parsed.values() for s in each for word in _words_in(s)}
        values = []
        for span, verb in verbs.items():
            if verb and span not in parsed and self._lists_values(span, verb, in_rules):
                values.append(self._parse_values(span))
            elif verb and span not in parsed:
                parsed[span] = [rules.parse_short_form(span, verb, known)]
        return values, [ParsedRules(s, parsed[s], verbs[s]) for s in spans if s in parsed]

    def _lists_values(self, span: Span, verb: int, in_rules: Collection[str]) -> bool:
        """Tell values, `split ends: no, yes`, from the short form, `night ends: glare`."""
        name, cause, items = span[: verb + 1], span[:verb], span[verb + 2 :]
        is_yes_no = {item[:1].folded for item in items.items()} == {"yes", "no"}
        if is_yes_no or name.folded in self.known.names:
            return True
        parts = filter(None, cause.split(",", "or", "and", "no", "not", *COPULAS))
        is_cause = any(self.known.knows(part) or part.folded in in_rules for part in parts)
        if is_cause or cause.strip_word("no")[1]:
            return False
        if span.keys[verb] == "end" or items.has(QUOTED):
            return True
        is_typo = self.known.typos.find(cause.text)
        if is_typo or CHANCE_MENTION.search(span.typed) or not items.has(","):
            return False
        self._warn(
            span,
            f'no factor has the value "{excerpt(cause.text)}", so this lists the values of a '
            f"factor named {quote(excerpt(name.text))}. If it says what ends, start it with "
            f'"{quote_if_needed(excerpt(cause.text))} = yes ends:". If not, put the name in '
            "quotes.",
        )
        return True

    def _check_for_lost_colon(self, span: Span) -> None:
        """Refuse `night ends sharp shadows` as a lone factor's name, even with a misspelt verb."""
        if self._causes_as_arrows(span).has(ARROW) or self.known.mentions(span.folded):
            return
        first = span.split(",")[0][:_MAX_WORDS_BEFORE_VERB]
        for at in range(1, len(first) - 1):
            if _resembles_verb(first.keys[at]) and self.known.owners(first[:at].text):
                raise span.error(f"this line needs brings: or ends: in it. {rules.SHORT_EXAMPLE}")

    def _check_for_lost_verb(self, span: Span) -> None:
        """Warn of, or refuse, a list of values that looks like a short form with a faulty verb."""
        colon = span.find(":") or 0
        name, items = span[:colon], span[colon + 1 :]
        if name.is_quoted or items.has(QUOTED) or yes_and_no([i.text for i in items.items()]):
            return
        has_verb = any(map(_resembles_verb, name.keys[1:])) or span.has(*_VERBS)
        has_verb |= "brings" in items.folded or bool(CHANCE_MENTION.search(name.text))
        parts = filter(None, (name, name[:-1], name[:1], name[1:] if has_verb else None))
        cause = next((p for p in parts if self.known.owners(p.text).keys() - {name.text}), None)
        shown = excerpt((cause or name[:-1] or name).text)
        message = (
            f"this lists the values of a factor named {quote(excerpt(name.text))}. For what "
            f'follows from {shown}, start the line with "{shown} brings:" or "{shown} ends:". If '
            "it is a factor, put its name in quotes."
        )
        if sum(map(bool, (cause, has_verb, CHANCE_MENTION.search(items.typed)))) > 1:
            raise name.error(message)
        if cause or has_verb:
            self._warn(name, message)


def _is_subject(span: Span) -> bool:
    return span.keys[:3] in ([QUOTED, "has", ":"], [QUOTED, "have", ":"])


def _find_verb(span: Span) -> int | None:
    """Return the index of `brings` or `ends`, if the statement has the short form's shape."""
    if (colon := span.find(":")) is None:
        at = None if span.has(ARROW, "if") else span.find_inside(*_BRINGS)
        return None if at is None or span.keys[at + 1] in (*SIGNS, ",") else at
    is_rule = span[:colon].has(*SIGNS) and chance_follows(span, colon)
    has_verb = colon > 1 and span.keys[colon - 1] in (*_BRINGS, "ends", "end")
    return colon - 1 if has_verb and not is_rule else None


def _resembles_verb(word: str) -> bool:
    return word.startswith(_VERBS) or _VERB_TYPOS.find(word) is not None


def _words_in(statement: Statement) -> Iterator[str]:
    """Yield every name and value in a statement, case-folded."""
    spans = [span for outcome in statement.outcomes for span in (outcome.name, outcome.value)]
    spans += [span for each in statement.conditions for span in (each.name, *each.values)]
    return (span.folded for span in spans if span)


def _direction(arrow: str) -> str:
    back, forth = arrow[0] in "<←⟵↔⟷", arrow[-1] in ">→⟶⇒↔⟷"
    return "<->" if back and forth else "<-" if back else "->"


def _strip_hidden(item: Span) -> tuple[Span, bool]:
    """Return a name without its `(hidden)`, and whether it had one."""
    mark = _HIDDEN.search(item.typed)
    return (item.cut(item.start + mark.start())[0], True) if mark else (item, False)
