"""The empirical thresholds of registration and compositing, in one record.

Check a change with the benchmarks `frames`, `compositing`, `seams` and `redaction`.
"""

from dataclasses import dataclass

Ramp = tuple[float, float]
"""A soft threshold: a test that is false up to the first value and true from the second."""


@dataclass(frozen=True)
class Tuning:
    """Colours and their differences run from 0 to 1. A share is a fraction of a whole."""

    # Registration. Inliers are the share of blocks whose shifts agree with a transform.
    inlier_pixels: float = 1.0  # how far from the transform an inlier's match may lie
    min_inliers: float = 0.12  # with fewer, the two pictures are not of one view
    convincing_inliers: float = 0.3  # needed by a turn, a cut-out or a far move
    sure_inliers: float = 0.5  # with more, no other zoom, turn or cut-out is tried
    far_move: float = 0.25  # share of the side
    steady_pixels: float = 0.4  # a smaller move of the corners is ignored
    tiny_steady_pixels: float = 0.25  # the same in a tiny picture
    max_tiny_misfit: float = 0.4  # a tiny picture's zoom that fits worse is not believed
    clearly_better: float = 0.8  # a guess must cut the default's misfit to this share
    bar_flatness: float = 0.004  # mean distance of a letterbox bar from its one colour
    same_outlines: float = 0.1  # correlation; 120 unrelated photographs reached 0.07
    same_layout: float = 0.5  # correlation of broad tones in two pictures of one view

    # Filling in what the editor cropped away.
    seam_width: float = 0.012  # share of the shorter side over which the edit fades out
    max_extension: float = 0.1  # share of that side by which a cut-off thing is extended
    cut_off_change: Ramp = (0.06, 0.12)  # difference in colour that marks such a thing
    relit_share: float = 0.75  # if this much changed, the cropped margin changes too

    # Colour casts. A misfit is the median difference that one colour curve leaves.
    reported_cast: float = 0.01  # a weaker cast is removed without a note
    min_tiny_cast: float = 0.03  # a weaker cast is left on a tiny picture
    max_cast: float = 0.12  # a stronger one is a new light
    max_local_cast: float = 0.25  # the same when only things were to change
    max_misfit: float = 0.04  # with more, the whole picture was drawn anew
    max_local_misfit: float = 0.06  # the same when only things were to change
    known_cast_misfit: float = 0.018  # with less, the curve is trusted to remove the cast
    tidy_misfit: float = 0.008  # with less, the editor redrew little besides the edit
    grade_outlier: float = 0.1  # a cell that is further from the curve is an outlier
    grade_outliers: float = 0.001  # with a smaller share of them, the edit is a grade

    # Finding a local edit. Each threshold is a floor plus a gain times the median change.
    faint_floor: float = 0.012
    faint_gain: float = 2.5
    bold_floor: float = 0.035
    bold_gain: float = 5
    soft_floor: float = 0.008  # for change that is averaged over a wide area
    soft_gain: float = 3
    watermark_edge: float = 0.02  # by which a new outline is steeper, in levels a pixel
    watermark_share: float = 0.75  # of those near a corner, that must lie in the corner itself
    watermark_pixels: int = 40  # of such outlines, from which a corner has a mark
    soft_at_thing: float = 0.03  # its mean beside the thing that casts it
    lamp_gain: float = 2  # in its place, where a lamp came, went or changed
    always_lamplight: float = 0.04  # caps that threshold
    always_bold: float = 0.15  # caps that threshold, or an untidy editor's shadows are lost
    untidy_change: Ramp = (0.0005, 0.005)  # median change from which the next applies
    share_of_largest: float = 0.15  # of the largest patch's change, for a patch to count
    blurred_detail: float = 0.25  # a cell that keeps a smaller share of its detail is blurred
    blurred_area: float = 0.2  # a blur of a larger share of the picture was intended

    # The editor's noise.
    same_tile: Ramp = (0.5, 0.9)  # correlation of a tile that shows one thing in both pictures
    aligned_texture: Ramp = (0.75, 0.87)  # correlation of the better tiles in a steady frame
    max_softening: float = 0.6  # to leave a smaller share of the detail is a deliberate blur
    max_noise: float = 0.02  # in a flat area
    max_texture_noise: float = 0.6  # added to that, per unit of texture
    noise_sigmas: float = 5.5  # a change exceeds so many standard deviations of noise
    texture_sigmas: float = 16  # the same in texture, where a VAE's errors have long tails
    vae_errors: float = 1.2  # a change also exceeds so many times the VAE's known error
    vae_errors_near_change: float = 3.5  # the same where a decoder makes its errors afresh

    # Finding changed pixels. A score is a difference divided by the most that noise explains.
    min_change: float = 0.004  # added to the noise
    min_relative_change: float = 0.01  # added too, per unit of brightness
    soft_change: float = 0.04  # fainter changes get soft edges
    bold_change: float = 0.1  # beyond the texture; its surroundings are not measured for noise
    certain_change: float = 0.3  # never put down to noise
    likely_score: float = 0.55  # counts if it touches a sure change, or fills an area
    min_peak: float = 0.7  # a patch counts if its scores' excess over 1 sums to this,
    min_mass: float = 5  # or if their excess over `likely_score` sums to this
    texture_change: float = 0.5  # share by which texture must fade or grow
    min_texture_change: float = 0.002  # added to that
    max_hole: float = 0.04  # holes up to this share of the changed area match by chance

    # Telling a relit thing from a new one.
    flat_variance: float = 1e-5  # a window with less has no texture to compare
    same_texture: Ramp = (0.4, 0.7)  # correlation of detail
    same_shapes: Ramp = (0.65, 0.85)  # the same at half size, which a VAE keeps better
    same_colour: float = 0.08  # a flat area whose colour moved less is the same thing
    unblurred_gain: Ramp = (0.5, 0.7)  # gain of fine texture over that of broad texture
    drawn_error: Ramp = (2, 4)  # times the usual error: the editor's work, not its noise
    drawn_energy: Ramp = (1.6, 3)  # times the source's: detail that was added, like rain
    max_gain: float = 3  # by which a light may scale the source's detail
    max_grain: float = 0.05  # standard deviation of the grain given to a new thing
    max_sharpening: float = 1.5  # of a new thing, as an unsharp mask's amount

    # Redactions. Retention is the share of the expected roughness that the edit still has.
    visible_roughness: float = 0.003  # an editor is not expected to reproduce less
    min_expected_retention: float = 0.25  # under any light, and by the softest editor
    erased_patch: float = 0.2  # retention below which a whole patch is erased
    erased_area: float = 0.3  # the same for a window
    erased_line: float = 0.4  # the same along a line of print
    erased_picture: float = 0.45  # the same for the picture as a whole
    erased_nearby: float = 0.6  # the same beside any of those
    intact: float = 0.8  # retention from which a cell is untouched, whatever lies near it
    min_rough_area: float = 0.4  # share of a picture that must be rough to count as blurred
    max_erased_lines: float = 0.04  # lines lost in a larger share were lost by accident
    print_roughness: float = 0.02  # fine print at full size is rougher than this,
    print_over_grain: float = 2.5  # and than so many times the grain
    max_leak: float = 0.005  # share of the source that may show in an erased patch


TUNING = Tuning()
