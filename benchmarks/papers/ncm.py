"""A neural causal model of the digits' labels (Xia et al. 2023), trained against a critic.

Each factor is a small network of its causes and of noise, which is shared along each `<->`.
It picks a value with Gumbel noise of its own, so that the choice can be trained by REINFORCE.
Training matches the labels' joint distribution, and nothing in it knows the bounds.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from causal.graph import Facts, Graph
from causal.models import digits
from scripts.digits_data import sample_factors

from .descent import Descent

NOISE, WIDTH, BATCH = 4, 64, 100
STEPS, RATE = 6000, 1e-4
GUESSES = 20_000
"""How many draws of the noise are searched for one that gives a picture's facts."""

Noise = Mapping[str, Tensor]


def _network(inputs: int, outputs: int) -> nn.Sequential:
    layers = (nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, WIDTH))
    hidden = (part for layer in layers for part in (layer, nn.LayerNorm(WIDTH), nn.ReLU()))
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))


def _one_hot(name: str, indices: Tensor) -> Tensor:
    return F.one_hot(indices, len(digits.VALUES[name])).float()


class NeuralCausalModel(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.factors = [graph.factors[name] for name in graph.ordered(graph.factors)]
        self.mechanisms = nn.ModuleDict()
        for factor in self.factors:
            causes = sum(len(digits.VALUES[cause]) for cause in factor.causes)
            self.mechanisms[factor.name] = _network(causes + NOISE, len(factor.values))

    def noise(self, count: int) -> Noise:
        groups = {each.name: min([each.name, *each.partners]) for each in self.factors}
        normal = {group: torch.randn(count, NOISE) for group in groups.values()}
        gumbel = torch.distributions.Gumbel(0.0, 1.0)
        return {
            each.name: torch.cat(
                [normal[groups[each.name]], gumbel.sample((count, len(each.values)))], 1
            )
            for each in self.factors
        }

    def forward(self, noise: Noise, change: Facts) -> tuple[dict[str, Tensor], Tensor]:
        """One-hot values, and the log of their chance given the normal noise."""
        values, log_chance = dict[str, Tensor](), torch.zeros(())
        for factor in self.factors:
            name, causes = factor.name, [values[cause] for cause in factor.causes]
            normal, gumbel = noise[name].tensor_split([NOISE], 1)
            logits = self.mechanisms[name](torch.cat([*causes, normal], 1))
            chosen = (logits + gumbel).argmax(1)
            if name in change:
                chosen = torch.full_like(chosen, digits.VALUES[name].index(change[name]))
            values[name] = _one_hot(name, chosen)
            log_chance = log_chance - F.cross_entropy(logits, chosen, reduction="none")
        return values, log_chance

    @torch.no_grad()
    def counterfactual(self, facts: Facts, change: Facts) -> dict[str, str]:
        """Abduction by rejection: noise that gives the facts, run again under the change."""
        noise = self.noise(GUESSES)
        now, _ = self(noise, {})
        fits = sum(now[name][:, digits.VALUES[name].index(facts[name])] for name in facts)
        best = torch.as_tensor(fits).argmax()[None]
        after, _ = self({name: each[best] for name, each in noise.items()}, change)
        return {name: digits.VALUES[name][each.argmax()] for name, each in after.items()}


def train_ncm(graph: Graph, steps: int = STEPS) -> NeuralCausalModel:
    model = NeuralCausalModel(graph)
    critic = _network(sum(map(len, digits.VALUES.values())), 1)
    making, judging = Descent(model, RATE, steps, 0.5), Descent(critic, 10 * RATE, steps, 0.5)
    for _ in range(steps):
        labels = sample_factors(BATCH, torch.default_generator)
        real = torch.cat(list(map(_one_hot, digits.VALUES, labels.T)), 1)
        values, log_chance = model(model.noise(BATCH), {})
        made = torch.cat([values[name] for name in digits.VALUES], 1)
        of_real, of_made = critic(torch.cat([real, made]))[:, 0].chunk(2)
        judging.step((F.softplus(-of_real) + F.softplus(of_made)).mean())
        making.step(-((of_made - of_made.mean()).detach() * log_chance).mean())
    return model
