"""Scoring an editor on effectiveness, composition and reversibility (Monteiro et al. 2023)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from ..editing.diffusion import DiffusionEditor, LatentEditor, Meter
from ..editing.interface import Editor, as_one_batch, grouped
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import check_choice
from ..judging.asked import ChangeWords
from ..judging.judge import Judge
from ..judging.stray import Stray, find_stray, stay_masks
from ..judging.verdict import check_count
from ..metrics.measuring import Distance, RoundTrips, Scorer, Shard, l1
from ..metrics.scores import Scores
from ..models.encoding import unreadable_changes
from ..models.lpips import LPIPS
from ..models.model import Model
from ..pictures.colour import to_rgb
from ..pictures.fitting import fitted_size, judge_view
from ..pictures.inputs import as_pictures
from ..pictures.masks import as_masks, resize_masks
from ..pictures.registration import AffineTransform
from ..pictures.source import Source
from ..pictures.tensors import VAE, crop_like_vae, resize_pictures
from ..planning.plan import Plan
from ..planning.planner import plan_for_count
from .edit import edit_job, uncomposited_job
from .editors import FunctionEditor
from .recipes import editor_from_recipe, make_editor
from .result import Result

_ONE_TRIP_EACH = RoundTrips()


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
    plan = plan_for_count(plan, len(as_pictures(pictures, "The source")))
    trips = RoundTrips(rounds, cycles, len(plan.rows) if trip_edits is None else trip_edits)
    scorer = Scorer(plan, judge, _distances(distance, folder))
    editor = as_editor(function, plan, pictures)
    shard = Shard.of(plan.rows, to_rgb(pictures), None if mask is None else as_masks(mask, "mask"))
    return scorer.with_trips(editor, shard, make_uncomposited(editor, plan, pictures)[0], trips)


def make_uncomposited(editor: Editor, plan: Plan, pictures: Tensor) -> tuple[Tensor, int]:
    """Return an editor's own first attempts, not composited, and the passes that they took."""
    result = Result.collect(edit_job(uncomposited_job(plan, pictures), FunctionEditor(editor)))
    return as_one_batch([torch.from_numpy(each.pixels) for each in result.edits]), result.passes


def score(
    editor: LatentEditor,
    vae: VAE,
    source: Tensor,
    edited: Tensor,
    plan: Plan | None = None,
    judge: Judge | None = None,
    trips: RoundTrips = _ONE_TRIP_EACH,
    distances: Mapping[str, Distance] | None = None,
    mask: Tensor | None = None,
    meter: Meter | None = None,
) -> Scores:
    """Score `edited`, which this recipe made from `source`. Distances count only a mask's white."""
    maker = editor_from_recipe(editor, vae, source, edited, plan, meter)
    if mask is not None:
        mask = crop_like_vae(resize_masks(as_masks(mask, "mask"), source.shape[1:3]), edited)
    shard = Shard.of(plan.rows if plan else unplanned_edits(editor), maker.sources, mask)
    scorer = Scorer(plan, judge, distances or {"L1": l1})
    return scorer.with_trips(maker, shard, to_rgb(edited), trips)


def score_result(result: Result, sources: Sequence[Source], judge: Judge | None) -> Scores:
    """Score composited edits as a judge sees them, with the verdicts that they already have."""
    edits = [each.edit for each in result.edits]
    by_key = dict(zip(picture_numbers(result.plan.rows), sources, strict=True))
    before = {key: judge_view(by_key[key]) for key in picture_numbers(edits)}
    shard = Shard(edits, before, frame=AffineTransform())
    views = list(map(judge_view, result.edits))
    return Scorer(result.plan, judge).measure(shard, views, judged=result.verdicts)


def stray_changes(model: Model, plan: Plan, pictures: Tensor, edited: Tensor) -> list[Stray]:
    """Check edits from any editor for change that no factor names.

    The model says where each should have changed, unless a consequence was left to the editor.
    """
    sources, made = as_pictures(pictures, "The source"), as_pictures(edited, "edited")
    plan = plan_for_count(plan, len(sources))
    check_count(plan, made)
    stays = keep_regions_by_model(model, plan, plan.rows, dict(enumerate(sources)))
    masks = (stays.get((row.picture, row.variation)) for row in plan.rows)
    return [
        find_stray(sources[row.picture], picture, mask, ChangeWords.of(plan.world.graph, row))
        for row, picture, mask in zip(plan.rows, made, masks, strict=True)
    ]


def keep_regions_by_model(
    model: Model, plan: Plan, edits: Sequence[PlannedEdit], sources: Mapping[int, Tensor]
) -> dict[tuple[int, int], Tensor]:
    """By picture and variation, mask what the model expects another editor to leave alone."""
    # Pictures of one size, with equally many edits, can share a batch.
    alike = defaultdict[tuple[tuple[int, ...], int, int], dict[int, list[PlannedEdit]]](dict)
    by_picture = {own[0].picture: own for own in grouped(edits, (e.picture for e in edits))}
    for number, source in sources.items():
        own = by_picture[number]
        if not (model.knows and unreadable_changes(replace(plan, rows=tuple(own)), model.knows)):
            size = fitted_size(source.shape[:2], model.side**2, model.multiple)
            alike[size, len(own), number // model.batch_size][number] = own
    stays: dict[tuple[int, int], Tensor] = {}
    for (size, *_), group in alike.items():
        rows = [
            replace(edit, variation=at) for own in group.values() for at, edit in enumerate(own)
        ]
        pictures = torch.cat([resize_pictures(sources[n][None], size, "area") for n in group])
        some = replace(plan, rows=tuple(rows), stated=plan.stated[:1] * len(group))
        found = stay_masks(as_editor(model, some, pictures), rows)
        stays |= {(n, group[n][at].variation): mask for (n, at), mask in found.items()}
    return stays


def as_editor(model: Model | Editor, plan: Plan, pictures: Tensor) -> Editor:
    """Return a function as it is, or our sampler on a model, for pictures of the model's size."""
    if not isinstance(model, Model):
        return model
    return DiffusionEditor(make_editor(model, plan, pictures), model.vae, to_rgb(pictures))


def unplanned_edits(editor: LatentEditor) -> list[PlannedEdit]:
    """Return a bare edit for each row of a recipe, which holds its own prompts."""
    return [PlannedEdit(*key) for key in editor.setup.rows.keys]


def _distances(
    asked: str | Sequence[str] | Mapping[str, Distance], folder: Path
) -> Mapping[str, Distance]:
    if isinstance(asked, Mapping):
        return asked
    names = [asked] if isinstance(asked, str) else asked
    names = [check_choice("distance", name.upper(), ("L1", "LPIPS")) for name in names]
    return {name: LPIPS(Path(folder)) if name == "LPIPS" else l1 for name in names}
