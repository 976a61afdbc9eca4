import gc
import os

import pytest

# The models here are tiny, so a second test process pays better than a second thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Ray's workers would give way to the other test process, and so hardly run.
os.environ.setdefault("RAY_worker_niceness", "0")
# With torch and its kin loaded, a full collection takes half a second.
gc.set_threshold(50_000, 20, 100)


def pytest_addoption(parser):
    parser.addoption(
        "--every-editor",
        action="store_true",
        help="run the browser tests on both frontends with both kinds of node, not one kind each",
    )
    parser.addoption("--mix-seed", type=int, default=0, help="for the browser's mix of gestures")
    parser.addoption(
        "--dynamic-vram",
        action="store_true",
        help="run the host tests with ComfyUI's dynamic loading, NVIDIA's default in new versions",
    )


def pytest_collection_modifyitems(items):
    """Server and browser tests are slow and share servers, so they start first."""
    items.sort(key=lambda item: item.path.parent.name not in ("server", "browser"))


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
