import math
from typing import Any, NamedTuple, NoReturn

from comfy_api.latest import io

from ..causal.errors import CausalError, check_choice
from ..causal.migrations.workflows import WORLD_BEFORE_THE_INPUT
from ..causal.models.judges import HUB_JUDGES
from ..causal.models.miniature import WORLDS
from . import sockets
from .host.files import local_judges, miniature_files, miniature_path, model_folders
from .host.miniature import ManagedJudge, judge_dtype


def _facts(world: str, **options: Any) -> list[Any]:
    return [
        io.Combo.Input(
            name,
            list(values),
            default="1" if name == "digit" else values[0],
            tooltip=f"The {name.replace('_', ' ')} in the sample pictures of the {world} world.",
            **options,
        )
        for name, values in WORLDS[world].VALUES.items()
    ]


class CausalDemoLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        world = io.Combo.Input(
            "world",
            list(WORLDS),
            default="garden",
            optional=True,
            tooltip="A lady in a garden, or coloured digits under a bar.",
        )
        factors = {name: list(each.VALUES) for name, each in WORLDS.items()}
        return io.Schema(
            node_id="CausalDemoLoader",
            display_name="Load Demo Model",
            category=sockets.CATEGORY,
            description="A tiny model of a garden or of digits, with a judge. Nothing to download.",
            inputs=[
                *_facts("digits"),
                io.Int.Input("count", default=4, min=1, max=256, tooltip="How many pictures."),
                sockets.seed("Another seed gives other pictures."),
                sockets.with_options(world, factors=factors),
                *_facts("garden", optional=True),
            ],
            outputs=[
                io.Model.Output(display_name="MODEL", tooltip="The world's model."),
                io.Clip.Output(display_name="CLIP", tooltip="It knows only that world's words."),
                io.Vae.Output(display_name="VAE", tooltip="It loses nothing."),
                sockets.Judge.Output(display_name="judge", tooltip="Reads the world's factors."),
                io.Image.Output(display_name="pictures", tooltip="Samples to edit, 32 x 32."),
            ],
        )

    @classmethod
    def execute(
        cls, count: int, seed: int, world: str = WORLD_BEFORE_THE_INPUT, **facts: str
    ) -> io.NodeOutput:
        from ..causal.models.miniature.files import load_miniature
        from .host.miniature import MiniClip, host_model, host_vae

        drawn = WORLDS[check_choice("world", world, WORLDS)]
        shown = {name: str(facts.get(name, values[0])) for name, values in drawn.VALUES.items()}
        pictures, mini = drawn.pictures(shown, count, seed), load_miniature(drawn.MODEL_FILE)
        return io.NodeOutput(
            host_model(mini), MiniClip(mini.text), host_vae(mini.space), mini.judge, pictures
        )


class CausalMiniatureLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalMiniatureLoader",
            display_name="Load Miniature",
            category=sockets.CATEGORY,
            description="A small model of your own pictures, with its judge.",
            inputs=[
                io.Combo.Input(
                    "miniature",
                    miniature_files(),
                    tooltip="A file in models/causal_edit that causal-edit train made.",
                )
            ],
            outputs=[
                io.Model.Output(display_name="MODEL", tooltip="It edits at its own size."),
                io.Clip.Output(display_name="CLIP", tooltip="It knows only its graph's words."),
                io.Vae.Output(display_name="VAE", tooltip="SDXL's, if it was trained with that."),
                sockets.Judge.Output(display_name="judge", tooltip="Reads its graph's factors."),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, miniature: str = "", **_: object) -> int:
        """Training saves as it goes, so the same name may be a newer model."""
        return miniature_path(miniature).stat().st_mtime_ns if miniature in miniature_files() else 0

    @classmethod
    def execute(cls, miniature: str) -> io.NodeOutput:
        from ..causal.models.miniature.files import load_miniature
        from .host.miniature import MiniClip, host_model, host_vae

        mini = load_miniature(miniature_path(miniature))
        return io.NodeOutput(
            host_model(mini), MiniClip(mini.text), host_vae(mini.space), mini.judge
        )


_MISSING: set[str] = set()


class MissingJudge(NamedTuple):
    """Stands in for one that could not be loaded. Nodes that can do without a judge then do."""

    why: str

    def weigh(self, *_: Any) -> NoReturn:
        raise CausalError(self.why)


def if_loaded(judge: Any) -> tuple[Any, list[str]]:
    """The judge or None, and a warning if one is wired but missing, or lacks a part."""
    if isinstance(judge, MissingJudge):
        return None, [f"Going on without a judge, so nothing is read or checked. {judge.why}"]
    return judge, list(judge.patcher.model.warnings) if isinstance(judge, ManagedJudge) else []


def _judges() -> list[str]:
    return [*HUB_JUDGES, *local_judges()]


class CausalJudgeLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalJudgeLoader",
            display_name="Load Judge",
            category=sockets.CATEGORY,
            description="A model that reads factors from photographs, in the graph's own words.",
            inputs=[
                io.Combo.Input(
                    "name",
                    _judges(),
                    default=HUB_JUDGES[0],
                    tooltip="SmolVLM-500M is the best that we measured. It works with the first "
                    "SigLIP: 2.5 GB in all, downloaded once. Your own go in models/causal_edit.",
                )
            ],
            outputs=[
                sockets.Judge.Output(
                    display_name="judge", tooltip="For reading, checking and scoring [oracle]."
                )
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, name: str = "") -> float:
        """A judge that could not be had whole is tried again at each run. NaN equals nothing."""
        return math.nan if name in _MISSING else 0

    @classmethod
    def execute(cls, name: str) -> io.NodeOutput:
        from ..causal.models.judges.loading import judge_on_cpu
        from ..causal.models.pretrained import NotLoaded

        name = check_choice("The judge", name, _judges())
        _MISSING.discard(name)
        try:
            judge = ManagedJudge(judge_on_cpu(name, model_folders(), judge_dtype()))
        except NotLoaded as error:
            _MISSING.add(name)
            return io.NodeOutput(MissingJudge(str(error)))
        if if_loaded(judge)[1]:
            _MISSING.add(name)
        return io.NodeOutput(judge)
