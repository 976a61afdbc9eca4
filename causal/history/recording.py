"""Records a run's results in the history as takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import CausalError
from ..graph import facts_text
from ..pictures.metadata import Metadata
from ..pictures.source import EditLayer, Source, pixel_digest
from ..pictures.tensors import Pixels, to_uint8
from ..pipeline.job import REMAKE_ACTIONS, Remake, parse_remakes
from ..pipeline.report import captions, file_stem, result_report
from ..pipeline.result import Result
from ..planning.planner import switchable_values
from .album import StoredPicture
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


class PictureWriter:
    """Puts pictures in the history. An array that comes again is not even read a second time."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._stored: dict[int, tuple[Pixels, StoredPicture]] = {}  # Held, so that no id is reused.

    def put(self, pixels: Pixels, metadata: Metadata | None = None) -> StoredPicture:
        """Store a picture or a mask."""
        if id(pixels) not in self._stored:
            self.remember(pixels, self._history.put(pixels, metadata))
        return self._stored[id(pixels)][1]

    def remember(self, pixels: Pixels, stored: StoredPicture) -> None:
        """Note that an array is this picture of the history's."""
        self._stored[id(pixels)] = pixels, stored

    def put_layer(self, layer: EditLayer) -> Record:
        """Store a layer's pictures, and return its record."""
        return {
            field: self.put(value)._asdict() if isinstance(value, np.ndarray) else value
            for field, value in layer._asdict().items()
        }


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
    writer = PictureWriter(history)
    for record, each in zip(captioned_records(result), result.edits, strict=False):
        number, source = record["number"], origin.sources[each.edit.picture]
        before = writer.put(source.pixels, source.metadata)
        after = writer.put(each.pixels, each.metadata)
        pictures = {"before": before, "after": after, "mask": writer.put(each.changed)}
        if each.verdict and each.verdict.stray:
            pictures["stray"] = history.put(to_uint8(each.verdict.stray.overlay))
        name, tag, switches = short_digest([number, before, after], 16), origin.tag(number), []
        for factor, values in switchable_values(result.plan, each.edit).items():
            asks = [
                [value, str(Remake(number, facts_text({factor: value}), tag))] for value in values
            ]
            switches.append({"name": factor, "value": each.edit.drawn.get(factor), "asks": asks})
        yield {
            **{key: record[key] for key in ("number", "caption", "verdict", "summary", "depth")},
            "outlines": record["outlines"],
            **{part: picture._asdict() for part, picture in pictures.items()},
            "layers": [writer.put_layer(layer) for layer in each.layers],
            "captions": each.metadata.captions,
            "asked": result.plan.request.asked,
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
