"""All that the diagram editor shows of a document, as JSON. It plans as a run would."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import CausalError
from ..graph import Factor, Facts, Graph, read_facts
from ..graph.facts import typed_pairs
from ..inference import World, read_table
from ..inference.consequences.drawing import Consequences
from ..numeric import PLACE, Scale, number_text
from ..planning.making import needs_to_know, plan_pictures
from ..planning.plan import Plan
from ..planning.request import Request
from ..planning.roles import Role, find_roles
from ..planning.saying.endings import ended_by, fitting, with_ending
from .document import Document, facts_in, shown_values, stated
from .sliders import Slider, chance_rows, cuts_of
from .starting import OUR_LIBRARY, Library

RATE_DRAWS = 600

_POSITION = re.compile(r"Line (\d+), column (\d+)")
_BOXES = {
    "Facts": "facts",
    "This photo": "own",
    "Change": "change",
    "The scene": "scene",
    "The instruction": "pattern",
}


def view(document: Document, *, plans: bool, library: Library = OUR_LIBRARY) -> dict[str, Any]:
    """`factors` is None if the graph cannot be read. Without `plans`, no plan is made."""
    try:
        graph = document.read_graph()
        table = read_table(document.table, graph) if document.table.strip() else None
        world = World(graph, table)
    except CausalError as error:
        return {"factors": None, "plan": None, "problems": [problem(str(error), "error")]}
    graph = world.graph
    seen = _Seen(graph, facts_in(document, graph), stated(document.change, graph))
    seen.read = {n: v for n, v in stated(document.read, graph).items() if graph.factors[n].find(v)}
    messages = [("warning", text) for text in world.warnings]
    if plans and document.change.strip():
        try:
            plan, ended = _plan(document, world, seen.read, library)
            seen.add_plan(plan, document.descendants)
            unknown = needs_to_know(plan.unknown)
            texts = (block.text for block in plan.report().warnings)
            messages = [("note" if text == unknown else "warning", text) for text in texts]
            messages += [("note", f"The photograph has {each}, which ends too.") for each in ended]
        except CausalError as error:
            messages.insert(0, ("error", str(error)))
    return {
        "factors": [seen.factor(factor) for factor in graph.factors.values()],
        "plan": seen.plan and _texts(seen.plan),
        "subjects": list(dict.fromkeys(filter(None, graph.subjects.values()))),
        "problems": [problem(text, kind, graph.factors) for kind, text in messages],
    }


def summaries(plan: Plan) -> dict[str, str]:
    """What the consequences' boxes say, for a plan whose chances the diagram cannot read."""
    seen = _Seen(plan.world.graph, plan.rows[0].facts, plan.change)
    seen.add_plan(plan, plan.request.descendants)
    return {
        name: seen.summary(name, Role.FOLLOWS, seen.facts.get(name, "")) for name in plan.follows
    }


def problem(text: str, kind: str, names: Iterable[str] = ()) -> dict[str, Any]:
    """A message, with the box, the position and the factor that it is about."""
    position = _POSITION.match(text)
    box = next((box for start, box in _BOXES.items() if text.startswith(start)), None)
    found = ((re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text), name) for name in names)
    first = min(((m.start(), -len(name), name) for m, name in found if m), default=None)
    return {
        "kind": kind,
        "text": text,
        "box": "graph" if position else box,
        "line": position and int(position[1]),
        "column": position and int(position[2]),
        "factor": first and first[2],
    }


def _plan(
    document: Document, world: World, read: Facts, library: Library
) -> tuple[Plan, list[str]]:
    """Its one edit has the likeliest consequences, as an example of the drawn ones.

    Also gives the facts of the photograph that the change ends.
    """
    request = Request(
        world,
        {**read, **read_facts(document.facts, world.graph, "Facts")},
        document.change,
        scene=document.scene,
        pattern=document.pattern,
        hold=document.hold,
        descendants="likeliest" if document.descendants == "drawn" else document.descendants,
    )
    own, ended = dict(typed_pairs(document.own, world.graph, "This photo")), []
    for cause in ended_by(request, [own], catalogue := library.catalogue()) if own else ():
        with suppress(CausalError):
            request = with_ending(request, cause, catalogue)
            ended.append(cause.one("change"))
    return plan_pictures(request, {0: fitting(own, request.world.graph)}), ended


def _texts(plan: Plan) -> dict[str, str]:
    row = plan.rows[0]
    return {
        "source": row.source_prompt,
        "target": row.target_prompt,
        "absent": row.absent,
        "instruction": row.instruction,
    }


def _scale_view(name: str, scale: Scale) -> dict[str, Any]:
    low, high, step = map(float, (scale.low, scale.high, scale.step))
    texts = {"range": str(scale), "words": scale.words, "usual": f"{name} {PLACE}"}
    cuts = list(map(number_text, cuts_of(scale)))
    return texts | {"min": low, "max": high, "step": step, "cuts": cuts}


@dataclass
class _Seen:
    graph: Graph
    facts: Facts
    change: Facts
    read: Facts = field(default_factory=dict)
    plan: Plan | None = None
    counts: dict[str, Counter[str | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.roles = find_roles(self.graph, self.change) if self.change else {}

    def add_plan(self, plan: Plan, descendants: str) -> None:
        self.plan, draws = plan, [plan.rows[0].drawn]
        # A step such as +30 has become a number.
        changed = {n: v for n, v in plan.change.items() if n not in plan.request.held}
        self.change = {**self.change, **changed}
        if descendants == "drawn":
            consequences = Consequences(plan.world.chances, plan.rows[0].facts, plan.change)
            draws = list(consequences.draw(RATE_DRAWS, np.random.default_rng(0))[0])
        self.counts = {name: Counter(draw.get(name) for draw in draws) for name in plan.follows}

    def factor(self, factor: Factor) -> dict[str, Any]:
        name, role = factor.name, self.roles.get(factor.name)
        worded = factor.with_values(values := shown_values(factor, self.facts, self.change))
        rows = chance_rows(self.graph, factor, self.facts, self.change)
        inferred = self.plan and name in self.plan.inferred and self.plan.rows[0].facts[name]
        old = inferred or {**self.read, **self.facts}.get(name, "")
        return {
            "name": name,
            "hidden": factor.hidden,
            "causes": factor.causes,
            "partners": factor.partners,
            "role": role and role.value,
            "now": self.facts.get(name),
            "read": self.read.get(name),
            "to": self.change.get(name),
            "part": self._part(name, role),
            "summary": self.summary(name, role, old),
            "why": self._why(factor, old, rows.values()),
            "values": [
                {
                    "name": value,
                    "words": factor.wording.get(value, ""),
                    "usual": worded.words(value),
                    "negative": factor.negatives.get(value, ""),
                    "question": factor.questions.get(value, ""),
                }
                for value in (() if factor.scale else values)
            ],
            "scale": factor.scale and _scale_view(name, factor.scale),
            "chances": [
                {
                    "rule": key,
                    "value": row.rule.value,
                    "verb": row.rule.verb,
                    "situation": row.situation,
                    "percent": row.percent,
                }
                for key, row in rows.items()
            ],
        }

    def _part(self, name: str, role: Role | None) -> str:
        """A "condition" only decides what follows, and what is "idle" cannot follow here."""
        if self.plan is None or role is Role.SET:
            return ""
        if role is Role.FOLLOWS:
            return "" if name in (*self.plan.follows, *self.plan.request.held) else "idle"
        is_condition = name in self.graph.conditional and not self.graph.factors[name].causes
        return "condition" if is_condition else ""

    def _why(self, factor: Factor, old: str, sliders: Iterable[Slider]) -> str:
        """Why the rate in its box is on none of its sliders."""
        counts = self.counts.get(factor.name, Counter())
        percents = {p for each in sliders if (p := each.percent) is not None}
        shares = (100 * count / counts.total() for value, count in counts.items() if value)
        if not percents or len(counts) < 2 or any(abs(s - p) < 1 for s in shares for p in percents):
            return ""
        known = f"given that {factor.name} is {old} now" if old else "given what it shows now"
        return f"The sliders hold for all pictures. The box is the rate for this one, {known}."

    def summary(self, name: str, role: Role | None, old: str) -> str:
        """What the factor's box says under its name."""
        factor = self.graph.factors[name]
        if role is Role.SET:
            return f"{old or '?'} → {self.change[name]}"
        if self.plan and name in self.plan.request.held:
            return f"held at {old}"
        if role is not Role.FOLLOWS:
            return old if role or old else str(factor.scale or ", ".join(factor.values))
        if self.plan and name not in self.plan.follows:
            return old or "not here"
        counts = self.counts.get(name, Counter())
        drawn = [(value, count / counts.total()) for value, count in counts.most_common() if value]
        if len(drawn) == 2 and None not in counts:  # One rate says both. Give that of what is new.
            was = factor.class_of(old)
            drawn = [min(drawn, key=lambda pair: (not factor.words(pair[0]), pair[0] == was))]
        rates = ", ".join(f"{value} {share:.0%}" for value, share in drawn[:3])
        if not rates and self.plan and name in self.plan.rows[0].expected:
            return old  # Nothing that it depends on has moved.
        if not rates and self.plan and name not in self.plan.rows[0].free:
            return "left alone"
        return rates or ("left to the model" if self.plan else "")
