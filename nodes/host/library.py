"""The library of causes with the artist's own files, and the small models that go with it."""

from typing import Any

from torch import Tensor

from .files import model_folders


def library() -> Any:
    from ...causal.diagram_editor.starting import Library
    from ...causal.planning.catalogue import read_catalogue

    own = [folder / "library" for folder in model_folders()]

    def drafted(sentence: str) -> Any:
        from ...causal.models.meanings import say

        return say(sentence, own, model_folders())

    return Library(lambda: read_catalogue(own), drafted)


def find_subject(picture: Tensor, subject: str) -> Any:
    from ...causal.models import detector

    return detector.find_subject(picture, subject, model_folders())
