"""Scoring a folder of edits that any program made, one source at a time."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Facts
from ..inference import ImpossibleFacts, bound
from ..models.model import Model
from ..pictures.files import load_picture
from ..pictures.fitting import fit
from ..pictures.masks import shape_warnings
from ..pictures.tensors import rgb
from ..pipeline.edit import model_says_to_stay
from ..planning.making import planner_of
from ..planning.plan import Plan
from ..soundness.judging.judge import Judge
from ..soundness.metrics.measuring import Scorer, Shard
from ..soundness.metrics.scores import Scores
from .manifest import Manifest

CERTAIN = 1 - 1e-9


@dataclass
class ScoreRun:
    plan: Plan
    """For one picture. All the sources have its facts."""
    judge: Judge | None
    followed_draws: bool
    """Whether the edits were made from this plan's draws, with their sources in the same order."""
    manifest: Manifest | None = None
    model: Model | None = None
    """The one whose VAE gives the floor, and that says where each edit should change its source."""
    keep: Tensor | None = None
    files: dict[tuple[int, int], str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._scorer, self._planner = Scorer(self.plan, self.judge), planner_of(self.plan)

    def score(self, number: int, source: Path, files: Mapping[int, Path]) -> Scores:
        """The scores of one source's edits, without the pictures. Bad files are noted."""
        before = self._load(source) if files else None
        after = {k: p for k, file in files.items() if (p := self._load(file)) is not None}
        if before is None or not after:
            return Scores()
        try:
            notes = [f"{source}: {w}" for w in shape_warnings(self.keep, before.shape[:2], "mask")]
        except CausalError as error:
            self.unreadable.append(f"{source}: {error}")
            return Scores()
        self.files |= {(number, variation): files[variation].name for variation in after}
        planned = self._planner.picture(self.plan.rows[0].facts, number).edits
        edits = [self._edit(planned, variation, files[variation]) for variation in after]
        floor = None if self.model is None else [_through_vae(before, self.model)] * len(after)
        shard = Shard.of(edits, [before], self.keep)
        if self.model is not None and self.judge is not None and not shard.masks:
            stays = model_says_to_stay(self.model, self.plan, edits, shard.sources)
            shard = replace(shard, stays=stays)
        scores = self._scorer.measure(shard, list(after.values()), floor)
        return replace(scores, source=(), edited=(), notes=[*notes, *scores.notes])

    def _load(self, file: Path) -> Tensor | None:
        try:
            return rgb(load_picture(file))[0]
        except CausalError as error:
            self.unreadable.append(str(error))
            return None

    def _edit(self, planned: Sequence[PlannedEdit], variation: int, file: Path) -> PlannedEdit:
        drawn = self._recorded(file)
        if drawn is None:
            drawn = planned[variation].drawn if self.followed_draws else self._certain
        return self._planner.edit(planned[0].facts, drawn, planned[0].picture, variation)

    def _recorded(self, file: Path) -> Facts | None:
        """What was drawn for a file that `causal-edit edit` wrote for this very question."""
        asked = {"facts": dict(self.plan.rows[0].facts), "change": dict(self.plan.change)}
        entry = {} if self.manifest is None else self.manifest.entry_of(file.name)
        if not asked.items() <= entry.items():
            return None
        drawn, factors = entry.get("drawn"), self.plan.world.graph.factors
        fits = isinstance(drawn, dict) and all(
            name in self.plan.follows
            and isinstance(value, str)
            and factors[name].find(value) == value
            for name, value in drawn.items()
        )
        return drawn if fits else None

    @cached_property
    def _certain(self) -> Facts:
        """The consequences that every edit must show, whatever was drawn for it."""
        plan, certain = self.plan, {}
        with suppress(ImpossibleFacts):
            for name, value in plan.rows[0].drawn.items():
                asked = bound(
                    plan.world, given=plan.rows[0].facts, do=plan.change, query={name: value}
                )
                if asked.lower >= CERTAIN:
                    certain[name] = value
        return certain


def _through_vae(picture: Tensor, model: Model) -> Tensor:
    fitted = fit(picture[None], model.side**2, model.multiple)
    return fitted.restore(model.vae.decode(model.vae.encode(fitted.pictures)))[0]
