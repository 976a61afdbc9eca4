"""Building our sampler's recipe for a plan: all that it needs to make the edits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from torch import Tensor

from ..editing.diffusion import DiffusionEditor, LatentEditor, Meter, Settings
from ..editing.diffusion.backend import OVERSIZE
from ..editing.planned_edit import noise_indices, picture_numbers
from ..errors import CausalError, MismatchError
from ..judging.verdict import check_count
from ..models.encoding import encode_plan, unreadable_changes
from ..models.model import Model
from ..pictures.batch_index import BatchIndex
from ..pictures.colour import to_rgb
from ..pictures.places import Place
from ..pictures.tensors import VAE, crop_like_vae
from ..planning.plan import Plan
from ..text.phrasing import pluralize

_NOT_DESCRIBED = (
    "This model draws descriptions, and some of the sentence could not be turned into one, so that "
    'is not done. Say what the result shows, such as "white teeth", or use a planner.'
)


def make_editor(
    model: Model,
    plan: Plan,
    pictures: Tensor,
    settings: Settings | None = None,
    keep: Tensor | None = None,
    only: int | None = None,
) -> LatentEditor:
    """Return the recipe for pictures that are already at the model's size, with the plan's seed.

    With `only`, `pictures` is that one picture of the plan, and gets the edits that it would
    get among the others.
    """
    settings = settings or model.settings
    plan = plan if only is None else plan.select_pictures(slice(only, only + 1))
    if not isinstance(pictures, Tensor) or pictures.ndim != 4:
        raise CausalError("Give the pictures as one tensor of count x height x width x channels.")
    if len(pictures) != plan.pictures:
        raise MismatchError(
            f"The plan is for {pluralize(plan.pictures, 'picture')}, but {len(pictures)} came in. "
            f"Plan with pictures={len(pictures)}."
        )
    if pictures[0, ..., 0].numel() > OVERSIZE * model.side**2 and not settings.allow_oversize:
        raise CausalError(
            f"The pictures have over {OVERSIZE:g} times the area that this model was trained on. "
            "Scale them with causal.fit(pictures, model.side**2, model.multiple), or set "
            "allow_oversize in the settings."
        )
    check_words(plan, model.knows)
    return build_recipe(model, plan, model.vae.encode(to_rgb(pictures)), settings, keep, plan.seed)


def build_recipe(
    model: Model,
    plan: Plan,
    latent: Tensor,
    settings: Settings,
    keep: Tensor | None,
    seed: int,
    places: Sequence[Mapping[str, Place]] = (),
) -> LatentEditor:
    """Encode a plan's prompts into a recipe. `places` has each picture's, or none at all."""
    keys = tuple(picture_numbers(plan.rows))
    rows = replace(batch_index_of(plan), picture_keys=keys)
    encoded = encode_plan(plan, model.encode_text, places)
    negative = model.encode_text(settings.negative)
    setup = settings.setup(model.backend, latent, rows, encoded.source, (negative,), seed)
    return LatentEditor(setup, encoded.target, settings.method, keep, encoded.steering)


def batch_index_of(plan: Plan) -> BatchIndex:
    """Return which picture, variation and noise each of the plan's rows has."""
    index = BatchIndex.of(plan.pictures, plan.variations)
    return replace(index, noise_indices=noise_indices(plan.rows))


def check_words(plan: Plan, knows: Callable[[str], bool] | None) -> list[str]:
    """Refuse a change that a miniature cannot read. Returns warnings of such consequences."""
    unreadable = unreadable_changes(plan, knows) if knows else {}
    if refusals := [unreadable[name] for name in plan.change if name in unreadable]:
        advice = "Use an SDXL checkpoint, or the words of this miniature's own world."
        raise CausalError(" ".join([*refusals, advice]))
    graph, row = plan.world.graph, plan.rows[0]
    has_no_words = (
        not any(map(graph.factors[n].words, graph.factors[n].values)) for n in row.change
    )
    return [
        *unreadable.values(),
        *([_NOT_DESCRIBED] if graph.sentence and any(has_no_words) else []),
    ]


def editor_from_recipe(
    recipe: LatentEditor,
    vae: VAE,
    source: Tensor,
    edited: Tensor,
    plan: Plan | None = None,
    meter: Meter | None = None,
) -> DiffusionEditor:
    """Return a recipe as an editor function, after checking that it made `edited` from `source`."""
    rows = recipe.setup.rows
    if len(edited) != len(rows):
        raise MismatchError(
            f"The editor made {rows}, but {pluralize(len(edited), 'picture')} came in as edited. "
            "Give all that this editor made."
        )
    if len(source) != rows.pictures:
        raise MismatchError(
            f"The editor started from {pluralize(rows.pictures, 'picture')}, but {len(source)} "
            "came in as the source. Give the pictures that were encoded."
        )
    if plan is not None:
        check_count(plan, edited)
        if (planned := BatchIndex.of(plan.pictures, plan.variations)).keys != rows.keys:
            raise MismatchError(
                f"The editor made {rows}, but the plan has {planned}. Give the plan that this "
                "edit's prompts came from."
            )
    return DiffusionEditor(recipe, vae, crop_like_vae(to_rgb(source), edited), meter or Meter())
