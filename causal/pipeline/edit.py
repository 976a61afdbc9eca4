"""Plan, edit, judge, retry: the one path that nodes, the command line and benchmarks share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from ..editing.diffusion import DiffusionEditor, LatentEditor, Meter, Settings
from ..editing.interface import Editor, passes_made, run_editor, sources_of
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import CausalError, Mismatch
from ..models.encoding import encode_plan, unreadable_changes
from ..models.model import Model
from ..pictures.batch_index import BatchIndex
from ..pictures.fitting import fit
from ..pictures.tensors import VAE, cropped_like, resize_pictures, rgb
from ..planning.plan import Plan
from ..soundness.judging.judge import Judge
from ..soundness.judging.stray import where_to_stay
from ..soundness.judging.verdict import check_count
from ..text.phrasing import counted
from .retry import Result, check_and_retry, check_retries

HOPELESS_SIZE = 10
"""Times a model's own area. From here on, an edit would run out of memory or take hours."""


def make_editor(
    model: Model,
    plan: Plan,
    pictures: Tensor,
    settings: Settings | None = None,
    keep: Tensor | None = None,
    only: int | None = None,
) -> LatentEditor:
    """The recipe of an edit, for a model loaded outside ComfyUI. The plan's seed is used.

    With `only`, `pictures` is that one picture of the plan, and gets the edits that it would
    get among the others.
    """
    settings, rows = settings or model.settings, BatchIndex.of(plan.pictures, plan.variations)
    if only is not None:
        rows = replace(BatchIndex.of(1, plan.variations), first_picture=only)
        plan = replace(plan, rows=tuple(row for row in plan.rows if row.picture == only))
    _check_pictures(rows.pictures, pictures)
    if not settings.allow_oversize:
        _check_size(model, pictures)
    check_words(model, plan, "Use a model that knows them, or words that this one knows.")
    encoded, negative = encode_plan(plan, model.encode_text), model.encode_text(settings.negative)
    latent = model.vae.encode(rgb(pictures))
    setup = settings.setup(model.backend, latent, rows, encoded.source, (negative,), plan.seed)
    return LatentEditor(setup, encoded.target, settings.method, keep, encoded.steering)


def as_editor(
    model: Model | Editor,
    plan: Plan,
    pictures: Tensor,
    settings: Settings | None = None,
    keep: Tensor | None = None,
    meter: Meter | None = None,
) -> Editor:
    """Our sampler on a model, or a plain function as it is."""
    if isinstance(model, Model):
        recipe = make_editor(model, plan, pictures, settings, keep)
        return DiffusionEditor(recipe, model.vae, rgb(pictures), meter or Meter())
    if not callable(model) or settings is not None or keep is not None:
        raise CausalError(
            "Give a model from load_model, or a function (pictures, edits, attempt) -> pictures. "
            "Only a model takes settings and a keep mask."
        )
    _check_pictures(plan.pictures, pictures)
    return model


def edit(
    model: Model | Editor,
    plan: Plan,
    pictures: Tensor,
    settings: Settings | None = None,
    *,
    keep: Tensor | None = None,
    judge: Judge | None = None,
    retries: int = 0,
    meter: Meter | None = None,
) -> Result:
    """Edit `pictures` as planned. With a judge, check each edit and retry those that fail."""
    editor = as_editor(model, plan, pictures, settings, keep, meter)
    return carry_out(editor, plan, pictures, judge, retries)


def carry_out(
    editor: Editor,
    plan: Plan,
    pictures: Tensor,
    judge: Judge | None = None,
    retries: int = 0,
    *,
    edits: Sequence[PlannedEdit] | None = None,
    edited: Tensor | None = None,
) -> Result:
    """Make all of a plan's edits or only `edits`, whose sources `pictures` are.

    `edited` is the first attempt, if that has been made.
    """
    check_retries(retries)
    edits, start = plan.rows if edits is None else edits, passes_made(editor)
    sources = dict(zip(picture_numbers(edits), rgb(pictures), strict=True))
    if edited is None:
        edited = run_editor(editor, sources_of(edits, sources), edits, 0)
    if judge is None:
        return Result(edited, (), [0] * len(edited), passes_made(editor) - start)
    checked = check_and_retry(editor, plan, judge, edits, sources, edited, retries)
    return replace(checked, passes=passes_made(editor) - start)


def editor_that_made(
    recipe: LatentEditor,
    vae: VAE,
    source: Tensor,
    edited: Tensor,
    plan: Plan | None = None,
    meter: Meter | None = None,
) -> DiffusionEditor:
    """The editor of pictures that were made step by step, once they are seen to belong to it."""
    rows = recipe.setup.rows
    if len(edited) != len(rows):
        raise Mismatch(
            f"The editor made {rows}, but {counted(len(edited), 'picture')} came in as edited. "
            "Give all that this editor made."
        )
    if len(source) != rows.pictures:
        raise Mismatch(
            f"The editor started from {counted(rows.pictures, 'picture')}, but {len(source)} "
            "came in as the source. Give the pictures that were encoded."
        )
    if plan is not None:
        check_count(plan, edited)
        if (planned := BatchIndex.of(plan.pictures, plan.variations)).keys != rows.keys:
            raise Mismatch(
                f"The editor made {rows}, but the plan has {planned}. Give the plan that this "
                "edit's prompts came from."
            )
    return DiffusionEditor(recipe, vae, cropped_like(rgb(source), edited), meter or Meter())


def model_says_to_stay(
    model: Model, plan: Plan, edits: Sequence[PlannedEdit], sources: Mapping[int, Tensor]
) -> dict[tuple[int, int], Tensor]:
    """`where_to_stay` for edits that the model did not make, of sources of any size."""
    stays: dict[tuple[int, int], Tensor] = {}
    for number, source in sources.items():
        own = [edit for edit in edits if edit.picture == number]
        rows = tuple(replace(edit, picture=0, variation=at) for at, edit in enumerate(own))
        alone = replace(plan, rows=rows, pictures=1, variations=len(rows))
        if model.knows and unreadable_changes(alone, model.knows):
            continue
        size = fit(source[None], model.side**2, model.multiple).pictures.shape[1:3]
        editor = as_editor(model, alone, resize_pictures(source[None], size, "area"))
        found = where_to_stay(editor, alone, rows)
        stays |= {(number, own[at].variation): mask for (_, at), mask in found.items()}
    return stays


def check_words(model: Model, plan: Plan, advice: str) -> list[str]:
    """Refuse a change that a miniature cannot read. Returns warnings of such consequences."""
    unreadable = unreadable_changes(plan, model.knows) if model.knows else {}
    if refusals := [unreadable[name] for name in plan.change if name in unreadable]:
        raise CausalError(" ".join([*refusals, advice]))
    return list(unreadable.values())


def _check_pictures(planned: int, pictures: Tensor) -> None:
    if not isinstance(pictures, Tensor) or pictures.ndim != 4:
        raise CausalError("Give the pictures as one tensor of count x height x width x channels.")
    if len(pictures) != planned:
        raise Mismatch(
            f"The plan is for {counted(planned, 'picture')}, but {len(pictures)} came in. "
            f"Plan with pictures={len(pictures)}."
        )


def _check_size(model: Model, pictures: Tensor) -> None:
    height, width = pictures.shape[1:3]
    if height * width > HOPELESS_SIZE * model.side**2:
        raise CausalError(
            f"The pictures are {width}x{height}, but this model was trained at {model.side} px. "
            "Scale them with causal.fit(pictures, model.side**2, model.multiple), or set "
            "allow_oversize in the settings."
        )
