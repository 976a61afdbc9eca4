"""Planning a job: each source becomes a task, with its facts, its edits and its crops."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..graph import read_facts
from ..judging.judge import Judge
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.planner import switch_consequences
from .facts import Findings, plan_sources
from .job import REMAKE_ACTIONS, Job, parse_remakes


@dataclass(frozen=True, eq=False)
class Task:
    """One source, with the part of the plan that is about it."""

    job: Job
    source: Source
    findings: Findings
    plan: Plan
    """For this source alone."""
    whole_plan: Plan
    """For all of the job's sources."""
    variations: tuple[int, ...]
    """Those that are to be made."""
    remakes: Mapping[str, Sequence[str]]
    """By an edit's label, what the artist has asked of it, such as "stronger", in order."""
    plan_warnings: Sequence[str]

    @property
    def key(self) -> int:
        """The source's number in the plan, which also seeds its draws and its noise."""
        return self.plan.rows[0].picture

    @cached_property
    def subject_plans(self) -> dict[str, Plan]:
        """Each subject's part of the plan, in the order of editing. Empty for a whole picture."""
        if not (self.job.detector and (self.findings.crops or any(self.plan.subjects))):
            return {}
        return {subject: self.plan.select_subject(subject) for subject in self.plan.subjects}

    @property
    def batch_key(self) -> Hashable:
        """Equal for tasks that differ only in their pixels and values, and so can share a batch."""
        if self.subject_plans:  # Crops differ in size.
            return self
        plan = self.plan
        values = tuple(factor.values for factor in plan.world.graph.factors.values())
        named = frozenset(n for row in plan.rows for n in (*row.facts, *row.expected, *row.free))
        return self.source.pixels.shape, plan.request, values, tuple(plan.roles.items()), named


def plan_tasks(job: Job, judge: Judge | None, captions: bool) -> list[Task]:
    """Read each source's facts, find its subjects, and plan its edits."""
    asked = job.request, job.sources, judge, job.finished, job.detector
    plan, findings = plan_sources(*asked, is_final=job.is_final, captions=captions)
    plan, remakes, unmatched = _apply_remakes(job.options.again, plan)
    warnings = [*(block.text for block in plan.report().warnings), *unmatched]
    if job.options.candidates > 1 and judge is None:
        count = job.options.candidates
        warnings.append(f"Choosing among {count} candidates takes a judge. The first is kept.")
    only = None if job.only is None else plan.row_by_number(job.only).label
    tasks = []
    for at, source in enumerate(job.sources):
        own = plan.select_pictures(slice(at, at + 1))
        wanted = (row.variation for row in own.rows if only in (None, row.label))
        variations = tuple(each for each in wanted if each not in job.finished)
        tasks.append(Task(job, source, findings[at], own, plan, variations, remakes, warnings))
    return tasks


def joint_plan(tasks: Sequence[Task]) -> Plan:
    """Return one plan for tasks that have the same `batch_key`."""
    rows = tuple(row for task in tasks for row in task.plan.rows)
    return replace(tasks[0].plan, rows=rows, stated=tuple(task.plan.stated[0] for task in tasks))


def _apply_remakes(text: str, plan: Plan) -> tuple[Plan, dict[str, list[str]], list[str]]:
    """Return the plan with any consequences switched, the other actions by label, and warnings."""
    actions, values = defaultdict(list), defaultdict[int, dict[str, str]](dict)
    unmatched = {}
    for number, action, _ in parse_remakes(text):
        if not 1 <= number <= len(plan.rows):
            unmatched[number] = f"There is no variation {number} to make again."
        elif action in REMAKE_ACTIONS:
            actions[plan.rows[number - 1].label].append(action)
        else:
            values[number - 1] |= read_facts(action, plan.world.graph, "again")
    if values:
        rows = (switch_consequences(plan, row, values[at]) for at, row in enumerate(plan.rows))
        plan = replace(plan, rows=tuple(rows))
    return plan, dict(actions), list(unmatched.values())
