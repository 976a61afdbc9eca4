"""These tests run inside the real ComfyUI, loaded into this process."""

import tempfile
from pathlib import Path

import pytest
import torch

from scripts.environment import ON_GPU
from scripts.in_process import load_host

_base = tempfile.TemporaryDirectory()
load_host(Path(_base.name), cpu=not ON_GPU)


@pytest.fixture(autouse=True)
def as_the_executor_does():
    with torch.inference_mode():
        yield


@pytest.fixture(autouse=True, scope="session")
def dynamic_vram(request):
    """On a CPU, this flag gives the layers that adopt their weights as they are loaded."""
    if request.config.getoption("--dynamic-vram"):
        import comfy.memory_management

        comfy.memory_management.aimdo_enabled = True


@pytest.fixture
def in_full(monkeypatch):
    """Runs the loop even for rows that ask for nothing, so that its exactness is what is tested."""
    changing = "causal_edit.causal.editing.diffusion.BDCLS.changing"
    monkeypatch.setattr(changing, lambda _, job: range(len(job)))
