"""A plan's prompts, encoded for a model."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch

from ..editing.diffusion import Conditioning, Steering
from ..editing.diffusion.conditioning import common_length, stack
from ..editing.diffusion.steering import RowSteering
from ..editing.planned_edit import PlannedEdit
from ..graph import Graph
from ..planning.plan import Plan
from ..planning.prompts import led_by, words_for
from ..soundness.judging.asked import is_wide
from ..text.phrasing import listed
from .miniature.networks import words

MOST_REGIONS = 6
"""Each costs passes and prompts, so further changed factors share the last one."""


@dataclass(frozen=True, eq=False)
class EncodedPlan:
    """Each has an entry for every row of the plan."""

    source: Conditioning
    target: Conditioning
    steering: Steering


def encode_plan(plan: Plan, encode_text: Callable[[str], Conditioning]) -> EncodedPlan:
    """Each distinct text is encoded once. Source and target are filled to one token count."""
    encode = cache(encode_text)
    # Most rows repeat another's values, and so all of its prompts.
    keys = [(tuple(row.facts.items()), tuple(row.expected.items())) for row in plan.rows]
    distinct = dict(zip(keys, plan.rows, strict=True))
    made = {key: _steering(plan, row, encode) for key, row in distinct.items()}
    rows = tuple(made[key] for key in keys)
    sources, targets = [row.source for row in rows], [row.target for row in rows]
    tokens = common_length(*sources, *targets)
    blank = encode("") if any(row.absent or row.reverse_absent for row in plan.rows) else None
    return EncodedPlan(stack(sources, tokens), stack(targets, tokens), Steering(rows, blank))


def _steering(plan: Plan, row: PlannedEdit, encode: Callable[[str], Conditioning]) -> RowSteering:
    """CLIP's pooled vector reads one window. If any of the row's prompts needs more, they all
    start with the factors' words, and are filled to the same number of windows."""
    as_written = _prompts(plan, row, encode, lambda text, _: encode(text))
    if all(prompt.windows == 1 for prompt in as_written.partial_prompts()):
        return as_written
    led = _prompts(plan, row, encode, lambda text, words: encode(led_by(words, text)))
    windows = max(prompt.windows for prompt in led.partial_prompts())
    filled = cache(lambda text: _filled(encode(text), windows, encode("")))
    return _prompts(plan, row, encode, lambda text, words: filled(led_by(words, text)))


def _filled(prompt: Conditioning, windows: int, blank: Conditioning) -> Conditioning:
    """With empty windows at its end, unless its tokens come from another encoder, as Flux's do."""
    if prompt.tokens != prompt.windows * blank.tokens:
        return prompt
    parts = [prompt.context, *[blank.context] * (windows - prompt.windows)]
    return replace(prompt, context=torch.cat(parts, 1), windows=windows)


def _prompts(
    plan: Plan,
    row: PlannedEdit,
    encode: Callable[[str], Conditioning],
    encode_prompt: Callable[[str, Sequence[str]], Conditioning],
) -> RowSteering:
    """`encode_prompt` is given a prompt and its factors' words, those that change first."""
    absences, graph = plan.absences(row), plan.world.graph
    # What the facts leave unstated may be in the picture, so it is looked for like a removal.
    unstated = {name: said for name, said in absences.items() if name not in row.facts}
    changed = (*plan.changed(row), *unstated)
    withheld = [said for name, said in absences.items() if name not in changed]
    groups = _groups(changed, {name for name in changed if _is_plainly_wide(graph, row, name)})
    names = dict.fromkeys([*changed, *row.expected])

    def prompt(new: Collection[str], also: Sequence[str] = (), text: str = "") -> Conditioning:
        words = [words_for(graph, row.expected if n in new else row.facts, n) for n in names]
        text = ", ".join([text or plan.partial_prompt(row, new), *also])
        return encode_prompt(text, [*also, *words])

    def comes_or_goes(name: str) -> bool:
        return not all(words_for(graph, values, name) for values in (row.facts, row.expected))

    return RowSteering(
        prompt((), text=row.source_prompt),
        prompt(changed, text=row.target_prompt),
        tuple(map(prompt, groups)),
        tuple(prompt(set(changed) - set(group)) for group in groups),
        encode(row.absent) if row.absent else None,
        encode(row.reverse_absent) if row.reverse_absent else None,
        prompt((), withheld) if withheld else None,
        tuple(prompt(group, [unstated[n] for n in group if n in unstated]) for group in groups),
        tuple(groups),
        tuple(at for at, group in enumerate(groups) if all(map(comes_or_goes, group))),
    )


def _groups(changed: Sequence[str], wide: Collection[str]) -> list[tuple[str, ...]]:
    """The factors that share a map. Light and weather need no region, so one serves them all."""
    local = [name for name in changed if name not in wide]
    alone, rest = local[: MOST_REGIONS - 1], tuple(local[MOST_REGIONS - 1 :])
    together = tuple(name for name in changed if name in wide)
    return [group for group in (together, *((name,) for name in alone), rest) if group] or [()]


def _is_plainly_wide(graph: Graph, row: PlannedEdit, name: str) -> bool:
    sides = (words_for(graph, values, name) for values in (row.facts, row.expected))
    return any(map(is_wide, [*sides, *graph.factors[name].wording.values()]))


def unreadable_changes(plan: Plan, knows: Callable[[str], bool]) -> dict[str, str]:
    """For each factor whose change a model with a small vocabulary would miss, a sentence."""

    def sentences() -> Iterator[tuple[str, str]]:
        graph = plan.world.graph
        for row in plan.rows:
            for name in plan.changed(row):
                old, new = (words_for(graph, side, name) for side in (row.facts, row.expected))
                telling = telling_words(old, new)
                if scale := graph.factors[name].scale:
                    number = scale.said(row.expected[name])
                    telling = [new if new in row.target_prompt else number]
                    telling = [] if knows(number) else telling
                if telling and not any(map(knows, telling)):
                    quoted = listed(f'"{word}"' for word in telling)
                    yield name, f"This model cannot change {name}: it cannot read {quoted}."

    return dict(sentences())


def telling_words(old: str, new: str) -> list[str]:
    """Those that a model must read to tell the new text from the old."""
    before, after = words(old), words(new)
    return [w for w in after if w not in before] or [w for w in before if w not in after]
