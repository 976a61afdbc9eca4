"""All that is asked of one run of the pipeline: the sources, the request and the options."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..choices import DEFAULT_RETRIES, MAX_CANDIDATES, MAX_RETRIES, RECIPES
from ..editing.diffusion import BDCLS, DEPTHS, SEARCH_EFFORTS, Settings
from ..errors import CausalError, check_choice
from ..graph import Facts
from ..graph.names import check_length
from ..judging.review import Reviewer
from ..models.detector import find_subject
from ..models.model import PAPER_SETTINGS
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.request import Request
from ..text.phrasing import excerpt, join_and
from .places import Detector

REMAKE_ACTIONS = ("again", "stronger", "gentler")

_ITEM = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"|[^,;\n])+')
_TAGGED = re.compile(r"(.*?)(?:@([0-9a-f]{8}))?")
_REMAKE = re.compile(rf"([0-9]{{1,6}})(?:\s*({'|'.join(REMAKE_ACTIONS)})|\s([^=]+=.+))?", re.I)


@dataclass(frozen=True)
class Options:
    """How to carry out a plan. A sampler option that is None keeps the model's default."""

    steps: int | None = None
    cfg: float | None = None
    skip: float | None = None
    negative: str | None = None
    strength: float | None = None
    search: str | None = None
    depth: str | None = None
    recipe: str | None = None
    """`paper` starts from the published settings, in place of the model's defaults."""
    settings: Settings | None = None
    """Replaces the model's defaults. The options above still apply on top."""
    seed: int | None = None
    """For our sampler's noise, in place of the plan's seed."""
    candidates: int = 1
    """With a judge, how many first attempts each edit gets. The best is kept."""
    retries: int = DEFAULT_RETRIES
    """With a judge, the most further attempts at each edit that fails."""
    again: str = ""
    """Edits to make again whatever the judge says, such as `3 stronger, 5 again`."""

    def __post_init__(self) -> None:
        if not 0 <= self.retries <= MAX_RETRIES:
            raise CausalError(
                f"retries is {self.retries}. Use 0 to {MAX_RETRIES}; 4 reach every depth."
            )
        if not 1 <= self.candidates <= MAX_CANDIDATES:
            raise CausalError(f"candidates is {self.candidates}. Use 1 to {MAX_CANDIDATES}.")

    def sampler_settings(self, defaults: Settings) -> Settings:
        """Return a model's default settings with these options applied."""
        if self.recipe is not None and check_choice("recipe", self.recipe, RECIPES) == "paper":
            defaults = PAPER_SETTINGS
        given = self._given("steps", "cfg", "skip", "negative")
        settings = replace(self.settings or defaults, **given)
        if not (method := self._given("strength", "search", "depth")):
            return settings
        if not isinstance(settings.method, BDCLS):
            raise CausalError(f"{type(settings.method).__name__} has no {join_and(method)}.")
        for name, table in (("search", SEARCH_EFFORTS), ("depth", DEPTHS)):
            if name in method:
                method[name] = table[check_choice(name, method[name], table)]
        return replace(settings, method=replace(settings.method, **method))

    def refuse_sampler_options(self) -> None:
        """Raise if any option is set that an editor other than our sampler would ignore."""
        if given := self._given(*vars(self).keys() - {"candidates", "retries", "again"}):
            raise CausalError(
                f"Only a model from load_model takes {join_and(sorted(given))}. Give the editor "
                "function its settings yourself."
            )

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False)
class Job:
    """What to edit and how. Every node, command and function that edits builds one of these."""

    sources: Sequence[Source]
    request: Plan | Request
    options: Options = field(default_factory=Options)
    only: int | None = None
    """The number of the one edit to make, from 1. All are still planned, so cache keys match."""
    finished: Mapping[int, Facts] = field(default_factory=dict)
    """When a run over a folder resumes, what was drawn for each variation that already exists."""
    detector: Detector | None = find_subject
    """Finds subjects and places. With None, the editor gets whole pictures."""
    is_final: bool = False
    """Whether the plan must stay as it is. The judge may then dispute its facts, but adds none."""
    composites: bool = True
    """False to judge and return the editor's own pictures, as when scoring an editor."""
    planner: Reviewer | None = None
    """With a judge, it looks at the place of each shadow, reflection and light after the edit."""


class Remake(NamedTuple):
    """One item of `Options.again`: the artist's request to make a variation again."""

    number: int
    """Counts the edits from 1."""
    action: str
    """One of `REMAKE_ACTIONS`, or another value for a consequence, such as `umbrella = no`."""
    tag: str = ""
    """Identifies the result that it was asked of, if it applies to that one alone."""

    def __str__(self) -> str:
        return f"{self.number} {self.action}" + (self.tag and f" @{self.tag}")


def parse_remakes(text: str) -> list[Remake]:
    """Parse a list such as `3 stronger, 5 again, 2 umbrella = no`."""
    check_length(text, "again")
    remakes = []
    for typed in filter(None, map(str.strip, _ITEM.findall(text))):
        tagged = _TAGGED.fullmatch(typed)
        if not (tagged and (match := _REMAKE.fullmatch(tagged[1].strip()))):
            raise CausalError(
                f'again: "{excerpt(typed)}" cannot be read. Write a variation\'s number and what '
                "to do, like this: 3 stronger, 4 gentler, 5 again, 6 umbrella = no"
            )
        action = (match[3] or "").strip() or (match[2] or "again").lower()
        remakes.append(Remake(int(match[1]), action, tagged[2] or ""))
    return remakes
