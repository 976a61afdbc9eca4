"""Drawing outcomes in turn, so that any first few have the right mix.

One more draw then leaves the earlier ones as they were. Outcomes are halved again and again, and
each halving is Deville's systematic sampling (1998), which keeps a count within 1 of its
expectation at every turn, and has no period that two factors could fall in with.
"""

import numpy as np
from numpy.typing import NDArray

from ..tables.table import Codes, Floats, distinct_rows


def in_turn(
    outcomes: Codes, weights: Floats, count: int, start: float, rng: np.random.Generator
) -> NDArray[np.intp]:
    """The positions of `count` of the outcomes, which are rows. Earlier columns are mixed best.

    The first is the one that lies at `start`, from 0 to 1, along the outcomes in their order.
    """
    order = np.argsort(distinct_rows(outcomes)[1], kind="stable")
    edges = weights[order].cumsum()
    first = outcomes[order[np.searchsorted(edges, start * edges[-1], side="right")]]
    seed, chosen = int(rng.integers(2**63)), np.zeros(count, np.intp)
    waiting: list[tuple[NDArray[np.intp], NDArray[np.intp], tuple[int, ...]]]
    waiting = [(np.flatnonzero(weights), np.arange(count), (0,))]
    while waiting:
        rows, turns, branch = waiting.pop()
        varying = np.flatnonzero((outcomes[rows] != outcomes[rows[0]]).any(0))
        if not (len(varying) and len(turns)):
            chosen[turns] = rows[0]
            continue
        column = outcomes[rows, varying[0]]
        values = np.unique(column)
        is_low = column < values[len(values) // 2]
        luck = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=branch))
        chance = weights[rows[is_low]].sum() / weights[rows].sum()
        draws = luck.random(len(turns))
        if turns[0] == 0:
            draws[0] = 0 if first[varying[0]] < values[len(values) // 2] else 1
        goes_low = _evenly(chance, draws)
        waiting.append((rows[is_low], turns[goes_low], (*branch, 0)))
        waiting.append((rows[~is_low], turns[~goes_low], (*branch, 1)))
    return chosen


def _evenly(chance: float, luck: Floats) -> NDArray[np.bool_]:
    """Each is true with this chance, and of the first n, n x chance are, rounded up or down."""
    hits, so_far = np.zeros(len(luck), bool), 0
    for turn, drawn in enumerate(luck.tolist()):
        (whole, part), (next_whole, next_part) = (divmod(n * chance, 1) for n in (turn, turn + 1))
        is_ahead = so_far > whole
        if next_whole == whole:
            hit = not is_ahead and drawn * (1 - part) < chance
        else:
            hit = not is_ahead or drawn * part < next_part
        hits[turn], so_far = hit, so_far + hit
    return hits
