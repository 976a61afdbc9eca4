"""Nodes for the test server: a staged photograph with its judge, and a sticky editor of it."""

import logging
import sys
from pathlib import Path

import causal

sys.path += [str(Path(causal.__file__).parents[1] / each) for each in ("", "tests")]


class StagedPhoto:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "load", ("IMAGE", "CAUSAL_JUDGE", "STAGE")

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"kind": ("STRING",), "photo": ("STRING",), "seed": ("INT",)}}

    def load(self, kind, photo, seed):
        from benchmarks.staged import Stage, StagedJudge
        from support import photos

        stage = Stage(photos.photo(photo, (600, 1000))[0], kind, seed)
        return stage.render()[None], StagedJudge(kind), stage


class StickyEditor:
    CATEGORY, FUNCTION, RETURN_TYPES = "tests", "edit", ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls):
        wires = {"stage": ("STAGE",), "picture": ("IMAGE",), "instruction": ("STRING",)}
        return {"required": wires}

    def edit(self, stage, picture, instruction):
        from benchmarks.staged import sticky_edit

        logging.getLogger().info("Sticky editor got %d px: %s", picture.shape[2], instruction)
        return (sticky_edit(stage, picture[0], instruction)[None],)


NODE_CLASS_MAPPINGS = {kind.__name__: kind for kind in (StagedPhoto, StickyEditor)}
