"""Scores a folder of edits that any program made, holding few pictures at a time."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Facts, read_facts
from ..inference import ImpossibleFacts, bound
from ..judging.judge import Judge
from ..judging.verdict import Verdict
from ..metrics.measuring import Scorer, Shard
from ..metrics.scores import Scores
from ..models.model import BATCH_PIXELS, Model
from ..pictures.colour import to_rgb
from ..pictures.files import load_picture
from ..pictures.fitting import fit
from ..pictures.masks import shape_warnings
from ..pictures.source import Source
from ..pictures.tensors import resize_pictures
from ..pipeline.facts import plan_sources
from ..pipeline.scoring import keep_regions_by_model
from ..planning.plan import Plan
from ..planning.planner import plan_edit, plan_pictures, resolve_change
from ..planning.request import Request
from .manifest import Entry, Manifest
from .sources import SourceFile

_CERTAIN_CHANCE = 1 - 1e-9
_UNKNOWN_DRAWS = (
    "What was drawn for some edits is not known, so their consequences count toward the rate "
    "but not toward their verdicts. If they followed a plan, give its --seed."
)
_OTHER_ORDER = (
    "Some edits show the consequences that were drawn, but their numbering is not the plan's. They "
    "may have been saved in another order, or planned by an earlier version. So their "
    "consequences count toward the rate, but not toward their verdicts."
)
_OTHER_QUESTION = (
    "The manifest is not used for some edits, which were made with other facts or another change. "
    "Leave out --given and --do to score each as it was planned."
)


@dataclass(frozen=True, eq=False)
class _Case:
    """One source with its edits, loaded and planned."""

    number: int
    plan: Plan
    shard: Shard
    edited: list[Tensor]
    entries: Mapping[int, Entry]  # By variation.
    warnings: list[str]

    @property
    def kind(self) -> Hashable:
        """Plans of one kind can share their bounds, and a batch."""
        return tuple(f.values for f in self.plan.world.graph.factors.values()), *self.plan.change


@dataclass
class ScoreRun:
    """Scores the edits in one folder, and collects notes on those that it had to doubt or skip."""

    request: Request
    judge: Judge | None
    followed_draws: bool  # Whether the edits were made from this request's draws.
    folder: Path
    manifest: Manifest | None
    model: Model | None  # Gives the VAE's own error, and where each edit should leave its source.
    keep: Tensor | None
    files: dict[tuple[int, int], str] = field(default_factory=dict)  # By picture and variation.
    unreadable: list[str] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    _scorers: dict[Hashable, Scorer] = field(default_factory=dict)

    def score(self, sources: Iterable[tuple[SourceFile, Mapping[int, Path]]]) -> Iterator[Scores]:
        """Score each source's edits, which are given by variation. The results hold no pixels."""
        cases, pixels = list[_Case](), 0
        for number, (source, files) in enumerate(sources):
            if case := self._case(number, source, files):
                cases.append(case)
                pixels += case.shard.sources[number][..., 0].numel()
            if pixels >= BATCH_PIXELS:
                yield from self._score_batch(cases)
                cases, pixels = [], 0
        yield from self._score_batch(cases)

    def _case(self, number: int, source: SourceFile, files: Mapping[int, Path]) -> _Case | None:
        before = self._load(source.path) if files else None
        after = {k: p for k, file in files.items() if (p := self._load(file)) is not None}
        if before is None or not after:
            return None
        names = {k: files[k].relative_to(self.folder).as_posix() for k in after}
        entries = {k: self._entry(name, source.stated) for k, name in names.items()}
        try:
            warnings = shape_warnings(self.keep, before.shape[:2], "mask")
            plan = self._plan(source, before, next(filter(None, entries.values()), {}))
        except CausalError as error:
            self.unreadable.append(f"{source.path}: {error}")
            return None
        self.files |= {(number, variation): name for variation, name in names.items()}
        edits = list(self._planned_edits(plan, number, entries, self.followed_draws))
        warnings = [*plan.warnings, *(f"{source.path}: {text}" for text in warnings)]
        shard = Shard.of(edits, [before], self.keep)
        return _Case(number, plan, shard, list(after.values()), entries, warnings)

    def _score_batch(self, cases: Sequence[_Case]) -> Iterator[Scores]:
        stays: dict[tuple[int, int], Tensor] = {}
        unmasked = [case for case in cases if not case.shard.masks]
        if self.model is not None and self.judge is not None:
            for kind, plan in {case.kind: case.plan for case in unmasked}.items():
                shards = [case.shard for case in unmasked if case.kind == kind]
                edits = [edit for shard in shards for edit in shard.edits]
                sources = {n: picture for shard in shards for n, picture in shard.sources.items()}
                stays |= keep_regions_by_model(self.model, plan, edits, sources)
        for case in cases:
            yield self._score_case(case, replace(case.shard, stays=stays))

    def _score_case(self, case: _Case, shard: Shard) -> Scores:
        before, edited = shard.sources[case.number], case.edited
        floor = None if self.model is None else [_vae_round_trip(before, self.model)] * len(edited)
        scorer = self._scorers.setdefault(case.kind, Scorer(case.plan, self.judge))
        scores = scorer.measure(shard, edited, floor)
        if not any(case.entries.values()) and _is_reordered(scores.verdicts):
            self.notes[_OTHER_ORDER] = None
            edits = list(self._planned_edits(case.plan, case.number, case.entries, use_draws=False))
            scores = scorer.measure(replace(shard, edits=edits), edited, floor)
        return replace(scores, source=(), edited=(), notes=[*case.warnings, *scores.notes])

    def _load(self, file: Path) -> Tensor | None:
        try:
            return to_rgb(load_picture(file))[0]
        except CausalError as error:
            self.unreadable.append(str(error))
            return None

    def _entry(self, file: str, facts: Facts) -> Entry:
        """Return the manifest's entry if the edit was made for these facts and change, or {}."""
        entry, request = self.manifest.entry(file) if self.manifest else {}, self.request
        with suppress(CausalError, KeyError, TypeError):
            stated, change = {**request.typed_facts, **facts}, entry["change"]
            if request.change:
                hold = request.hold or entry.get("hold") or ""
                asked = replace(request, seed=entry["seed"], hold=hold)
                change = resolve_change(asked, entry["picture"], entry["facts"])
            is_asked = stated.items() <= entry["facts"].items() and change == entry["change"]
            if is_asked and read_facts(entry["drawn"], request.world.graph, "") == entry["drawn"]:
                return entry
        if entry:
            self.notes[_OTHER_QUESTION] = None
        return {}

    def _plan(self, source: SourceFile, picture: Tensor, entry: Entry) -> Plan:
        if entry:
            request = replace(self.request, change=entry["change"], hold="")
            return plan_pictures(request, {0: entry["facts"]})
        # A judge's facts would change the draws of a plan that was made without them.
        judge = None if self.followed_draws else self.judge
        loaded = Source(picture.numpy(), facts=source.stated, key=source.key)
        return plan_sources(self.request, [loaded], judge)[0]

    def _planned_edits(
        self, plan: Plan, number: int, entries: Mapping[int, Entry], use_draws: bool
    ) -> Iterator[PlannedEdit]:
        """If an edit's draws are unknown, its verdict counts only the certain consequences."""
        first, planned = plan.rows[0], partial(plan_edit, plan.request, plan.change)
        certain = cache(partial(_certain_consequences, plan))
        for variation, entry in entries.items():
            if entry or use_draws:
                drawn = entry["drawn"] if entry else plan.rows[variation].drawn
                drawn = {name: value for name, value in drawn.items() if name in plan.follows}
                yield planned(first.facts, drawn, number, variation)
                continue
            if self.judge is not None and not self.followed_draws and certain() != first.drawn:
                self.notes[_UNKNOWN_DRAWS] = None
            edit = planned(first.facts, certain(), number, variation)
            yield replace(edit, free=tuple(name for name in plan.follows if name not in certain()))


def _certain_consequences(plan: Plan) -> Facts:
    row = plan.rows[0]
    chance = partial(bound, plan.world, given=row.facts, do=row.change)
    with suppress(ImpossibleFacts):
        return {k: v for k, v in row.drawn.items() if chance(query={k: v}).lower >= _CERTAIN_CHANCE}
    return {}


def _is_reordered(verdicts: Sequence[Verdict]) -> bool:
    """Whether one source's edits show all that was drawn for them, but under other numbers."""
    drawn = [sorted(each.row.drawn.items()) for each in verdicts]
    seen = [
        sorted((c.factor, c.seen) for c in v.checks if c.factor in v.row.drawn) for v in verdicts
    ]
    return drawn != seen and sorted(drawn) == sorted(seen)


def _vae_round_trip(picture: Tensor, model: Model) -> Tensor:
    small = fit(picture[None], model.side**2, model.multiple).pictures
    return resize_pictures(model.vae.decode(model.vae.encode(small)), picture.shape[:2])[0]
