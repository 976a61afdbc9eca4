"""Loads the judge and the model that --judge and --model name."""

from argparse import Namespace
from pathlib import Path

from ..errors import CausalError
from ..judging.judge import Judge
from ..models.judges import ANSWERING_JUDGES, HUB_JUDGES, SIGLIP_JUDGES
from ..models.judges.loading import load_judge
from ..models.miniature.files import load_miniature
from ..models.model import Model

_ALIASES = {"photo": ANSWERING_JUDGES[0], "siglip": SIGLIP_JUDGES[0]}


def named_judge(name: str | None, model: Model | None) -> Judge:
    """Load `own`, `photo`, `siglip`, a miniature's file, a folder, a hub id, or the default."""
    name = name or default_judge_name(bool(model and model.judge))
    if name == "own":
        if model is None or model.judge is None:
            raise CausalError(
                "Only a miniature model has a judge of its own. Use --judge photo, or --model "
                "garden or digits."
            )
        return model.judge
    if Path(name).is_file():
        return load_miniature(Path(name)).judge
    if Path(name).is_dir():
        return load_judge(Path(name).resolve().name, Path(name).resolve().parent)
    if name not in (*_ALIASES, *HUB_JUDGES):
        raise CausalError(
            f'There is no judge "{name}". Give --judge own, photo, siglip, the file of a '
            f"miniature, the folder of a model, or one of: {', '.join(HUB_JUDGES)}."
        )
    return load_judge(_ALIASES.get(name, name))


def default_judge_name(model_has_judge: bool) -> str:
    """Return the judge to use where one is needed and none is named."""
    return "own" if model_has_judge else "photo"


def optional_model(name: str | None) -> Model | None:
    """Load a model if one is named. Only then is diffusers needed."""
    if name is None:
        return None
    from ..models.loading import load_model

    return load_model(name)


def model_and_judge(args: Namespace) -> tuple[Model | None, Judge | None]:
    """Load --model and --judge, where both are optional. A miniature brings its own judge."""
    model = optional_model(args.model)
    if args.judge is None:
        return model, model.judge if model else None
    return model, None if args.judge == "none" else named_judge(args.judge, model)
