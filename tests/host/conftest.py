"""These tests run inside the real ComfyUI, loaded into this process."""

import tempfile
from pathlib import Path

import pytest
import torch

from scripts.in_process import load_host

_base = tempfile.TemporaryDirectory()
load_host(Path(_base.name))


@pytest.fixture(autouse=True)
def as_the_executor_does():
    with torch.inference_mode():
        yield
