from comfy_api.latest import io

from ..causal.models import digits
from . import sockets


class CausalDemoLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        facts = [
            io.Combo.Input(
                name,
                list(values),
                default="1" if name == "digit" else values[0],
                tooltip=f"The {name.replace('_', ' ')} in the sample pictures.",
            )
            for name, values in digits.VALUES.items()
        ]
        return io.Schema(
            node_id="CausalDemoLoader",
            display_name="Load Demo Model",
            category=sockets.CATEGORY,
            description="A tiny model of coloured digits under a bar. It needs no download.",
            inputs=[
                *facts,
                io.Int.Input("count", default=4, min=1, max=256, tooltip="How many pictures."),
                sockets.seed("Another seed gives other handwriting."),
            ],
            outputs=[
                io.Model.Output(display_name="MODEL", tooltip="The digits model."),
                io.Clip.Output(display_name="CLIP", tooltip='It knows words like "red ink".'),
                io.Vae.Output(display_name="VAE", tooltip="It loses nothing."),
                sockets.Judge.Output(display_name="judge", tooltip="Reads all four factors."),
                io.Image.Output(display_name="pictures", tooltip="Samples to edit, 32 x 32."),
            ],
        )

    @classmethod
    def execute(cls, count: int, seed: int, **facts: str) -> io.NodeOutput:
        from ..causal.models.miniature import load_miniature
        from .host.miniature import MiniClip, host_model, host_vae

        pictures = digits.pictures({name: str(value) for name, value in facts.items()}, count, seed)
        mini = load_miniature()
        return io.NodeOutput(
            host_model(mini), MiniClip(mini.text), host_vae(), mini.judge, pictures
        )
