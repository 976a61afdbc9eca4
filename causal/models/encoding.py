"""From a plan to what the sampler needs: each change's kind, the stages, and encoded prompts."""

import math
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import torch

from ..editing.diffusion import Conditioning, Steering
from ..editing.diffusion.conditioning import THING_KINDS, Change, Kind, RowSteering, Stage, stack
from ..editing.planned_edit import PlannedEdit
from ..graph import Facts
from ..judging.asked import is_ambience, is_wide
from ..pictures.places import Place
from ..planning.plan import Plan
from ..planning.prompts import move_to_front, words_for
from ..planning.relations import is_carried, relation_of, thing_named
from ..planning.sentences.grammar import DETERMINER
from ..text.phrasing import join_and
from .miniature.networks import words

_STAGE_KINDS = ((Kind.FREE,), (Kind.LIGHT,), (Kind.ALTER,), THING_KINDS)  # in their order
_MAX_MAPS = 4  # for each kind in a stage; they cost passes, so further changes share the last
_MAX_REPEATS = 4  # of the longest prompt, to reach a common length; unpadded ones need thousands
_COUNTED = re.compile(r"(?:an?|one|two|three|four|five|some|several|another|\d+) ", re.IGNORECASE)
_DEFINITE = re.compile(rf"{DETERMINER} ", re.IGNORECASE)
_PLURAL = re.compile(r"(?:[^su]s|people|men|children)$", re.IGNORECASE)

_Encoder = Callable[[str], Conditioning]


class EncodedPlan(NamedTuple):
    """The prompts and the steering of every row of a plan."""

    source: Conditioning
    target: Conditioning
    steering: Steering


def encode_plan(
    plan: Plan, encode_text: _Encoder, places: Sequence[Mapping[str, Place]] = ()
) -> EncodedPlan:
    """Encode a plan, given each picture's places or none. Each distinct text is encoded once."""
    encode, made, rows = cache(encode_text), dict[Hashable, RowSteering](), []
    for at, row in enumerate(plan.rows):
        own = places[at // plan.variations] if places else {}
        # Most rows repeat another's values, and so all of its prompts.
        key = (*row.facts.items(),), (*row.expected.items(),), row.free, (*own.items(),)
        if key not in made:
            made[key] = _encode_row(plan, row, own, encode)
        rows.append(made[key])
    sources, targets = [row.source for row in rows], [row.target for row in rows]
    lengths = [prompt.tokens for prompt in sources + targets]
    tokens = lcm if (lcm := math.lcm(*lengths)) <= _MAX_REPEATS * max(lengths) else max(lengths)
    steering = Steering(tuple(rows), encode(""))
    return EncodedPlan(stack(sources, tokens), stack(targets, tokens), steering)


def _encode_row(
    plan: Plan, row: PlannedEdit, places: Mapping[str, Place], encode: _Encoder
) -> RowSteering:
    """Encode one row. CLIP's pooled vector reads only one window of tokens.

    So if any prompt needs more, all start with the factors' words, and are padded to one length.
    """
    writer = _RowWriter(plan, row, places, change_kinds(plan, row, places), encode)
    steering = writer.steering()
    if any(prompt.windows > 1 for prompt in steering.prompts()):
        writer = replace(writer, leads_with_factors=True)
        windows = max(prompt.windows for prompt in writer.steering().prompts())
        padded = cache(lambda text: _pad_windows(encode(text), windows, encode("")))
        steering = replace(writer, encode=padded).steering()
    absent, before = (encode(text) if text else None for text in (row.absent, row.reverse_absent))
    return replace(steering, absent=absent, absent_before=before)


def _pad_windows(prompt: Conditioning, windows: int, blank: Conditioning) -> Conditioning:
    """Append empty windows, unless the tokens come from an encoder without any, as Flux's do."""
    if prompt.tokens != prompt.windows * blank.tokens:
        return prompt
    parts = [prompt.context, *[blank.context] * (windows - prompt.windows)]
    return replace(prompt, context=torch.cat(parts, 1), windows=windows)


@dataclass(frozen=True, eq=False)
class _RowWriter:
    """Writes and encodes the prompts of one row's stages."""

    plan: Plan
    row: PlannedEdit
    places: Mapping[str, Place]
    kinds: Mapping[str, Kind]
    encode: _Encoder
    leads_with_factors: bool = False

    def steering(self) -> RowSteering:
        row, moving = self.row, {*self.plan.changed(self.row), *self.row.free}
        staying = {name: place for name, place in self.places.items() if name not in moving}
        empty = {name for name in staying if name in row.facts and not self._words(row.facts, name)}
        return RowSteering(
            self._prompt(row.values_with(())),
            self._prompt(row.expected),
            tuple(self._stages()),
            protected=tuple(place for name, place in staying.items() if name not in empty),
            left_empty=tuple(place for name, place in staying.items() if name in empty),
            subject=self._subject(),
        )

    def _words(self, values: Facts, name: str) -> str:
        return words_for(self.plan.world.graph, values, name)

    def _prompt(self, values: Facts, also: Sequence[str] = ()) -> Conditioning:
        text = ", ".join(filter(None, [self.plan.prompt(values, self.row.picture), *also]))
        if self.leads_with_factors:
            names = dict.fromkeys([*self.plan.changed(self.row), *self.row.expected])
            text = move_to_front([*also, *(self._words(values, name) for name in names)], text)
        return self.encode(text)

    def _stages(self) -> Iterator[Stage]:
        row, done = self.row, set[str]()
        for kinds in _STAGE_KINDS:
            if not (names := [name for name, kind in self.kinds.items() if kind in kinds]):
                continue
            before, done = row.values_with(done), done | {*names}
            going = {name for name in names if not self._words(row.expected, name)}
            may_linger = Kind.ALTER in kinds and 0 < len(going) < len(names)
            yield Stage(
                tuple(map(self._change, self._groups(names))),
                self._prompt(before),
                self._prompt(row.values_with(done)),
                self._prompt(before, self._unwanted(names, draws=Kind.ADD in kinds)),
                self._prompt(row.values_with(done - going)) if may_linger else None,
            )

    def _groups(self, names: Sequence[str]) -> Iterator[list[str]]:
        """Group factors into changes. All the light is one, since it needs no place."""
        yield from ([name] for name in names if name in self.places)
        for kind in dict.fromkeys(self.kinds[name] for name in names):
            own = [name for name in names if self.kinds[name] is kind and name not in self.places]
            alone = 0 if kind in (Kind.FREE, Kind.LIGHT) else _MAX_MAPS - 1
            yield from filter(None, [*([name] for name in own[:alone]), own[alone:]])

    def _change(self, names: Sequence[str]) -> Change:
        plan, row, absences = self.plan, self.row, self.plan.absences(self.row)
        # A shadow implies its owner, so a factor is mapped with the words of its effects left out.
        effects = (plan.world.graph.descendants(names) - {*names}) & {*self.kinds}
        old, new = (_without(row.values_with(changed), effects) for changed in ((), names))
        unstated = [absences[name] for name in names if name in absences and name not in row.facts]
        contrast = self._prompt(old, unstated), self._prompt(new)
        side = _side_of_subject(plan, names[0]) if len(names) == 1 else 0
        return Change(tuple(names), self.kinds[names[0]], contrast, self.places.get(names[0]), side)

    def _subject(self) -> tuple[Conditioning, Conditioning] | None:
        """Prompts with and without the changing things' owners, such as an umbrella's lady."""
        plan, facts = self.plan, self.row.facts
        things = [name for name, kind in self.kinds.items() if kind in THING_KINDS]
        causes = {c for name in things for c in owners(plan, name)} - {*self.kinds, *self.places}
        names = {name for name in causes if self._words(facts, name) and not is_light(plan, name)}
        own = _without(facts, plan.world.graph.descendants(names) - names)
        return (self._prompt(own), self._prompt(_without(own, names))) if names else None

    def _unwanted(self, names: Collection[str], draws: bool) -> list[str]:
        """The words of what the stage that changes these factors must not bring.

        No thing may come with the light, whether it is drawn later or not. So variations that
        differ only in their things ask the same of that stage.
        """
        plan, row, graph = self.plan, self.row, self.plan.world.graph
        asked = graph.ordered({*row.change, *row.drawn})
        things = [name for name in asked if is_thing(plan, name, self.places)]
        elsewhere = {*plan.changed(row), *things}.difference(names)
        absent = list(_without(plan.absences(row), elsewhere).values())
        if not draws:
            missing = (graph.factors[name] for name in things if not self._words(row.facts, name))
            absent += [factor.words(value) for factor in missing for value in factor.values]
        return [text for text in dict.fromkeys(absent) if text and text not in row.source_prompt]


def _without(values: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in values.items() if name not in names}


def change_kinds(plan: Plan, row: PlannedEdit, placed: Collection[str] = ()) -> dict[str, Kind]:
    """Classify each factor that the row changes, given the factors that have a place.

    What must be absent, and may be there for all that the facts say, counts as a change.
    """
    graph, changed = plan.world.graph, plan.changed(row)
    unstated = [name for name in plan.absences(row) if name not in row.facts]
    names, kinds = graph.ordered({*changed, *unstated}), dict[str, Kind]()
    if row.free:
        return dict.fromkeys(names, Kind.FREE)
    for name in names:
        causes = {kinds.get(cause) for cause in graph.with_ancestors([name]) - {name}}
        comes_with_cause = name not in plan.change and not all(_wordings(plan, name))  # as puddles
        if is_thing(plan, name, placed) and (name in changed or name in placed):
            kinds[name] = Kind.ADD if words_for(graph, row.expected, name) else Kind.REMOVE
        elif name in placed:
            kinds[name] = Kind.ALTER
        elif is_light(plan, name) or (Kind.LIGHT in causes and comes_with_cause):
            kinds[name] = Kind.LIGHT
        elif name in changed or not kinds:
            kinds[name] = Kind.ALTER
    return kinds


def is_thing(plan: Plan, name: str, placed: Collection[str] = ()) -> bool:
    """Whether a factor is either there or not, and its words name something that can be drawn."""
    wordings = _wordings(plan, name)
    if all(wordings) or not any(wordings) or (is_light(plan, name) and name not in placed):
        return False
    text = next(filter(None, wordings))
    if _DEFINITE.match(text) and "no" not in plan.world.graph.factors[name].values:
        return False  # Such as "the hats red", which is done to what is there.
    if _COUNTED.match(text) and is_wide(text) and not is_ambience(text):
        return True  # Such as "a glow", which belongs to a thing or has a place.
    if relation := relation_of(text):
        return relation.is_drawn
    is_several = name in plan.change and is_plural(text)
    return bool(_COUNTED.match(text) or is_carried(text) or is_several)


def is_plural(text: str) -> bool:
    """Whether the thing that a phrase names is in the plural."""
    return bool(_PLURAL.search(thing_named(text)))


def is_light(plan: Plan, name: str) -> bool:
    """Whether a factor is light, weather or a season, and not the glow of one thing."""
    is_ambient = any(map(is_wide, _wordings(plan, name)))
    return is_ambient and not any(is_thing(plan, cause) for cause in owners(plan, name))


def owners(plan: Plan, name: str) -> list[str]:
    """A factor's direct causes, apart from mere conditions such as that there are people."""
    graph = plan.world.graph
    return [c for c in graph.factors[name].causes if c not in graph.conditional or c in plan.change]


def _side_of_subject(plan: Plan, name: str) -> int:
    """-1 if the library puts it wholly above its subject's middle, 1 if below, and otherwise 0."""
    relation = relation_of(next(filter(None, _wordings(plan, name)), ""))
    if not (relation and relation.shares and relation.anchor in ("", "person")):
        return 0
    _, top, _, bottom = relation.shares
    return (top > 0.5) - (bottom < 0.5)


def _wordings(plan: Plan, name: str) -> list[str]:
    factor = plan.world.graph.factors[name]
    return [name] if factor.scale else [factor.words(value) for value in factor.values]


def unreadable_changes(plan: Plan, knows: Callable[[str], bool]) -> dict[str, str]:
    """A message for each factor whose change a model with a small vocabulary would miss."""
    graph, messages = plan.world.graph, {}
    for row in plan.rows:
        for name in plan.changed(row):
            old, new = (words_for(graph, side, name) for side in (row.facts, row.expected))
            needed = telling_words(old, new)
            if scale := graph.factors[name].scale:
                number = scale.prompt_number(row.expected[name])
                needed = [] if knows(number) else [new if new in row.target_prompt else number]
            if needed and not any(map(knows, needed)):
                quoted = join_and(f'"{word}"' for word in needed)
                messages[name] = f"This model cannot change {name}: it cannot read {quoted}."
    return messages


def telling_words(old: str, new: str) -> list[str]:
    """The words that a model must read to tell the new text from the old."""
    before, after = words(old), words(new)
    return [w for w in after if w not in before] or [w for w in before if w not in after]
