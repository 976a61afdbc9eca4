"""Batches and judges on a card, planned from its memory. A real card checks the estimates."""

from types import SimpleNamespace

import diffusers
import pytest
import torch

from causal.models.diffusers_backend import DiffusersBackend
from causal.models.judges import loading
from causal.models.judges.loading import GpuJudge
from scripts.environment import ON_GPU

GIB, CPU, CARD = 2**30, torch.device("cpu"), torch.device("cuda", 0)
LATENT = torch.zeros(4, 4, 128, 128)
on_a_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a CUDA device")


class Network(torch.nn.Module):
    """Only a size and a place."""

    config, dtype = SimpleNamespace(block_out_channels=[320]), torch.float16

    def __init__(self, gib, device):
        super().__init__()
        self.nbytes, self.device = gib * GIB, device

    def parameters(self):
        return iter([self])

    def to(self, device):
        self.device = device

    def cpu(self):
        self.device = CPU


@pytest.mark.parametrize(
    ("gib", "rows", "unet_meanwhile", "judge_afterwards"),
    [(8, 1, CPU, CPU), (12, 4, CARD, CPU), (24, 4, CARD, CARD)],
)
def test_sdxl_and_a_judge_share_a_card(monkeypatch, gib, rows, unet_meanwhile, judge_afterwards):
    unet, judge = Network(4.8, CARD), Network(2.4, CPU)

    def memory(_):
        used = sum(each.nbytes for each in (unet, judge) if each.device == CARD)
        return (gib - 1) * GIB - used, gib * GIB

    monkeypatch.setattr(torch.cuda, "mem_get_info", memory)
    monkeypatch.setattr(loading, "LOADED_UNETS", [unet])
    judge.weigh = lambda *_: (judge.device, unet.device)
    assert DiffusersBackend(unet, ()).rows_at_once(LATENT) == rows
    assert GpuJudge(judge, CARD).weigh(None, {}) == (CARD, unet_meanwhile)
    assert (judge.device, unet.device) == (judge_afterwards, CARD)


@on_a_gpu
@torch.no_grad()
def test_a_pass_at_sdxls_widths_takes_less_memory_than_is_planned():
    with CARD:
        unet = diffusers.UNet2DConditionModel(
            block_out_channels=(320, 640, 1280),
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            attention_head_dim=(5, 10, 20),
            use_linear_projection=True,
        ).half()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    unet(LATENT.to(CARD).half(), 500, torch.zeros(4, 77, 1280).to(CARD).half())
    taken = torch.cuda.max_memory_allocated() - before
    assert 0.3 < taken / (len(LATENT) * DiffusersBackend(unet, ()).pass_bytes(LATENT)) < 1


@on_a_gpu
def test_on_a_full_card_the_unet_gives_way_to_the_judge_and_comes_back(monkeypatch):
    unet = diffusers.UNet2DConditionModel(layers_per_block=1).to(CARD)
    judge = torch.nn.Linear(1024, 1024)
    judge.weigh = lambda *_: (judge.weight.device, unet.device)
    monkeypatch.setattr(loading, "LOADED_UNETS", [unet])
    torch.cuda.empty_cache()
    rest = torch.empty(torch.cuda.mem_get_info()[0] - GIB // 2, dtype=torch.uint8, device=CARD)
    assert GpuJudge(judge, CARD).weigh(None, {}) == (CARD, CPU)
    assert (judge.weight.device, unet.device, rest.device) == (CPU, CARD, CARD)
