"""What a picture file says about itself, and an edit of it should go on saying."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metadata:
    profile: bytes | None = None
    """The ICC profile."""
    is_edited: bool = False
    """Whether a model has changed the picture."""
