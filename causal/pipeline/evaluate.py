"""Scoring an editor on effectiveness, composition and reversibility (Monteiro et al. 2023)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from ..editing.diffusion import LatentEditor, Meter
from ..editing.interface import Editor
from ..editing.planned_edit import PlannedEdit
from ..errors import chosen
from ..models.lpips import LPIPS
from ..models.model import Model
from ..pictures.given import as_pictures
from ..pictures.masks import as_masks, resize_masks
from ..pictures.tensors import VAE, cropped_like, rgb
from ..planning.making import for_pictures
from ..planning.plan import Plan
from ..soundness.judging.judge import Judge
from ..soundness.judging.stray import Stray, find_stray
from ..soundness.judging.verdict import check_count
from ..soundness.metrics.axioms import Trips
from ..soundness.metrics.distance import Distance, l1
from ..soundness.metrics.measuring import Scorer, Shard
from ..soundness.metrics.scores import Scores
from .edit import as_editor, carry_out, editor_that_made, model_says_to_stay

ONE_TRIP_EACH = Trips()


def score_editor(
    function: Editor | Model,
    plan: Plan,
    pictures: Tensor,
    *,
    judge: Judge | None = None,
    distance: str | Sequence[str] | Mapping[str, Distance] = "L1",
    rounds: int = 1,
    cycles: int = 1,
    trip_edits: int | None = None,
    mask: Tensor | None = None,
    folder: Path = Path("models"),
) -> Scores:
    """Make the plan's edits with any function, or with our sampler on a model, and score them.

    `trip_edits` of them, or all, then get `rounds` null edits and `cycles` edits there and back.
    Distances count only a mask's white. `folder` may hold LPIPS's weights.
    """
    plan = for_pictures(plan, len(as_pictures(pictures, "The source")))
    trips = Trips(rounds, cycles, len(plan.rows) if trip_edits is None else trip_edits)
    scorer = Scorer(plan, judge, _distances(distance, folder))
    editor = as_editor(function, plan, pictures)
    shard = Shard.of(plan.rows, rgb(pictures), None if mask is None else as_masks(mask, "mask"))
    return scorer.with_trips(editor, shard, carry_out(editor, plan, pictures).pictures, trips)


def score(
    editor: LatentEditor,
    vae: VAE,
    source: Tensor,
    edited: Tensor,
    plan: Plan | None = None,
    judge: Judge | None = None,
    trips: Trips = ONE_TRIP_EACH,
    distances: Mapping[str, Distance] | None = None,
    mask: Tensor | None = None,
    meter: Meter | None = None,
) -> Scores:
    """Score `edited`, which this recipe made from `source`. Distances count only a mask's white."""
    maker = editor_that_made(editor, vae, source, edited, plan, meter)
    if mask is not None:
        mask = cropped_like(resize_masks(as_masks(mask, "mask"), source.shape[1:3]), edited)
    shard = Shard.of(plan.rows if plan else unplanned_edits(editor), maker.sources, mask)
    scorer = Scorer(plan, judge, distances or {"L1": l1})
    return scorer.with_trips(maker, shard, rgb(edited), trips)


def stray_changes(model: Model, plan: Plan, pictures: Tensor, edited: Tensor) -> list[Stray | None]:
    """Check edits from any editor for change that no factor names. The model says where each
    should have changed. None for an edit with a consequence that was left to the editor."""
    sources, made = as_pictures(pictures, "The source"), as_pictures(edited, "edited")
    plan = for_pictures(plan, len(sources))
    check_count(plan, made)
    stays = model_says_to_stay(model, plan, plan.rows, dict(enumerate(sources)))
    masks = (stays.get((row.picture, row.variation)) for row in plan.rows)
    return [
        None if mask is None else find_stray(sources[row.picture], picture, mask)
        for row, picture, mask in zip(plan.rows, made, masks, strict=True)
    ]


def unplanned_edits(editor: LatentEditor) -> list[PlannedEdit]:
    """A recipe holds its own prompts, so its edits need only say which row they are."""
    return [PlannedEdit(*key) for key in editor.setup.rows.keys]


def _distances(
    asked: str | Sequence[str] | Mapping[str, Distance], folder: Path
) -> Mapping[str, Distance]:
    if isinstance(asked, Mapping):
        return asked
    names = [asked] if isinstance(asked, str) else asked
    names = [chosen("distance", name.upper(), ("L1", "LPIPS")) for name in names]
    return {name: LPIPS(Path(folder)) if name == "LPIPS" else l1 for name in names}
