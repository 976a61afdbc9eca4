"""Putting a run into the history, and telling which result a request belongs to.

A take as a file to keep: its picture, which says what it is, and its mask.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from ..editing.planned_edit import PlannedEdit, rung_name
from ..errors import CausalError, chosen
from ..graph import facts_text
from ..pictures.files import read_bytes, with_texts
from ..pictures.source import FACTS_TEXT, Source
from ..pictures.tensors import to_bytes
from ..pipeline.account import Account
from ..pipeline.again import STEPS, Ask, asks_text, read_asks
from ..pipeline.captions import captions, file_stem
from ..pipeline.report import report_of
from ..pipeline.result import Result
from ..planning.making import switchable
from ..planning.plan import Plan
from .album import name_of
from .database import Record
from .store import DAMAGED, History, short_digest

MOST_KEPT = 256
"""Of one run's variations."""


@dataclass(frozen=True)
class Origin:
    """All that a run's pictures depend on. Asking for more variations changes none of them."""

    setup: Any
    """As JSON: the models, the plan and the settings."""
    sources: Sequence[Source]
    variations: int
    again: str

    def tag(self, number: int) -> str:
        picture, variation = divmod(number - 1, self.variations)
        return short_digest([self._digest, picture, variation], 8)

    @cached_property
    def asks(self) -> list[Ask]:
        """Without those that were asked of another result."""
        return [ask for ask in read_asks(self.again) if ask.tag in ("", self.tag(ask.number))]

    def check_remake(self, number: int, tag: str) -> None:
        """One variation is made alone only for the result that it was asked of."""
        tags = {tag} if tag else {a.tag for a in read_asks(self.again) if a.number == number}
        if tags and tags.isdisjoint(("", self.tag(number))):
            raise CausalError(
                "The photograph is no longer the one that this take was made from, so nothing was "
                "made again. Put the earlier file back, or press Run to edit the new one."
            )

    def requests(self, number: int) -> str:
        own = (ask for ask in self.asks if ask.number == number)
        return asks_text(ask._replace(tag=self.tag(number)) for ask in own)

    def recipe(self, number: int) -> str:
        """Takes with the same one are the same picture."""
        return short_digest([self._digest, self.tag(number), self.requests(number)], 32)

    @cached_property
    def _digest(self) -> str:
        return short_digest([self.setup, [name_of(each.pixels) for each in self.sources]], 32)


def descriptions(result: Result) -> list[Record]:
    """What each edit is, for the viewer and for its file."""
    named = captions(result.plan.world.graph, result.plan.rows)
    return [
        each.as_json()
        | {
            "number": number,
            "caption": named[number - 1],
            "prompt": each.edit.target_prompt,
            "attempts": len(each.attempts),
            "depth": rung_name(rung) if (rung := each.attempts[each.kept].rung) else "",
            "settings": each.settings and each.settings.described(),
        }
        for each, number in zip(result.edits[:MOST_KEPT], result.numbers, strict=False)
    ]


def record(
    history: History, node: str, origin: Origin, result: Result, run: Record, warnings: list[str]
) -> str:
    """A run that made only one variation takes the others from the history. Returns its id."""
    plan, numbers = result.plan, range(1, min(len(result.plan.rows), MOST_KEPT) + 1)
    with history.writing():
        stored = {number: history.made_by(node, origin.recipe(number)) for number in numbers}
        known = {number: next(filter(None, each), None) for number, each in stored.items()}
        warnings = warnings + [DAMAGED] * any(None in each for each in stored.values())
        known |= {take["number"]: take for take in _takes(history, origin, result)}
        named = captions(plan.world.graph, plan.rows)
        takes: list[Record] = [
            take | {"caption": named[n - 1]} for n, take in known.items() if take
        ]
        accounts = [Account.from_json(take["account"]) for take in takes]
        if len(result.edits) > MOST_KEPT:
            accounts = list(map(Account.of, result.edits, result.numbers))
        report = report_of(accounts, warnings, result).as_json()
        return history.add(node, run | {"report": report}, takes)


def _takes(history: History, origin: Origin, result: Result) -> Iterator[Record]:
    before = {}
    for about, each in zip(descriptions(result), result.edits, strict=False):
        number, at = about["number"], each.edit.picture
        if at not in before:
            before[at] = history.put(origin.sources[at].pixels, origin.sources[at].metadata)
        pictures = {
            "before": before[at],
            "after": history.put(each.pixels, each.metadata),
            "mask": history.put(each.changed),
        }
        if each.verdict and each.verdict.stray:
            pictures["stray"] = history.put(to_bytes(each.verdict.stray.overlay))
        name, tag = short_digest([number, before[at], pictures["after"]], 16), origin.tag(number)
        stem = file_stem(each.edit, str(number), about["caption"], about["depth"], name[:6])
        yield {
            **{key: about[key] for key in ("number", "caption", "verdict", "summary", "depth")},
            **{part: picture._asdict() for part, picture in pictures.items()},
            "id": name,
            "recipe": origin.recipe(number),
            "stem": stem,
            "change": facts_text(each.edit.change),
            "attempt": each.kept + 1,
            "shows": each.shows,
            "facts": facts_text(each.shows),
            "tag": tag,
            "requests": origin.requests(number),
            "steps": {step: str(Ask(number, step, tag)) for step in STEPS},
            "switches": list(_switches(result.plan, each.edit, Ask(number, "", tag))),
            "about": about,
            "account": asdict(Account.of(each, number)),
        }


def _switches(plan: Plan, edit: PlannedEdit, ask: Ask) -> Iterator[Record]:
    for name, values in switchable(plan, edit).items():
        asks = [[v, str(ask._replace(what=facts_text({name: v})))] for v in values]
        yield {"name": name, "value": edit.drawn.get(name), "asks": asks}


def delivered(
    history: History, run: str, number: int, part: str, *, is_bare: bool = False
) -> tuple[str, bytes]:
    """The file's name and content. Unless it `is_bare`, dropping it on ComfyUI opens its run."""
    record, take = history.take(run, number)
    data = read_bytes(history.album.path(take[chosen("part", part, ("after", "mask"))]["name"]))
    if part == "mask":
        return f"{take['stem']}_mask.png", data
    texts = {name: record[name] for name in ("prompt", "workflow") if record[name]}
    texts |= {"causal_edit": take["about"] | {"seed": record["seed"]}, FACTS_TEXT: take["shows"]}
    written = {} if is_bare else {name: json.dumps(value) for name, value in texts.items()}
    return f"{take['stem']}.png", with_texts(data, written)
