import gc
import os
import runpy
import zlib
from pathlib import Path

import pytest

# The models here are tiny, so a second test process pays better than a second thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Ray's workers would give way to the other test process, and so hardly run.
os.environ.setdefault("RAY_worker_niceness", "0")
STARTUP = Path(__file__).parent / "support" / "startup"
runpy.run_path(str(STARTUP / "sitecustomize.py"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), os.getenv("PYTHONPATH")]))


def pytest_addoption(parser):
    parser.addoption(
        "--every-editor",
        action="store_true",
        help="run every browser test on both frontends, each with both kinds of node",
    )
    parser.addoption("--mix-seed", type=int, default=0, help="for the browser's mix of gestures")
    parser.addoption(
        "--dynamic-vram",
        action="store_true",
        help="run the host tests with ComfyUI's dynamic loading, NVIDIA's default in new versions",
    )


def is_a_repeat(item):
    """For time's sake, most browser tests run on one of the two frontends, chosen by their name."""
    if item.path.parent.name != "browser" or item.get_closest_marker("both_frontends"):
        return False
    own = ("pinned", "newest")[zlib.crc32(item.originalname.encode()) % 2]
    return item.callspec.params["server"] != own


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a server stay in one process, so that it starts once. They go first."""
    if not config.getoption("--every-editor"):
        config.hook.pytest_deselected(items=list(filter(is_a_repeat, items)))
        items[:] = [item for item in items if not is_a_repeat(item)]
    for item in items:
        if (folder := item.path.parent.name) in ("server", "browser"):
            frontend = item.callspec.params["server"] if folder == "browser" else ""
            item.add_marker(pytest.mark.xdist_group(folder + frontend))
    items.sort(key=lambda item: item.path.parent.name not in ("server", "browser"))


def pytest_collection_finish():
    """All that was imported lasts, so the host's many collections need not search it."""
    gc.freeze()


@pytest.fixture(scope="session")
def digits_model():
    from causal.models.loading import load_model

    return load_model("digits", device="cpu")


@pytest.fixture(scope="session")
def garden_model():
    from causal.models.loading import load_model

    return load_model("garden", device="cpu")


@pytest.fixture(scope="session")
def photo_judge(tmp_path_factory):
    from causal.models.judges.loading import load_judge

    return load_judge(folder=tmp_path_factory.mktemp("models"))
