"""Sampler settings, and how reports and manifests state them.

The settings and the cost of an inversion or an edit, and the places that it used.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

from torch import Tensor

from ...pictures.batch_index import BatchIndex
from ...pictures.masks import mask_warnings, shape_warnings
from ...text.phrasing import counted, excerpt
from ...text.report import Report, paragraph, warning
from .backend import Backend, Setup
from .batch import Method
from .bdcls import BDCLS, SEARCH_EFFORTS
from .conditioning import Conditioning
from .editor import Edited, LatentEditor
from .schedule import DEPTHS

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


PLAIN_RUN = 60
"""The passes of 30 guided steps."""


def inversion_report(setup: Setup) -> Report:
    return Report(
        paragraph(
            f"Ready for {setup.rows}. The sampler makes only the passes that its edit needs."
        ),
        paragraph(f"{settings_line(setup.described)}."),
    )


def edit_report(editor: LatentEditor, edited: Edited | None = None) -> Report:
    """The forecast, or with `edited` what the run really took and found."""
    setup, passes = editor.setup, editor.passes() if edited is None else edited.passes
    lead = "Up to " if edited is None else ""
    found = Counter(edited.regional or () if edited else ())
    return Report(
        paragraph(
            f"{lead}{counted(passes, 'pass')} in all for {setup.rows}, "
            f"or {passes / (PLAIN_RUN * len(setup.rows)):.1f} plain sampler runs each."
        ),
        paragraph(f"{settings_line({**setup.described, **describe_method(editor.method)})}."),
        *(paragraph(f"{counted(count, 'edit')}: {each}") for each, count in found.items()),
        *map(warning, mask_warnings(setup.noise_mask, editor.keep)),
        *map(warning, shape_warnings(editor.keep, setup.latent.shape[-2:], "keep mask")),
    )
