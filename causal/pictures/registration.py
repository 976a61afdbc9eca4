"""Finding and undoing an editor's change of frame: a zoom, shift, stretch, crop, bars or turn.

Only the orientations of edges are compared, since they outlast a change from day to night. A search
over zooms gives a first guess, and the shifts of small blocks refine it. Pictures with too few
edges for that are tested for the common cases. Each is a tensor of height x width x RGB.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import itemgetter

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ..errors import AlignmentError
from .colour import to_rgb
from .masks import resize_masks
from .tensors import MAX_VAE_STRIDE, apply_orientation, resize_pictures, scaled_size
from .tuning import TUNING

_SMALL_SIDE = 96  # pixels; a picture with a shorter side has too few edges to match blocks
_SEARCH_SIDE = 96  # pixels along the longer side, in the search over zooms
_CUT_OUT_SIDE = 384  # the same in the search for a cut-out
_PYRAMID_SIDES = (192, 384, 640)  # the same at each level of block matching
_BLOCK = 32  # pixels a side
_MAX_BLOCKS = 18  # along the longer side
_RANSAC_TRIALS = 256
_IDENTITY = torch.eye(2, 3)

Window = tuple[slice, slice]  # rows and columns


@dataclass(frozen=True, eq=False)
class AffineTransform:
    """Where the source lies in an edit, in coordinates that run from -1 to 1 across both."""

    matrix: Tensor = _IDENTITY  # 2 x 3; takes the source's (x, y, 1) to the edit's (x, y)
    is_found: bool = True  # if false, the matrix only makes the edit fill the frame
    inlier_share: float = 1.0  # of the picture's blocks

    @classmethod
    def from_crop(cls, window: Window, size: Sequence[int]) -> "AffineTransform":
        """The transform of an edit that shows only this window of a source of that size."""
        matrix = torch.zeros(2, 3)
        for axis, (part, side) in enumerate(zip(window[::-1], size[::-1], strict=True)):
            matrix[axis, axis] = side / (part.stop - part.start)
            matrix[axis, 2] = (side - part.start - part.stop) / (part.stop - part.start)
        return cls(matrix)

    @property
    def moved(self) -> float:
        """How far the farthest corner moved, as a share of the side."""
        return (self.matrix - _IDENTITY).abs().sum(1).max().item() / 2

    @property
    def spans(self) -> list[float]:
        """The source's height and width, as shares of the edit's."""
        return self.matrix[:, :2].norm(dim=1).tolist()[::-1]

    @property
    def inverse(self) -> "AffineTransform":
        """The transform from the edit to the source."""
        return AffineTransform(torch.linalg.inv(_homogeneous(self.matrix))[:2])

    def then(self, other: "AffineTransform") -> "AffineTransform":
        """This transform followed by the other, whose share of inliers it has."""
        return replace(other, matrix=other.matrix @ _homogeneous(self.matrix))

    def warp(self, edit: Tensor, size: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Resample the edit into the source's frame at `size`, with a mask of what it covers."""
        if not self.moved:
            return resize_pictures(edit, size), torch.ones(tuple(size), dtype=torch.bool)
        needed = [max(1, round(side / span)) for side, span in zip(size, self.spans, strict=True)]
        if math.prod(needed) < math.prod(edit.shape[:2]) / 2:  # grid_sample alone would alias.
            edit = resize_pictures(edit, needed)
        grid = F.affine_grid(self.matrix[None], [1, 1, *size], align_corners=False)
        warped = F.grid_sample(edit.movedim(-1, 0)[None], grid, "bicubic", "border", False)
        return warped[0].movedim(0, -1).clamp(0, 1), grid[0].abs().amax(-1) <= 1

    def warp_pair(self, source: Tensor, edit: Tensor, size: Sequence[int]) -> list[Tensor]:
        """The source and the warped edit at `size`. The source fills in what the edit lacks."""
        before, (after, covered) = resize_pictures(source, size), self.warp(edit, size)
        return [before, torch.where(covered[..., None], after, before)]

    def distance_to_crop(self, size: Sequence[int]) -> Tensor:
        """For each pixel of the source at `size`, the pixels to the nearest cropped-away part."""
        grid = F.affine_grid(self.matrix[None], [1, 1, *size], align_corners=False)[0]
        pixels = torch.tensor(size[::-1]) / 2 / torch.tensor(self.spans[::-1])
        to_sides = torch.cat([(1 - grid) * pixels, (1 + grid) * pixels], -1)
        is_cut = to_sides.amin((0, 1)) < 0
        return to_sides[..., is_cut].amin(-1) if is_cut.any() else torch.full(tuple(size), math.inf)

    def __str__(self) -> str:
        if not self.is_found:
            return "the edit cannot be lined up with the source"
        return f"the frame moved by {self.moved:.1%}" if self.moved else "the frame is steady"


def estimate_affine(source: Tensor, edit: Tensor) -> AffineTransform:
    """Find the transform between two pictures of any sizes, by coarse-to-fine block matching.

    A small or plain picture is taken to be steady, unless the edit holds it between flat bars.
    """
    longest = min(max(source.shape[:2]), max(edit.shape[:2]))
    sides = sorted({min(side, longest) for side in _PYRAMID_SIDES})
    if is_small(source) or is_small(edit) or min(_size(source, sides[0])) < 1.5 * _BLOCK:
        return _letterbox(source, edit)
    source, edit = (_reduce(each, 2 * sides[-1]) for each in (source, edit))
    coarse = _BlockMatcher(source, edit, sides[0])
    if coarse.spectra.abs().square().mean() < 1:
        return _letterbox(source, edit)
    matrix, inliers = coarse.refine(coarse.refine(_IDENTITY)[0])
    if inliers < TUNING.sure_inliers:
        zoomed = coarse.refine(coarse.refine(_search_zooms(source, edit))[0])
        matrix, inliers = zoomed if zoomed[1] > 1.1 * inliers else (matrix, inliers)
    if inliers < TUNING.min_inliers:
        return AffineTransform(is_found=False, inlier_share=inliers)
    for side in sides[1:] or sides:
        refined, share = _BlockMatcher(source, edit, side).refine(matrix)
        matrix = refined if share >= TUNING.min_inliers / 2 else matrix
    is_steady = AffineTransform(matrix).moved * sides[-1] < TUNING.steady_pixels
    return AffineTransform(_IDENTITY if is_steady else matrix, True, inliers)


def locate_edit(source: Tensor, edit: Tensor, size: Sequence[int]) -> tuple[AffineTransform, int]:
    """Place an edit that may also be tiny, turned, cut out or redrawn, or raise AlignmentError.

    `source` may be a reduced copy of a photograph of `size`. Returns the upright edit's transform,
    and the EXIF orientation that sets it upright.
    """
    frame = estimate_affine(source, edit)
    is_tiny = is_small(source) or is_small(edit)
    if not frame.moved and (is_tiny or not frame.is_found):
        crop = AffineTransform.from_crop(_central_window(source, edit, size), size)
        if is_tiny and not crop.moved:
            return _tiny_zoom(source, edit), 1
        frame = replace(frame, matrix=crop.matrix)
    if frame.inlier_share >= TUNING.sure_inliers:
        return frame, 1
    layouts = _layout_correlations(source, edit)
    candidates = [(_search_cut_outs(source, edit), 1)]
    for turn in sorted(layouts, key=layouts.__getitem__)[-2:]:
        if layouts[turn] > layouts[1]:
            upright = torch.from_numpy(apply_orientation(edit.numpy(), turn).copy())
            candidates.append((estimate_affine(source, upright), turn))
    best, turn = max(candidates, key=lambda candidate: candidate[0].inlier_share)
    if best.inlier_share >= max(TUNING.convincing_inliers, 1.5 * frame.inlier_share):
        return best, turn
    is_convincing = frame.inlier_share >= TUNING.convincing_inliers
    if frame.is_found and (frame.moved <= TUNING.far_move or is_convincing):
        return frame, 1
    has_outlines = outlines(source[None])[0] @ outlines(edit[None])[0] >= TUNING.same_outlines
    has_layout = layouts[1] >= max(TUNING.same_layout, *layouts.values())
    is_blank = edit.std((0, 1)).max() < 0.01
    if not (has_outlines or has_layout or is_blank):
        raise AlignmentError(
            "The edit does not line up with any part of the photograph, so it cannot be put "
            "into it."
        )
    return AffineTransform(is_found=False) if frame.is_found else frame, 1


def aligned(
    source: Tensor, edit: Tensor, mask: Tensor | None = None, frame: AffineTransform | None = None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Crop a source, its edit and a mask to their common view, as batches of one at one size.

    The larger picture is averaged down to the smaller. An edit that shows the whole frame, or its
    middle, is not warped, so that distances measure the editor alone. A known `frame` is trusted.
    """
    whole, pair = source.shape[:2], (to_rgb(source), to_rgb(edit))
    frame, window = frame or estimate_affine(*pair), _central_window(*pair, whole)
    beyond_crop = AffineTransform.from_crop(window, whole).inverse.then(frame).moved
    misses_crop = beyond_crop * min(max(whole), _PYRAMID_SIDES[-1]) >= 1  # by a pixel or more
    if frame.is_found and (frame.moved or not is_small(edit)) and misses_crop:
        edit, covered = frame.warp(edit, whole)
        window = _mostly_true(covered.float().mean(1)), _mostly_true(covered.float().mean(0))
        edit = edit[window]
    size = min(source[window].shape[:2], edit.shape[:2], key=math.prod)
    if mask is not None:
        mask = resize_masks(resize_masks(mask, whole)[window], size)[None]
    before, after = (resize_pictures(each[None], size, "area") for each in (source[window], edit))
    return before, after, mask


def is_small(picture: Tensor) -> bool:
    """Whether the picture has too few pixels to be lined up or judged as a photograph."""
    return min(picture.shape[:2]) < _SMALL_SIDE


def outlines(pictures: Tensor) -> Tensor:
    """A unit vector of coarse edges for each picture of a batch. Dot products are correlations."""
    grey = resize_pictures(pictures, (64, 64), "area").mean(-1)
    edges = (grey.diff(dim=1)[:, :, 1:].abs() + grey.diff(dim=2)[:, 1:].abs()).sqrt()
    fine = (edges - F.avg_pool2d(edges, 7, 1, 3, count_include_pad=False)).flatten(1)
    return F.normalize(fine - fine.mean(1, keepdim=True))


def edge_orientations(picture: Tensor) -> Tensor:
    """A complex map of twice each edge's angle, which stays the same if light and dark swap."""
    tones = F.pad(picture.movedim(-1, 0)[:, None].clamp(min=0).sqrt(), (1, 1, 1, 1), "replicate")
    scharr = torch.outer(torch.tensor([3.0, 10, 3]), torch.tensor([-1.0, 0, 1])) / 32
    x, y = F.conv2d(tones, torch.stack([scharr, scharr.T])[:, None]).unbind(1)
    energy = (x * x + y * y).mean(0)
    doubled = torch.complex((x * x - y * y).mean(0), 2 * (x * y).mean(0))
    return doubled / ((energy * (_local_mean(energy, 9) + 2e-5)).sqrt() + 1e-6)


class _BlockMatcher:
    """Cross-correlates blocks of the two pictures at one level of the pyramid."""

    def __init__(self, source: Tensor, edit: Tensor, side: int) -> None:
        self.size, self.edit = _size(source, side), edit
        self.step = max(_BLOCK // 4, (side - _BLOCK) // _MAX_BLOCKS)
        self.spectra = self._spectra(resize_pictures(source, self.size))
        lines = ((torch.arange(0, n - _BLOCK + 1, self.step) + _BLOCK / 2) / n for n in self.size)
        self.centres = F.pad(torch.cartesian_prod(*lines).flip(1) * 2 - 1, (0, 1), value=1)

    def refine(self, matrix: Tensor) -> tuple[Tensor, float]:
        """A better matrix, and the share of the blocks that agree with it."""
        warped, covered = AffineTransform(matrix).warp(self.edit, self.size)
        shifts, weights = _correlation_peaks(self._spectra(warped), self.spectra)
        used = self._blocks(covered).flatten(1).all(1)
        if used.sum() < 8:
            return matrix, 0
        fit, is_inlier = _ransac(self.centres[used], shifts[used], weights[used])
        step = _IDENTITY + fit.T / (torch.tensor(self.size[::-1]) / 2)[:, None]
        return matrix @ _homogeneous(step), is_inlier.sum().item() / len(used)

    def _blocks(self, values: Tensor) -> Tensor:
        return values.unfold(0, _BLOCK, self.step).unfold(1, _BLOCK, self.step).flatten(0, 1)

    def _spectra(self, picture: Tensor) -> Tensor:
        taper = torch.hann_window(_BLOCK + 1)[1:].sqrt()
        return torch.fft.fft2(self._blocks(_features(picture)) * torch.outer(taper, taper))


def _correlation_peaks(spectra: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Each block's shift as (x, y) to a fraction of a pixel, and its correlation there."""
    scores = torch.fft.fftshift(torch.fft.ifft2(spectra * wanted.conj()).real, (1, 2))
    best, at = scores[:, 1:-1, 1:-1].flatten(1).max(1)
    y, x, block = at // (_BLOCK - 2) + 1, at % (_BLOCK - 2) + 1, torch.arange(len(at))
    shifts = []
    for whole, (dy, dx) in ((x, (0, 1)), (y, (1, 0))):
        low, high = (scores[block, y + sign * dy, x + sign * dx] for sign in (-1, 1))
        fraction = (high - low) / (2 * (2 * best - low - high)).clamp(min=1e-6)
        shifts.append(whole - _BLOCK // 2 + fraction.clamp(-1, 1))
    one, other = (each.abs().square().mean((1, 2)) for each in (spectra, wanted))
    return torch.stack(shifts, 1), (best / ((one * other).sqrt() + 1)).clamp(min=0)


def _ransac(points: Tensor, shifts: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The affine field of shifts that most blocks agree with, and which blocks those are.

    Trials only zoom and shift along each axis, as editors do. The last fit may also turn a little.
    """
    generator = torch.Generator().manual_seed(0)
    one, other = torch.randint(len(points), (2, _RANSAC_TRIALS), generator=generator)
    apart = (points[one] - points[other])[:, :2]
    slopes = (shifts[one] - shifts[other]) * apart / (apart.square() + 1e-3)
    offsets = shifts[one] - slopes * points[one, :2]
    trials = torch.cat([slopes.diag_embed(), offsets[:, None]], 1)

    def biweight(fit: Tensor) -> Tensor:
        errors = (points @ fit - shifts).square().sum(-1)
        return (1 - errors / (1.5 * TUNING.inlier_pixels) ** 2).clamp(min=0) ** 2

    fit = trials[(biweight(trials) * weights).sum(1).argmax()]
    for _ in range(4):
        weighted = points.T * biweight(fit) * weights.square()
        gram = weighted @ points
        ridge = 1e-3 * gram.trace() + 1e-6
        fit = torch.linalg.solve(gram + ridge * torch.eye(3), weighted @ shifts + ridge * fit)
    return fit, ((points @ fit - shifts).norm(dim=1) <= TUNING.inlier_pixels) & (weights > 0.1)


def _search_zooms(source: Tensor, edit: Tensor) -> Tensor:
    """The best zoom and shift, with the edit stretched to the source's shape or left in its own."""
    size, small = _size(source, _SEARCH_SIDE), _reduce(edit, 1.3 * _SEARCH_SIDE)
    padded, sides = [2 * side for side in size], torch.tensor(size[::-1])
    wanted = torch.fft.fft2(_features(resize_pictures(source, size)), padded).conj()

    def match(across: float, down: float) -> tuple[float, Tensor]:
        matrix = torch.tensor([[across, 0, 0], [0, down, 0]])
        warped, covered = AffineTransform(matrix).warp(small, size)
        scores = torch.fft.ifft2(torch.fft.fft2(_features(warped) * covered, padded) * wanted).real
        shift = (_argmax(scores).flip(0) + sides) % (2 * sides) - sides
        matrix[:, 2] = 2 * matrix.diagonal() * shift / sides
        return scores.max().item() / covered.sum().sqrt().item(), matrix

    wider = edit.shape[1] / edit.shape[0] / (source.shape[1] / source.shape[0])
    shapes = [(1.0, 1.0), (wider**-0.5, wider**0.5)] if abs(wider - 1) > 0.02 else [(1.0, 1.0)]
    zooms = (match(1.04**n * x, 1.04**n * y) for n in range(-10, 16) for x, y in shapes)
    across, down = max(zooms, key=itemgetter(0))[1].diagonal().tolist()
    stretches = product((0.88, 0.94, 1, 1.06, 1.12), repeat=2)
    return max((match(across * x, down * y) for x, y in stretches), key=itemgetter(0))[1]


def _search_cut_outs(source: Tensor, edit: Tensor) -> AffineTransform:
    """The transform of an edit that shows a part of the source, down to a ninth of its side."""
    size, small = _size(source, _CUT_OUT_SIDE), _reduce(edit, _CUT_OUT_SIDE)
    wanted = torch.fft.fft2(_features(resize_pictures(source, size)))

    def match(share: float) -> tuple[float, Tensor]:
        height, width = own = _size(edit, share * _CUT_OUT_SIDE)
        if min(own) < 8 or height > size[0] or width > size[1]:
            return 0, torch.tensor([[0.0, 0], [1, 1]])
        part = _features(resize_pictures(small, own))
        scores = torch.fft.ifft2(wanted * torch.fft.fft2(part, size).conj()).real
        scores = scores[: size[0] - height + 1, : size[1] - width + 1]
        corners = (_argmax(scores) + torch.tensor([[0, 0], own])) / torch.tensor(size)
        return scores.max().item() / (part.abs().norm().item() + 1e-6), corners

    corners = max((match(0.95**n) for n in range(44)), key=itemgetter(0))[1]
    rows, columns = (corners * torch.tensor(source.shape[:2])).round().int().T.tolist()
    window = slice(*rows), slice(*columns)
    # The part is enlarged, so that it has enough blocks to check the guess with.
    enlarged = resize_pictures(source[window], _size(source[window], _CUT_OUT_SIDE))
    return AffineTransform.from_crop(window, source.shape[:2]).then(estimate_affine(enlarged, edit))


def _layout_correlations(source: Tensor, edit: Tensor) -> dict[int, float]:
    """How well the two pictures' broad tones correlate, for each EXIF orientation of the edit."""
    tones = (resize_pictures(each, (12, 12), "area").mean(-1).numpy() for each in (source, edit))
    old, new = ((each - each.mean()) / (each.std() + 1e-6) for each in tones)
    return {turn: float((old * apply_orientation(new, turn)).mean()) for turn in range(1, 9)}


def _letterbox(source: Tensor, edit: Tensor) -> AffineTransform:
    """The transform of an edit that holds the whole source beside flat bars, or the identity."""

    def misfit(part: Tensor) -> float:
        return (resize_pictures(source, part.shape[:2]) - part).abs().mean().item()

    for axis in (0, 1):
        side = edit.shape[axis]
        length = round(edit.shape[1 - axis] * source.shape[axis] / source.shape[1 - axis])
        spare, lines = side - length, edit.movedim(axis, 0)
        if spare < 2 or length < _BLOCK // 2:
            continue
        for start in (spare // 2, spare - spare // 2, 0, spare):
            bars = torch.cat([lines[:start], lines[start + length :]]).flatten(0, 1)
            is_flat = (bars - bars.median(0).values).abs().mean() < TUNING.bar_flatness
            # A stretched picture may have a flat margin of its own.
            if is_flat and misfit(edit.narrow(axis, start, length)) < misfit(edit):
                matrix = _IDENTITY.clone()
                matrix[1 - axis, 1 - axis] = length / side
                matrix[1 - axis, 2] = (2 * start + length) / side - 1
                return AffineTransform(matrix)
    return AffineTransform()


def _central_window(source: Tensor, edit: Tensor, whole: Sequence[int]) -> Window:
    """The part of a source of size `whole` that the edit shows. `source` may be a reduced copy.

    That is all of it, unless its middle fits clearly better: scaled, or as a VAE crops it.
    """

    def middle(size: Sequence[int]) -> Window:
        top, left = (whole[0] - size[0]) // 2, (whole[1] - size[1]) // 2
        return slice(top, top + size[0]), slice(left, left + size[1])

    def detail(picture: Tensor, frame: AffineTransform) -> Tensor:
        """Green's fine detail as a unit vector, evened out so that no one bold edge decides."""
        green = frame.warp(picture[..., 1:2], common)[0][..., 0].numpy()
        fine = green - ndimage.uniform_filter(green, 5)
        fine /= (ndimage.uniform_filter(fine**2, 9).clip(0) + 1e-4) ** 0.5
        return F.normalize(torch.from_numpy(fine).flatten(), dim=0)

    shape = height, width = tuple(edit.shape[:2])
    crops = [scaled_size(shape, min(whole[0] / height, whole[1] / width))]
    if 0 <= whole[0] - height < MAX_VAE_STRIDE and 0 <= whole[1] - width < MAX_VAE_STRIDE:
        crops.append(shape)
    if set(crops) == {tuple(whole)}:
        return middle(whole)
    common = min(height, source.shape[0], 256), min(width, source.shape[1], 256)
    seen, misfits = detail(edit, AffineTransform()), {}
    for size in dict.fromkeys([tuple(whole), *crops]):
        cropping = AffineTransform.from_crop(middle(size), whole).inverse
        misfits[size] = 1 - (detail(source, cropping) @ seen).item()
    best = min(crops, key=misfits.__getitem__)
    is_clear = misfits[best] < TUNING.clearly_better * misfits[tuple(whole)] - 1e-3
    return middle(best if is_clear else whole)


def _tiny_zoom(source: Tensor, edit: Tensor) -> AffineTransform:
    """A zoom and a shift of a few pixels between tiny pictures, by coordinate descent."""
    size = min(source.shape[:2], edit.shape[:2])
    if min(size) < _BLOCK // 2:
        return AffineTransform()
    before, after = (resize_pictures(each, size).movedim(-1, 0)[None] for each in (source, edit))
    moves = torch.zeros(3, 2, 3)  # A zoom and two shifts, each by a pixel at the picture's edge.
    moves[0, 0, 0] = moves[0, 1, 1] = moves[1, 0, 2] = moves[2, 1, 2] = 2 / max(size)
    moves, inverse = torch.cat([moves, -moves]), _IDENTITY
    steady = least = _local_misfits(before, after, inverse[None]).item()
    for step in (0.4, 0.2, 0.1, 0.05):
        for _ in range(5):
            misfit, best = _local_misfits(before, after, inverse + step * moves).min(0)
            if misfit >= least:
                break
            inverse, least = inverse + step * moves[best], misfit.item()
        if inverse is _IDENTITY:
            return AffineTransform()
    frame = AffineTransform(inverse).inverse
    is_clear = least < min(TUNING.max_tiny_misfit, TUNING.clearly_better * steady)
    has_moved = frame.moved * max(size) >= TUNING.tiny_steady_pixels
    return frame if is_clear and has_moved else AffineTransform()


def _local_misfits(before: Tensor, after: Tensor, matrices: Tensor) -> Tensor:
    """For each matrix, how badly the 3 x 3 neighbourhoods of `after` and warped `before` correlate.

    No change of light lowers that correlation. A neighbourhood that is flat in either is ignored.
    """
    sources = before.expand(len(matrices), -1, -1, -1)
    grid = F.affine_grid(matrices, list(sources.shape), align_corners=False)
    moved = F.grid_sample(sources, grid, "bilinear", "border", align_corners=False)

    def covariance(one: Tensor, other: Tensor) -> Tensor:
        first, second, both = (F.avg_pool2d(each, 3, 1) for each in (one, other, one * other))
        return both - first * second

    old, new = covariance(moved, moved).clamp(min=0), covariance(after, after).clamp(min=0)
    unlike = 1 - covariance(moved, after).square() / (old * new + 1e-10)
    weights = old / (old + 1e-3) * new / (new + 1e-3)
    return (weights * unlike.clamp(min=1e-3).sqrt()).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1)


def _mostly_true(shares: Tensor) -> slice:
    lines = (shares > shares.max() / 2).nonzero()
    return slice(int(lines[0]), int(lines[-1]) + 1)


def _features(picture: Tensor) -> Tensor:
    """Edge orientations less their local mean, as a long straight edge would match anywhere."""
    edges = edge_orientations(picture)
    return edges - torch.complex(_local_mean(edges.real, 7), _local_mean(edges.imag, 7))


def _local_mean(values: Tensor, side: int) -> Tensor:
    for shape in ((side, 1), (1, side)):
        padding = (shape[0] // 2, shape[1] // 2)
        values = F.avg_pool2d(values[None], shape, 1, padding, count_include_pad=False)[0]
    return values


def _argmax(scores: Tensor) -> Tensor:
    return torch.tensor(divmod(int(scores.argmax()), scores.shape[1]))


def _homogeneous(matrix: Tensor) -> Tensor:
    return torch.cat([matrix, torch.eye(3)[2:]])


def _size(picture: Tensor, longer_side: float) -> tuple[int, ...]:
    return tuple(max(1, round(n * longer_side / max(picture.shape[:2]))) for n in picture.shape[:2])


def _reduce(picture: Tensor, longer_side: float) -> Tensor:
    return resize_pictures(picture, _size(picture, min(longer_side, max(picture.shape[:2]))))
