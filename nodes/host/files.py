"""The only files that nodes read: tables in the input folder, and models in the model folder."""

from pathlib import Path

import folder_paths

from ...causal.errors import CausalError, did_you_mean

TABLE_ENDINGS = (".csv", ".tsv", ".txt")


def model_folder() -> Path:
    return Path(folder_paths.models_dir, "causal_edit")


def local_judges() -> list[str]:
    """Folders that hold a transformers model which reads pictures."""
    return sorted(path.parent.name for path in model_folder().glob("*/preprocessor_config.json"))


def table_files() -> list[str]:
    folder = Path(folder_paths.get_input_directory()).resolve()
    tables = (path for path in folder.rglob("*") if path.suffix.lower() in TABLE_ENDINGS)
    inside = (path for path in tables if path.is_file() and path.resolve().is_relative_to(folder))
    return sorted(path.relative_to(folder).as_posix() for path in inside)


def table_path(name: str) -> Path:
    """A workflow's text is only compared with the folder's listing, never followed as a path."""
    known = table_files()
    if name not in known:
        raise CausalError(
            f'The table "{name}" is not in ComfyUI\'s input folder, and no other place is read.'
            f"{did_you_mean(name, known)} Copy the file there, or paste it into the table box."
        )
    return Path(folder_paths.get_input_directory(), name)
