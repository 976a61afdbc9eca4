"""Errors in `causal` state the fact. Here they gain advice about wires."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..causal.errors import CausalError, Mismatch

STEP_BY_STEP = (
    "Wire the pictures that went into VAE Encode, and the editor, decoded edits and plan of the "
    "same edit."
)


@contextmanager
def advice(text: str, kind: type[CausalError] = Mismatch) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise kind(f"{error} {text}") from error
