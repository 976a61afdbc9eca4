"""Damaging a saved model."""

from safetensors.torch import load, save_file


def drop_a_weight(folder):
    """Returns its name."""
    (path,) = folder.glob("*.safetensors")
    weights = load(path.read_bytes())
    del weights[name := max(weights)]
    save_file(weights, path)
    return name
