"""Are verdicts right on real edits? Each source as its own edit, and each pair reversed, must fail.

python -m benchmarks.verdicts FOLDER [--judge photo] [--misses]
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from torch import Tensor

from causal import SCENES, World, make_plan, read_graph
from causal.cli.judges import named_judge
from causal.graph.names import quote
from causal.judging.asked import ChangeWords
from causal.judging.checker import Checker
from causal.judging.judge import Judge
from causal.judging.stray import find_stray
from causal.judging.verdict import Verdict
from causal.pictures.inputs import as_sources
from causal.pipeline.facts import plan_sources
from causal.pipeline.retry import Attempt, next_strength_step
from causal.planning.plan import Plan
from causal.planning.request import Request
from causal.text.report import Report, paragraph, table

from .pairs import LabelledPair, read_pairs

LIBRARY = {"night": "day to night", "rain": "rain"}


class Trial(NamedTuple):
    pair: LabelledPair
    edit: Verdict
    unedited: Verdict
    reverse: Verdict
    seconds: float
    rest_without_weights: bool
    by_the_library: Verdict | None


def plan_of(pair: LabelledPair) -> Plan:
    graph = f"change: old {quote(pair.old_words)}, new {quote(pair.new_words)}"
    return make_plan(World(read_graph(graph)), "change = old", "change = new")


def library_plan(pair: LabelledPair, source: Tensor, judge: Judge) -> Plan | None:
    """For a change to or from night or rain, with the facts that the judge reads."""
    for word, name in LIBRARY.items():
        if pair.kind == "global" and (word in pair.old_words) != (word in pair.new_words):
            scene = SCENES[name]
            if word in pair.old_words:
                scene = replace(scene, facts=scene.change, change=scene.facts)
            request = Request(World(read_graph(scene.graph)), scene.facts, scene.change)
            return plan_sources(request, as_sources(source[None]), judge)[0]
    return None


def run(pair: LabelledPair, judge: Judge) -> Trial:
    def verdict(plan: Plan, source: Tensor, edit: Tensor) -> Verdict:
        return Checker(plan, judge, {0: source})(plan.rows, [edit])[0]

    (before, after), plan = pair.pictures(), plan_of(pair)
    unedited, start = verdict(plan, before, before), time.process_time()
    edit, seconds = verdict(plan, before, after), time.process_time() - start
    plain = find_stray(before, after, asked=ChangeWords.of(plan.world.graph, plan.rows[0]))
    fuller = library_plan(pair, before, judge) if pair.is_good else None
    by_the_library = verdict(fuller, before, after) if fuller else None
    return Trial(
        pair, edit, unedited, verdict(plan, after, before), seconds, plain.passed, by_the_library
    )


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}" if hits else ""


def _row(name: str, trials: Sequence[Trial]) -> tuple[str, ...]:
    good, bad = ([t for t in trials if t.pair.is_good is side] for side in (True, False))
    return (
        name,
        _share([t.edit.outcome() == "pass" for t in good]),
        _share([t.edit.fails for t in good]),
        _share([t.edit.outcome() == "pass" for t in bad]),
        _share([t.unedited.fails for t in trials]),
        _share([t.reverse.fails for t in trials]),
    )


def _notes(trials: Sequence[Trial]) -> Iterator[str]:
    if full := [t.by_the_library for t in trials if t.by_the_library]:
        retried = _share([next_strength_step([Attempt(verdict=each)]) is not None for each in full])
        passed = _share([each.outcome() == "pass" for each in full])
        yield (
            f"With the library's scenes, {passed} good night and rain pairs pass, and "
            f"{retried} would be retried."
        )
    kept, spoilt = (
        _share([t.rest_without_weights is side for t in trials if t.pair.rest_kept is side])
        for side in (True, False)
    )
    yield f"With no weights, the rest passes in {kept} that kept it, and fails in {spoilt} others."
    yield f"A verdict takes a median of {median(t.seconds for t in trials):.1f} CPU seconds."


def report(trials: Sequence[Trial], lists_misses: bool = False) -> Report:
    held_out = [t for t in trials if t.pair.is_held_out]
    groups = {
        "Held-out scenes": held_out,
        "Other scenes": [t for t in trials if not t.pair.is_held_out],
    }
    kinds = sorted({t.pair.kind for t in trials})
    groups |= {f"All, {kind}": [t for t in trials if t.pair.kind == kind] for kind in kinds}
    header = "Pairs", "Good pass", "Good fail", "Bad pass", "Unedited fail", "Reversed fail"
    misses = [
        (t.pair.after, "good" if t.pair.is_good else "bad", each.outcome(), each.summary)
        for t in trials
        for each in filter(None, (t.edit, t.by_the_library))
        if each.outcome() != ("pass" if t.pair.is_good else "fail")
    ]
    return Report(
        table(header, [_row(*group) for group in groups.items()]),
        *map(paragraph, _notes(trials)),
        *([table(("Edit", "Is", "Verdict", "Why"), misses)] if lists_misses else []),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="with pairs.jsonl; borderline pairs are left out")
    parser.add_argument("--judge", default="photo")
    parser.add_argument("--misses", action="store_true", help="list the wrong verdicts")
    arguments = parser.parse_args()
    pairs = [pair for pair in read_pairs(arguments.folder) if not pair.borderline]
    judge = named_judge(arguments.judge, None)
    assert judge is not None
    print(report([run(pair, judge) for pair in pairs], arguments.misses).markdown())


if __name__ == "__main__":
    main()
