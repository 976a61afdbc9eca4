"""Finished pictures for the viewer on the node: temporary files that say what they are."""

import json
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import folder_paths
from comfy.cli_args import args
from torch import Tensor

from ...causal.editing.escalation import rung_name
from ...causal.pictures.encoding import png
from ...causal.pictures.files import write_whole
from ...causal.pictures.source import Source
from .outputs import workflow_texts

RESULTS = "causal_results"
MOST_SHOWN = 64


def for_viewer(
    node: Any, sources: Sequence[Source], results: Sequence[Any], seed: int
) -> dict[str, Any]:
    """Each file holds its own description and, like those of Save Image, the workflow."""
    from ...causal.pipeline.captions import captions, file_stem

    folder, workflow = f"causal_edit/{uuid.uuid4().hex}", workflow_texts(node)

    def saved(picture: Source | Tensor, stem: str, texts: Mapping[str, str]) -> dict[str, str]:
        path = Path(folder_paths.get_temp_directory(), folder, f"{stem}.png")
        write_whole(path, png(picture, {} if args.disable_metadata else texts))
        return {"filename": path.name, "subfolder": folder, "type": "temp"}

    shown: list[dict[str, Any]] = []
    plan = results[0].plan
    named = zip(results[:MOST_SHOWN], captions(plan.world.graph, plan.rows), strict=False)
    for number, (result, caption) in enumerate(named, 1):
        about: dict[str, Any] = _described(result) | {"number": number, "caption": caption}
        about["seed"] = str(seed)
        stem = file_stem(result.edit, str(number), caption, about["depth"])
        files = {"after": saved(result, stem, workflow | {"causal_edit": json.dumps(about)})}
        if result.verdict and result.verdict.stray:
            files["stray"] = saved(result.verdict.stray.overlay, f"stray_{number}", {})
        shown.append(about | files)
    used = dict.fromkeys(each["picture"] for each in shown)
    before = {at: saved(sources[at], f"before_{at + 1}", {}) for at in used}
    return {RESULTS: [each | {"before": before[each["picture"]]} for each in shown]}


def _described(result: Any) -> dict[str, Any]:
    rung = result.attempts[result.kept].rung
    return result.as_json() | {
        "prompt": result.edit.target_prompt,
        "attempts": len(result.attempts),
        "depth": rung_name(rung) if rung else "",
        "settings": result.settings and result.settings.described(),
    }
