"""The judge that `--judge` names."""

from pathlib import Path

from ..choices import HUB_JUDGES
from ..errors import CausalError
from ..models.model import Model
from ..models.siglip import load_siglip
from ..soundness.judge import Judge


def named_judge(name: str | None, model: Model | None) -> Judge | None:
    if name is None:
        return None
    if name == "own":
        if model is None or model.judge is None:
            raise CausalError(
                "Only a miniature model has a judge of its own. Use --judge siglip, or --model "
                "garden or digits."
            )
        return model.judge
    if Path(name).is_dir():
        return load_siglip(Path(name).resolve().name, Path(name).resolve().parent)
    if name not in ("siglip", *HUB_JUDGES):
        raise CausalError(
            f'There is no judge "{name}". Give --judge own, siglip, the folder of a SigLIP model, '
            f"or one of: {', '.join(HUB_JUDGES)}."
        )
    return load_siglip(HUB_JUDGES[0] if name == "siglip" else name)
