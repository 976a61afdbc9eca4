"""Anybody's classifier, and the label that each of its answers comes to.

A function of the user's own, named as FILE.py:FUNCTION.
"""

import importlib.util
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import CausalError, did_you_mean
from ..models.loading import best_device
from ..models.pretrained import MODELS, load_whole, loading
from ..pictures.files import load_picture
from ..pictures.tensors import rgb, to_bytes
from ..text.phrasing import counted, excerpt


def names_a_function(name: str) -> bool:
    return ".py:" in name.lower() or name.lower().endswith(".py")


def load_function(name: str) -> Callable[..., Any]:
    """The file is run as a module, and may import those beside it."""
    file, _, function = name.rpartition(":")
    path = Path(file)
    if not file.lower().endswith(".py"):
        raise CausalError(f"Name the function too, as in {name}:my_function.")
    if not path.is_file():
        raise CausalError(f"{path} is not a file. Check the path.")
    spec = importlib.util.spec_from_file_location(f"_own_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise CausalError(f"{path} cannot be imported. Give it a name that ends in .py.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # It is the user's code, which may raise anything.
        raise CausalError(f"{path} failed as it was loaded: {error!r}. Mend it.") from error
    if not callable(found := getattr(module, function, None)):
        near = did_you_mean(function, vars(module))
        raise CausalError(f"{path} has no function {function}.{near}")
    return found


Classifier = Callable[[Tensor], Any]
MOST_PICTURES, MOST_PIXELS = 64, 2**24
"""In one call."""
RETURN_A_LABEL = "Return the label itself, such as score > 50, with the threshold that you use."


def named_classifier(name: str) -> Classifier:
    """FILE.py:FUNCTION, or the hub id or the folder of a transformers image classifier."""
    if names_a_function(name):
        return load_function(name)
    if "/" not in name and not Path(name).is_dir():
        raise CausalError(
            f'There is no classifier "{name}". Give FILE.py:FUNCTION, or a transformers image '
            "classifier such as microsoft/resnet-50."
        )
    folder, device = MODELS, best_device()
    if (own := Path(name).resolve()).is_dir():
        name, folder = own.name, own.parent
    with loading("The classifier", [name], [folder]) as (transformers, source):
        network = load_whole(transformers.AutoModelForImageClassification, source)
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    network.to(device).eval()

    def classify(pictures: Tensor) -> list[str]:
        images = [Image.fromarray(to_bytes(picture)) for picture in pictures]
        logits = network(**processor(images=images, return_tensors="pt").to(device)).logits
        return [network.config.id2label[at] for at in logits.argmax(1).tolist()]

    return classify


def answers_of(classifier: Classifier, files: Iterable[Path]) -> list[str | float]:
    """For each file, a label or one number."""
    answers: list[str | float] = []
    for _, alike in groupby((rgb(load_picture(file)) for file in files), lambda each: each.shape):
        batch: list[Tensor] = []
        for picture in alike:
            batch.append(picture.as_subclass(Tensor))
            if len(batch) >= min(MOST_PICTURES, MOST_PIXELS // picture[..., 0].numel()):
                answers += _answers(classifier, batch)
                batch = []
        answers += _answers(classifier, batch) if batch else []
    return answers


def cut_of(answers: Iterable[str | float]) -> float | None:
    """Where scores turn to yes: chances at 0.5 and logits at 0. Whole numbers are labels."""
    numbers = [each for each in answers if isinstance(each, float)]
    if all(number.is_integer() for number in numbers):
        return None
    low, high = min(numbers), max(numbers)
    if low >= 0 and high <= 1:
        return 0.5
    if low < 0 < high:
        return 0
    raise CausalError(
        f"The classifier's scores run from {low:.3g} to {high:.3g}, so they are no chances, and "
        f"as logits they would all give one label. {RETURN_A_LABEL}"
    )


def label_at(cut: float | None, answer: str | float) -> str:
    if isinstance(answer, str):
        return answer
    return f"{answer:.15g}" if cut is None else "yes" if answer > cut else "no"


def _answers(classifier: Classifier, batch: Sequence[Tensor]) -> list[str | float]:
    try:
        with torch.no_grad():
            returned = classifier(torch.cat(list(batch)))
    except CausalError:
        raise
    except Exception as error:  # It is the user's code, which may raise anything.
        raise CausalError(
            f"The classifier failed: {error!r}. It is given one tensor of count x height x width "
            "x 3, from 0 to 1."
        ) from error
    returned = _plain(getattr(returned, "logits", returned))
    if isinstance(returned, Mapping):  # Each class has its scores for all the pictures.
        columns = [np.atleast_1d(_plain(each)).tolist() for each in returned.values()]
        returned = [dict(zip(returned, row, strict=True)) for row in zip(*columns, strict=False)]
    answers = returned if isinstance(returned, list | tuple) else [returned]
    if len(answers) != len(batch):
        raise CausalError(
            f"The classifier was given {counted(len(batch), 'picture')}, and returned "
            f"{counted(len(answers), 'answer')}. Return a label or scores for each, in order."
        )
    return list(map(_label, answers))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, Tensor | np.ndarray | np.generic) else value


def _label(answer: Any) -> str | float:
    answer = _plain(answer)
    if isinstance(answer, str | bool):
        return str(answer)
    if isinstance(answer, int | float) and math.isfinite(answer):
        return float(answer)
    if isinstance(answer, Mapping) and isinstance(answer.get("label"), str):
        return answer["label"]
    if isinstance(answer, list | tuple) and len(answer) == 1:
        return _label(answer[0])
    if isinstance(answer, list | tuple):  # As a transformers pipeline gives them, or by position.
        pairs = (
            (each.get("label"), each.get("score")) if isinstance(each, Mapping) else (at, each)
            for at, each in enumerate(answer)
        )
        answer = dict(pairs)
    scores = {k: _plain(v) for k, v in answer.items()} if isinstance(answer, Mapping) else {}
    if scores and all(isinstance(v, int | float) and not math.isnan(v) for v in scores.values()):
        return str(max(scores, key=scores.__getitem__))
    raise CausalError(
        f"The classifier answered {excerpt(repr(answer))} for a picture. Return a label, one "
        "score, or a score for each class."
    )
