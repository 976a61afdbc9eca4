"""Monteiro et al.'s test on 3D shapes, where every counterfactual is known.

    python -m benchmarks.papers.shapes3d WORK

The six factors and their ranges are those of 3D Shapes (Burgess and Kim 2018). The pictures are
our own rendering, and not DeepMind's data.
"""

import argparse
import colorsys
import math
import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from causal import PlannedEdit
from causal.graph import Facts
from causal.pictures.tensors import to_uint8
from causal.text.report import Report, table

from ..metadata import write_metadata
from .study import SIDE, Figures, Study, add_study_flags, mean_of, shown

HUES = ("red", "orange", "lime", "green", "mint", "cyan", "azure", "indigo", "purple", "pink")
PAINTED = ("object", "wall", "floor")
VALUES = dict.fromkeys(PAINTED, HUES) | {
    "shape": ("cube", "cylinder", "sphere", "capsule"),
    "size": tuple(f"{0.75 + step / 14:.2f}" for step in range(8)),
    "angle": tuple(f"{-30 + step * 60 / 14:.0f}" for step in range(15)),
}
GRAPH = "\n".join(
    [
        *(f"{name}: " + ", ".join(f'{hue} "{hue} {name}"' for hue in HUES) for name in PAINTED),
        f"shape: {', '.join(VALUES['shape'])}",
        'size: 0.75..1.25 "size {}"',
        'angle: -30..30 "angle {}"',
    ]
)
SKY = (0.6, 0.85, 1.0)
SUN = F.normalize(torch.tensor([-0.5, 1.0, 0.6]), dim=0)
WALL_DISTANCE, WALL_HEIGHT = 5.0, 2.6
MARCHING_STEPS = 32
RAYS = 3
"""Through each pixel, each way."""


def _distance(points: Tensor, shape: str, size: float) -> Tensor:
    """The signed distance from the object, which stands on the floor at the origin. y is up."""
    x, y, z = (points / size).unbind(-1)
    if shape == "cube":
        edges = torch.stack([x, y - 0.7, z]).abs() - 0.7
    elif shape == "cylinder":
        edges = torch.stack([x.hypot(z) - 0.7, (y - 0.8).abs() - 0.8])
    else:
        radius, top = (0.85, 0.85) if shape == "sphere" else (0.55, 1.45)
        return size * (x.hypot(z).hypot(y - y.clamp(radius, top)) - radius)
    return size * (edges.clamp(min=0).square().sum(0).sqrt() + edges.amax(0).clamp(max=0))


@cache
def _coverage(shape: str, size: float, angle: float) -> Tensor:
    """Side x side x 4: how much lit object, wall, floor and sky each pixel shows."""

    def march(starts: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
        points = starts.expand(*across.shape, 3)
        for _ in range(MARCHING_STEPS):
            points = points + rays * (gap := _distance(points, shape, size).clamp(max=2))[..., None]
        return points, gap < 0.005

    turn, steps = math.radians(angle), 2 * (torch.arange(RAYS * SIDE) + 0.5) / (RAYS * SIDE) - 1
    down, across = torch.meshgrid(steps, steps, indexing="ij")
    back = torch.tensor([math.sin(turn), 0, math.cos(turn)])
    right, up = torch.tensor([math.cos(turn), 0, -math.sin(turn)]), torch.tensor([0.0, 1, 0])
    eye = 4.6 * back + 2 * up
    rays = F.normalize(across[..., None] * right - (down[..., None] + 0.42) * up - 2 * back, dim=-1)

    surface, is_object = march(eye, rays)
    slopes = [_distance(surface + 0.01 * axis, shape, size) for axis in torch.eye(3)]
    normals = F.normalize(
        torch.stack(slopes, -1) - _distance(surface, shape, size)[..., None], dim=-1
    )
    to_planes = (WALL_DISTANCE * rays.sign() * torch.tensor([1, 0, 1]) - eye) / rays
    length, plane = to_planes.where(to_planes > 0, torch.inf).min(-1)
    room = eye + length[..., None] * rays
    is_floor, is_sky = plane == 1, room[..., 1] > WALL_HEIGHT
    lit = (
        0.45 + 0.55 * (normals @ SUN).clamp(min=0),
        ~is_floor * ~is_sky * torch.where(plane == 0, 0.7, 0.9),
        is_floor * torch.where(march(room, SUN)[1], 0.55, 0.95),
        is_sky,
    )
    shown = torch.stack([lit[0] * is_object, *(each * ~is_object for each in lit[1:])])
    return F.avg_pool2d(shown, RAYS).movedim(0, -1)


def render(facts: Facts) -> Tensor:
    hues = (HUES.index(facts[name]) / len(HUES) for name in PAINTED)
    colours = torch.tensor([*(colorsys.hsv_to_rgb(hue, 1, 1) for hue in hues), SKY])
    return _coverage(facts["shape"], float(facts["size"]), float(facts["angle"])) @ colours


def truth(pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
    return torch.stack([render(edit.expected) for edit in edits])


def write_folders(work: Path, train: int, test: int) -> None:
    """The factors are independent. No scene of the test is among those for training."""
    rng, scenes = random.Random(0), dict[tuple[str, ...], None]()
    while len(scenes) < train + test:
        scenes[tuple(map(rng.choice, VALUES.values()))] = None
    for name, some in (("test", list(scenes)[:test]), ("train", list(scenes)[test:])):
        (work / name).mkdir(parents=True, exist_ok=True)
        rows = [dict(zip(VALUES, scene, strict=True)) for scene in some]
        for number, row in enumerate(rows):
            row["file_name"] = f"{number:05}.png"
            Image.fromarray(to_uint8(render(row))).save(work / name / row["file_name"])
        write_metadata(work / name, rows)


def summary(results: dict[str, Figures]) -> Report:
    """Each factor's change counts equally."""

    def row(editor: str) -> list[str]:
        def mean(column: str) -> float:
            return fmean(mean_of(figures[editor], column) for figures in results.values())

        groups = PAINTED, ["shape"], ["size"], ["angle"]
        shares = [fmean(shown(results[name][editor]) for name in group) for group in groups]
        distances = map(mean, ("composition", "reversibility", "from the truth"))
        cells = [f"{share:.0%}" for share in (*shares, mean("kept"))]
        return [editor, *cells, *(f"{each:.1f}" for each in distances)]

    header = "Editor", "Hues", "Shape", "Size", "Angle", "Kept", "Composition", "Reversibility"
    return Report(table((*header, "From the truth"), map(row, results["shape"])))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_study_flags(parser, pictures=32)
    parser.add_argument("--train", type=int, default=12_000, help="pictures")
    options = parser.parse_args(arguments)
    if not (options.work / "train" / "metadata.csv").exists():
        write_folders(options.work, options.train, options.pictures)
    study = Study(options.work, GRAPH, options.steps, options.pictures, truth)
    print(summary({name: study.compare_all(name, f"{name} = other") for name in VALUES}).markdown())


if __name__ == "__main__":
    main()
