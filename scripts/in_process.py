"""Loading ComfyUI and the pack into this process, for tests and benchmarks that need no server."""

import importlib.util
import sys
from pathlib import Path

from .environment import BYTECODE, ROOT, current_host

PACK = "causal_edit"


def load_host(base: Path, cpu: bool = True) -> None:
    """Make `comfy`, the host's `nodes` and the pack, as `causal_edit`, importable."""
    sys.pycache_prefix, sys.dont_write_bytecode = str(BYTECODE), False
    sys.path.insert(0, str(current_host()))  # First, or our `nodes` would hide the host's.
    from comfy.cli_args import args

    args.cpu, args.base_directory = cpu, str(base)
    args.use_pytorch_cross_attention = True  # As on an NVIDIA card. It is faster on a CPU too.
    # Later, the host's comfy/ folder joins the path and its utils.py would hide this package.
    importlib.import_module("utils.install_util")
    spec = importlib.util.spec_from_file_location(PACK, ROOT / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules[PACK] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PACK])
