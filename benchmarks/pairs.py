"""A folder of real edits: pairs.jsonl, and the pictures that it names in pairs/."""

import json
import zlib
from dataclasses import dataclass, fields
from pathlib import Path

from torch import Tensor

from causal.errors import CausalError
from causal.pictures.fitting import judge_view
from causal.pictures.inputs import as_sources
from causal.text.files import read_text


@dataclass(frozen=True)
class LabelledPair:
    folder: Path
    before: str
    after: str
    scene: str
    """Pairs of one scene share a source."""
    kind: str
    old_words: str
    new_words: str
    happened: bool
    rest_kept: bool
    drift: bool = False
    borderline: bool = False
    box: list[float] | None = None
    """Where a local change lies: x0, y0, x1, y1, in fractions."""

    @property
    def is_good(self) -> bool:
        return self.happened and self.rest_kept

    @property
    def is_held_out(self) -> bool:
        """Half of the scenes are. Set thresholds only on the others."""
        return zlib.crc32(self.scene.encode()) % 2 == 1

    def pictures(self) -> tuple[Tensor, Tensor]:
        before, after = as_sources([self.folder / "pairs" / n for n in (self.before, self.after)])
        return judge_view(before), judge_view(after)


def read_pairs(folder: Path) -> list[LabelledPair]:
    names, pairs = [each.name for each in fields(LabelledPair)[1:]], []
    text = read_text(folder / "pairs.jsonl", "The pairs", 10**8)
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip():
                given = json.loads(line)
                pairs.append(LabelledPair(folder, **{n: given[n] for n in names if n in given}))
        except (ValueError, TypeError) as error:
            needed = ", ".join(names[:8])
            raise CausalError(f"Line {number} of pairs.jsonl needs JSON with {needed}.") from error
    if not pairs:
        raise CausalError(f"{folder} has no pairs in its pairs.jsonl.")
    return pairs
