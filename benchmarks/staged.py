"""A crate or a lamp staged in a real photograph, with its shadow, reflection or glow.

Every state of it can be rendered, so each edit's truth is known. The judge here knows the thing by
its colour, and the editor is sticky: it leaves the effect behind until it is asked for that alone.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from causal.judging.judge import PatchComparison, Question
from causal.pictures.places import Rect
from causal.pictures.tensors import to_uint8

KINDS = "shadow", "reflection", "light"
_PAINT, _LIT, _RED = torch.tensor([[0.85, 0.1, 0.8], [1.0, 1.0, 0.55], [1.0, 0.3, 0.2]])


@dataclass(frozen=True, eq=False)
class Stage:
    ground: Tensor
    """Height x width x RGB."""
    kind: str
    seed: int = 0

    @property
    def noun(self) -> str:
        return "lamp" if self.kind == "light" else "crate"

    def box(self, shift: float = 0) -> Rect:
        rng = random.Random(self.seed)
        left, top = rng.uniform(0.15, 0.3) + shift, rng.uniform(0.3, 0.45)
        return Rect(left, top, left + 0.12, top + 0.18)

    def effect_box(self) -> Rect:
        shares = {"shadow": (0.5, 0.9, 2.0, 1.35), "reflection": (0, 1.05, 1, 2.05)}
        return self.box().part(shares.get(self.kind, (-1, -0.7, 2, 1.7)))

    def render(
        self, thing: float | None = 0, effect: float | None = 0, light: str = "on"
    ) -> Tensor:
        """The thing and its effect, each shifted so far to the right, or left out for None."""
        picture = self.ground * (0.45 if self.kind == "light" else 1)
        colour = {"on": _LIT, "off": _PAINT, "red": _RED}[light] if self.kind == "light" else _PAINT
        if effect is not None:
            x, y = self._axes(effect)
            if self.kind == "shadow":
                reach = ((x - 1.1) / 0.85).square() + ((y - 1.1) / 0.22).square()
                picture = picture * (1 - 0.7 * (6 - 6 * reach).clamp(0, 1))
            elif self.kind == "reflection":
                body, shade = self._body(x, 2.05 - y)
                picture = picture.lerp(0.55 * _PAINT * shade, 0.8 * body)
            else:
                glow = 1.6 * (-((x - 0.5).square() + (y - 0.5).square()) / 1.3).exp()
                picture = picture * (1 + glow * (_RED if light == "red" else _LIT))
        if thing is not None:
            body, shade = self._body(*self._axes(thing))
            picture = picture.lerp(colour * (1 if self.kind == "light" else shade), body)
        return torch.from_numpy(to_uint8(picture.clamp(0, 1))) / 255

    def _axes(self, shift: float) -> tuple[Tensor, Tensor]:
        box, (height, width) = self.box(shift), self.ground.shape[:2]
        x, y = (
            torch.linspace(0, 1, width)[None, :, None],
            torch.linspace(0, 1, height)[:, None, None],
        )
        return (x - box.left) / box.width, (y - box.top) / box.height

    @staticmethod
    def _body(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """A tapered shape, and its slats."""
        inside = (y > 0) & (y < 1) & ((x - 0.5).abs() < 0.25 + 0.25 * y)
        return inside.float(), 1 - 0.2 * ((y * 5).floor() % 2)


class StagedJudge:
    """Says that the photograph has this kind of effect, and cannot see whether it has gone."""

    def __init__(self, kind: str, faces: Sequence[Rect] = ()) -> None:
        self.kind, self.faces = kind, faces

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        answers = {}
        for name, question in questions.items():
            if (asked := getattr(question, "asked", {})) and [*question] == ["no", "yes"]:
                is_so = float(self.kind in asked["yes"])
                answers[name] = torch.tensor([[1 - is_so, is_so]] * len(pictures))
        return answers

    def compare(self, *_: Any, **__: Any) -> PatchComparison:
        return PatchComparison()

    def locate(self, picture: Tensor, words: str) -> Sequence[Rect]:
        if not any(noun in words for noun in ("crate", "lamp")):
            return self.faces if "face" in words else ()
        colours = torch.stack([_PAINT, 0.8 * _PAINT, _LIT, _RED])
        small = picture[::4, ::4]
        is_thing = (small[..., None, :] - colours).abs().amax(-1).amin(-1) < 0.04
        is_thing = torch.nn.functional.avg_pool2d(is_thing[None].float(), 5, 1, 2)[0] > 0.7
        edges = torch.nn.functional.pad(is_thing.any(0).int(), (1, 1)).diff().nonzero().view(-1, 2)
        boxes = []
        for left, right in edges.tolist():
            rows = is_thing[:, left:right].any(1).nonzero()
            box = left - 1, int(rows.min()) - 1, right + 1, int(rows.max()) + 2
            boxes.append(Rect.of(box, small.shape[:2]))
        return boxes


def sticky_edit(stage: Stage, picture: Tensor, instruction: str) -> Tensor:
    """Remove the thing from the whole photograph, or the effect from any crop of that result."""
    left = stage.render(None)
    if f"the {stage.noun}" in instruction.partition(".")[0].lower()[:20]:
        return left
    (height, width), row = picture.shape[:2], picture[0, :32]
    gaps = (left.unfold(1, 32, 1)[..., ::4] - row.T[:, ::4]).abs().sum((2, 3))
    y, x = divmod(int(gaps.argmin()), gaps.shape[1])
    return stage.render(None, None)[y : y + height, x : x + width]
