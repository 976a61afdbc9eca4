"""The optimiser of the small networks that benchmarks train."""

import torch
from torch import Tensor, nn


class Descent:
    """Adam, at a rate that falls to nothing over the steps."""

    def __init__(self, network: nn.Module, rate: float, steps: int, momentum: float = 0.9) -> None:
        self.weights = list(network.parameters())
        self.adam = torch.optim.Adam(self.weights, rate, (momentum, 0.99), fused=True)
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.adam, 1, 0.02, steps)

    def step(self, loss: Tensor) -> None:
        self.adam.zero_grad()
        loss.backward(inputs=self.weights)
        self.adam.step()
        self.schedule.step()
