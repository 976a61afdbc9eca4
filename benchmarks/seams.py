"""What compositing makes of real editors' work: is the rest given back, and the change kept?

python -m benchmarks.seams FOLDER [--pictures DIR]
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
from torch import Tensor

from causal.errors import AlignmentError
from causal.pictures.compositing import composite_edit
from causal.pictures.registration import estimate_affine
from causal.pictures.saving import save_picture
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, resize_pictures, to_uint8
from causal.text.report import Report, table

from .compositing import psnr
from .pairs import LabelledPair, read_pairs

CELLS, PLAIN, SURVIVES = 96, 0.1, 0.85
"""The change is the cells that differ plainly. It survives if this share of its size is left."""
WAYS = {"Not told": False, "Told whether it is local": True}


class Trial(NamedTuple):
    pair: LabelledPair
    before: float
    after: float
    """PSNR outside the box, of the editor's picture and of the composite."""
    kept: float


def _inside(pair: LabelledPair, size: Sequence[int]) -> Tensor:
    left, top, right, bottom = pair.box or (0, 0, 1, 1)
    down, across = ((torch.arange(side) + 0.5) / side for side in size[:2])
    return ((top < down) & (down < bottom))[:, None] & (left < across) & (across < right)


def kept_share(pair: LabelledPair, source: Tensor, edit: Tensor, result: Tensor) -> float:
    """The result's change, projected on the editor's: 0 if it is gone, and 1 if it is all there."""
    lined_up = estimate_affine(source, edit).warp_pair(source, edit, source.shape[:2])[1]
    old, drawn, got = (
        resize_pictures(each[None], (CELLS, CELLS), "area")[0]
        for each in (source, lined_up, result)
    )
    size = (drawn - old).abs().amax(-1) * _inside(pair, old.shape)
    plain = size >= min(PLAIN, size.max().item() / 2)
    return (((got - old) * (drawn - old))[plain].sum() / (drawn - old)[plain].square().sum()).item()


def run(pair: LabelledPair, is_told: bool, pictures: Path | None) -> Trial | None:
    """None if the edit is refused."""
    source, edit = pair.pictures()
    photo = Source(to_uint8(source))
    try:
        made = composite_edit(photo, edit, is_wide=pair.box is None if is_told else None)
    except AlignmentError:
        return None
    source, result, outside = (
        as_floats(photo.pixels),
        as_floats(made.pixels),
        ~_inside(pair, photo.size),
    )
    stretched = resize_pictures(edit, photo.size)
    if pictures:
        mask = as_floats(made.changed)[..., None].expand_as(result)
        name = f"{Path(pair.after).stem}{'_told' * is_told}.png"
        save_picture(torch.cat([source, stretched, result, mask], 1), pictures / name)
    before, after = (
        psnr(each[outside], source[outside]) if outside.any() else math.nan
        for each in (stretched, result)
    )
    return Trial(pair, before, after, kept_share(pair, source, edit, result))


def _row(name: str, trials: Sequence[Trial]) -> tuple[str, ...]:
    boxed = [each for each in trials if not math.isnan(each.before)]
    medians = (
        f"{median(getattr(t, side) for t in boxed):.1f}" if boxed else ""
        for side in ("before", "after")
    )
    return name, *medians, f"{sum(each.kept >= SURVIVES for each in trials)} of {len(trials)}"


def report(trials: Sequence[Trial], way: str) -> Report:
    local = [each for each in trials if each.pair.box]
    groups = {
        "Local edits": local,
        "Those of held-out scenes": [each for each in local if each.pair.is_held_out],
        "Those whose editor kept the rest": [each for each in local if each.pair.rest_kept],
        "Global edits": [each for each in trials if not each.pair.box],
    }
    header = way, "dB outside the box, before", "After", "The change survives"
    return Report(table(header, [_row(*group) for group in groups.items()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="as for benchmarks.verdicts")
    parser.add_argument("--pictures", type=Path, help="a folder for source, edit, result and mask")
    arguments = parser.parse_args()
    pairs = [pair for pair in read_pairs(arguments.folder) if pair.happened]
    for way, is_told in WAYS.items():
        trials = [run(pair, is_told, arguments.pictures) for pair in pairs]
        print(report(list(filter(None, trials)), way).markdown())
    print("Refused:", *(pair.after for pair, made in zip(pairs, trials, strict=True) if not made))


if __name__ == "__main__":
    main()
