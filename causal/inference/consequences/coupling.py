"""The Gumbel-max coupling: how a factor's old value carries over when its chances change.

Each value has its own noise, the same in both worlds, and the value with the best chance-to-noise
ratio wins. It changes a factor only when it must, and needs no order among the values.
"""

from functools import lru_cache
from itertools import pairwise
from math import inf

Distribution = tuple[float, ...]


@lru_cache(maxsize=4096)
def carried_over(old: Distribution, was: int, new: Distribution) -> Distribution:
    """The chance of each new value, given that `was` won under the old chances.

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
