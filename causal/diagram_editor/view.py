"""All that the diagram editor shows of a document, as JSON. web/types.ts describes each field."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import CausalError
from ..graph import Factor, Facts, Graph, read_facts
from ..graph.facts import applicable_facts, parse_pairs
from ..graph.sentence import OFFERED_HEADER
from ..inference import World, read_table
from ..inference.consequences.drawing import Consequences
from ..numeric import PLACEHOLDER, Scale, number_text
from ..planning.earlier_facts import also_ending, causes_ended_by
from ..planning.plan import Plan
from ..planning.planner import plan_pictures, unknown_facts_note
from ..planning.request import Request
from ..planning.roles import Role, find_roles
from .document import Document, parse_values, shown_values
from .gestures import BUILTIN_LIBRARY, Library
from .sliders import Slider, chance_sliders, cuts_of
from .suggestions import list_suggestions

_RATE_DRAWS = 600  # The sample from which the rates of consequences are estimated.
_FIELD_BY_MESSAGE_START = {
    "Facts": "facts",
    "This photo": "own",
    "Change": "change",
    "The scene": "scene",
    "The instruction": "pattern",
}


def build_view(document: Document, *, plans: bool, library: Library = BUILTIN_LIBRARY) -> dict:
    """Describe the factors, the problems and, if `plans`, the plan that a run would make.

    "factors" is None if the graph cannot be read.
    """
    try:
        graph = document.read_graph()
        world = World(graph, read_table(document.table, graph) if document.table.strip() else None)
    except CausalError as error:
        return {"factors": None, "plan": None, "problems": [_problem(str(error), "error")]}
    graph, texts = world.graph, None
    read = {n: v for n, v in parse_values(document.read, graph).items() if graph.factors[n].find(v)}
    boxes = _FactorBoxes(graph, document.known_facts(graph), parse_values(document.change, graph))
    messages, suggestions = [(text, "warning") for text in world.warnings], []
    if plans and document.change.strip():
        try:
            said, ended = _example_plan(document, world, read, library)
            plan = (
                _with_everything(document, world, read, library) if said.request.omitted else said
            )
            row, note = said.rows[0], unknown_facts_note(plan.unknown)
            texts = {"source": row.source_prompt, "target": row.target_prompt}
            texts |= {"absent": row.absent, "instruction": row.instruction}
            boxes.add_plan(plan, document.descendants)
            boxes.omitted = said.request.omitted
            suggestions = list_suggestions(plan, boxes.rates, boxes.omitted)
            warnings = (block.text for block in said.report().warnings)
            messages = [(text, "note" if text == note else "warning") for text in warnings]
            messages += [(f"The photograph has {each}, which ends too.", "note") for each in ended]
        except CausalError as error:
            messages.insert(0, (str(error), "error"))
    return {
        "factors": [boxes.describe(f, read.get(name)) for name, f in graph.factors.items()],
        "plan": texts,
        "suggestions": suggestions,
        "drafted_by": graph.sentence and ("planner" if graph.sentence.photograph else "library"),
        "subjects": list(dict.fromkeys(filter(None, graph.subjects.values()))),
        "problems": [_problem(text, kind, graph.factors) for text, kind in messages],
    }


def consequence_summaries(plan: Plan) -> dict[str, str]:
    """Return each consequence's rates as text, for a plan whose table the diagram cannot read."""
    boxes = _FactorBoxes(plan.world.graph, plan.rows[0].facts, plan.change)
    boxes.add_plan(plan, plan.request.descendants)
    return {
        name: boxes.summary(name, Role.FOLLOWS, boxes.facts.get(name, "")) for name in plan.follows
    }


def _example_plan(
    document: Document, world: World, read: Facts, library: Library
) -> tuple[Plan, list[str]]:
    """Plan one edit with the likeliest consequences. Also return the facts that its change ends."""
    facts = {**read, **read_facts(document.facts, world.graph, "Facts")}
    mode = "likeliest" if document.descendants == "drawn" else document.descendants
    settings: dict[str, Any] = {key: getattr(document, key) for key in ("scene", "pattern", "hold")}
    request = Request(
        world, facts, document.change, descendants=mode, omit=document.omit, **settings
    )
    own, ended = dict(parse_pairs(document.own, world.graph, "This photo")), []
    for cause in causes_ended_by(request, [own], catalogue := library.catalogue()) if own else ():
        with suppress(CausalError):
            request = also_ending(request, cause, catalogue)
            ended.append(cause.header("change"))
    return plan_pictures(request, {0: applicable_facts(own, request.world.graph)}), ended


def _with_everything(document: Document, world: World, read: Facts, library: Library) -> Plan:
    """Plan as if every suggestion were ticked, to list them all with their rates."""
    ticked = replace(document, omit="", graph=document.graph.replace(OFFERED_HEADER, "# "))
    return _example_plan(ticked, replace(world, graph=ticked.read_graph()), read, library)[0]


def _problem(text: str, kind: str, names: Iterable[str] = ()) -> dict[str, Any]:
    """Describe a message, with the field, the position and the factor that it is about."""
    position = re.match(r"Line (\d+), column (\d+)", text)
    fields = (field for start, field in _FIELD_BY_MESSAGE_START.items() if text.startswith(start))
    mentions = ((re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text), name) for name in names)
    first = min(((m.start(), -len(name), name) for m, name in mentions if m), default=None)
    return {
        "kind": kind,
        "text": text,
        "box": "graph" if position else next(fields, None),
        "line": position and int(position[1]),
        "column": position and int(position[2]),
        "factor": first and first[2],
    }


class _FactorBoxes:
    """What each factor's box and inspector show, with or without a plan."""

    def __init__(self, graph: Graph, facts: Facts, change: Facts) -> None:
        self.graph, self.facts, self.change = graph, facts, change
        self.roles = find_roles(graph, change) if change else {}
        self.plan: Plan | None = None
        self.omitted: set[str] = set()
        self.rates: dict[str, dict[str | None, float]] = {}  # None is a draw that gave no value.

    def add_plan(self, plan: Plan, descendants: str) -> None:
        """Take the plan's change, in which a step has become a number, and sample its rates."""
        self.plan, draws = plan, [plan.rows[0].drawn]
        changed = {n: value for n, value in plan.change.items() if n not in plan.request.held}
        self.change = {**self.change, **changed}
        if descendants == "drawn":
            consequences = Consequences(plan.world.chances, plan.rows[0].facts, plan.change)
            draws = list(consequences.draw(_RATE_DRAWS, np.random.default_rng(0))[0])
        for name in plan.follows:
            counts = Counter(draw.get(name) for draw in draws).most_common()
            self.rates[name] = {value: count / len(draws) for value, count in counts}

    def describe(self, factor: Factor, read: str | None) -> dict[str, Any]:
        """Return a factor's JSON. `read` is its value according to a judge."""
        name, role = factor.name, self.roles.get(factor.name)
        worded = factor.with_values(values := shown_values(factor, self.facts, self.change))
        sliders = chance_sliders(self.graph, factor, self.facts, self.change)
        inferred = self.plan and name in self.plan.inferred and self.plan.rows[0].facts[name]
        old = inferred or self.facts.get(name, read or "")
        return {
            "name": name,
            "hidden": factor.hidden,
            "causes": factor.causes,
            "partners": factor.partners,
            "role": role and role.value,
            "now": self.facts.get(name),
            "read": read,
            "to": self.change.get(name),
            "part": self._part(factor, role),
            "summary": self.summary(name, role, old),
            "why": self._explain_rate(name, old, sliders.values()),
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
            "scale": factor.scale and _describe_scale(name, factor.scale),
            "chances": [_describe_slider(key, slider) for key, slider in sliders.items()],
        }

    def summary(self, name: str, role: Role | None, old: str) -> str:
        """Return what a factor's box says under its name."""
        factor, plan = self.graph.factors[name], self.plan
        if role is Role.SET:
            return f"{old or '?'} → {self.change[name]}"
        if name in self.omitted:
            return "switched off"
        if plan and name in plan.request.held:
            return f"held at {old}"
        if role is not Role.FOLLOWS:
            return old if role or old else str(factor.scale or ", ".join(factor.values))
        if plan is None:
            return ""
        if name not in plan.follows:
            return old or "not here"
        rates = self.rates[name]
        values = list(filter(None, rates))
        if len(values) == len(rates) == 2:  # One rate says both, so give that of the new value.
            values = [min(values, key=lambda v: (not factor.words(v), v == factor.class_of(old)))]
        if values:
            return ", ".join(f"{value} {rates[value]:.0%}" for value in values[:3])
        if name in plan.rows[0].expected:
            return old  # Nothing that it depends on has changed.
        return "left to the model" if name in plan.rows[0].free else "left alone"

    def _part(self, factor: Factor, role: Role | None) -> str:
        """A "condition" only decides what follows, and an "idle" factor cannot follow here."""
        if self.plan is None or role is Role.SET:
            return ""
        if role is Role.FOLLOWS:
            return "" if factor.name in (*self.plan.follows, *self.plan.request.held) else "idle"
        return "condition" if factor.name in self.graph.conditional and not factor.causes else ""

    def _explain_rate(self, name: str, old: str, sliders: Iterable[Slider]) -> str:
        """Return an explanation if the rate in a factor's box is on none of its sliders."""
        rates = self.rates.get(name, {})
        percents = {slider.percent for slider in sliders if slider.percent is not None}
        gaps = (abs(100 * rates[value] - p) for value in filter(None, rates) for p in percents)
        if not percents or len(rates) < 2 or any(gap < 1 for gap in gaps):
            return ""
        known = f"given that {name} is {old} now" if old else "given what it shows now"
        return f"The sliders hold for all pictures. The box is the rate for this one, {known}."


def _describe_scale(name: str, scale: Scale) -> dict[str, Any]:
    texts = {"range": str(scale), "words": scale.words, "usual": f"{name} {PLACEHOLDER}"}
    limits = {"min": float(scale.low), "max": float(scale.high), "step": float(scale.step)}
    return {**texts, **limits, "cuts": list(map(number_text, cuts_of(scale)))}


def _describe_slider(key: str, slider: Slider) -> dict[str, Any]:
    rule = slider.rule
    situation = " and ".join(
        f"{cause} is {'not ' if cause in rule.negated else ''}{' or '.join(values)}"
        for cause, values in rule.conditions.items()
    )
    texts = {"rule": key, "value": rule.value, "verb": rule.verb, "situation": situation}
    return {**texts, "percent": slider.percent}
