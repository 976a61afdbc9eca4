"""The labels of a folder of pictures, as `causal-edit` reads them."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_metadata(folder: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
