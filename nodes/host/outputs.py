"""New files in ComfyUI's output folder, named and tagged as Save Image's are."""

import json
import re
from contextlib import suppress
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import folder_paths
from comfy.cli_args import args

from ...causal.errors import CausalError
from ...causal.pictures.files import write_error, write_whole

FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*\0-\x1f]')


def workflow_texts(node: Any) -> dict[str, str]:
    """What lets a picture be dropped on ComfyUI to open its workflow."""
    if args.disable_metadata or not node.hidden:
        return {}
    texts = {"prompt": node.hidden.prompt, **(node.hidden.extra_pnginfo or {})}
    return {key: json.dumps(value) for key, value in texts.items()}


def save_output(png: bytes, prefix: str, size: tuple[int, int]) -> dict[str, str]:
    """Returns the file as the editor wants it named. `size` fills in %height% and %width%."""
    written = PureWindowsPath(prefix)
    if written.anchor or ".." in written.parts or not written.name:
        raise CausalError(
            f'The filename_prefix "{prefix}" is not a name inside ComfyUI\'s output folder. Give '
            "one such as garden or rain/garden."
        )
    if forbidden := FORBIDDEN_ON_WINDOWS.search(prefix):
        raise CausalError(
            f'The filename_prefix "{prefix}" has {forbidden[0]!r}, which a file\'s name cannot. '
            "Take it out. For the date, write %year%-%month%-%day%."
        )
    output = folder_paths.get_output_directory()
    try:
        found = folder_paths.get_save_image_path(written.as_posix(), output, size[1], size[0])
        folder, stem, first, subfolder, _ = found
        path = _reserved(Path(folder), stem, first)
    except OSError as error:
        raise write_error(Path(output, prefix), error) from error
    try:
        write_whole(path, png)
    except CausalError:
        path.unlink()
        raise
    return {"filename": path.name, "subfolder": subfolder, "type": "output"}


def _reserved(folder: Path, stem: str, first: int) -> Path:
    """An empty file under the first free number, which another program can no longer take."""
    for number in count(first):
        with suppress(FileExistsError):
            (path := folder / f"{stem}_{number:05}_.png").touch(exist_ok=False)
            break
    return path
