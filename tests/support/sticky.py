"""Nodes for the test server: a staged photograph with its judge, and a sticky editor of it."""

import logging
import re
import sys
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import ModuleType

import numpy as np
import torch


@cache
def staged():
    """benchmarks.staged, on the pack's own copy of the package, since no other can be imported."""
    pack = next(name for name in sys.modules if name.endswith(".causal"))
    module = sys.modules["staged"] = ModuleType("staged")
    text = (Path(__file__).parents[1] / "staged.txt").read_text(encoding="utf-8")
    # The host names the pack after its path, which no import statement can spell.
    imports = r"^from causal(\S+) import (.+)$"
    own = r"\2 = attrgetter(*'\2'.split(', '))(import_module('\1', pack))"
    vars(module).update(attrgetter=attrgetter, import_module=import_module, pack=pack)
    exec(re.sub(imports, own, text, flags=re.M), vars(module))
    return module


class StagedPhoto:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "load", ("IMAGE", "CAUSAL_JUDGE", "STAGE")

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"kind": ("STRING",), "photo": ("STRING",), "seed": ("INT",)}}

    def load(self, kind, photo, seed):
        stage = staged().Stage(torch.from_numpy(np.load(photo)), kind, seed)
        return stage.render()[None], staged().StagedJudge(kind), stage


class StickyEditor:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "edit", ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls):
        wires = {"stage": ("STAGE",), "picture": ("IMAGE",), "instruction": ("STRING",)}
        return {"required": wires, "optional": {"reference": ("IMAGE",)}}

    def edit(self, stage, picture, instruction, reference=None):
        instruction += "" if reference is None else f" With {reference.shape[2]} px."
        logging.getLogger().info("Sticky editor got %d px: %s", picture.shape[2], instruction)
        return (staged().sticky_edit(stage, picture[0], instruction)[None],)


class FailingNode:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "run", ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"image": ("IMAGE",), "fails": ("BOOLEAN",)}}

    def run(self, image, fails):
        if fails:
            raise ValueError("It failed, as it was told to.")
        return (image,)


NODE_CLASS_MAPPINGS = {kind.__name__: kind for kind in (StagedPhoto, StickyEditor, FailingNode)}
