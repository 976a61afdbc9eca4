"""Warnings and skipped files, written to standard error above any progress bar."""

import sys
from dataclasses import dataclass, field

from tqdm import tqdm

from ..text.report import Report, paragraph, warning


@dataclass
class Messages:
    skipped: int = 0
    _said: set[str] = field(default_factory=set)

    def warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            tqdm.write(str(Report(warning(text))), file=sys.stderr)

    def skip(self, text: str) -> None:
        self.skipped += 1
        tqdm.write(str(Report(paragraph(f"Skipped: {text}"))), file=sys.stderr)
