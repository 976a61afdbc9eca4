"""LPIPS with its trained weights, on real photographs."""

from types import SimpleNamespace

import lpips
import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import gaussian_blur

from causal.errors import CausalError
from causal.metrics.measuring import l1
from causal.models.lpips import LPIPS, local_backbone
from support.photos import PHOTOS, photo
from support.vgg import provide_backbone

pytestmark = pytest.mark.xdist_group("photographs")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def backbone(folder):
    return provide_backbone(folder)


@pytest.fixture(scope="module")
def distance(folder, backbone):
    return LPIPS(folder)


@pytest.fixture(scope="module")
def reference(backbone):
    """The lpips package as it comes, and the noise of the example in torchmetrics 0.11's docs."""
    untrained = torchvision.models.vgg16

    def trained(**_):
        network = untrained(init_weights=False)
        network.load_state_dict(load_file(backbone), strict=False)  # LPIPS needs no classifier.
        return network

    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng([]):
        patch.setattr(torchvision.models, "vgg16", trained)  # In place of its own download.
        torch.manual_seed(123)  # The example seeds first, so building uses up some numbers.
        metric = lpips.LPIPS(net="vgg", verbose=False).requires_grad_(False)
        noise = [torch.rand(10, 3, 100, 100).movedim(1, -1) for _ in "ab"]
    return SimpleNamespace(metric=metric, noise=noise)


def test_it_gives_the_figure_that_torchmetrics_publishes(distance, reference):
    assert distance(*reference.noise).mean().item() == pytest.approx(0.3493, abs=1e-4)


@pytest.mark.parametrize("size", [(16, 16), (31, 47), (150, 225)])
def test_it_equals_the_packages_own_at_any_size(distance, reference, size):
    a = torch.cat([photo("cat", size), photo("astronaut", size)])
    b = torch.cat([photo("cat", size), photo("coffee", size)])
    expected = reference.metric(a.movedim(-1, 1), b.movedim(-1, 1), normalize=True).flatten()
    assert distance(a, b).tolist() == pytest.approx(expected.tolist(), rel=1e-3)


def test_it_ranks_photographs_by_their_looks(distance):
    cat = photo("cat", 128)
    nudged, other = (distance(cat, p).item() for p in (cat.roll(1, 2), photo("coffee", 128)))
    assert 0 < nudged < 0.3
    assert 0.5 < other < 1


@pytest.mark.parametrize("name", PHOTOS)
def test_it_minds_a_blur_more_than_a_brightening_that_l1_rates_worse(distance, name):
    original = photo(name, 128)
    blurred = gaussian_blur(original.movedim(-1, 1), 9, 1.5).movedim(1, -1)
    brighter = (original + 0.1).clamp(max=1)
    assert l1(original, blurred) < l1(original, brighter)
    assert distance(original, blurred) > 2 * distance(original, brighter)


def test_a_mask_counts_only_its_white(distance):
    a, left = photo("cat", 96), torch.zeros(1, 96, 96)
    b = a.clone()
    b[:, :, 72:], left[..., :24] = photo("coffee", 96)[:, :, 72:], 1
    assert distance(a, b, left) < 0.2 * distance(a, b, 1 - left)


def test_a_picture_too_small_is_refused(distance):
    with pytest.raises(CausalError, match="16 px or more"):
        distance(photo("cat", (15, 40)), photo("coffee", (15, 40)))


@pytest.mark.parametrize("fault", ["cut short", "a web page", "another model", "other shapes"])
def test_a_wrong_file_is_named_and_left_alone(backbone, tmp_path, fault):
    path = local_backbone(tmp_path)
    path.parent.mkdir()
    if fault == "cut short":
        with backbone.open("rb") as whole:
            path.write_bytes(whole.read(100_000))
    elif fault == "a web page":
        path.write_text("<!doctype html><title>Sign in</title>")
    else:
        names = ["conv1.weight"] if fault == "another model" else load_file(backbone)
        save_file({name: torch.zeros(3) for name in names}, path)
    with pytest.raises(CausalError, match="is not timm/vgg16") as raised:
        LPIPS(tmp_path)
    assert str(path) in str(raised.value)
    assert path.exists()
