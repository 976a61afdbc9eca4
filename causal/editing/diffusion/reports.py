"""The settings and the cost of an inversion or an edit, and the regions that it found."""

from collections import Counter

from ...pictures.masks import mask_warnings, shape_warnings
from ...text.phrasing import counted
from ...text.report import Report, paragraph, warning
from .latent_editor import Edited, LatentEditor
from .settings import describe_method, settings_line
from .setup import Setup


def inversion_report(setup: Setup) -> Report:
    rows, each = len(setup.rows), setup.inversion_passes
    return Report(
        paragraph(
            f"{counted(rows * each, 'pass')}: {setup.rows} x {each}, over "
            f"{counted(len(setup.schedule), 'step')}."
        ),
        paragraph(f"{settings_line(setup.described)}."),
    )


def edit_report(
    editor: LatentEditor, inverted: bool = False, edited: Edited | None = None
) -> Report:
    """The forecast, or with `edited` what the run really took and found."""
    setup, rows = editor.setup, len(editor.setup.rows)
    edit = editor.passes(inverted) if edited is None else round(edited.passes / rows)
    each = edit + inverted * setup.inversion_passes
    parts = f" ({setup.inversion_passes} to invert, {edit} to edit)" if inverted else ""
    runs = each / (len(setup.schedule) * setup.backend.passes_per_call(setup.cfg))
    lead = "Up to " if edited is None else ""
    found = Counter(edited.regional or () if edited else ())
    return Report(
        paragraph(
            f"{lead}{counted(each * rows, 'pass')} in all: {setup.rows} x {each}{parts}, "
            f"or {runs:.1f} plain sampler runs each."
        ),
        paragraph(f"{settings_line({**setup.described, **describe_method(editor.method)})}."),
        *(paragraph(f"{counted(count, 'edit')}: {each}") for each, count in found.items()),
        *map(warning, mask_warnings(setup.noise_mask, editor.keep)),
        *map(warning, shape_warnings(editor.keep, setup.latent.shape[-2:], "keep mask")),
    )
