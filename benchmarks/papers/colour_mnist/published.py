"""The rows that we run, with the figures of Monteiro et al. (2023) where we have them."""

from typing import NamedTuple

from .scoring import Line, Task


class Scenario(NamedTuple):
    name: str
    outliers: float | None
    is_intervened: bool = False


UNCONFOUNDED = Scenario("Unconfounded", None)
NO_SUPPORT = Scenario("Confounded, no outliers", 0)
FULL_SUPPORT = Scenario("Confounded, 1% outliers", 0.01)
INTERVENED = Scenario("1% outliers, intervened", 0.01, True)
SCENARIOS = (
    UNCONFOUNDED,
    NO_SUPPORT,
    Scenario("No outliers, intervened", 0, True),
    FULL_SUPPORT,
    INTERVENED,
)
IDENTITY, NO_ENCODER, VAE, BETA_2, GAN = "Identity", "VAE, no encoder", "VAE", "VAE, beta 2", "GAN"
NORMAL = "Normal VAE, beta 5"
ROWS = (
    *((UNCONFOUNDED, editor) for editor in (IDENTITY, NO_ENCODER, VAE, BETA_2, NORMAL, GAN)),
    *((scenario, editor) for scenario in SCENARIOS[1:4] for editor in (VAE, GAN)),
    (FULL_SUPPORT, NORMAL),
    *((INTERVENED, editor) for editor in (VAE, GAN)),
)

PAPER = {
    (UNCONFOUNDED, IDENTITY): Line(0, Task(10.50, 1.38, 0), Task(99.18, 32.98, 0)),
    (UNCONFOUNDED, NO_ENCODER): Line(19.04, Task(97.08, 1.32, 19.04), Task(97.24, 1.32, 19.04)),
    (UNCONFOUNDED, VAE): Line(5.98, Task(98.68, 1.29, 7.67), Task(99.45, 1.26, 7.24)),
    (UNCONFOUNDED, BETA_2): Line(6.86, Task(99.52, 1.33, 9.10), Task(99.60, 1.32, 8.62)),
    (UNCONFOUNDED, GAN): Line(4.92, Task(94.28, 1.60, 9.22), Task(98.98, 1.55, 5.60)),
    (UNCONFOUNDED, NORMAL): Line(6.26, Task(97.24, 1.52, 8.07), Task(99.38, 1.47, 7.51)),
    (FULL_SUPPORT, NORMAL): Line(6.72, Task(95.53, 3.88, 9.06), Task(99.07, 3.59, 8.45)),
    (NO_SUPPORT, VAE): Line(9.20, Task(97.12, 10.74, 11.42), Task(98.89, 11.60, 11.11)),
    (FULL_SUPPORT, VAE): Line(6.68, Task(96.62, 8.52, 8.89), Task(99.20, 12.15, 8.45)),
    (INTERVENED, VAE): Line(6.67, Task(99.07, 2.31, 8.42), Task(99.37, 3.08, 8.40)),
}
