"""What an inversion or an edit costs, told before it runs."""

from ...pictures.masks import mask_warnings, shape_warnings
from ...text.phrasing import counted
from ...text.report import Report, paragraph, warning
from .latent_editor import LatentEditor
from .setup import Setup


def inversion_report(setup: Setup) -> Report:
    rows, each = len(setup.rows), setup.inversion_passes
    return Report(
        paragraph(
            f"{counted(rows * each, 'pass')}: {setup.rows} x {each}, over "
            f"{counted(len(setup.schedule), 'step')}."
        )
    )


def edit_report(
    editor: LatentEditor, inverted: bool = False, counted_passes: int | None = None
) -> Report:
    """The forecast, or with `counted_passes` what the run really took."""
    setup, rows = editor.setup, len(editor.setup.rows)
    edit = editor.passes(inverted) if counted_passes is None else round(counted_passes / rows)
    each = edit + inverted * setup.inversion_passes
    parts = f" ({setup.inversion_passes} to invert, {edit} to edit)" if inverted else ""
    runs = each / (len(setup.schedule) * setup.backend.passes_per_call(setup.cfg))
    lead = "Up to " if counted_passes is None else ""
    return Report(
        paragraph(
            f"{lead}{counted(each * rows, 'pass')} in all: {setup.rows} x {each}{parts}, "
            f"or {runs:.1f} plain sampler runs each."
        ),
        *map(warning, mask_warnings(setup.noise_mask, editor.keep)),
        *map(warning, shape_warnings(editor.keep, setup.latent.shape[-2:], "keep mask")),
    )
