"""Putting one finished edit back into its photograph, and checking it against its sentence."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from ..graph import read_graph
from ..inference import World
from ..judging.checker import Checker
from ..judging.effects import expected_change
from ..judging.judge import Judge
from ..models import planners
from ..pictures.fitting import Restored, judge_view, restore
from ..pictures.inputs import as_sources
from ..planning.catalogue import Scene
from ..planning.look import Look
from ..planning.request import Request
from .facts import plan_sources


def composite(
    photo: Any,
    edit: Any,
    *,
    keep: Tensor | None = None,
    change: str = "automatic",
    line_up: bool = True,
    say: str | Scene | None = None,
    judge: Judge | None = None,
    take: Tensor | None = None,
    look: Look | None = None,
) -> Restored:
    """Put any editor's edit back into its photograph. Each is a path, a tensor or a result.

    `change` is "things" to keep the photograph's light, and "light" to take the edit's. `say` is
    what the editor was told. With a `judge` too, the result has a `verdict`, and a note of it.
    Under the mask `take` the edit is taken, whatever it shows. A `look` replaces the edit's grade.
    """
    asked: dict[str, Any] = {"line_up": line_up, "take": take, "grade": look and look.grade}
    if not say:
        return restore(photo, edit, keep=keep, change=change, **asked)
    scene, sources = planners.say(say) if isinstance(say, str) else say, as_sources(photo, keep)
    world = World(read_graph(scene.graph))
    request = Request(world, scene.facts, scene.change, descendants="likeliest")
    plan = plan_sources(request, sources, judge, detector=None, captions=False)[0]
    row = plan.rows[0]
    is_wide, _, has_a_lamp = expected_change(plan.world.graph, row, {})
    if change == "automatic" and is_wide is not None:
        change = "light" if is_wide else "things"
    made = restore(sources, edit, change=change, has_a_lamp=has_a_lamp, **asked)
    if judge is None:
        return made
    (verdict,) = Checker(plan, judge, {row.picture: judge_view(sources[0])})(
        [row], [judge_view(made)]
    )
    note = f"{verdict.outcome().capitalize()}. {verdict.summary}"
    return replace(made, verdict=verdict, notes=(note, *made.notes))
