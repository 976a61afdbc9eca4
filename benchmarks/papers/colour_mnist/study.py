"""The whole study: train the judge and every row's editor, and put the scores in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from causal.text.phrasing import format_mean_std
from causal.text.report import Report, table

from ...memory import MIB, keep_freed_memory
from . import published
from .data import Rows
from .editors import Mechanism, identity, train_gan, train_vae
from .judge import Oracle
from .published import PAPER, Scenario
from .scoring import Line, examine

TRAINED_ON, TRAINING_ROWS = 0.8, 60_000
"""The share of each digit's examples, and the pictures that are coloured from them."""
COLUMNS = (
    *("Training data", "Editor", "Composition"),
    *("Set digit: right", "Hue error", "Reversibility"),
    *("Set hue: digit kept", "Hue error", "Reversibility"),
)


def prepare_process() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    keep_freed_memory(1024 * MIB)


@dataclass(frozen=True, eq=False)
class Study:
    handwriting: Tensor
    steps: int
    test_pictures: int
    seed: int

    def oracle(self) -> Oracle:
        torch.manual_seed(self.seed + 1)
        return Oracle.train(Rows.draw(self._split()[0], TRAINING_ROWS, None), self.steps // 2)

    def row(self, oracle: Oracle, scenario: Scenario, editor: str) -> tuple[Line, list[Tensor]]:
        """Every row has the same test pictures, of handwriting that nothing was trained on."""
        torch.manual_seed(self.seed)
        taught, held_out = self._split()
        test = Rows.draw(held_out, self.test_pictures, None)
        rows = Rows.draw(taught, TRAINING_ROWS, scenario.outliers)
        mechanism = self._trained(editor, rows.intervened() if scenario.is_intervened else rows)
        torch.manual_seed(self.seed)
        return examine(mechanism, test, oracle)

    def _split(self) -> tuple[Tensor, ...]:
        return self.handwriting.tensor_split([int(TRAINED_ON * self.handwriting.shape[1])], 1)

    def _trained(self, editor: str, rows: Rows) -> Mechanism:
        if editor == published.IDENTITY:
            return identity
        if editor == published.GAN:
            return train_gan(rows, self.steps)
        vae = partial(train_vae, rows, self.steps)
        if editor == published.NORMAL:
            return vae(5, is_normal=True)
        return vae(2 if editor == published.BETA_2 else 1, encodes=editor != published.NO_ENCODER)


def report(lines: Mapping[tuple[Scenario, str], Sequence[Line]]) -> Report:
    """Each row has a line for each seed. The paper's figures are in brackets."""

    def figures(*seeds: Line) -> list[str]:
        numbers = ((line.composition, *line.set_digit, *line.set_hue) for line in seeds)
        return [format_mean_std(each, 1) for each in zip(*numbers, strict=True)]

    rows = []
    for (scenario, editor), seeds in lines.items():
        cells = figures(*seeds)
        if paper := PAPER.get((scenario, editor)):
            cells = [f"{a} ({b})" for a, b in zip(cells, figures(paper), strict=True)]
        rows.append((scenario.name, editor, *cells))
    return Report(table(COLUMNS, rows))
