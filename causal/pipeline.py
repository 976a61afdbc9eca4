"""Plan, edit, judge, retry: the one path that nodes, the command line and benchmarks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from .editing import Editor, Meter, Prompt, Rows, Setup
from .editing.prompt import common_length, stack
from .errors import CausalError
from .model import Model, Settings
from .pictures import VAE, rgb
from .plan import Plan
from .report import counted
from .soundness.judge import Judge
from .soundness.scores import aligned_sources, check_plan
from .soundness.verdict import Verdict, read_for, verdicts


@dataclass(frozen=True, eq=False)
class Result:
    """Edited pictures. Every sequence has an entry for each of the plan's rows, in order."""

    pictures: Tensor
    verdicts: Sequence[Verdict]
    """Empty without a judge."""
    attempts: Sequence[int]
    """Which attempt each picture is from; 0 is the first."""
    passes: int


def encode_plan(plan: Plan, encode_text: Callable[[str], Prompt]) -> tuple[Prompt, Prompt]:
    """The source and the target, each with a batch row for every row of the plan.

    Both get the same token count, so that the edit can reuse the inversion.
    """
    sides = [row.source_prompt for row in plan.rows], [row.target_prompt for row in plan.rows]
    encoded = {text: encode_text(text) for text in dict.fromkeys(sides[0] + sides[1])}
    tokens = common_length(*encoded.values())
    source, target = (stack([encoded[text] for text in side], tokens) for side in sides)
    return source, target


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
        rows = replace(Rows.of(1, plan.variations), first_picture=only)
        plan = replace(plan, rows=tuple(row for row in plan.rows if row.picture == only))
    if len(pictures) != rows.pictures:
        raise CausalError(
            f"The plan is for {counted(rows.pictures, 'picture')}, but {len(pictures)} came in. "
            f"Plan with pictures={len(pictures)}."
        )
    source, target = encode_plan(plan, model.encode_text)
    setup = Setup(
        model.backend,
        rows.pick(model.vae.encode(rgb(pictures)), "source picture"),
        rows,
        source,
        (model.encode_text(settings.negative),),
        settings.cfg,
        model.backend.schedule(settings.steps, settings.skip),
        plan.seed,
        settings.chained,
    )
    return Editor(setup, target, settings.method, keep)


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
    edited = editor.run(meter=meter)
    decoded = model.vae.decode(edited.latent)
    if judge is None:
        return Result(decoded, (), [0] * len(decoded), edited.passes)
    checked = check_and_retry(editor, model.vae, plan, judge, pictures, decoded, retries, meter)
    return replace(checked, passes=edited.passes + checked.passes)


def check_and_retry(
    editor: Editor,
    vae: VAE,
    plan: Plan,
    judge: Judge,
    source: Tensor,
    edited: Tensor,
    retries: int,
    meter: Meter | None = None,
) -> Result:
    """Edit the rows that the judge fails again with fresh noise, up to `retries` times each.

    A row keeps its prompts and so its drawn values: redrawing them would favour the outcomes
    that the model finds easy. A row that never passes keeps its attempt with the fewest faults.
    """
    check_plan(plan, editor.setup.rows, edited)
    before = read_for(plan, judge, aligned_sources(editor.setup.rows, source, edited))

    def judged(positions: Sequence[int], pictures: Tensor) -> list[Verdict]:
        rows = [plan.rows[at] for at in positions]
        return verdicts(plan, rows, before, read_for(plan, judge, pictures))

    pictures = rgb(edited).clone()
    best, attempts, passes = judged(range(len(pictures)), pictures), [0] * len(pictures), 0
    for attempt in range(1, retries + 1):
        failing = [at for at, found in enumerate(best) if found.failures]
        if not failing:
            break
        again = editor.select(failing).attempt(attempt).run(meter=meter)
        decoded, passes = rgb(vae.decode(again.latent)), passes + again.passes
        for at, picture, found in zip(failing, decoded, judged(failing, decoded), strict=True):
            if len(found.failures) < len(best[at].failures):
                pictures[at], best[at], attempts[at] = picture, found, attempt
    return Result(pictures, best, attempts, passes)
