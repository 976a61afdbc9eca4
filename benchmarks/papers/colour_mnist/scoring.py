"""The paper's test of one editor, through `score_editor`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import causal

from .data import Rows, parents
from .editors import Mechanism
from .judge import Oracle

GRAPH = """
digit: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
hue: 0..1
digit <-> hue
"""
HUES = 20
"""How many values the hue is set to. A plan has one change, so each gets a plan."""


class Task(NamedTuple):
    accuracy: float
    hue_error: float
    reversibility: float


class Line(NamedTuple):
    composition: float
    set_digit: Task
    set_hue: Task


def as_editor(mechanism: Mechanism) -> causal.Editor:
    def numbers(values: Sequence[causal.PlannedEdit], side: str) -> Tensor:
        stated = [getattr(edit, side) for edit in values]
        digit = torch.tensor([int(each["digit"]) for each in stated])
        return parents(digit, torch.tensor([float(each["hue"]) for each in stated]))

    @torch.no_grad()
    def editor(pictures: Tensor, edits: Sequence[causal.PlannedEdit], attempt: int) -> Tensor:
        old, new = numbers(edits, "facts"), numbers(edits, "expected")
        return mechanism(pictures.movedim(-1, 1), old, new).movedim(1, -1)

    return editor


def examine(mechanism: Mechanism, test: Rows, oracle: Oracle) -> tuple[Line, list[Tensor]]:
    """Also gives some sources, with their edits of the digit and of the hue."""
    editor, order = as_editor(mechanism), torch.randperm(len(test.hue))
    hues = test.hue.quantile((torch.arange(HUES) + 0.5) / HUES).tolist()
    digit, hue = (
        _scores(editor, test, order, oracle, [{name: f"{value:g}"} for value in values])
        for name, values in (("digit", range(10)), ("hue", hues))
    )
    shown = slice(None, None, max(len(order) // 10, 1))
    samples = [torch.stack([*each[shown]]) for each in (digit.source, digit.edited, hue.edited)]
    return Line(_distance(digit + hue, "Composition"), _task(digit), _task(hue)), samples


def _scores(
    editor: causal.Editor, test: Rows, order: Tensor, oracle: Oracle, changes: list[dict[str, str]]
) -> causal.Scores:
    """Each change goes to an equal, random share of the pictures, so it may be no change."""
    world, total = causal.World(causal.read_graph(GRAPH)), causal.Scores()
    for change, some in zip(changes, order.tensor_split(len(changes)), strict=True):
        facts = [{"digit": str(test.digit[at].item()), "hue": f"{test.hue[at]:.4f}"} for at in some]
        plan = causal.make_plan(world, facts, change)
        total += causal.score_editor(editor, plan, test.pictures(some).movedim(1, -1), judge=oracle)
    return total


def _task(scores: causal.Scores) -> Task:
    (right,) = (each.editor for each in scores.effectiveness if each.factor == "digit")
    error = next((each.editor for each in scores.errors), None)
    return Task(_percent(right), _percent(error), _distance(scores, "Reversibility"))


def _percent(share: float | None) -> float:
    """Nothing is measured in a blank picture."""
    return torch.nan if share is None else 100 * share


def _distance(scores: causal.Scores, name: str) -> float:
    (found,) = (each.editor for each in scores.distances if each.score.startswith(name))
    assert found is not None
    return found
