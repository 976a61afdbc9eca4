"""How often a classifier's label flips, with intervals that count each source once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

Z = 1.96
CLEAR = 0.1
"""A classifier is cleared only if its flip rate is surely below this."""


class AuditedPair(NamedTuple):
    file: str
    source: str
    source_id: str
    before: str
    after: str
    control: str | None
    """The label of the source after it was edited there and back, if there is such a picture."""


@dataclass(frozen=True)
class Flips:
    pairs: Sequence[AuditedPair]

    @property
    def sources(self) -> int:
        return len(self._by_source)

    @property
    def flip_rate(self) -> float:
        """The mean over the sources, so that one with many edits counts no more than another."""
        return fmean(map(_flipped, self._by_source))

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.flip_rate, self.sources)

    @cached_property
    def control(self) -> "Flips | None":
        """The flips between each source and its control."""
        pairs = [own[0]._replace(after=own[0].control or "") for own in self._controlled]
        return Flips(pairs) if pairs else None

    @property
    def beyond_control(self) -> tuple[float, float, float] | None:
        """The flip rate less the control's, source by source, and its interval.

        That is Agresti and Min's (2005): two imagined sources keep it wide when none disagree.
        """
        gaps = [_flipped(own) - (own[0].control != own[0].before) for own in self._controlled]
        if not gaps:
            return None
        count = len(gaps) + 2
        mean, square = sum(gaps) / count, (sum(gap**2 for gap in gaps) + 1) / count
        half = Z * math.sqrt((square - mean**2) / count)
        return fmean(gaps), max(-1, mean - half), min(1, max(fmean(gaps), mean + half))

    @property
    def finding(self) -> str:
        """`change`, `artefacts`, `both`, `clear`, `uncontrolled` or `unsure`."""
        control, beyond = self.control, self.beyond_control
        has_artefacts = control is not None and control.interval[0] > CLEAR / 2
        if beyond and beyond[1] > 0:
            return "both" if has_artefacts else "change"
        if has_artefacts:
            return "artefacts"
        if self.interval[1] < CLEAR:
            return "clear"
        return "uncontrolled" if control is None and self.flip_rate else "unsure"

    def as_json(self) -> dict[str, Any]:
        control, beyond = self.control, self.beyond_control
        return {
            **self._rate(),
            "pairs": len(self.pairs),
            "control": control and control._rate(),
            "beyond_control": beyond and {"flip_rate": beyond[0], "interval": beyond[1:]},
            "finding": self.finding,
        }

    def _rate(self) -> dict[str, Any]:
        return {"flip_rate": self.flip_rate, "interval": self.interval, "sources": self.sources}

    @cached_property
    def _by_source(self) -> list[list[AuditedPair]]:
        found = defaultdict(list)
        for pair in self.pairs:
            found[pair.source_id].append(pair)
        return list(found.values())

    @cached_property
    def _controlled(self) -> list[list[AuditedPair]]:
        return [own for own in self._by_source if own[0].control is not None]


def _flipped(pairs: Sequence[AuditedPair]) -> float:
    return fmean(pair.before != pair.after for pair in pairs)


def wilson(share: float, count: int) -> tuple[float, float]:
    """At 95%. It also holds a mean of shares, which varies no more than a count does."""
    middle = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2)) / (1 + Z**2 / count)
    return max(0, min(share, middle - half)), min(1, max(share, middle + half))
