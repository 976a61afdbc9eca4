"""The nodes that load our own models: the demo worlds, a trained miniature, and a judge."""

import math
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from comfy_api.latest import io

from ..causal.errors import CausalError, check_choice
from ..causal.models.judges import HUB_JUDGES
from ..causal.models.miniature import WORLDS
from . import sockets
from .host.files import local_judges, miniature_files, miniature_path, model_folders
from .host.miniature import ManagedJudge, MiniClip, host_model, host_vae, judge_dtype
from .sockets import integer, menu, output

_incomplete_judges: set[str] = set()


class CausalDemoLoader(io.ComfyNode):
    """A tiny model of a garden or of digits, with a judge. Nothing to download."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A lady in a garden, or coloured digits under a bar."
        world = menu("world", WORLDS, tooltip, default="garden", optional=True)
        inputs = [
            *_fact_menus("digits"),
            integer("count", 4, (1, 256), "How many pictures."),
            sockets.seed("Another seed gives other pictures."),
            sockets.with_options(world, factors={n: list(w.VALUES) for n, w in WORLDS.items()}),
            *_fact_menus("garden", optional=True),
        ]
        outputs = [
            output(io.Model, "MODEL", "The world's model."),
            output(io.Clip, "CLIP", "It knows only that world's words."),
            output(io.Vae, "VAE", "It loses nothing."),
            output(sockets.Judge, "judge", "Reads the world's factors."),
            output(io.Image, "pictures", "Samples to edit, 32 x 32."),
        ]
        return sockets.schema(cls, "Load Demo Model", inputs, outputs, reads_prompt=False)

    @classmethod
    def execute(cls, count: int, seed: int, world: str = "garden", **facts: str) -> io.NodeOutput:
        demo = WORLDS[check_choice("world", world, WORLDS)]
        shown = {name: str(facts.get(name, values[0])) for name, values in demo.VALUES.items()}
        return io.NodeOutput(*_load_miniature(demo.MODEL_FILE), demo.pictures(shown, count, seed))


class CausalMiniatureLoader(io.ComfyNode):
    """A small model of your own pictures, with its judge."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A file in models/causal_edit that causal-edit train made."
        outputs = [
            output(io.Model, "MODEL", "It edits at its own size."),
            output(io.Clip, "CLIP", "It knows only its graph's words."),
            output(io.Vae, "VAE", "SDXL's, if it was trained with that."),
            output(sockets.Judge, "judge", "Reads its graph's factors."),
        ]
        inputs = [menu("miniature", miniature_files(), tooltip)]
        return sockets.schema(cls, "Load Miniature", inputs, outputs, reads_prompt=False)

    @classmethod
    def fingerprint_inputs(cls, miniature: str = "", **_: object) -> int:
        """Training saves as it goes, so the same name may be a newer model."""
        return miniature_path(miniature).stat().st_mtime_ns if miniature in miniature_files() else 0

    @classmethod
    def execute(cls, miniature: str) -> io.NodeOutput:
        return io.NodeOutput(*_load_miniature(miniature_path(miniature)))


class CausalJudgeLoader(io.ComfyNode):
    """A model that reads factors from photographs, in the graph's own words."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = (
            "SmolVLM-500M is the best that we measured. It works with the first SigLIP: 2.5 GB in "
            "all, downloaded once. Your own go in models/causal_edit."
        )
        inputs = [menu("name", [*HUB_JUDGES, *local_judges()], tooltip)]
        outputs = [output(sockets.Judge, "judge", "For reading, checking and scoring [oracle].")]
        return sockets.schema(cls, "Load Judge", inputs, outputs, reads_prompt=False)

    @classmethod
    def fingerprint_inputs(cls, name: str = "") -> float:
        """A judge that could not be loaded whole is tried again at each run. NaN equals nothing."""
        return math.nan if name in _incomplete_judges else 0

    @classmethod
    def execute(cls, name: str) -> io.NodeOutput:
        from ..causal.models.judges.loading import judge_on_cpu
        from ..causal.models.pretrained import NotLoaded

        name = check_choice("The judge", name, [*HUB_JUDGES, *local_judges()])
        try:
            judge: Any = ManagedJudge(judge_on_cpu(name, model_folders(), judge_dtype()))
        except NotLoaded as error:
            judge = _MissingJudge(str(error))
        _incomplete_judges.discard(name)
        if usable_judge(judge)[1]:
            _incomplete_judges.add(name)
        return io.NodeOutput(judge)


class _MissingJudge(NamedTuple):
    """Stands in for one that could not be loaded, so that nodes which can do without it go on."""

    why: str

    def weigh(self, *_: Any) -> NoReturn:
        raise CausalError(self.why)


def usable_judge(judge: Any) -> tuple[Any, list[str]]:
    """Return the judge or None, with a warning if one is wired but is missing or lacks a part."""
    if isinstance(judge, _MissingJudge):
        return None, [f"Going on without a judge, so nothing is read or checked. {judge.why}"]
    return judge, list(judge.patcher.model.warnings) if isinstance(judge, ManagedJudge) else []


def _load_miniature(path: Path) -> tuple[Any, ...]:
    from ..causal.models.miniature.files import load_miniature

    mini = load_miniature(path)
    return host_model(mini), MiniClip(mini.text), host_vae(mini.space), mini.judge


def _fact_menus(world: str, **options: Any) -> list[Any]:
    return [
        menu(
            name,
            values,
            f"The {name.replace('_', ' ')} in the sample pictures of the {world} world.",
            default="1" if name == "digit" else values[0],
            **options,
        )
        for name, values in WORLDS[world].VALUES.items()
    ]
