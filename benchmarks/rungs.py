"""How often an edit adds, withholds and removes a consequence, at each strength step of a retry."""

from collections import Counter
from dataclasses import dataclass, field

import torch
from torch import Tensor

from causal import SCENES, Settings, World, make_plan, read_graph
from causal.editing.diffusion.editor import at_strength_step
from causal.editing.planned_edit import DEEPEST, GENTLEST, strength_step_name
from causal.figures.canvas import Drawing
from causal.figures.sheet import draw_sheet
from causal.judging.judge import Judge
from causal.judging.verdict import Verdict, make_verdict, read_plan_factors
from causal.metrics.measuring import Distance
from causal.models.model import Model
from causal.pipeline.recipes import make_editor
from causal.planning.plan import Plan
from causal.planning.roles import Role

from .papers.editors import generate

STEPS = range(GENTLEST, DEEPEST + 1)
SHOWN = 8


@dataclass(frozen=True)
class Case:
    scene: str
    kind: str
    facts: str
    change: str
    """It sets the consequence too, which gives the prompts of a row that drew it."""
    consequence: str

    def plan(self, pictures: int, seed: int) -> Plan:
        scene = SCENES[self.scene]
        asked = World(read_graph(scene.graph)), self.facts, self.change
        return make_plan(*asked, scene=scene.scene, pictures=pictures, seed=seed)


def _three_ways(scene: str, rest: str, causes: tuple[str, str], consequence: str) -> list[Case]:
    """The second of `causes` tends to bring the consequence."""
    without, bringing = causes
    ends = {
        "added": (without, "no", bringing, "yes"),
        "withheld": (without, "no", bringing, "no"),
        "removed": (bringing, "yes", without, "no"),
    }
    return [
        Case(
            scene, kind, f"{a}, {consequence} = {b}{rest}", f"{c}, {consequence} = {d}", consequence
        )
        for kind, (a, b, c, d) in ends.items()
    ]


CASES = (
    *_three_ways(
        "sunny to rainy",
        ", age = old, place = garden",
        ("weather = sunny", "weather = rainy"),
        "umbrella",
    ),
    *_three_ways("store to garden", "", ("place = garden", "place = store"), "grocery bag"),
)


@dataclass
class Tally:
    """Sums over the edits of one case at one strength step."""

    consequence: Counter[str] = field(default_factory=Counter)
    """Right, wrong and unsure."""
    cause_shown: int = 0
    something_moved: int = 0
    distance: float = 0.0
    region: float = 0.0
    passes: int = 0

    def add(self, case: Case, verdict: Verdict) -> None:
        checks = {check.factor: check for check in verdict.checks}
        passed = checks.pop(case.consequence).passed
        self.consequence[{True: "right", False: "wrong", None: "unsure"}[passed]] += 1
        self.cause_shown += all(c.passed for c in checks.values() if c.rule is Role.SET)
        self.something_moved += any(c.already_shown and c.passed is False for c in checks.values())


@dataclass(frozen=True)
class Outcome:
    case: Case
    made: int
    unfit: int
    """Sources that were left out, since the judge saw the consequence otherwise than prompted."""
    tallies: dict[int, Tally]
    sheet: Drawing | None

    def as_json(self) -> list[dict[str, object]]:
        """A line for each strength step. Distance, region and passes are means."""
        count = max(self.made - self.unfit, 1)
        return [
            {
                "scene": self.case.scene,
                "case": self.case.kind,
                "rung": strength_step_name(step),
                "edits": self.made - self.unfit,
                "unfit sources": self.unfit,
                **{word: tally.consequence[word] for word in ("right", "wrong", "unsure")},
                "cause shown": tally.cause_shown,
                "something moved": tally.something_moved,
                "LPIPS": round(tally.distance / count, 3),
                "deep share": round(tally.region / count, 3),
                "passes": round(tally.passes / count),
            }
            for step, tally in self.tallies.items()
        ]


def climb(
    case: Case, model: Model, judge: Judge, distance: Distance, plan: Plan, settings: Settings
) -> Outcome:
    """Edit every source at every strength step, whether or not a gentler one passed."""
    tallies, unfit = {step: Tally() for step in STEPS}, 0
    shown: list[tuple[Tensor, Tensor, list[Verdict]]] = []
    for number, row in enumerate(plan.rows):
        source = generate(model, plan, number, settings)
        (before,) = read_plan_factors(plan, judge, source)
        reading = before.get(case.consequence)
        if reading and reading.shows(row.facts[case.consequence]) is False:
            unfit += 1
            continue
        editor = make_editor(model, plan, source, settings, only=number)
        runs = [at_strength_step(editor, step).run() for step in STEPS]
        pictures = torch.cat([model.vae.decode(run.latent) for run in runs])
        found = [
            make_verdict(plan, row, before, after)
            for after in read_plan_factors(plan, judge, pictures)
        ]
        distances = distance(source.expand_as(pictures), pictures).tolist()
        for tally, run, verdict, far in zip(tallies.values(), runs, found, distances, strict=True):
            tally.add(case, verdict)
            tally.distance += far
            tally.region += run.regions.mean().item()
            tally.passes += run.passes
        if len(shown) < SHOWN:
            shown.append((source, pictures, found))
    sheet = None
    if shown:
        sources, edits, judged = zip(*shown, strict=True)
        title = f"{case.scene}, {case.kind}: from {strength_step_name(STEPS[0])} to the strongest"
        flat = [verdict for each in judged for verdict in each]
        sheet = draw_sheet(torch.cat(sources), torch.cat(edits), title, flat)
    return Outcome(case, len(plan.rows), unfit, tallies, sheet)
