"""The files that nodes may read, in the input and model folders, and saving in the output one."""

import json
import re
from contextlib import suppress
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import folder_paths
from comfy.cli_args import args

from ...causal.errors import CausalError, did_you_mean
from ...causal.pictures.files import atomic_write, write_error

TABLE_ENDINGS = (".csv", ".tsv", ".txt")
FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*\0-\x1f]')


def model_folders() -> list[Path]:
    """Return our folder of models, then any that extra_model_paths.yaml lists as `causal_edit`."""
    extra, _ = folder_paths.folder_names_and_paths.get("causal_edit", ([], None))
    return [Path(folder_paths.models_dir, "causal_edit"), *map(Path, extra)]


def _in_model_folders(*patterns: str) -> list[Path]:
    return [path for folder in model_folders() for each in patterns for path in folder.glob(each)]


def local_judges() -> list[str]:
    """List the folders that hold a vision model, as transformers 4 or 5 saves one."""
    found = _in_model_folders("*/preprocessor_config.json", "*/processor_config.json")
    return sorted({path.parent.name for path in found})


def miniature_files() -> list[str]:
    """List the miniatures in the model folders."""
    return sorted({path.name for path in _in_model_folders("*.safetensors")})


def miniature_path(name: str) -> Path:
    """Return the path of a miniature in the model folders, by its file's name."""
    for path in _in_model_folders("*.safetensors"):
        if path.name == name:
            return path
    raise CausalError(
        f'The miniature "{name}" is not in ComfyUI/models/causal_edit.'
        f"{did_you_mean(name, miniature_files())} Copy the file there."
    )


def input_folder() -> Path:
    """Return ComfyUI's input folder."""
    return Path(folder_paths.get_input_directory())


def paid_folder() -> Path:
    """Return the folder, in ComfyUI's output folder, that keeps all that was paid for."""
    return Path(folder_paths.get_output_directory(), "causal_paid")


def picture_folders() -> list[str]:
    """List the folders at the top of the input folder, except links, which could lead anywhere."""
    root = input_folder().resolve()
    return sorted(path.name for path in root.glob("*/") if path.is_dir() and path.resolve() == path)


def table_files() -> list[str]:
    """List the tables at the top of the input folder."""
    files = input_folder().glob("*")
    return sorted(path.name for path in files if path.suffix.lower() in TABLE_ENDINGS)


def is_input(path: Path) -> bool:
    """Whether this is a file in the input folder, and not a link that leads out of it."""
    return path.is_file() and path.resolve().is_relative_to(input_folder().resolve())


def file_version(path: Path) -> tuple[int, int]:
    """Return a cache key that changes when the file does."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def input_file(name: str) -> Path | None:
    """Return the path of a file in the input folder, or None if the name leads elsewhere."""
    # Checked as text first: on Windows, merely resolving a network path would contact it.
    written, path = PureWindowsPath(name), input_folder() / name
    leaves = written.anchor or ".." in written.parts or "\0" in name
    return None if leaves or not is_input(path) else path


def table_path(name: str) -> Path:
    """Return the path of a table in the input folder."""
    if path := input_file(name):
        return path
    raise CausalError(
        f'The table "{name}" is not in ComfyUI\'s input folder, and no other place is read.'
        f"{did_you_mean(name, table_files())} Copy the file there, or paste it into the table box."
    )


def workflow_texts(node: Any) -> dict[str, str]:
    """Return the PNG texts that let a picture be dropped on ComfyUI to open its workflow."""
    if args.disable_metadata or not node.hidden:
        return {}
    texts = {"prompt": node.hidden.prompt, **(node.hidden.extra_pnginfo or {})}
    return {key: json.dumps(value) for key, value in texts.items()}


def save_output(data: bytes, prefix: str, size: tuple[int, int], ending: str) -> dict[str, str]:
    """Save a file under the next free number, and describe it as the frontend expects.

    `size` fills in %height% and %width%.
    """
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
        path = _reserved(Path(folder), stem, first, ending)
    except OSError as error:
        raise write_error(Path(output, prefix), error) from error
    try:
        atomic_write(path, data)
    except CausalError:
        path.unlink()
        raise
    return {"filename": path.name, "subfolder": subfolder, "type": "output"}


def _reserved(folder: Path, stem: str, first: int, ending: str) -> Path:
    """Create an empty file under the first free number, so that no other program can take it."""
    for number in count(first):
        with suppress(FileExistsError):
            (path := folder / f"{stem}_{number:05}_{ending}").touch(exist_ok=False)
            break
    return path
