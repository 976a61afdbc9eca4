"""What a planner is asked, and how its reply is checked and turned into graph text.

A planner is any language model that has been shown the photograph. Its reply is untrusted data.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import CausalError
from ..graph import Factor, facts_text
from ..graph.factor import BRINGS, Rule
from ..graph.language.values import estimate_chance
from ..graph.names import check_length, quote_if_needed
from ..graph.sentence import Sentence
from ..graph.writing import rule_text, values_line
from ..text.boxes import Box
from ..text.phrasing import excerpt, fold, tidy, without_article
from .catalogue import Scene
from .chat import without_thoughts
from .sentences.constraints import Constraints
from .sentences.drafting import checked

REQUEST = """\
You plan an edit of a photograph for an image editor that does only what it is told. Work out what \
else must visibly change in this very photograph because of the edit: shadows, reflections, light \
that a thing gives, what rests on a thing or is seen through it, dents, wetness and the like.

Reply with one JSON object and nothing else, in English, in this form:

{"caption": "a tiled kitchen with a window, daylight",
 "changes": [{"name": "stool", "before": "a wooden stool", "after": "", \
"box": [400, 500, 620, 930]}],
 "consequences": [
  {"name": "stool's shadow", "cause": "stool", "before": "a long shadow on the tiles", \
"after": "", "instruction": "Remove the stool's shadow from the tiles on its left", \
"chance": 100, "box": [150, 820, 600, 960]},
  {"name": "cat", "cause": "stool", "before": "a cat on a stool", "after": "a cat on the floor", \
"instruction": "Set the cat down on the floor", "chance": 100, "box": [420, 330, 620, 930]}],
 "keep": ["the sunlight on the wall"]}

- caption describes the photograph in under 20 words, leaving out all that changes.
- changes lists only what the edit itself asks for.
- consequences lists up to six things that follow from those. List none that you doubt, none that \
the edit already says, and none against what it keeps or forbids. cause is the name of a change or \
of an earlier consequence. chance is the percentage of such pictures in which it would follow.
- before and after are short noun phrases for what is seen, with no "no" or "not". Use "" for what \
is not there.
- box is left, top, right, bottom, from 0 to 1000 across the photograph. It holds both where the \
thing is now and where it will be. Use null for what covers the whole photograph.
- keep lists up to four things near the edit that an editor might wrongly change.

The edit: """
"""The sentence comes after it."""

_BOX_SCALE = 1000
_MAX_ITEMS = 8  # Of each list. Any more are dropped.
_MAX_NAME = 40  # In characters, as are the next two.
_MAX_TEXT = 300
_MAX_SEARCHED = 100_000
_NOTHING = re.compile(r"(?:no|none|nothing|null|n/a|gone|removed|absent|-)(?: \w+)*\.?", re.I)


def _object(**properties: Any) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _array(items: Any, most: int = _MAX_ITEMS) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": most}


_TEXT = {"type": "string"}
_BOX = {"anyOf": [_array({"type": "integer"}, 4), {"type": "null"}]}
SCHEMA = _object(
    caption=_TEXT,
    changes=_array(_object(name=_TEXT, before=_TEXT, after=_TEXT, box=_BOX)),
    consequences=_array(
        _object(
            **dict.fromkeys(("name", "cause", "before", "after", "instruction"), _TEXT),
            chance={"type": "integer"},
            box=_BOX,
        )
    ),
    keep=_array(_TEXT),
)
"""The reply's JSON Schema, for servers that can hold a model to one."""


class BadReply(CausalError):
    """A planner gave nothing that can be used. The message completes "The planner ..."."""


@dataclass(frozen=True)
class PlannedScene(Scene):
    """A scene that was drafted for one photograph."""

    places: Mapping[str, Box] = field(default_factory=dict)
    """By factor, in that photograph's pixels."""


class _Item(NamedTuple):
    """One change or consequence of a reply."""

    name: str
    before: str
    after: str
    cause: str
    instruction: str
    chance: float
    box: Sequence[float]  # As shares of the photograph's sides. Empty if it has no place.

    @property
    def values(self) -> tuple[str, str]:
        """The old value and the new. A thing that comes or goes has no and yes."""
        if self.before and self.after:
            return "before", "after"
        return ("yes", "no") if self.before else ("no", "yes")

    def factor(self, instruction: str) -> Factor:
        wording = dict(zip(self.values, (self.before, self.after), strict=True))
        said = {self.values[1]: instruction} if instruction else {}
        values = self.values[::-1] if self.values[0] == "yes" else self.values
        return Factor(self.name, values, closed=True, wording=wording, instructions=said)


def find_answer(reply: str) -> dict[str, Any] | None:
    """Return the last JSON object with changes in a reply, whatever surrounds it."""
    check_length(reply, "The reply")
    text, found = without_thoughts(reply)[-_MAX_SEARCHED:], None
    text = re.sub(r",(\s*[\]}])", r"\1", text)  # Models leave a comma after a list's last item.
    for start in re.finditer(r'\{\s*"(?:caption|changes|consequences|keep)"', text):
        with suppress(ValueError, RecursionError):
            each = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
            found = each if "changes" in each else found
    return found


def read_answer(reply: str, sentence: Sentence, size: Sequence[int] = ()) -> PlannedScene:
    """Turn a reply into a scene, or raise `BadReply`. Places need the photograph's `size`."""
    if (answer := find_answer(reply)) is None:
        raise BadReply("gave no whole JSON object with changes")
    items: dict[str, _Item] = {}
    for change in _items(answer["changes"]):
        items.setdefault(fold(change.name), change._replace(cause=""))
    if not (changes := list(items.values())):
        raise BadReply("named no change")
    if changes[0].before == "a wooden stool" and "stool" not in fold(sentence):
        raise BadReply("copied the request's example")
    factors, rules = [change.factor(sentence) for change in changes], []
    constraints = Constraints(sentence)
    for item in _items(answer.get("consequences")):
        cause = items.get(fold(item.cause), changes[0])
        is_ruled_out = constraints.names(f"{item.name} {item.after}")
        if item.chance and not is_ruled_out and fold(item.name) not in items:
            items[fold(item.name)] = item
            factors.append(item.factor(item.instruction))
            condition = {cause.name: cause.values[1:]}
            rule = Rule(item.values[1], item.chance, conditions=condition, verb=BRINGS)
            rules.append(rule_text(item.name, rule))
    facts = {item.name: item.values[0] for item in items.values()}
    for words in filter(None, map(_text, _list(answer.get("keep")))):
        if fold(name := _name(words)) not in map(fold, facts):
            facts[name] = "yes"
            factors.append(Factor(name, ("no", "yes"), wording={"no": "", "yes": words}))
    names = "; ".join(quote_if_needed(factor.name) for factor in factors)
    lines = [*sentence.header(), names, *map(values_line, factors), *rules, ""]
    change_text = facts_text({each.name: each.values[1] for each in changes})
    places = {i.name: _in_pixels(i.box, size) for i in items.values() if i.box and size}
    caption = re.sub(r"[{}()<>|]", "", _text(answer.get("caption"))).rstrip(".")
    scene = f"a photo of {caption}" if caption else "a photo"
    try:
        return checked(
            PlannedScene("\n".join(lines), facts_text(facts), change_text, scene, places)
        )
    except CausalError as error:
        raise BadReply("gave changes that make no plan") from error


def _items(listed: Any) -> Iterator[_Item]:
    """Yield the entries that have a name, and that differ before and after."""
    for each in (each for each in _list(listed) if isinstance(each, dict)):
        texts = (_text(each.get(key)) for key in ("before", "after"))
        before, after = ("" if _NOTHING.fullmatch(text) else text for text in texts)
        name, cause = (_name(_text(each.get(key))) for key in ("name", "cause"))
        chance = 1.0 if each.get("chance") is None else estimate_chance(str(each["chance"]))
        if re.search(r"\w", name) and fold(before) != fold(after):
            instruction, box = _text(each.get("instruction")), _shares(each.get("box"))
            yield _Item(name, before, after, cause, instruction, chance or 0, box)


def _list(value: Any) -> list[Any]:
    return value[:_MAX_ITEMS] if isinstance(value, list) else []


def _text(value: Any) -> str:
    return excerpt(value, _MAX_TEXT) if isinstance(value, str) else ""


def _name(text: str) -> str:
    """Names also go in lists of places and omissions, which these marks would split."""
    return excerpt(without_article(tidy(re.sub(r"[=;,\"]", " ", text))), _MAX_NAME)


def _shares(edges: Any) -> Sequence[float]:
    """Return a box as shares of the sides, or nothing if it is no box or holds the whole."""
    try:
        box = [float(edge) for edge in _list(edges)]
    except (TypeError, ValueError, OverflowError):
        return ()
    if len(box) != 4 or not all(0 <= edge <= _BOX_SCALE for edge in box):  # Or it is in pixels.
        return ()
    left, top, right, bottom = shares = [edge / (_BOX_SCALE if max(box) > 1 else 1) for edge in box]
    return shares if left < right and top < bottom and shares != [0, 0, 1, 1] else ()


def _in_pixels(shares: Sequence[float], size: Sequence[int]) -> Box:
    left, top, right, bottom = (int(s * n) for s, n in zip(shares, [*size[::-1]] * 2, strict=True))
    return left, top, max(right, left + 1), max(bottom, top + 1)
