"""Scoring a folder of edits that any program made, one source at a time."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Facts, read_facts
from ..inference import ImpossibleFacts, bound
from ..judging.judge import Judge
from ..judging.verdict import Verdict
from ..metrics.measuring import Scorer, Shard
from ..metrics.scores import Scores
from ..models.model import Model
from ..pictures.files import load_picture
from ..pictures.fitting import fit
from ..pictures.masks import shape_warnings
from ..pictures.source import Source
from ..pictures.tensors import resize_pictures, rgb
from ..pipeline.evaluate import model_says_to_stay
from ..pipeline.facts import plan_sources
from ..planning.making import change_of, plan_pictures, planner_for
from ..planning.plan import Plan
from ..planning.request import Request
from .manifest import Manifest
from .sources import SourceFile

CERTAIN = 1 - 1e-9
OTHER_ORDER = (
    "Some edits show the consequences that were drawn, but their numbering is not the plan's. They "
    "may have been saved in another order, or planned by an earlier version. So their "
    "consequences count toward the rate, but not toward their verdicts."
)
OTHER_QUESTION = (
    "The manifest is not used for some edits, which were made with other facts or another change. "
    "Leave out --given and --do to score each as it was planned."
)


@dataclass
class ScoreRun:
    request: Request
    judge: Judge | None
    followed_draws: bool
    """Whether the edits were made from this request's draws, by their sources' keys."""
    folder: Path
    """That of the edits."""
    manifest: Manifest | None = None
    model: Model | None = None
    """The one whose VAE gives the floor, and that says where each edit should change its source."""
    keep: Tensor | None = None
    files: dict[tuple[int, int], str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    has_unknown_draws: bool = False
    _scorers: dict[Hashable, Scorer] = field(default_factory=dict)

    def score(self, number: int, given: SourceFile, files: Mapping[int, Path]) -> Scores:
        """The scores of one source's edits, without the pictures. Bad files are noted."""
        source, facts = given.path, given.stated
        before = self._load(source) if files else None
        after = {k: p for k, file in files.items() if (p := self._load(file)) is not None}
        if before is None or not after:
            return Scores()
        entries = {variation: self._entry(files[variation], facts) for variation in after}
        try:
            notes = [f"{source}: {w}" for w in shape_warnings(self.keep, before.shape[:2], "mask")]
            plan = self._plan(given.key, before, facts, next(filter(None, entries.values()), {}))
        except CausalError as error:
            self.unreadable.append(f"{source}: {error}")
            return Scores()
        self.files |= {(number, variation): self._name(files[variation]) for variation in after}
        certain = cache(partial(_certain, plan))
        edits = [self._edit(plan, certain, number, *each) for each in entries.items()]
        floor = None if self.model is None else [_through_vae(before, self.model)] * len(after)
        shard = Shard.of(edits, [before], self.keep)
        if self.model is not None and self.judge is not None and not shard.masks:
            stays = model_says_to_stay(self.model, plan, edits, shard.sources)
            shard = replace(shard, stays=stays)
        values = tuple(factor.values for factor in plan.world.graph.factors.values())
        kind = values, tuple(plan.change)
        scorer = self._scorers.setdefault(kind, Scorer(plan, self.judge))  # It keeps its bounds.
        scores = scorer.measure(shard, list(after.values()), floor)
        if not any(entries.values()) and _is_reordered(scores.verdicts):
            self.notes[OTHER_ORDER] = None
            edits = [_as_planned(plan, certain(), number, each) for each in after]
            scores = scorer.measure(replace(shard, edits=edits), list(after.values()), floor)
        return replace(scores, source=(), edited=(), notes=[*plan.warnings, *notes, *scores.notes])

    def _load(self, file: Path) -> Tensor | None:
        try:
            return rgb(load_picture(file))[0]
        except CausalError as error:
            self.unreadable.append(str(error))
            return None

    def _name(self, file: Path) -> str:
        return file.relative_to(self.folder).as_posix()

    def _entry(self, file: Path, facts: Facts) -> dict[str, Any]:
        """The manifest's, if `causal-edit edit` made this edit for this very question."""
        entry = self.manifest.line_of(self._name(file)) if self.manifest else {}
        request, graph = self.request, self.request.world.graph
        with suppress(CausalError, KeyError, TypeError):
            stated, change = {**request.typed_facts, **facts}, entry["change"]
            if request.change:
                hold = request.hold or entry.get("hold") or ""
                asked = replace(request, seed=entry["seed"], hold=hold)
                change = change_of(asked, entry["picture"], entry["facts"])
            is_asked = stated.items() <= entry["facts"].items() and change == entry["change"]
            if is_asked and read_facts(entry["drawn"], graph, "") == entry["drawn"]:
                return entry
        if entry:
            self.notes[OTHER_QUESTION] = None
        return {}

    def _plan(self, key: int, source: Tensor, facts: Facts, entry: Mapping[str, Any]) -> Plan:
        if entry:
            asked = replace(self.request, change=entry["change"], hold="")
            return plan_pictures(asked, {0: entry["facts"]})
        # A judge's facts would change the draws of a plan that was made without them.
        reader = None if self.followed_draws else self.judge
        given = Source(source.numpy(), facts=facts, key=key)
        return plan_sources(self.request, [given], reader)[0]

    def _edit(
        self,
        plan: Plan,
        certain: Callable[[], Facts],
        number: int,
        variation: int,
        entry: Mapping[str, Any],
    ) -> PlannedEdit:
        first = plan.rows[0]
        if entry:
            drawn = {name: value for name, value in entry["drawn"].items() if name in plan.follows}
        elif self.followed_draws:
            drawn = dict(plan.rows[variation].drawn)
        else:
            self.has_unknown_draws |= certain() != first.drawn
            return _as_planned(plan, certain(), number, variation)
        return planner_for(plan.request, plan.change).edit(first.facts, drawn, number, variation)


def _as_planned(plan: Plan, known: Facts, number: int, variation: int) -> PlannedEdit:
    """Only the `known` consequences count toward its verdict."""
    edit = planner_for(plan.request, plan.change).edit(plan.rows[0].facts, known, number, variation)
    return replace(edit, free=tuple(name for name in plan.follows if name not in known))


def _is_reordered(verdicts: Sequence[Verdict]) -> bool:
    """Whether one source's edits show all that was drawn for them, but under other numbers."""
    drawn = [sorted(each.row.drawn.items()) for each in verdicts]
    seen = [
        sorted(
            (check.factor, check.seen) for check in each.checks if check.factor in each.row.drawn
        )
        for each in verdicts
    ]
    return drawn != seen and sorted(drawn) == sorted(seen)


def _certain(plan: Plan) -> Facts:
    """The consequences that every edit must show, whatever was drawn for it."""
    row = plan.rows[0]
    asked = partial(bound, plan.world, given=row.facts, do=row.change)
    with suppress(ImpossibleFacts):
        return {k: v for k, v in row.drawn.items() if asked(query={k: v}).lower >= CERTAIN}
    return {}


def _through_vae(picture: Tensor, model: Model) -> Tensor:
    small = fit(picture[None], model.side**2, model.multiple).pictures
    return resize_pictures(model.vae.decode(model.vae.encode(small)), picture.shape[:2])[0]
