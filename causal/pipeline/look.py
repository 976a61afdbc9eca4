"""Taking the look of a chosen result."""

from typing import Any

from ..errors import CausalError
from ..pictures.grades import measure_grade
from ..pictures.inputs import as_sources
from ..pictures.layer_stack import history_of_pixels
from ..pictures.source import Source
from ..planning.look import Look
from .result import EditResult


def look_of(edit: Any, photo: Any = None) -> Look:
    """Return an edit's consequences and grade, to give to `make_plan` or `composite` as `look`.

    A result knows its own photograph. For a file or a tensor, give that too.
    """
    edits, photos = as_sources(edit), [] if photo is None else as_sources(photo)
    if len(edits) > 1 or len(photos) > 1:
        raise CausalError("A look is taken from one edit. Choose one, such as result.edits[0].")
    (chosen,) = edits
    if not (photos or chosen.layers):
        raise CausalError("To take this edit's look, give the photograph that it was made from.")
    before = photos[0] if photos else Source(history_of_pixels(chosen)[0], chosen.metadata)
    drawn = chosen.edit.drawn if isinstance(chosen, EditResult) else chosen.shows
    return Look(dict(drawn), measure_grade(before, chosen))
