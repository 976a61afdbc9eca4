from dataclasses import replace
from typing import Any

import numpy as np
from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import CHANGES
from ..causal.errors import CausalError
from ..causal.pictures.files import encode_png
from ..causal.pictures.fitting import FittedPhotos, composite, fit
from ..causal.pictures.source import as_batch
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .host.display import shown
from .host.files import save_output, workflow_texts
from .host.model import StillVAE, native_size
from .host.photos import as_delivered, as_loaded, as_seen, in_srgb, profile_of
from .host.prompt import loads_behind
from .sockets import advice

UNLIKE = (
    "These edits look nothing like the photograph that was fitted. Check that they come from the "
    "same Fit Photo."
)


class CausalFitPhoto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalFitPhoto",
            display_name="Fit Photo",
            category=sockets.CATEGORY,
            description="Scales a photograph to the size that the model knows, without cropping.",
            inputs=[
                io.Image.Input("pictures", tooltip="Photographs of any size."),
                io.Float.Input(
                    "megapixels",
                    default=1.0,
                    min=0.01,
                    max=16,
                    step=0.05,
                    round=0.01,
                    tooltip="1 for SDXL and flow models, 0.25 for SD 1.5. With a model wired, 1 is "
                    "its own size.",
                ),
                io.Mask.Input(
                    "keep_mask", optional=True, tooltip="What you paint comes back pixel for pixel."
                ),
                io.Model.Input(
                    "model", optional=True, tooltip="Gives the size that it was trained at."
                ),
            ],
            outputs=[
                io.Image.Output(display_name="pictures", tooltip="Fitted, for VAE Encode."),
                io.Mask.Output(display_name="keep mask", tooltip="Fitted, for the sampler."),
                sockets.Fit.Output(display_name="fit", tooltip="The originals, for Restore Photo."),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls, pictures: Tensor, megapixels: float, keep_mask: Tensor | None = None, model: Any = None
    ) -> io.NodeOutput:
        loaded = as_loaded(cls, "pictures", pictures, keep_mask)
        side, multiple = (1024, 64) if model is None else native_size(model)
        fitted = fit(loaded.sources, megapixels * side**2, multiple)
        keep = fitted.pictures[..., 0] * 0 if fitted.keep is None else fitted.keep
        report = Report(
            paragraph(f"{fitted}."), *map(warning, [*loaded.warnings, *fitted.warnings])
        )
        return io.NodeOutput(fitted.pictures, keep, fitted, ui=shown(report))


class CausalRestorePhoto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalRestorePhoto",
            display_name="Restore Photo",
            category=sockets.CATEGORY,
            description="Puts edits back into the photograph, with its own size and detail.",
            inputs=[
                sockets.Fit.Input("fit", tooltip="From Fit Photo."),
                io.Image.Input("edited", tooltip="The edits, from VAE Decode or Check and Retry."),
                io.Vae.Input(
                    "vae", optional=True, tooltip="Tells what the VAE lost from what was edited."
                ),
            ],
            outputs=[
                io.Image.Output(display_name="pictures", tooltip="Aligned with the originals."),
                sockets.changed_output(),
            ],
        )

    @classmethod
    def execute(cls, fit: FittedPhotos, edited: Tensor, vae: Any = None) -> io.NodeOutput:
        unedited = vae and StillVAE(vae).decode(StillVAE(vae).encode(fit.pictures))
        with advice("Wire Restore Photo to the Fit Photo that this edit started from."):
            pixels, changed, *_ = zip(*fit.composites(edited, unedited), strict=True)
        report = Report(*([] if fit.resembles(edited) else [warning(UNLIKE)]))
        outputs = (as_floats(np.stack(each)) for each in (pixels, changed))
        return io.NodeOutput(*outputs, ui=shown(report))


class CausalSavePhoto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        schema = io.Schema(
            node_id="CausalSavePhoto",
            display_name="Save Photo",
            category=sockets.CATEGORY,
            description="Saves edits with the photograph's 16 bits, profile, resolution and "
            "credits, and marks those that a model has changed.",
            inputs=[
                io.Image.Input("pictures", tooltip="The finished edits."),
                io.String.Input(
                    "filename_prefix",
                    default="causal",
                    tooltip="The start of each file's name in the output folder, such as "
                    "rain/garden. A number is added.",
                ),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.prompt, io.Hidden.extra_pnginfo],
            is_output_node=True,
        )
        return sockets.found_by(schema, "save image", "16 bit", "export")

    @classmethod
    def execute(cls, pictures: Tensor, filename_prefix: str) -> io.NodeOutput:
        files, warnings, texts = [], list[str](), workflow_texts(cls)
        for number, source in enumerate(as_delivered(cls, "pictures", pictures, warnings)):
            known = source if texts else replace(source, facts={}, earlier={})
            prefix = filename_prefix.replace("%batch_num%", str(number))
            files.append(save_output(encode_png(known, texts), prefix, source.size))
        report = shown(Report(*map(warning, warnings))) if warnings else {}
        return io.NodeOutput(ui={"images": files, **report})


class CausalCompositeEdit(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        schema = io.Schema(
            node_id="CausalCompositeEdit",
            display_name="Composite Edit",
            category=sockets.CATEGORY,
            description="Puts anybody's edit back into the photograph, at its full size: lined up, "
            "with no colour cast, and with its own pixels wherever nothing changed.",
            inputs=[
                # The edit comes first, since a bypassed node passes on its first picture input.
                io.Image.Input("edit", tooltip="From any editor, at any size."),
                io.Image.Input("photo", tooltip="The photograph that was edited."),
                io.Combo.Input(
                    "change",
                    list(CHANGES),
                    default=next(iter(CHANGES)),
                    tooltip="What the edit is of. With things, the photograph keeps its light and "
                    "colour. With light, it takes the edit's.",
                ),
                io.Boolean.Input(
                    "line_up",
                    default=True,
                    tooltip="Undo a zoom, shift or crop. Switch it off if you asked for one.",
                ),
                io.Mask.Input(
                    "keep_mask", optional=True, tooltip="What you paint comes back pixel for pixel."
                ),
            ],
            outputs=[
                io.Image.Output(display_name="pictures", tooltip="At the photograph's size."),
                sockets.changed_output(),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )
        return sockets.found_by(schema, "pixel shift", "align", "colour match", "restore detail")

    @classmethod
    def execute(
        cls, edit: Tensor, photo: Tensor, keep_mask: Tensor | None = None, **asked: Any
    ) -> io.NodeOutput:
        if len(edit) % len(photo):
            raise CausalError(
                f"{pluralize(len(edit), 'edit')} cannot be of {pluralize(len(photo), 'photograph')}. "
                "Give the same number of edits for each, in order."
            )
        loaded, each = as_loaded(cls, "photo", photo, keep_mask), len(edit) // len(photo)
        # Only an edit straight from a file has a profile and a transparency of its own.
        is_a_file = any(load.is_direct for load in loads_behind(cls, "edit"))
        profile = profile_of(cls, "edit")
        edits = (
            as_loaded(cls, "edit", edit, None).sources
            if is_a_file
            else [in_srgb(picture, profile) for picture in edit]
        )
        results = [composite(loaded.sources[at // each], e, **asked) for at, e in enumerate(edits)]
        notes = dict.fromkeys(" ".join(result.notes) for result in results)
        report = Report(*map(warning, loaded.warnings), *map(paragraph, notes))
        changed = as_floats(np.stack([result.changed for result in results]))
        return io.NodeOutput(as_batch(results).as_subclass(Tensor), changed, ui=shown(report))


class CausalReadPicture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalReadPicture",
            display_name="Read Picture",
            category=sockets.CATEGORY,
            description="Fills in the facts from each picture, so that you type only the change.",
            inputs=[
                sockets.Graph.Input("graph", tooltip="Its values and words are the questions."),
                sockets.Judge.Input("judge", tooltip="Answers them, or says that it is unsure."),
                io.Image.Input("pictures", tooltip="The pictures to edit."),
                sockets.text_box(
                    "facts",
                    "What you know better. It wins, and you are told if the judge disagrees.",
                    "age = old",
                ),
            ],
            outputs=[sockets.Facts.Output(display_name="read", tooltip="For Backdoor Set.")],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, graph: Any, judge: Any, pictures: Tensor, facts: str) -> io.NodeOutput:
        from ..causal.judging.questions import read_picture_facts

        read = read_picture_facts(graph.graph, judge, as_seen(cls, pictures), facts)
        return io.NodeOutput(read, ui=shown(read.report()))
