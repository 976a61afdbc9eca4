"""The one causal model that consequences are drawn from, as a node for each factor."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from math import inf
from statistics import fmean

from ...graph.factor import TOLERANCE
from ...text.phrasing import join_and
from ..budget import Budget
from ..chances import ChanceRow, Chances, Gap, fill_evenly, remainder
from ..verbs import SetChances
from .latent import FittedFactor, fit_district

UNKNOWN = -1  # a value that the chances do not determine; after the change, "the same as before"
LOST = -2  # a new value that the chances do not determine, which is left to the image model
_NOTABLE_MISFIT = 0.01  # L1 distance from the table, past which the user is warned

Distribution = tuple[float, ...]
ValueCodes = tuple[int, ...]


@lru_cache(maxsize=4096)
def carried_over(old: Distribution, was: int, new: Distribution) -> Distribution:
    """Return the chance of each new value, given the value `was`, under the Gumbel-max coupling.

    Each value has its own noise, the same in both worlds, and the best chance-to-noise ratio wins.
    So a factor changes only when it must, and its values need no order.

    With exponential noise, and S(r) = sum_k max(old_k, r new_k), the chance of moving from i to j
    is new_j times the integral of 1 / S(r)^2 from old_j / new_j up to old_i / new_i.
    """
    ratios = [p / q if q else inf for p, q in zip(old, new, strict=True)]
    corners = sorted({ratio for ratio in ratios if ratio <= ratios[was]}, reverse=True)

    def height(ratio: float) -> float:
        return sum(max(p, ratio * q) for p, q in zip(old, new, strict=True))

    area = {corners[0]: 0.0}
    for high, low in pairwise(corners):  # S is linear between corners, with slope 1 past the last
        piece = 1 / height(low) if high == inf else (high - low) / (height(high) * height(low))
        area[low] = area[high] + piece
    moves = [q * area.get(ratio, 0.0) for q, ratio in zip(new, ratios, strict=True)]
    moves[was] = max(0.0, 1 - sum(moves)) if new[was] else 0.0
    return tuple(moves)


class Node:
    """A factor's mechanism. Its outcomes are weights for LOST, UNKNOWN, and then each value."""

    def __init__(self, chances: Chances, name: str, causes: tuple[str, ...], size: int) -> None:
        self.chances, self.name, self.causes, self.size = chances, name, causes, size

    def row(self, values: ValueCodes) -> ChanceRow:
        """Return the factor's chances, given the codes of its causes."""
        setting = self._setting(values)
        if self.name in self.chances.tabled and len(setting) < len(values):
            return (None,) * self.size
        return self.chances.row(self.name, setting)

    def before(self, values: ValueCodes) -> Sequence[float]:
        """Return the weights of the outcomes before the change, given the codes of its causes."""
        row = self.row(values)
        return self._one_hot(UNKNOWN) if None in row else (0, 0, *fill_evenly(row))

    def likelihood(self, values: ValueCodes, value: int) -> float:
        """Return P(value | causes), with missing chances filled in evenly."""
        row = self.row(values)
        if row[value] is not None or self.name in self.chances.tabled:
            return fill_evenly(row)[value]
        rows = self.chances.possible_rows(self.name, self._setting(values))
        return fmean(fill_evenly(each)[value] for each in rows)

    def after(self, old: ValueCodes, was: int, new: ValueCodes, gaps: list[Gap]) -> Sequence[float]:
        """Return the weights of the outcomes as causes go from `old` to `new`. Adds to `gaps`."""
        if old == new:
            return self._one_hot(was)
        old_row, new_row = self.row(old), self.row(new)
        needs_old = was != UNKNOWN and old_row[was] is None and 1 not in new_row
        if None in new_row:
            gaps.append(self.chances.gap(self.name, self._setting(new)))
        if needs_old and not self._has_no_rule(old, was):
            gaps.append(self.chances.gap(self.name, self._setting(old)))
            return self._one_hot(LOST)
        if was == UNKNOWN or not old_row[was] or None in new_row:
            # Drawing afresh is one model that fits, whatever the missing chances are.
            return (remainder(new_row) if None in new_row else 0, 0, *(p or 0 for p in new_row))
        return (0, 0, *carried_over(fill_evenly(old_row), was, fill_evenly(new_row)))

    def _has_no_rule(self, values: ValueCodes, value: int) -> bool:
        """Whether a chance is missing, rather than waiting on a cause that is not stated."""
        if self.name in self.chances.tabled:
            return False
        rows = self.chances.possible_rows(self.name, self._setting(values))
        return any(row[value] is None for row in rows)

    def _setting(self, values: ValueCodes) -> dict[str, int]:
        pairs = zip(self.causes, values, strict=True)
        return {cause: code for cause, code in pairs if code >= 0 and cause in self.chances.values}

    def _one_hot(self, value: int) -> Sequence[float]:
        return [float(each == value) for each in range(LOST, self.size)]


class _VerbNode(Node):
    """A factor that is brought or ended. Unless the facts state it, it is never guessed."""

    is_stated = False

    def before(self, values: ValueCodes) -> Sequence[float]:
        shares = self.chances.verbs[self.name].prior(self.chances.decode(self._setting(values)))
        if not any(sure := self._sure_part(shares)):
            return super().before(values)
        return _without_noise([0, 1 - sum(sure), *sure])

    def after(self, old: ValueCodes, was: int, new: ValueCodes, gaps: list[Gap]) -> Sequence[float]:
        if old == new:
            return self._one_hot(was if self.is_stated else UNKNOWN)
        each, before, after = [], self._setting(old), self._setting(new)
        for value in [was] if self.is_stated else range(self.size):
            if (shares := self.chances.transition(self.name, before, value, after)) is None:
                return super().after(old, was, new, gaps)
            each.append(self._sure_part(shares))
        sure = [min(column) for column in zip(*each, strict=True)]  # whatever it was
        lost = max(1 - sum(row) for row in each)
        return _without_noise([lost, 1 - lost - sum(sure), *sure])

    def _sure_part(self, shares: SetChances) -> list[float]:
        return [shares.get(frozenset([value]), 0.0) for value in self.chances.values[self.name]]


def _without_noise(weights: Sequence[float]) -> list[float]:
    return [weight if weight > TOLERANCE else 0 for weight in weights]


class _FittedNode(Node):
    """A member or a hidden cause of a confounded district, whose chances were fitted."""

    def __init__(self, chances: Chances, name: str, fitted: FittedFactor) -> None:
        super().__init__(chances, name, fitted.causes, fitted.size)
        self._rows = fitted.rows

    def row(self, values: ValueCodes) -> ChanceRow:
        return self._rows.get(values, (None,) * self.size)


class _UnfittedNode(Node):
    """A confounded factor whose district is too large to fit. The image model decides it."""

    def after(self, old: ValueCodes, was: int, new: ValueCodes, gaps: list[Gap]) -> Sequence[float]:
        return self._one_hot(was if old == new else LOST)


def build_network(
    chances: Chances, stated: Collection[str], moving: Collection[str]
) -> tuple[dict[str, Node], list[str]]:
    """Return the nodes, causes first, and warnings about how well they fit the table.

    Rules hold with no confounding at all, so only a table needs hidden causes.
    """
    graph, table = chances.graph, chances.table
    nodes = {
        name: Node(chances, name, chances.conditioning_set(name, chances.tabled), len(values))
        for name, values in chances.values.items()
    }
    for name in chances.verbs:
        nodes[name] = node = _VerbNode(chances, name, nodes[name].causes, nodes[name].size)
        node.is_stated = name in stated
    hidden: dict[str, Node] = {}
    warnings, budget = [], Budget()
    confounded = graph.ordered(chances.tabled.intersection(moving))
    for members in (each for each in graph.districts(confounded, chances.tabled) if len(each) > 1):
        fit = table and fit_district(chances, table, members, budget)
        if not fit:
            nodes |= {n: _UnfittedNode(chances, n, nodes[n].causes, nodes[n].size) for n in members}
            warnings.append(f"Too many factors are tied by <-> to draw them: {join_and(members)}.")
            continue
        for name, fitted in fit.factors.items():
            (nodes if name in members else hidden)[name] = _FittedNode(chances, name, fitted)
        if fit.misfit > _NOTABLE_MISFIT:
            warnings.append(
                f"The model that draws {join_and(members)} misses the table by {fit.misfit:.2g} "
                "(L1). The table may have too few rows, or the graph may lack an arrow."
            )
    return hidden | nodes, warnings
