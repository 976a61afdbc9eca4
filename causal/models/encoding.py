"""A plan's prompts, encoded for a model.

Which of an edit's changes are light, which alter something, and which are things.
"""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch

from ..editing.diffusion import Conditioning, Steering
from ..editing.diffusion.conditioning import (
    THING_KINDS,
    Change,
    Kind,
    PromptPair,
    RowSteering,
    Stage,
    common_length,
    stack,
)
from ..editing.planned_edit import PlannedEdit
from ..graph import Facts
from ..judging.asked import is_ambience, is_wide
from ..pictures.places import Place
from ..planning.plan import Plan
from ..planning.prompts import led_by, words_for
from ..planning.relations import is_carried, relation_of, thing_named
from ..planning.saying.grammar import DETERMINER
from ..text.phrasing import listed
from .miniature.networks import words

_COUNTED = re.compile(r"(?:an?|one|two|three|four|five|some|several|another|\d+) ", re.IGNORECASE)
_DEFINITE = re.compile(rf"{DETERMINER} ", re.IGNORECASE)
_PLURAL = re.compile(r"(?:[^su]s|people|men|children)$", re.IGNORECASE)


def change_kinds(plan: Plan, row: PlannedEdit, placed: Collection[str] = ()) -> dict[str, Kind]:
    """For each factor that the row changes. `placed` are the factors that have a place.

    What must be absent, and may be there for all that the facts say, counts as a change.
    """
    graph, changed = plan.world.graph, plan.changed(row)
    unsaid = [name for name in plan.absences(row) if name not in row.facts]
    names, kinds = graph.ordered({*changed, *unsaid}), dict[str, Kind]()
    if row.free:
        return dict.fromkeys(names, Kind.FREE)
    for name in names:
        causes = {kinds.get(cause) for cause in graph.with_ancestors([name]) - {name}}
        if is_thing(plan, name, placed) and (name in changed or name in placed):
            is_coming = words_for(graph, row.expected, name)
            kinds[name] = Kind.ADD if is_coming else Kind.REMOVE
        elif name in placed:
            kinds[name] = Kind.ALTER
        elif is_light(plan, name) or (Kind.LIGHT in causes and _is_brought(plan, name)):
            kinds[name] = Kind.LIGHT
        elif name in changed or not kinds:
            kinds[name] = Kind.ALTER
    return kinds


def is_thing(plan: Plan, name: str, placed: Collection[str] = ()) -> bool:
    """Whether it is either there or not, and its words name something that can be drawn."""
    wordings = _wordings(plan, name)
    if all(wordings) or not any(wordings) or (is_light(plan, name) and name not in placed):
        return False
    words = next(filter(None, wordings))
    if _DEFINITE.match(words) and "no" not in plan.world.graph.factors[name].values:
        return False  # Such as "the hats red", which is done to what is there.
    if _COUNTED.match(words) and is_wide(words) and not is_ambience(words):
        return True  # Such as "a glow", which belongs to a thing or has a place.
    if relation := relation_of(words):
        return relation.is_drawn
    is_several = name in plan.change and is_plural(words)
    return bool(_COUNTED.match(words) or is_carried(words) or is_several)


def is_plural(words: str) -> bool:
    return bool(_PLURAL.search(thing_named(words)))


def is_light(plan: Plan, name: str) -> bool:
    """Whether it is light, weather or a season, and not the glow of one thing."""
    if not any(map(is_wide, _wordings(plan, name))):
        return False
    return not any(is_thing(plan, cause) for cause in owners(plan, name))


def owners(plan: Plan, name: str) -> list[str]:
    """The causes of a factor that are more than a condition, such as that there are people."""
    graph = plan.world.graph
    return [c for c in graph.factors[name].causes if c not in graph.conditional or c in plan.change]


def side_of_subject(plan: Plan, name: str) -> int:
    """-1 if the library puts it wholly above its subject's middle, 1 if below, and otherwise 0."""
    relation = relation_of(next(filter(None, _wordings(plan, name)), ""))
    if not (relation and relation.shares and relation.anchor in ("", "person")):
        return 0
    _, top, _, bottom = relation.shares
    return (top > 0.5) - (bottom < 0.5)


def _is_brought(plan: Plan, name: str) -> bool:
    """Whether it comes with its cause, as puddles do, and is not asked for in its own right."""
    return name not in plan.change and not all(_wordings(plan, name))


def _wordings(plan: Plan, name: str) -> list[str]:
    factor = plan.world.graph.factors[name]
    return [name] if factor.scale else [factor.words(value) for value in factor.values]


STAGES = (Kind.FREE,), (Kind.LIGHT,), (Kind.ALTER,), THING_KINDS
"""The kinds of change that are made together, in their order."""
MOST_MAPS = 4
"""Of each stage. Each costs passes and prompts, so further changes with no place share the last."""

Prompter = Callable[[Facts, Sequence[str]], Conditioning]
"""Encodes the scene with these values, and with further words."""


@dataclass(frozen=True, eq=False)
class EncodedPlan:
    """Each has an entry for every row of the plan."""

    source: Conditioning
    target: Conditioning
    steering: Steering


def encode_plan(
    plan: Plan,
    encode_text: Callable[[str], Conditioning],
    places: Sequence[Mapping[str, Place]] = (),
) -> EncodedPlan:
    """`places` has each picture's, or none at all.

    Each distinct text is encoded once. Source and target are filled to one token count.
    """
    encode, made, rows = cache(encode_text), dict[Hashable, RowSteering](), []
    for at, row in enumerate(plan.rows):
        own = places[at // plan.variations] if places else {}
        # Most rows repeat another's values, and so all of its prompts.
        key = (*row.facts.items(),), (*row.expected.items(),), row.free, (*own.items(),)
        if key not in made:
            made[key] = _steering(plan, row, own, encode)
        rows.append(made[key])
    sources, targets = [row.source for row in rows], [row.target for row in rows]
    tokens, steering = common_length(*sources, *targets), Steering(tuple(rows), encode(""))
    return EncodedPlan(stack(sources, tokens), stack(targets, tokens), steering)


def _steering(
    plan: Plan, row: PlannedEdit, places: Mapping[str, Place], encode: Callable[[str], Conditioning]
) -> RowSteering:
    """CLIP's pooled vector reads one window. If any of the row's prompts needs more, they all
    start with the factors' words, and are filled to the same number of windows."""
    graph = plan.world.graph
    changed, kinds = plan.changed(row), change_kinds(plan, row, places)
    names = dict.fromkeys([*changed, *row.expected])
    stays = {name: place for name, place in places.items() if name not in {*changed, *row.free}}
    is_there = {name: name not in row.facts or words_for(graph, row.facts, name) for name in stays}

    def steering(encode_prompt: Callable[[str, Sequence[str]], Conditioning]) -> RowSteering:
        def prompt(values: Facts, also: Sequence[str]) -> Conditioning:
            text = ", ".join(filter(None, [plan.prompt(values), *also]))
            return encode_prompt(text, [*also, *(words_for(graph, values, n) for n in names)])

        return RowSteering(
            prompt(row.values_with(()), ()),
            prompt(row.expected, ()),
            tuple(_stages(plan, row, kinds, places, prompt)),
            encode(row.absent) if row.absent else None,
            encode(row.reverse_absent) if row.reverse_absent else None,
            tuple(place for name, place in stays.items() if is_there[name]),
            tuple(place for name, place in stays.items() if not is_there[name]),
            _subject(plan, row, kinds, places, prompt),
        )

    as_written = steering(lambda text, _: encode(text))
    if all(prompt.windows == 1 for prompt in as_written.prompts()):
        return as_written
    led = steering(lambda text, words: encode(led_by(words, text)))
    windows = max(prompt.windows for prompt in led.prompts())
    filled = cache(lambda text: _filled(encode(text), windows, encode("")))
    return steering(lambda text, words: filled(led_by(words, text)))


def _filled(prompt: Conditioning, windows: int, blank: Conditioning) -> Conditioning:
    """With empty windows at its end, unless its tokens come from another encoder, as Flux's do."""
    if prompt.tokens != prompt.windows * blank.tokens:
        return prompt
    parts = [prompt.context, *[blank.context] * (windows - prompt.windows)]
    return replace(prompt, context=torch.cat(parts, 1), windows=windows)


def _stages(
    plan: Plan,
    row: PlannedEdit,
    kinds: Mapping[str, Kind],
    places: Mapping[str, Place],
    prompt: Prompter,
) -> Iterator[Stage]:
    graph, done = plan.world.graph, set[str]()
    unsaid = {n: said for n, said in plan.absences(row).items() if n not in row.facts}

    def change(names: Sequence[str]) -> Change:
        # A shadow implies its owner, so a factor is mapped with the words of its effects left out.
        effects = graph.descendants(names) - {*names}
        old, new = (
            {n: v for n, v in row.values_with(own).items() if n not in effects or n not in kinds}
            for own in ((), names)
        )
        contrast = prompt(old, [unsaid[n] for n in names if n in unsaid]), prompt(new, ())
        side = side_of_subject(plan, names[0]) if len(names) == 1 else 0
        return Change(tuple(names), kinds[names[0]], contrast, places.get(names[0]), side)

    for wanted in STAGES:
        if not (names := [name for name, kind in kinds.items() if kind in wanted]):
            continue
        before, done = row.values_with(done), done | {*names}
        going = [name for name in names if not words_for(graph, row.expected, name)]
        is_drowned = Kind.ALTER in wanted and 0 < len(going) < len(names)
        yield Stage(
            tuple(map(change, _groups({name: kinds[name] for name in names}, places))),
            prompt(before, ()),
            prompt(row.values_with(done), ()),
            prompt(before, _unwanted(plan, row, names, wanted[0], places)),
            prompt(row.values_with(done - {*going}), ()) if is_drowned else None,
        )


def _groups(kinds: Mapping[str, Kind], placed: Collection[str]) -> Iterator[list[str]]:
    """The factors that count as one change. All the light is one, since it needs no place."""
    yield from ([name] for name in kinds if name in placed)
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name in kinds if kinds[name] is kind and name not in placed]
        alone = 0 if kind in (Kind.FREE, Kind.LIGHT) else MOST_MAPS - 1
        yield from filter(None, [*([name] for name in names[:alone]), names[alone:]])


def _subject(
    plan: Plan,
    row: PlannedEdit,
    kinds: Mapping[str, Kind],
    places: Mapping[str, Place],
    prompt: Prompter,
) -> PromptPair | None:
    """With and without the causes of the changing things that stay, such as an umbrella's lady."""
    graph = plan.world.graph
    things = [name for name, kind in kinds.items() if kind in THING_KINDS]
    causes = {cause for name in things for cause in owners(plan, name)} - {*kinds, *places}
    names = {n for n in causes if words_for(graph, row.facts, n) and not is_light(plan, n)}
    effects = graph.descendants(names) - names
    own = {name: value for name, value in row.facts.items() if name not in effects}
    without = {name: value for name, value in own.items() if name not in names}
    return (prompt(own, ()), prompt(without, ())) if names else None


def _unwanted(
    plan: Plan, row: PlannedEdit, names: Collection[str], kind: Kind, places: Mapping[str, Place]
) -> list[str]:
    """The words of what a stage must not bring, beside those of the prompt that it starts from.

    No thing may come with the light, whether it is drawn later or not. So variations that differ
    only in their things ask the same of that stage.
    """
    graph, changed = plan.world.graph, plan.changed(row)
    things = [
        name for name in graph.ordered({*row.change, *row.drawn}) if is_thing(plan, name, places)
    ]
    absent = [
        said
        for name, said in plan.absences(row).items()
        if name in names or (name not in changed and name not in things)
    ]
    if kind is not Kind.ADD:
        not_there = (name for name in things if not words_for(graph, row.facts, name))
        absent += [graph.factors[n].words(v) for n in not_there for v in graph.factors[n].values]
    return [said for said in dict.fromkeys(absent) if said and said not in row.source_prompt]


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
