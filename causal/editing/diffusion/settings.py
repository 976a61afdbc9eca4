"""Sampler settings, and how reports and manifests state them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

from torch import Tensor

from ...pictures.batch_index import BatchIndex
from ...text.phrasing import excerpt
from .bdcls import BDCLS, SEARCH_EFFORTS
from .conditioning import Conditioning
from .depth import DEPTHS
from .method import Method
from .setup import Backend, Setup

_UNSAID = [
    *{"method": "BDCLS", "first_thetas": "full", "negative": "", "unguided": 0}.items(),
    *{"hold": False, "chained": False}.items(),
]


@dataclass(frozen=True)
class Settings:
    steps: int
    cfg: float
    skip: float
    method: Method
    chained: bool = False
    negative: str = ""
    unguided: float = 0.0
    """Guidance is dropped, to save passes, at the noise of this cleanest share of SDXL's steps."""
    allow_oversize: bool = False
    family: str = ""
    """The kind of model that these are the defaults of, such as "distilled SDXL"."""

    def __str__(self) -> str:
        return settings_line(self.described())

    def described(self) -> dict[str, Any]:
        """All that decides the edit, as JSON values."""
        names = "family", "steps", "cfg", "skip", "unguided", "chained", "negative"
        return {name: getattr(self, name) for name in names} | describe_method(self.method)

    def setup(
        self,
        backend: Backend,
        latent: Tensor,
        rows: BatchIndex,
        source: Conditioning,
        negative: tuple[Conditioning, ...],
        seed: int,
        *,
        sigmas: Sequence[float] | None = None,
        noise_mask: Tensor | None = None,
    ) -> Setup:
        """What to invert and edit with. `latent` has one entry for each picture."""
        of_method = describe_method(self.method)
        described = {key: value for key, value in self.described().items() if key not in of_method}
        return Setup(
            backend,
            rows.pick(latent.float().cpu(), "latent"),
            rows,
            source,
            negative,
            self.cfg,
            backend.schedule(self.steps, self.skip, sigmas),
            seed,
            self.chained,
            noise_mask,
            self.unguided,
            described if sigmas is None else described | {"steps": len(sigmas) - 1},
        )


def describe_method(method: Method) -> dict[str, Any]:
    """Its name and its fields as JSON values. A search or a depth that has a name goes by it."""
    found = {"method": type(method).__name__} | (asdict(method) if is_dataclass(method) else {})
    if isinstance(method, BDCLS):
        found["search"] = _name_of(method.search, SEARCH_EFFORTS) or found["search"]
        found["depth"] = _name_of(method.depth, DEPTHS) or found["depth"]
    return found


def _name_of(choice: object, named: Mapping[str, object]) -> str | None:
    return next((name for name, each in named.items() if each == choice), None)


def settings_line(described: Mapping[str, Any]) -> str:
    """`SDXL: steps 19, guidance 7.5, ...`. What is seldom set is said only when it is."""

    def said(value: Any) -> str:
        if isinstance(value, dict):
            return f"({settings_line(value)})"
        return "on" if value is True else f"{value:g}" if isinstance(value, float) else str(value)

    shown = {key: value for key, value in described.items() if (key, value) not in _UNSAID}
    family = shown.pop("family", "")
    if "negative" in shown:
        shown["negative"] = f'"{excerpt(shown["negative"])}"'
    names = ("guidance" if key == "cfg" else key.replace("_", " ") for key in shown)
    line = ", ".join(map("{} {}".format, names, map(said, shown.values())))
    return f"{family[0].upper()}{family[1:]}: {line}" if family else line
