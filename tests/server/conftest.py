"""One real ComfyUI server, with the pack installed as a user would get it."""

import shutil
import subprocess

import pytest

from scripts.browser import open_editor
from scripts.environment import ON_GPU, PYTHON, ROOT, current_host
from scripts.server import serve
from support.installing import install_pack

MAKE_MODELS = """
import sys
from pathlib import Path
from scripts.in_process import load_host
load_host(Path(sys.argv[1]))
from scripts import random_models
models = Path(sys.argv[1], "models")
random_models.save_sdxl_checkpoint(models / "checkpoints" / "random.ckpt")
random_models.save_sdxl_controlnet(models / "controlnet" / "random.ckpt")
random_models.save_sdxl_lora(models / "loras" / "random.ckpt")
"""


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    base = tmp_path_factory.mktemp("comfyui")
    install_pack(base, "Some-Other-Name")
    editors = base / "custom_nodes" / "random_editors"
    editors.mkdir()
    shutil.copy(ROOT / "tests" / "support" / "random_editors.py", editors / "__init__.py")
    shutil.copy(ROOT / "scripts" / "random_models.py", editors)
    for name in ("newer_nodes.py", "paid_nodes.py"):
        shutil.copy(ROOT / "scripts" / name, base / "custom_nodes")
    for name in ("spy.py", "sticky.py", "writers.py"):
        shutil.copy(ROOT / "tests" / "support" / name, base / "custom_nodes")
    shutil.copy(ROOT / "benchmarks" / "staged.py", base / "staged.txt")
    subprocess.run([PYTHON, "-c", MAKE_MODELS, base], cwd=ROOT, check=True)
    with serve(current_host(), base, cpu=not ON_GPU) as running:
        yield running


@pytest.fixture(scope="session")
def object_info(server):
    return server.request("/object_info")


@pytest.fixture(scope="module")
def editor_page(server):
    """Closed with its module, since Playwright's event loop would block any other."""
    with open_editor(server) as page:
        yield page
