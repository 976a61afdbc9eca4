"""The settings and the cost of an inversion or an edit, and the regions that it found."""

from collections import Counter

from ...pictures.masks import mask_warnings, shape_warnings
from ...text.phrasing import counted
from ...text.report import Report, paragraph, warning
from .latent_editor import Edited, LatentEditor, inversion_passes
from .settings import describe_method, settings_line
from .setup import Setup


def inversion_report(setup: Setup) -> Report:
    steps = counted(len(setup.schedule), "step")
    return Report(
        paragraph(f"{counted(inversion_passes(setup), 'pass')} for {setup.rows}, over {steps}."),
        paragraph(f"{settings_line(setup.described)}."),
    )


def edit_report(editor: LatentEditor, inverting: int = 0, edited: Edited | None = None) -> Report:
    """The forecast, or with `edited` what the run really took and found."""
    setup, edit = editor.setup, editor.passes() if edited is None else edited.passes
    parts = f" ({inverting} to invert, {edit} to edit)" if inverting else ""
    plain = len(setup.rows) * len(setup.schedule) * setup.backend.passes_per_call(setup.cfg)
    lead = "Up to " if edited is None else ""
    found = Counter(edited.regional or () if edited else ())
    return Report(
        paragraph(
            f"{lead}{counted(inverting + edit, 'pass')} in all for {setup.rows}{parts}, "
            f"or {(inverting + edit) / plain:.1f} plain sampler runs each."
        ),
        paragraph(f"{settings_line({**setup.described, **describe_method(editor.method)})}."),
        *(paragraph(f"{counted(count, 'edit')}: {each}") for each, count in found.items()),
        *map(warning, mask_warnings(setup.noise_mask, editor.keep)),
        *map(warning, shape_warnings(editor.keep, setup.latent.shape[-2:], "keep mask")),
    )
