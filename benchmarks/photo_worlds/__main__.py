"""Things added, withheld and removed in real photographs, by a model in SDXL's latent space.

    python -m benchmarks.photo_worlds PHOTOS

PHOTOS is a folder of photographs that the models have not seen. Each edit goes through
`causal.edit` at SDXL's defaults, with no judge and no retry, and is scored against its true
counterfactual. Nearly all of the time goes to the VAE.
"""

import argparse
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

import causal
from causal.editing.diffusion.conditioning import digest_of
from causal.models.model import Model
from causal.pictures.tensors import VAE, to_uint8
from causal.text.report import Report, paragraph, table

from .editors import masked_sampling
from .folders import crop, photographs
from .referee import Score, referee
from .worlds import WORLDS, Case, PhotoWorld

EDITORS = GIVEN, FOUND, MASKED = "Places given", "Places found", "Masked KSampler"
KINDS = "added", "withheld", "removed"
SHOWN = 8


class Trial(NamedTuple):
    case: Case
    score: Score
    passes: int
    source: Tensor
    edit: Tensor


@dataclass(frozen=True, eq=False)
class RememberingVAE:
    """The cases share their sources. On a CPU that has bf16, that halves the time again."""

    vae: VAE
    known: dict[bytes, Tensor] = field(default_factory=dict)

    def encode(self, pictures: Tensor) -> Tensor:
        return self._once(self.vae.encode, pictures)

    def decode(self, latent: Tensor) -> Tensor:
        return self._once(self.vae.decode, latent)

    def _once(self, apply: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        if (key := digest_of(batch)) not in self.known:
            with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
                self.known[key] = apply(batch).float()
        return self.known[key]


def trials(
    model: Model, world: PhotoWorld, editor: str, grounds: Sequence[Tensor], first_seed: int
) -> Iterator[Trial]:
    for case in world.cases.values():
        plan = world.plan(case)
        for seed, ground in enumerate(grounds, first_seed):
            picture, masks = world.render(ground, case.old, seed)
            source, boxes = picture.movedim(0, 2)[None], world.boxes(masks)
            if editor == MASKED:
                result = masked_sampling(model, world, case, source, boxes, seed)
            else:
                places = boxes if editor == GIVEN else None
                result = causal.edit(model, plan, source, seed=seed, places=places)
            edit = result.pictures[0].as_subclass(Tensor)
            score = referee(world, case, ground, seed, edit.movedim(2, 0))
            yield Trial(case, score, result.passes, source[0], edit)


def summary(done: Sequence[Trial]) -> list[str]:
    by_kind = defaultdict(list)
    for trial in done:
        by_kind[trial.case.kind].append(all(trial.score.right))
    local, wide = ([t for t in done if (t.case.old[0] == t.case.new[0]) == n] for n in (1, 0))
    return [
        *(f"{sum(by_kind[kind])} of {len(by_kind[kind])}" for kind in KINDS),
        f"{fmean(all(trial.score.right) for trial in done):.0%}",
        *(f"{median(trial.score.decibels for trial in some):.0f} dB" for some in (local, wide)),
        ", ".join(str(max(trial.passes for trial in some)) for some in (local, wide)),
    ]


def contact_sheet(done: Sequence[Trial], each: int) -> Image.Image:
    """For each case, a row of sources over a row of their edits."""
    cases = (done[first : first + min(each, SHOWN)] for first in range(0, len(done), each))
    rows = [
        torch.cat(row, 1)
        for some in cases
        for row in zip(*((t.source, t.edit) for t in some), strict=True)
    ]
    return Image.fromarray(to_uint8(torch.cat(rows)))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=22, help="photographs for each case")
    parser.add_argument("--seed", type=int, default=1000, help="settings were tuned below 100")
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--editors", nargs="+", choices=EDITORS, default=EDITORS)
    parser.add_argument("--model", type=Path, help="a miniature of your own, of the one world")
    parser.add_argument("--out", type=Path, default=Path("output/photo_worlds"), help="for sheets")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    rng, rows = random.Random(options.seed), []
    grounds = [crop(photo, rng, 0.9) for photo in photographs(options.photos)[: options.count]]
    for world in map(WORLDS.__getitem__, options.worlds):
        model = causal.load_model(options.model or world.model_file)
        model = replace(model, vae=RememberingVAE(model.vae))
        for editor in options.editors:
            done = list(trials(model, world, editor, grounds, options.seed))
            contact_sheet(done, len(grounds)).save(options.out / f"{world.name}, {editor}.png")
            rows.append((world.name, editor, *summary(done)))
            print(*rows[-1], sep="; ", file=sys.stderr)
    columns = "World", "Editor", "Added", "Withheld", "Removed", "As planned"
    figures = "Background, local", "Background, relit", "Passes, local and relit"
    print(Report(paragraph(f"{model.settings}."), table((*columns, *figures), rows)).markdown())


if __name__ == "__main__":
    main()
