"""Loads a user's classifier or function, and turns a classifier's answers into labels."""

import importlib.util
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import CausalError, did_you_mean
from ..models.loading import best_device
from ..models.pretrained import MODELS, load_whole, loading
from ..pictures.colour import to_rgb
from ..pictures.files import load_picture
from ..pictures.tensors import to_uint8
from ..text.phrasing import excerpt, pluralize

Classifier = Callable[[Tensor], Any]

RETURN_A_LABEL = "Return the label itself, such as score > 50, with the threshold that you use."
_MAX_BATCH_PICTURES = 64
_MAX_BATCH_PIXELS = 2**24


def is_function_name(name: str) -> bool:
    """Whether a name is meant as FILE.py:FUNCTION."""
    return ".py:" in name.lower() or name.lower().endswith(".py")


def load_function(name: str) -> Callable[..., Any]:
    """Import FILE.py:FUNCTION. The file is run as a module, and may import those beside it."""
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
        suggestion = did_you_mean(function, vars(module))
        raise CausalError(f"{path} has no function {function}.{suggestion}")
    return found


def load_classifier(name: str) -> Classifier:
    """Load FILE.py:FUNCTION, or a transformers image classifier by its hub id or its folder."""
    if is_function_name(name):
        return load_function(name)
    folder, device = MODELS, best_device()
    if (path := Path(name).resolve()).is_dir():
        name, folder = path.name, path.parent
    elif "/" not in name:
        raise CausalError(
            f'There is no classifier "{name}". Give FILE.py:FUNCTION, or a transformers image '
            "classifier such as microsoft/resnet-50."
        )
    with loading("The classifier", [name], [folder]) as (transformers, source):
        network = load_whole(transformers.AutoModelForImageClassification, source)
        processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    network.to(device).eval()

    def classify(pictures: Tensor) -> list[str]:
        images = [Image.fromarray(to_uint8(picture)) for picture in pictures]
        logits = network(**processor(images=images, return_tensors="pt").to(device)).logits
        return [network.config.id2label[at] for at in logits.argmax(1).tolist()]

    return classify


def classify_files(classifier: Classifier, files: Iterable[Path]) -> list[str | float]:
    """Return a label or one number for each file. Neighbours of one size share a batch."""
    answers: list[str | float] = []
    pictures = (to_rgb(load_picture(file)).as_subclass(Tensor) for file in files)
    for (height, width), same_size in groupby(pictures, lambda picture: picture.shape[1:3]):
        size = max(1, min(_MAX_BATCH_PICTURES, _MAX_BATCH_PIXELS // (height * width)))
        while batch := list(islice(same_size, size)):
            answers += _classify(classifier, torch.cat(batch))
    return answers


def infer_threshold(answers: Iterable[str | float]) -> float | None:
    """Return 0.5 for chances, 0 for logits, and None for labels, which include whole numbers."""
    numbers = [answer for answer in answers if isinstance(answer, float)]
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


def to_label(threshold: float | None, answer: str | float) -> str:
    """Return an answer's label. With a threshold, a score becomes yes or no."""
    if isinstance(answer, str):
        return answer
    return f"{answer:.15g}" if threshold is None else "yes" if answer > threshold else "no"


def _classify(classifier: Classifier, batch: Tensor) -> list[str | float]:
    try:
        with torch.no_grad():
            output = classifier(batch)
    except CausalError:
        raise
    except Exception as error:  # It is the user's code, which may raise anything.
        raise CausalError(
            f"The classifier failed: {error!r}. It is given one tensor of count x height x width "
            "x 3, from 0 to 1."
        ) from error
    output = _to_python(getattr(output, "logits", output))
    if isinstance(output, Mapping):  # Each class has its scores for all the pictures.
        columns = [np.atleast_1d(_to_python(each)).tolist() for each in output.values()]
        output = [dict(zip(output, row, strict=True)) for row in zip(*columns, strict=False)]
    answers = output if isinstance(output, list | tuple) else [output]
    if len(answers) != len(batch):
        raise CausalError(
            f"The classifier was given {pluralize(len(batch), 'picture')}, and returned "
            f"{pluralize(len(answers), 'answer')}. Return a label or scores for each, in order."
        )
    return list(map(_parse_answer, answers))


def _to_python(value: Any) -> Any:
    return value.tolist() if isinstance(value, Tensor | np.ndarray | np.generic) else value


def _parse_answer(answer: Any) -> str | float:
    match answer := _to_python(answer):
        case str() | bool():
            return str(answer)
        case int() | float() if math.isfinite(answer):
            return float(answer)
        case {"label": str(label)}:
            return label
        case [only]:
            return _parse_answer(only)
        case list() | tuple():  # As a transformers pipeline gives them, or by position.
            answer = dict(
                (each.get("label"), each.get("score")) if isinstance(each, Mapping) else (at, each)
                for at, each in enumerate(answer)
            )
    scores = {k: _to_python(v) for k, v in answer.items()} if isinstance(answer, Mapping) else {}
    if scores and all(isinstance(v, int | float) and not math.isnan(v) for v in scores.values()):
        return str(max(scores, key=scores.__getitem__))
    raise CausalError(
        f"The classifier answered {excerpt(repr(answer))} for a picture. Return a label, one "
        "score, or a score for each class."
    )
