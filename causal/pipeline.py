"""Plan, edit, judge, retry: the one path that nodes, the command line and benchmarks share."""

from dataclasses import replace

from torch import Tensor

from .editing import Editor, Meter, Rows, Setup
from .encoding import encode_plan, unreadable_changes
from .errors import CausalError
from .model import Model, Settings
from .pictures import rgb
from .plan import Plan
from .report import counted
from .retries import Result, check_and_retry, check_retries
from .soundness.judge import Judge

HOPELESS_SIZE = 10
"""Times a model's own area. From here on, an edit would run out of memory or take hours."""


def make_editor(
    model: Model,
    plan: Plan,
    pictures: Tensor,
    settings: Settings | None = None,
    keep: Tensor | None = None,
    only: int | None = None,
) -> Editor:
    """What the nodes wire up, for a model loaded outside ComfyUI. The plan's seed is used.

    With `only`, `pictures` is that one picture of the plan, and gets the edits that it would
    get among the others.
    """
    settings, rows = settings or model.settings, Rows.of(plan.pictures, plan.variations)
    if only is not None:
        rows = replace(Rows.of(1, plan.variations), first_picture=only, part=True)
        plan = replace(plan, rows=tuple(row for row in plan.rows if row.picture == only))
    if len(pictures) != rows.pictures:
        raise CausalError(
            f"The plan is for {counted(rows.pictures, 'picture')}, but {len(pictures)} came in. "
            f"Plan with pictures={len(pictures)}."
        )
    if not settings.allow_oversize:
        _check_size(model, pictures)
    check_words(model, plan, "Use a model that knows them, or words that this one knows.")
    schedule = model.backend.schedule(settings.steps, settings.skip)
    encoded = encode_plan(plan, model.encode_text)
    setup = Setup(
        model.backend,
        rows.pick(model.vae.encode(rgb(pictures)), "source picture"),
        rows,
        encoded.source,
        (model.encode_text(settings.negative),),
        settings.cfg,
        schedule,
        plan.seed,
        settings.chained,
        unguided=settings.unguided,
    )
    return Editor(setup, encoded.target, settings.method, keep, encoded.steering)


def edit(
    model: Model,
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
    editor = make_editor(model, plan, pictures, settings, keep)
    return carry_out(editor, model, plan, pictures, judge, retries, meter)


def carry_out(
    editor: Editor,
    model: Model,
    plan: Plan,
    pictures: Tensor,
    judge: Judge | None = None,
    retries: int = 0,
    meter: Meter | None = None,
) -> Result:
    """Run an editor that `make_editor` made from these pictures, or some of its rows."""
    check_retries(retries)
    edited = editor.run(meter=meter)
    decoded = model.vae.decode(edited.latent)
    if judge is None:
        return Result(decoded, (), [0] * len(decoded), edited.passes)
    checked = check_and_retry(editor, model.vae, plan, judge, pictures, decoded, retries, meter)
    return replace(checked, passes=edited.passes + checked.passes)


def check_words(model: Model, plan: Plan, advice: str) -> list[str]:
    """Refuse a change that a miniature cannot read. Returns warnings of such consequences."""
    unreadable = unreadable_changes(plan, model.knows) if model.knows else {}
    if refusals := [unreadable[name] for name in plan.change if name in unreadable]:
        raise CausalError(" ".join([*refusals, advice]))
    return list(unreadable.values())


def _check_size(model: Model, pictures: Tensor) -> None:
    height, width = pictures.shape[1:3]
    if height * width > HOPELESS_SIZE * model.side**2:
        raise CausalError(
            f"The pictures are {width}x{height}, but this model was trained at {model.side} px. "
            "Scale them with causal.fit(pictures, model.side**2, model.multiple), or set "
            "allow_oversize in the settings."
        )
