"""How near the compositor comes to edits whose full-size result is known, and what it costs.

python -m benchmarks.compositing FOLDER [--vae stabilityai/sdxl-vae]
"""

import argparse
import io
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage
from torch import Tensor

from causal.pictures.colour import adobe_rgb
from causal.pictures.compositing import composite_edit
from causal.pictures.metadata import Metadata
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, resize_pictures, to_levels, to_uint8

from .memory import MIB, keep_freed_memory, peak_resident

SHRINK = 4
EDGE = 2 * SHRINK
"""So many pixels around a thing hold its outline, which the fitted picture has only blurred."""
GRAIN = 0.02
LARGE, FITTED = (4000, 6000), (832, 1280)

Loss = Callable[[Tensor], Tensor]
"""What an editor does to a picture when it changes nothing."""


def through_jpeg(picture: Tensor, quality: int = 85) -> Tensor:
    file = io.BytesIO()
    Image.fromarray(to_uint8(picture)).save(file, "JPEG", quality=quality)
    return as_floats(np.asarray(Image.open(file)))


def through_vae(name: str) -> Loss:
    from causal.models.diffusers_library import diffusers
    from causal.models.sdxl import SdxlVAE

    vae = SdxlVAE(diffusers.AutoencoderKL.from_pretrained(name, use_safetensors=True))
    return lambda picture: vae.decode(vae.encode(picture[None]))[0]


def resized(picture: Tensor, size: Sequence[int]) -> Tensor:
    return resize_pictures(picture[None], size[:2])[0]


def fitted(picture: Tensor) -> Tensor:
    return resized(picture, [max(1, round(side / SHRINK / 8)) * 8 for side in picture.shape[:2]])


def night(photo: Tensor) -> Tensor:
    lamp = torch.linspace(0.6, 1, photo.shape[1])[:, None]
    return photo**1.4 * lamp * torch.tensor([0.4, 0.48, 0.7])


def fog(photo: Tensor) -> Tensor:
    clear = torch.linspace(0.3, 0.75, len(photo))[:, None, None]
    return clear * photo + (1 - clear) * 0.8


def grade(photo: Tensor) -> Tensor:
    muted = 0.7 * photo + 0.3 * photo.mean(-1, keepdim=True)
    return (muted**2 * (3 - 2 * muted) + muted) / 2 * torch.tensor([1, 0.9, 0.7]) + 0.02


def oval(photo: Tensor, radius: float = 0.15) -> Tensor:
    """Height x width: true on the thing, which takes 7% of the picture."""
    down, across = (torch.linspace(0, 1, side) for side in photo.shape[:2])
    return (down[:, None] - 0.6) ** 2 + (across - 0.4) ** 2 < radius**2


def with_thing(photo: Tensor, other: Tensor) -> Tensor:
    return torch.where(oval(photo)[..., None], resized(other, photo.shape), photo)


def edits(photo: Tensor, other: Tensor) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Each edit's name, its source and its true result. The thing is cut from `other`."""
    yield "None", photo, photo
    for name, light in {"Night": night, "Fog": fog, "Colour grade": grade}.items():
        yield name, photo, light(photo)
    cluttered = as_floats(to_uint8(with_thing(photo, other)))
    yield "Thing added", photo, cluttered
    yield "Thing removed", cluttered, photo


def psnr(picture: Tensor, truth: Tensor) -> float:
    error = (picture - truth).square().mean().item()
    return -10 * math.log10(error) if error else math.inf


def finest(picture: Tensor) -> Tensor:
    return picture - torch.from_numpy(ndimage.uniform_filter(picture.numpy(), (3, 3, 1)))


def ghost(result: Tensor, source: Tensor, where: Tensor) -> float:
    """The share of the source's finest detail that is still in the result: 0 is none, 1 is all."""
    left, was = finest(result)[where], finest(source)[where]
    return ((left * was).sum() / was.square().sum()).item()


def results(source: Tensor, edited: Tensor, unedited: Tensor) -> dict[str, Tensor]:
    photo = Source(to_uint8(source))
    return {
        "upscaled": resized(edited, source.shape),
        "with unedited": as_floats(composite_edit(photo, edited, unedited).pixels),
        "without": as_floats(composite_edit(photo, edited).pixels),
    }


def figures(photo: Tensor, other: Tensor, loss: Loss) -> Iterator[tuple[str, str, float]]:
    """One photograph's figures, each with its row and its column."""
    thing, within = oval(photo), oval(photo, 0.14)
    beyond = torch.from_numpy(ndimage.distance_transform_edt(~thing) > EDGE)
    unedited = loss(fitted(photo))
    for name, source, truth in edits(photo, other):
        before = unedited if source is photo else loss(fitted(source))
        after = unedited if truth is photo else loss(fitted(truth))
        for way, result in results(source, after, before).items():
            exact = (result == source).all(-1).float()
            if name == "None":
                yield "None: % of pixels exact", way, 100 * exact.mean().item()
            elif name.startswith("Thing"):
                yield f"{name}: dB inside", way, psnr(result[thing], truth[thing])
                yield f"{name}: dB outside", way, psnr(result[~thing], truth[~thing])
                yield f"{name}: dB beyond its edge", way, psnr(result[beyond], truth[beyond])
                yield f"{name}: % exact outside", way, 100 * exact[~thing].mean().item()
            else:
                yield f"{name}: dB", way, psnr(result, truth)
            if name == "Thing removed":
                yield "Ghost", way, ghost(result, source, within)
        if name == "Thing removed":
            careless = resized(after, source.shape) + source - resized(before, source.shape)
            yield "Ghost if all detail were put back", "upscaled", ghost(careless, source, within)


def grain_figures(photo: Tensor, loss: Loss) -> Iterator[tuple[str, str, float]]:
    """A plain thing is added to the photograph, whose grain is replaced by a known one."""
    grain = GRAIN * torch.randn(*photo.shape[:2], 1, generator=torch.Generator().manual_seed(0))
    source = (resized(fitted(photo), photo.shape) + grain).clamp(0, 1)
    truth = with_thing(source, torch.tensor([[[0.7, 0.3, 0.25]]]))
    for way, result in results(source, loss(fitted(truth)), loss(fitted(source))).items():
        ratio = finest(result)[oval(photo, 0.12)].std() / finest(grain).std()
        yield "Grain in a new thing, over the photograph's", way, ratio.item()


def report_quality(photos: Sequence[Tensor], loss: Loss) -> None:
    table: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for at, photo in enumerate(photos):
        other = photos[at - 1].flip(0)
        for row, way, value in (*figures(photo, other, loss), *grain_figures(photo, loss)):
            table[row][way].append(value)
    print(f"Median (least to most) of {len(photos)}: upscaled | with unedited | without")
    for row, ways in table.items():
        cells = (f"{np.median(v):.2f} ({min(v):.2f} to {max(v):.2f})" for v in ways.values())
        print(f"{row:44}", " | ".join(cells))


def cpu_seconds(work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(seconds() for _ in range(3))


def report_cost(photo: Tensor) -> None:
    large = resized(photo, LARGE)
    large += GRAIN * torch.randn(*LARGE, 1, generator=torch.Generator().manual_seed(0))
    small = resized(large, FITTED)
    unedited, local = through_jpeg(small), through_jpeg(with_thing(small, small.flip(0)))
    everything = through_jpeg(night(with_thing(small, small.flip(0))))
    source, deep = (Source(to_levels(large, dtype)) for dtype in (np.uint8, np.uint16))
    works: dict[str, Callable[[], object]] = {
        "upscaling alone": lambda: to_uint8(resized(everything, LARGE)),
        "a thing added": partial(composite_edit, source, local, unedited),
        "and night": partial(composite_edit, source, everything, unedited),
        "and night, in 16 bits": partial(composite_edit, deep, everything, unedited),
        "and night, in 16 bits of Adobe RGB": lambda: composite_edit(
            Source(deep.pixels, Metadata(adobe_rgb())), everything, unedited
        ),
        "and night, without unedited": partial(composite_edit, source, everything),
        "and night, from a 24 MP edit": partial(composite_edit, source, resized(everything, LARGE)),
    }
    # Timed first, with the allocator as a user has it. Measuring memory changes its settings.
    times = [cpu_seconds(work) for work in works.values()]
    keep_freed_memory(MIB)
    print(f"24 MP, whose result alone takes {source.pixels.nbytes / MIB:.0f} MiB in 8 bits")
    for (name, work), seconds in zip(works.items(), times, strict=True):
        print(f"  {name:36}{seconds:.2f} CPU s, {peak_resident(work) / MIB:.0f} MiB")


def read_photo(path: Path) -> Tensor:
    return as_floats(np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="real photographs, as JPEG or PNG")
    parser.add_argument("--vae", help="a diffusers AutoencoderKL; without one, JPEG stands in")
    args = parser.parse_args()
    paths = sorted(
        p for p in args.folder.glob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png")
    )
    if not paths:
        parser.error(f"{args.folder} holds no JPEG or PNG photographs.")
    photos = [read_photo(path) for path in paths]
    print(f"Fitted to 1/{SHRINK} of the side, through {args.vae or 'JPEG at quality 85'}")
    report_quality(photos, through_vae(args.vae) if args.vae else through_jpeg)
    report_cost(photos[0])


if __name__ == "__main__":
    main()
