"""What a miniature can learn of a graph from these labels, and in which words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import torch
from torch import Tensor

from ..errors import CausalError
from ..graph import Factor, Facts, Graph
from ..models.encoding import telling_words
from ..models.miniature.judge import Phrases
from ..models.miniature.networks import FILLERS, TOKENS, Numbers, TextEncoder, words
from ..numeric.scale import EXAMPLE
from ..soundness.judging.judge import number_question
from ..text.phrasing import listed

OWN_WORDS = 'Give the values words of their own in the graph, as in: grade: a "top marks"'


@dataclass(frozen=True)
class LabelSchema:
    graph: Graph
    shown: Mapping[str, Sequence[str]]
    """For each factor that varies, the values that some picture has."""
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, graph: Graph, labels: Sequence[Facts]) -> "LabelSchema":
        seen = {
            name: sorted({facts[name] for facts in labels if name in facts})
            for name, factor in graph.factors.items()
            if not factor.hidden
        }
        graph = graph.with_values(*({name: v} for name, values in seen.items() for v in values))
        shown = {name: values for name, values in seen.items() if len(values) > 1}
        if not shown:
            raise CausalError(
                "No factor has two values among the pictures, so there is nothing to learn. Check "
                f"that the metadata has a column for {listed(seen) or 'a factor of the graph'}."
            )
        schema = cls(graph, shown, tuple(_gaps(graph, seen)))
        schema._check()
        return schema

    @property
    def listed_factors(self) -> list[Factor]:
        return [self.graph.factors[n] for n in self.shown if not self.graph.factors[n].scale]

    @property
    def phrases(self) -> Phrases:
        return {
            factor.name: [[said] if (said := factor.words(v)) else [] for v in factor.values]
            for factor in self.listed_factors
        }

    @property
    def numbers(self) -> Numbers:
        """Each over the range that the pictures cover."""
        found = {}
        for name, values in self.shown.items():
            if scale := self.graph.factors[name].scale:
                low, high = min(map(float, values)), max(map(float, values))
                found[name] = number_question(name, scale)._replace(low=low, high=high)
        return found

    def text_encoder(self) -> TextEncoder:
        """It lacks the words of values that no picture shows, so that an edit to one is refused."""
        said = (f.words(value) for f in self.listed_factors for value in self.shown[f.name])
        return TextEncoder(sorted({*words(" ".join(said)), *FILLERS}), self.numbers)

    def parts(self, facts: Facts) -> list[str]:
        """The words of a picture's caption, factor by factor."""
        said = (self.graph.factors[name].words(facts[name]) for name in self.shown if name in facts)
        return list(filter(None, said))

    def targets(self, labels: Sequence[Facts]) -> Tensor:
        """As `fit_judge` takes them."""
        columns: list[list[float]] = [
            [f.values.index(facts[f.name]) if f.name in facts else torch.nan for facts in labels]
            for f in self.listed_factors
        ]
        for name, (low, high, _) in self.numbers.items():
            numbers = (float(facts.get(name, "nan")) for facts in labels)
            columns.append([2 * (number - low) / (high - low) - 1 for number in numbers])
        return torch.tensor(columns, dtype=torch.float32).T

    def _check(self) -> None:
        owners: dict[frozenset[str], str] = {}
        for factor in self.listed_factors:
            for old, new in permutations(self.shown[factor.name], 2):
                if set(telling_words(factor.words(old), factor.words(new))) <= set(FILLERS):
                    raise CausalError(
                        f'A miniature cannot tell {factor.name} = {new} ("{factor.words(new)}") '
                        f'from {old} ("{factor.words(old)}") by their words. {OWN_WORDS}'
                    )
        wordings = [(f.name, f.words(v)) for f in self.listed_factors for v in self.shown[f.name]]
        for name, said in (*wordings, *((n, each.words) for n, each in self.numbers.items())):
            meant = frozenset(words(said)).difference(FILLERS)
            if not meant and name in self.numbers:
                raise CausalError(f"A miniature finds {name} by the words around it. {EXAMPLE}")
            if meant and (owner := owners.setdefault(meant, name)) != name:
                raise CausalError(f'Both {owner} and {name} have the words "{said}". {OWN_WORDS}')
        longest = sum(max(len(words(s)) for n, s in wordings if n == name) for name in self.phrases)
        if (longest := longest + 2 * len(self.numbers)) > TOKENS - 2:
            raise CausalError(
                f"A picture's caption may have {longest} words, and a miniature reads "
                f"{TOKENS - 2}. Shorten the values' words, or use a graph with fewer factors."
            )


def _gaps(graph: Graph, seen: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for name, values in seen.items():
        factor = graph.factors[name]
        if len(values) < 2:
            why = f"is always {values[0]}" if values else "has no labels"
            yield f"{name} {why}, so the model will not know it."
        elif not factor.scale and (unseen := [v for v in factor.values if v not in values]):
            yield f"No picture has {name} = {listed(unseen)}, so the model cannot make that."
