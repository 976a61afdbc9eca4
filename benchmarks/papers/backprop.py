"""The authors' way to the slope in theta, kept as the reference for tests and benchmarks.

It stores a whole pass's activations, and needs weights made outside inference mode. The nodes
never use it.
"""

import torch
from torch import Tensor

from causal.editing.diffusion.bdcls import Pull, Step, ThetaSearch


class BackpropSearch(ThetaSearch):
    def gradient(self, step: Step, theta: Tensor, pull: Pull) -> Tensor:
        with torch.enable_grad():
            theta = theta.detach().requires_grad_()
            offset = step(theta)
        with torch.no_grad():
            direction = pull(offset.detach())
        return torch.autograd.grad(offset, theta, direction)[0]


BACKPROP_SEARCH = BackpropSearch(share=1, iterations=5)
"""The paper's update, as often as the authors' code makes its own.

That code differs: it pulls under the mixed prompt, and clamps once, at 1.2.
"""
