"""The layers and the training loop that the judge and the editors share."""

from collections.abc import Callable

from torch import Tensor, nn

from ..descent import Descent

BATCH = 64


def reader(channels: int, width: int, outputs: int) -> nn.Sequential:
    """Two strided convolutions and a dense layer."""
    return nn.Sequential(
        nn.Conv2d(channels, width, 4, 2, 1),
        nn.LeakyReLU(0.1),
        nn.Conv2d(width, width, 4, 2, 1),
        nn.LeakyReLU(0.1),
        nn.Flatten(),
        nn.Linear(49 * width, 128),
        nn.LeakyReLU(0.1),
        nn.Linear(128, outputs),
    )


def painter(inputs: int, width: int) -> nn.Sequential:
    """A reader in reverse."""
    return nn.Sequential(
        nn.Linear(inputs, 256),
        nn.LeakyReLU(0.1),
        nn.Linear(256, 128),
        nn.LeakyReLU(0.1),
        nn.Linear(128, 49 * width),
        nn.LeakyReLU(0.1),
        nn.Unflatten(1, (width, 7, 7)),
        nn.ConvTranspose2d(width, width, 4, 2, 1),
        nn.LeakyReLU(0.1),
        nn.Conv2d(width, 12, 3, 1, 1),
        nn.PixelShuffle(2),
    )


def fit(network: nn.Module, loss: Callable[[], Tensor], steps: int) -> None:
    descent = Descent(network, 2e-3, steps)
    for _ in range(steps):
        descent.step(loss())
