"""A look: the consequences and the grade of one result, for other photographs to share."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from ..errors import CausalError
from ..graph.names import check_length

_GRADE_WEIGHTS = 21  # for each channel: a constant, the three channels and their squares


@dataclass(frozen=True)
class Look:
    """What makes golden hour the same hour in each photograph of a shoot."""

    consequences: Mapping[str, str]
    grade: tuple[float, ...]
    of: str = ""
    """The sentence or the change that it came from, and is only for. If empty, it is for any."""

    def to_text(self) -> str:
        """Return the JSON that a workflow stores."""
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_text(cls, text: str) -> "Look | None":
        """Read what `to_text` wrote. An empty text is no look."""
        if not text.strip():
            return None
        check_length(text, "look")
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            stored = json.loads(text)
            values = {name: str(value) for name, value in stored["consequences"].items()}
            grade = tuple(map(float, stored["grade"]))
            if len(grade) == _GRADE_WEIGHTS and all(map(math.isfinite, grade)):
                return cls(values, grade, str(stored["of"]))
        raise CausalError("look is damaged. Clear it, and press Share look on a result again.")
