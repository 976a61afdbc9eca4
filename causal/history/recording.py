"""Records a run's results in the history as takes, and exports a take as a file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..errors import CausalError, check_choice
from ..graph import facts_text
from ..pictures.files import add_png_texts, read_bytes
from ..pictures.source import FACTS_KEY, Source, pixel_digest
from ..pictures.tensors import to_uint8
from ..pipeline.job import REMAKE_ACTIONS, Remake, parse_remakes
from ..pipeline.report import captions, file_stem, result_report
from ..pipeline.result import Result
from ..planning.planner import switchable_values
from .database import Record
from .store import DAMAGE_WARNING, History, short_digest

_MAX_TAKES_PER_RUN = 256


@dataclass(frozen=True)
class Origin:
    """All that a run's pictures depend on. Its methods number the run's edits from 1."""

    setup: Any  # As JSON: the models, the plan and the settings.
    sources: Sequence[Source]
    variations: int
    again: str  # Requests to make single edits again, such as `3 stronger`.

    def tag(self, number: int) -> str:
        """Return a short digest of an edit's inputs. More variations do not change it."""
        picture, variation = divmod(number - 1, self.variations)
        return short_digest([self._digest, picture, variation], 8)

    @cached_property
    def remakes(self) -> list[Remake]:
        """The requests in `again`, except those that are tagged for other inputs."""
        return [
            remake
            for remake in parse_remakes(self.again)
            if remake.tag in ("", self.tag(remake.number))
        ]

    def check_remake(self, number: int, tag: str) -> None:
        """Refuse to make one edit again if its inputs have changed since that was requested."""
        tags = {tag} if tag else {a.tag for a in parse_remakes(self.again) if a.number == number}
        if tags and tags.isdisjoint(("", self.tag(number))):
            raise CausalError(
                "The photograph is no longer the one that this take was made from, so nothing was "
                "made again. Put the earlier file back, or press Run to edit the new one."
            )

    def requests(self, number: int) -> str:
        """Return the text of one edit's requests, each with its tag."""
        own = (remake for remake in self.remakes if remake.number == number)
        return ", ".join(str(remake._replace(tag=self.tag(number))) for remake in own)

    def recipe(self, number: int) -> str:
        """Return a digest of an edit's inputs and requests. Equal digests mean equal pictures."""
        return short_digest([self._digest, self.tag(number), self.requests(number)], 32)

    @cached_property
    def _digest(self) -> str:
        return short_digest([self.setup, [pixel_digest(each.pixels) for each in self.sources]], 32)


def captioned_records(result: Result) -> list[Record]:
    """Return the record of each edit that the viewer shows, with its caption."""
    texts = captions(result.plan.world.graph, result.plan.rows)
    shown = result.records[:_MAX_TAKES_PER_RUN]
    return [record | {"caption": texts[record["number"] - 1]} for record in shown]


def store_run(
    history: History, node: str, origin: Origin, result: Result, run: Record, warnings: list[str]
) -> str:
    """Store a run and return its id. Variations that it did not make are taken from the history."""
    texts = captions(result.plan.world.graph, result.plan.rows)[:_MAX_TAKES_PER_RUN]
    with history.writing():
        made = {take["number"]: take for take in _store_takes(history, origin, result)}
        takes, is_damaged = list[Record](), False
        for number, caption in enumerate(texts, 1):
            stored = history.takes_with_recipe(node, origin.recipe(number))
            is_damaged |= None in stored
            if take := made.get(number) or next(filter(None, stored), None):
                takes.append(take | {"caption": caption})
        records = (
            [take["record"] for take in takes] if len(result.edits) <= _MAX_TAKES_PER_RUN else []
        )
        report = result_report(result, [*warnings, *[DAMAGE_WARNING] * is_damaged], records)
        return history.add(node, run | {"report": report.as_json()}, takes)


def _store_takes(history: History, origin: Origin, result: Result) -> Iterator[Record]:
    """Store each edit's pictures, and yield its take."""
    before = {}
    for record, each in zip(captioned_records(result), result.edits, strict=False):
        number, at = record["number"], each.edit.picture
        if at not in before:
            before[at] = history.put(origin.sources[at].pixels, origin.sources[at].metadata)
        after = history.put(each.pixels, each.metadata)
        pictures = {"before": before[at], "after": after, "mask": history.put(each.changed)}
        if each.verdict and each.verdict.stray:
            pictures["stray"] = history.put(to_uint8(each.verdict.stray.overlay))
        name, tag, switches = short_digest([number, before[at], after], 16), origin.tag(number), []
        for factor, values in switchable_values(result.plan, each.edit).items():
            asks = [
                [value, str(Remake(number, facts_text({factor: value}), tag))] for value in values
            ]
            switches.append({"name": factor, "value": each.edit.drawn.get(factor), "asks": asks})
        yield {
            **{key: record[key] for key in ("number", "caption", "verdict", "summary", "depth")},
            "outlines": record["outlines"],
            **{part: picture._asdict() for part, picture in pictures.items()},
            "id": name,
            "recipe": origin.recipe(number),
            "stem": file_stem(each.edit, str(number), record["caption"], record["depth"], name[:6]),
            "change": facts_text(each.edit.change),
            "attempt": each.kept + 1,
            "shows": each.shows,
            "facts": facts_text(each.shows),
            "tag": tag,
            "requests": origin.requests(number),
            "steps": {step: str(Remake(number, step, tag)) for step in REMAKE_ACTIONS},
            "switches": switches,
            "record": record,
        }


def export_take(
    history: History, run_id: str, number: int, part: str, *, is_bare: bool = False
) -> tuple[str, bytes]:
    """Return the file name and the PNG of a take's `after` or `mask`.

    Unless it `is_bare`, the picture holds its workflow, so dropping it on ComfyUI opens its run.
    """
    run = history.run(name=run_id) or {"takes": []}
    if not (take := next((each for each in run["takes"] if each["number"] == number), None)):
        raise CausalError("That take is no longer in the history.")
    data = read_bytes(
        history.album.path(take[check_choice("part", part, ("after", "mask"))]["name"])
    )
    if part == "mask":
        return f"{take['stem']}_mask.png", data
    fields = {name: run[name] for name in ("prompt", "workflow") if run[name]}
    fields |= {"causal_edit": take["record"] | {"seed": run["seed"]}, FACTS_KEY: take["shows"]}
    texts = {} if is_bare else {name: json.dumps(value) for name, value in fields.items()}
    return f"{take['stem']}.png", add_png_texts(data, texts)
