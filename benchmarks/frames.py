"""How well real edits are lined up, by SIFT's matches, which the aligner does not use.

python -m benchmarks.frames FOLDER
"""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from skimage.color import rgb2gray
from skimage.feature import SIFT, match_descriptors
from torch import Tensor

from causal.pictures.registration import AffineTransform, estimate_affine
from causal.text.report import Report, paragraph, table

from .pairs import LabelledPair, read_pairs

SIDE, LINED_UP, SAME_PLACE = 640, 0.003, 0.05
"""Pictures are matched at this side. Matches that lie farther apart than the last are false."""
WARPS = {
    "Zoom 4%": [[1.04, 0, 0], [0, 1.04, 0]],
    "Shift": [[1, 0, 0.05], [0, 1, -0.03]],
    "Stretch": [[1.08, 0, 0], [0, 0.97, 0]],
    "Crop to 75%": [[1.33, 0, 0.2], [0, 1.33, -0.1]],
    "Bars": [[1, 0, 0], [0, 0.75, 0]],
}


def warped(picture: Tensor, matrix: Tensor) -> Tensor:
    """What an editor with this frame would give, with black where the source has nothing."""
    back = torch.linalg.inv(torch.cat([matrix, torch.tensor([[0.0, 0, 1]])]))[:2]
    moved, shown = AffineTransform(back).warp(picture, picture.shape[:2])
    return moved * shown[..., None]


def missed_by(picture: Tensor, matrix: Tensor) -> float:
    """In pixels, at the worst corner, for a known warp that is also darker and bluer."""
    found = estimate_affine(picture, warped(picture, matrix) ** 1.5 * torch.tensor([0.6, 0.7, 0.9]))
    error = (found.matrix - matrix).abs().sum(1) * torch.tensor(picture.shape[:2]).flip(0) / 2
    return error.max().item()


def _features(picture: Tensor) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    sift = SIFT(upsampling=1)
    sift.detect_and_extract(rgb2gray(picture.numpy()))
    return sift.positions, sift.descriptors


def misalignment(pair: LabelledPair) -> tuple[float, float]:
    """The median distance between matches outside the change's box, as a share of the side."""
    before, after = pair.pictures()
    size = [round(side * min(1, SIDE / max(before.shape))) for side in before.shape[:2]]
    points, described = _features(AffineTransform().warp(before, size)[0])

    def left(frame: AffineTransform) -> float:
        others, theirs = _features(frame.warp(after, size)[0])
        one, other = match_descriptors(described, theirs, max_ratio=0.75).T
        apart = np.linalg.norm(points[one] - others[other], axis=1) / max(size)
        (y, x), (x0, y0, x1, y1) = (points[one] / size).T, pair.box or (0, 0, 0, 0)
        counts = (apart < SAME_PLACE) & ~((x0 < x) & (x < x1) & (y0 < y) & (y < y1))
        return float(np.median(apart[counts])) if counts.sum() >= 5 else math.inf

    return left(AffineTransform()), left(estimate_affine(before, after))


def _shown(share: float) -> str:
    return f"{share:.2%}" if share < math.inf else "no matches"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="as for benchmarks.verdicts")
    pairs = read_pairs(parser.parse_args().folder)
    drifting = [(pair, *misalignment(pair)) for pair in pairs if pair.drift]
    rows = [(p.after, "yes" if p.rest_kept else "no", *map(_shown, each)) for p, *each in drifting]
    kept = [after <= LINED_UP for pair, _, after in drifting if pair.rest_kept]
    sources = list({pair.scene: pair for pair in pairs}.values())[::4]
    errors = [missed_by(p.pictures()[0], torch.tensor(m)) for p in sources for m in WARPS.values()]
    said = (
        f"{sum(after <= LINED_UP for *_, after in drifting)} of {len(drifting)} are lined up to "
        f"{LINED_UP:.1%} of the side, and {sum(kept)} of the {len(kept)} that kept the rest. "
        f"{sum(error <= 0.5 for error in errors)} of {len(errors)} known warps come back to half a "
        f"pixel, and the worst to {max(errors):.2f}."
    )
    print(Report(table(("Edit", "Rest kept", "Before", "After"), rows), paragraph(said)).markdown())


if __name__ == "__main__":
    main()
