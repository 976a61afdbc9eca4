"""How to carry out a plan. Every node, flag and argument that says so ends up in this record."""

from dataclasses import dataclass, replace
from typing import Any

from ..choices import RECIPES
from ..editing.diffusion import BDCLS, DEPTHS, SEARCH_EFFORTS, Settings
from ..errors import CausalError, check_choice
from ..models.model import PAPER_SETTINGS
from ..text.phrasing import join_and

DEFAULT_RETRIES, MOST_RETRIES = 2, 50


@dataclass(frozen=True)
class Options:
    """What is None is left as it suits the model, so naming one option changes only that one."""

    steps: int | None = None
    cfg: float | None = None
    skip: float | None = None
    negative: str | None = None
    strength: float | None = None
    search: str | None = None
    depth: str | None = None
    recipe: str | None = None
    """`paper` starts from the published settings, in place of the model's own."""
    settings: Settings | None = None
    """In place of the model's own. The options above still apply to them."""
    seed: int | None = None
    """For our sampler's noise, in place of the plan's seed."""
    retries: int = DEFAULT_RETRIES
    """With a judge, the most new attempts at each edit that fails."""
    again: str = ""
    """Edits to make again whatever the judge says, such as `3 stronger, 5 again`."""

    def __post_init__(self) -> None:
        if not 0 <= self.retries <= MOST_RETRIES:
            raise CausalError(
                f"retries is {self.retries}. Use 0 to {MOST_RETRIES}; 4 reach every depth."
            )

    def applied_to(self, usual: Settings) -> Settings:
        if self.recipe is not None and check_choice("recipe", self.recipe, RECIPES) == "paper":
            usual = PAPER_SETTINGS
        settings, method = self.settings or usual, self._named("strength", "search", "depth")
        settings = replace(settings, **self._named("steps", "cfg", "skip", "negative"))
        if not method:
            return settings
        if not isinstance(settings.method, BDCLS):
            raise CausalError(f"{type(settings.method).__name__} has no {join_and(method)}.")
        for name, table in (("search", SEARCH_EFFORTS), ("depth", DEPTHS)):
            if name in method:
                method[name] = table[check_choice(name, method[name], table)]
        return replace(settings, method=replace(settings.method, **method))

    def check_for_a_function(self) -> None:
        if named := self._named(*vars(self).keys() - {"retries", "again"}):
            raise CausalError(
                f"Only a model from load_model takes {join_and(sorted(named))}. Give the editor "
                "function its settings yourself."
            )

    def _named(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}
