"""Turns a value's words into positive yes-or-no questions. Small models fail on negated ones."""

import re
from collections.abc import Mapping

from ...graph.wording import is_absent
from ...soundness.judging.asked import is_ambience, is_an_action

_NEGATION = re.compile(r"\b(?:no|not|without|none|nothing)\b|n't\b", re.I)
_EMPTINESS = re.compile(r"\b(?:empty|bare)\b", re.I)
_SETTING = re.compile(r"(?:at|during|by|on|in|under|near|inside|outside|indoors|outdoors)\b", re.I)
_JOINT = re.compile(
    r" (?:wearing|holding|carrying|riding|using|eating|with|and|in|on|under) (?=an? )"
    r"| (?:wearing|holding|carrying) ",
    re.I,
)


def named_values(question: Mapping[str, str]) -> dict[str, str]:
    """The values whose words say what is there. The rest are absences."""

    def is_there(value: str, words: str) -> bool:
        says_no = _EMPTINESS.search(words) and is_absent(value, list(question), closed=True)
        return bool(words) and not (says_no or _NEGATION.search(words))

    return {v: words.strip() for v, words in question.items() if is_there(v, words.strip())}


def tells_apart(question: Mapping[str, str], named: Mapping[str, str]) -> bool:
    distinct = {words.lower() for words in named.values()}
    return bool(named) and len(question) - len(named) <= 1 and len(distinct) == len(named)


def parts(words: str) -> list[str]:
    """The words, then each thing that they add to their subject. All must be in the picture.

    A model that sees the cat would otherwise take it for "a cat wearing a hat".
    """
    return [words, *filter(None, _JOINT.split(words)[1:])]


def question_about(words: str) -> str:
    if is_an_action(words):
        return f"Is someone {words} in the image?"
    if _SETTING.match(words):
        return f"Is this scene {words}?"
    if is_ambience(words) or re.fullmatch(r"\w+(?:y|ed|ing)", words):
        return f"Does the image show {words}?"
    is_plural = re.search(r"(?<![sui])s$", words) and not re.match(r"an? ", words, re.I)
    return f"{'Are' if is_plural else 'Is'} there {words} in the image?"
