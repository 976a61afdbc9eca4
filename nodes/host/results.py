"""Finished pictures for the viewer on the node: temporary files that say what they are."""

import json
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args
from torch import Tensor

from ...causal.pictures.files import png, write_whole

RESULTS = "causal_results"
MOST_SHOWN = 64


def for_viewer(node: Any, photos: Tensor, finished: Any, seed: int) -> dict[str, Any]:
    """Each file holds its own description and, like those of Save Image, the workflow."""
    folder, hidden = f"causal_edit/{uuid.uuid4().hex}", node.hidden
    workflow = {"prompt": hidden.prompt, **(hidden.extra_pnginfo or {})} if hidden else {}

    def saved(picture: Tensor, stem: str, texts: Mapping[str, Any]) -> dict[str, str]:
        written = {} if args.disable_metadata else {k: json.dumps(v) for k, v in texts.items()}
        path = Path(folder_paths.get_temp_directory(), folder, f"{stem}.png")
        write_whole(path, png(picture, texts=written))
        return {"filename": path.name, "subfolder": folder, "type": "temp"}

    shots = []
    for shot, picture in zip(finished.shots[:MOST_SHOWN], finished.pictures, strict=False):
        about = shot.as_json() | {"seed": str(seed)}
        files = {"after": saved(picture, shot.file_stem, workflow | {"causal_edit": about})}
        if shot.verdict and shot.verdict.stray:
            files["stray"] = saved(shot.verdict.stray.overlay, f"stray_{shot.number}", {})
        shots.append(about | files)
    used = dict.fromkeys(shot["picture"] for shot in shots)
    before = {at: saved(photos[at], f"before_{at + 1}", {}) for at in used}
    return {RESULTS: [shot | {"before": before[shot["picture"]]} for shot in shots]}
