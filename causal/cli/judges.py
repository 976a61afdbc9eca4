"""The judge that `--judge` names."""

from argparse import Namespace
from pathlib import Path

from ..errors import CausalError
from ..judging.judge import Judge
from ..models.judges.catalogue import ANSWERING_JUDGES, HUB_JUDGES, SIGLIP_JUDGES
from ..models.judges.loading import load_judge
from ..models.model import Model

SHORT_NAMES = {"photo": ANSWERING_JUDGES[0], "siglip": SIGLIP_JUDGES[0]}


def named_judge(name: str | None, model: Model | None) -> Judge | None:
    if name is None:
        return None
    if name == "own":
        if model is None or model.judge is None:
            raise CausalError(
                "Only a miniature model has a judge of its own. Use --judge photo, or --model "
                "garden or digits."
            )
        return model.judge
    if Path(name).is_dir():
        return load_judge(Path(name).resolve().name, Path(name).resolve().parent)
    if name not in (*SHORT_NAMES, *HUB_JUDGES):
        raise CausalError(
            f'There is no judge "{name}". Give --judge own, photo, siglip, the folder of a model, '
            f"or one of: {', '.join(HUB_JUDGES)}."
        )
    return load_judge(SHORT_NAMES.get(name, name))


def usual_judge(has_its_own: bool) -> str:
    return "own" if has_its_own else "photo"


def model_and_judge(options: Namespace) -> tuple[Model | None, Judge | None]:
    """Where both are optional. A miniature brings its own judge."""
    model = None
    if options.model is not None:
        from ..models.loading import load_model  # It loads diffusers, which is an extra.

        model = load_model(options.model)
    if options.judge is None:
        return model, model.judge if model else None
    return model, None if options.judge == "none" else named_judge(options.judge, model)
