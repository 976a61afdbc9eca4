from comfy_api.latest import io
from torch import Tensor

from ..causal.pictures.fitting import FittedPhotos, fit
from ..causal.pictures.masks import mask_warnings
from ..causal.text.report import Report, paragraph, warning
from . import sockets
from .advice import advice
from .host.display import shown
from .host.photos import as_loaded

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
                    tooltip="1 for SDXL and flow models, 0.25 for SD 1.5.",
                ),
                io.Mask.Input(
                    "keep_mask", optional=True, tooltip="White comes back pixel for pixel."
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
        cls, pictures: Tensor, megapixels: float, keep_mask: Tensor | None = None
    ) -> io.NodeOutput:
        photo = as_loaded(cls, "pictures", pictures, keep_mask)
        pictures, keep_mask = photo.as_tensors()
        fitted = fit(pictures, megapixels * 1024**2, keep=keep_mask)
        keep = fitted.pictures[..., 0] * 0 if fitted.keep is None else fitted.keep
        warnings = [*photo.warnings, *fitted.warnings, *mask_warnings(None, keep_mask)]
        report = Report(paragraph(f"{fitted}."), *map(warning, warnings))
        return io.NodeOutput(fitted.pictures, keep, fitted, ui=shown(report))


class CausalRestorePhoto(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalRestorePhoto",
            display_name="Restore Photo",
            category=sockets.CATEGORY,
            description="Returns edits to the photograph's size, and pastes kept regions back.",
            inputs=[
                sockets.Fit.Input("fit", tooltip="From Fit Photo."),
                io.Image.Input("edited", tooltip="The edits, from VAE Decode or Check and Retry."),
            ],
            outputs=[
                io.Image.Output(display_name="pictures", tooltip="Aligned with the originals.")
            ],
        )

    @classmethod
    def execute(cls, fit: FittedPhotos, edited: Tensor) -> io.NodeOutput:
        with advice("Wire Restore Photo to the Fit Photo that this edit started from."):
            restored = fit.restore(edited)
        return io.NodeOutput(
            restored, ui=shown(Report(*([] if fit.resembles(edited) else [warning(UNLIKE)])))
        )
