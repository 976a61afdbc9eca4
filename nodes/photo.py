"""The nodes that work on the photograph itself: fitting, restoring, compositing and saving it."""

from dataclasses import replace
from typing import Any

import numpy as np
from comfy_api.latest import io
from torch import Tensor

from ..causal.choices import CHANGES, FORMATS
from ..causal.errors import CausalError
from ..causal.pictures.fitting import FittedPhotos, fit, judge_view
from ..causal.pictures.source import as_batch
from ..causal.pictures.tensors import as_floats
from ..causal.text.phrasing import join_and, pluralize
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .host.display import report_ui
from .host.files import save_output, workflow_texts
from .host.library import library
from .host.model import StillVAE, native_size
from .host.photos import (
    editor_pictures_to_srgb,
    load_for_saving,
    load_sources,
    painted_masks,
    with_layers,
)
from .host.prompt import loads_behind
from .loaders import usable_judge
from .scoring import finish_edits
from .sockets import advice, menu, number, optional, output, switch, text

_NO_JUDGE = "To check the edit against the sentence, wire Load Judge into judge."
_MAX_NAMED_FILES = 3
_NO_LAYERS = (
    "This PSD has one layer. For the photograph and the edit apart, wire Save Photo straight to "
    "the node that made the edit."
)
_UNLIKE = (
    "These edits look nothing like the photograph that was fitted. Check that they come from the "
    "same Fit Photo."
)


class CausalFitPhoto(io.ComfyNode):
    """Scales a photograph to the size that the model knows, without cropping."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        size = "1 for SDXL and flow models, 0.25 for SD 1.5. With a model wired, 1 is its own size."
        inputs = [
            io.Image.Input("pictures", tooltip="Photographs of any size."),
            number("megapixels", 1.0, (0.01, 16), 0.05, size),
            sockets.keep_mask(),
            optional(io.Model, "model", "Gives the size that it was trained at."),
        ]
        outputs = [
            output(io.Image, "pictures", "Fitted, for VAE Encode."),
            output(io.Mask, "keep mask", "Fitted, for the sampler."),
            output(sockets.Fit, "fit", "The originals, for Restore Photo."),
        ]
        return sockets.schema(cls, "Fit Photo", inputs, outputs)

    @classmethod
    def execute(
        cls, pictures: Tensor, megapixels: float, keep_mask: Tensor | None = None, model: Any = None
    ) -> io.NodeOutput:
        loaded = load_sources(cls, "pictures", [pictures], keep_mask)
        side, multiple = (1024, 64) if model is None else native_size(model)
        fitted = fit(loaded.sources, megapixels * side**2, multiple)
        keep = fitted.pictures[..., 0] * 0 if fitted.keep is None else fitted.keep
        warnings = map(warning, [*loaded.warnings, *fitted.warnings])
        report = Report(paragraph(f"{fitted}."), *warnings)
        return io.NodeOutput(fitted.pictures, keep, fitted, ui=report_ui(report))


class CausalRestorePhoto(io.ComfyNode):
    """Puts edits back into the photograph, with its own size and detail."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        editor = "From our sampler. With it and the VAE, edits are finished as Causal Edit's are."
        inputs = [
            sockets.Fit.Input("fit", tooltip="From Fit Photo."),
            io.Image.Input("edited", tooltip="The edits, from VAE Decode."),
            optional(io.Vae, "vae", "Tells what the VAE lost from what was edited."),
            optional(sockets.Editor, "editor", editor),
        ]
        outputs = [
            output(io.Image, "pictures", "Aligned with the originals."),
            sockets.changed_output(),
        ]
        return sockets.schema(cls, "Restore Photo", inputs, outputs, reads_prompt=False)

    @classmethod
    def execute(
        cls, fit: FittedPhotos, edited: Tensor, vae: Any = None, editor: Any = None
    ) -> io.NodeOutput:
        warnings = []
        if editor is not None and editor.plan is not None:
            if vae is None:
                raise CausalError("With the editor wired, Restore Photo needs the VAE too.")
            result = finish_edits(editor, editor.plan, fit.pictures, edited, vae, fit)
            restored, warnings = result.edits, result.warnings
        else:
            round_trips = vae and StillVAE(vae).decode(StillVAE(vae).encode(fit.pictures))
            with advice("Wire Restore Photo to the Fit Photo that this edit started from."):
                restored = fit.composites(edited, round_trips)
        report = Report(*map(warning, warnings if fit.resembles(edited) else [_UNLIKE, *warnings]))
        pictures = with_layers(as_floats(np.stack([each.pixels for each in restored])), restored)
        changed = as_floats(np.stack([each.changed for each in restored]))
        return io.NodeOutput(pictures, changed, ui=report_ui(report))


class CausalSavePhoto(io.ComfyNode):
    """Saves edits with the photograph's 16 bits, profile, resolution and credits, and marks those
    that a model has changed."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        prefix = (
            "The start of each file's name in the output folder, such as rain/garden. A number is "
            "added."
        )
        kind = "A PSD has the photograph and the edit as layers. Only a PNG holds the workflow."
        captions = "Also keep the title, caption, keywords and dates. GPS is never kept."
        inputs = [
            io.Image.Input("pictures", tooltip="The finished edits."),
            text("filename_prefix", prefix, "causal"),
            menu("format", FORMATS, kind, optional=True),
            switch("captions", captions, optional=True),
        ]
        aliases = "save image", "16 bit", "export", "psd", "layers", "tiff", "jpeg"
        return sockets.schema(cls, "Save Photo", inputs, [], aliases=aliases, is_output_node=True)

    @classmethod
    def execute(
        cls, pictures: Tensor, filename_prefix: str, format: str = "png", captions: bool = False
    ) -> io.NodeOutput:
        from ..causal.pictures.saving import encode_picture

        files, warnings, texts = [], list[str](), workflow_texts(cls)
        for at, source in enumerate(load_for_saving(cls, "pictures", pictures, warnings)):
            known = source if texts else replace(source, facts={}, earlier={})
            prefix = filename_prefix.replace("%batch_num%", str(at))
            data = encode_picture(known, format, captions, texts)
            files.append(save_output(data, prefix, source.size, FORMATS[format][0]))
            warnings += [_NO_LAYERS] * (format == "psd" and not source.layers)
        names = join_and((file["filename"] for file in files), _MAX_NAMED_FILES)
        report = Report(*map(warning, dict.fromkeys(warnings)), paragraph(f"Saved {names}."))
        shown = "images" if format in ("png", "jpeg") else "files"  # A browser shows only those.
        return io.NodeOutput(ui={shown: files, **report_ui(report)})


class CausalCompositeEdit(io.ComfyNode):
    """Puts anybody's edit back into the photograph, at its full size: lined up, with no colour
    cast, and with its own pixels wherever nothing changed."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        change = (
            "What the edit is of. With things, the photograph keeps its light and colour. With "
            "light, it takes the edit's."
        )
        line_up = "Undo a zoom, shift or crop. Switch it off if you asked for one."
        inputs = [
            # The edit comes first, since a bypassed node passes on its first picture input.
            io.Image.Input("edit", tooltip="From any editor, at any size."),
            io.Image.Input("photo", tooltip="The photograph that was edited."),
            menu("change", CHANGES, change),
            switch("line_up", line_up, default=True),
            sockets.keep_mask(),
            text("say", "What the editor was told, to check the edit against.", optional=True),
            optional(sockets.Judge, "judge", "Checks that the edit and its effects show."),
            optional(io.Mask, "take_mask", "What you paint is taken from the edit, as it is."),
        ]
        outputs = [
            output(io.Image, "pictures", "At the photograph's size."),
            sockets.changed_output(),
        ]
        aliases = "pixel shift", "align", "colour match", "restore detail"
        return sockets.schema(cls, "Composite Edit", inputs, outputs, aliases=aliases)

    @classmethod
    def execute(
        cls,
        edit: Tensor,
        photo: Tensor,
        keep_mask: Tensor | None = None,
        say: str = "",
        judge: Any = None,
        take_mask: Tensor | None = None,
        **asked: Any,
    ) -> io.NodeOutput:
        from ..causal.pipeline.composite import composite

        asked["judge"], missing = usable_judge(judge)
        if say.strip():
            asked["say"] = library().draft(say)
            missing += [_NO_JUDGE] * (judge is None)
        if len(edit) % len(photo):
            raise CausalError(
                f"{pluralize(len(edit), 'edit')} cannot be of {len(photo)} photographs. "
                "Give the same number of edits for each, in order."
            )
        loaded, each = load_sources(cls, "photo", [photo], keep_mask), len(edit) // len(photo)
        # Only an edit straight from a file has a profile and a transparency of its own.
        if any(load.is_direct for load in loads_behind(cls, "edit")):
            edits: list[Any] = load_sources(cls, "edit", [edit]).sources
        else:
            edits = list(map(editor_pictures_to_srgb(cls, "edit"), edit))
        taken: list[Any] = [None] * len(photo)
        if take_mask is not None:
            taken = painted_masks(cls, "photo", photo, take_mask, "take_mask")
        results = [
            composite(loaded.sources[at // each], made, take=taken[at // each], **asked)
            for at, made in enumerate(edits)
        ]
        notes = dict.fromkeys(" ".join(result.notes) for result in results)
        report = Report(*map(warning, [*missing, *loaded.warnings]), *map(paragraph, notes))
        changed = as_floats(np.stack([result.changed for result in results]))
        pictures = with_layers(as_batch(results).as_subclass(Tensor), results)
        return io.NodeOutput(pictures, changed, ui=report_ui(report))


class CausalReadPicture(io.ComfyNode):
    """Fills in the facts from each picture, so that you type only the change."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        facts = "What you know better. It wins, and you are told if the judge disagrees."
        inputs = [
            sockets.Graph.Input("graph", tooltip="Its values and words are the questions."),
            sockets.Judge.Input("judge", tooltip="Answers them, or says that it is unsure."),
            io.Image.Input("pictures", tooltip="The pictures to edit."),
            sockets.text_box("facts", facts, "age = old"),
        ]
        outputs = [output(sockets.Facts, "read", "For Backdoor Set.")]
        return sockets.schema(cls, "Read Picture", inputs, outputs, is_output_node=True)

    @classmethod
    def execute(cls, graph: Any, judge: Any, pictures: Tensor, facts: str) -> io.NodeOutput:
        from ..causal.judging.questions import read_picture_facts

        views = list(map(judge_view, load_sources(cls, "pictures", [pictures]).sources))
        read = read_picture_facts(graph.graph, judge, views, facts)
        return io.NodeOutput(read, ui=report_ui(read.report()))
