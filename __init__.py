"""ComfyUI's entry point."""

import logging
from typing import Any

WEB_DIRECTORY = "./web"


async def comfy_entrypoint() -> Any:
    """Return the extension that lists the pack's nodes."""
    # Imported here, so that tools which load this file outside ComfyUI still work.
    try:
        from .nodes import CausalEditExtension
    except Exception:
        logging.exception("Causal Edit could not load.")  # The host would drop the traceback.
        raise
    return CausalEditExtension()
