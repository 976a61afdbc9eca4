"""Composition and reversibility (Monteiro et al. 2023): round trips that should change nothing.

Every edit in a trip takes the last one's picture, through the VAE, with fresh noise.
"""

from collections.abc import Sequence

from torch import Tensor

from ..editing import Editor, Meter
from ..pictures import VAE, rgb

FIRST_ATTEMPT = 1_000_000
"""Far from the attempts that retries use, so that no trip shares noise with an edit."""


def composition_trip(editor: Editor, rounds: int) -> list[Editor]:
    """Null edits, f(., old, old)."""
    return [editor.null()] * rounds


def reversibility_trip(editor: Editor, cycles: int) -> list[Editor]:
    """Edits back and there, starting from the edited picture: the first edit is already made."""
    return [editor.reverse(), editor] * (cycles - 1) + [editor.reverse()] if cycles else []


def travel(pictures: Tensor, trip: Sequence[Editor], vae: VAE, meter: Meter) -> Tensor:
    for leg, editor in enumerate(trip):
        edited = editor.on(vae.encode(pictures)).attempt(FIRST_ATTEMPT + leg).run(meter=meter)
        pictures = rgb(vae.decode(edited.latent))
    return pictures


def through_vae(pictures: Tensor, times: int, vae: VAE) -> Tensor:
    """The floor under any editor that works on latents."""
    for _ in range(times):
        pictures = rgb(vae.decode(vae.encode(pictures)))
    return pictures
