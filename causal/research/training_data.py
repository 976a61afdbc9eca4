"""What a miniature can learn of a graph from these labels, and in which words.

Labelled pictures in memory, and the batches that a miniature and its judge learn from.

Reading labelled picture files into what a miniature and its judge learn from.

What lets a training run resume: its pictures' latents, and the optimiser's last state.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import permutations
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from ..datasets.sources import SourceFile
from ..editing.diffusion.conditioning import digest_of
from ..errors import CausalError
from ..graph import Factor, Facts, Graph
from ..judging.judge import number_question
from ..models.encoding import telling_words
from ..models.miniature.judge import Phrases, as_judged
from ..models.miniature.loading import miniature_vae
from ..models.miniature.networks import (
    FILLERS,
    TOKENS,
    LatentSpace,
    Numbers,
    TextEncoder,
    judge_side,
    words,
)
from ..models.miniature.training import UNCAPTIONED, scattered
from ..numeric import EXAMPLE
from ..pictures.files import load_picture, read_bytes, write_whole
from ..pictures.tensors import resize_pictures, rgb, to_bytes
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


@dataclass(frozen=True)
class Checkpoints:
    """A folder beside the miniature's file."""

    folder: Path

    @classmethod
    def beside(cls, miniature: Path) -> "Checkpoints":
        return cls(miniature.with_suffix(".training"))

    def latents(self, pictures: Tensor, encode: Callable[[Tensor], Tensor]) -> Tensor:
        """Encoded only if these very pictures have not been before, since that may take hours."""
        file = self.folder / f"latents-{digest_of(pictures).hex()[:24]}.safetensors"
        if not file.exists():
            write_whole(file, save({"latents": encode(pictures).contiguous()}))
        return _read(file)["latents"]

    def state(self) -> dict[str, Tensor]:
        """Empty if no step has been saved."""
        return _read(self._state_file) if self._state_file.exists() else {}

    def save_state(self, state: Mapping[str, Tensor]) -> None:
        write_whole(self._state_file, save(dict(state)))

    def forget_state(self) -> None:
        self._state_file.unlink(missing_ok=True)

    @property
    def _state_file(self) -> Path:
        return self.folder / "state.safetensors"


def _read(file: Path) -> dict[str, Tensor]:
    try:
        return load(read_bytes(file))
    except SafetensorError as error:
        raise CausalError(f"{file} is damaged. Delete it, and train again.") from error


MENTIONED = 0.8
"""How often a caption names each factor."""
BINS, MOST_WEIGHT = 5, 20


@dataclass(frozen=True, eq=False)
class LabelledPictures:
    pixels: Tensor
    """Bytes, count x side x side x 3, as the judge reads them."""
    latents: Tensor
    """In half precision and the VAE's scale."""
    labels: Sequence[Facts]
    schema: LabelSchema

    def only(self, some: Tensor) -> "LabelledPictures":
        labels = [self.labels[at] for at in some.tolist()]
        return LabelledPictures(self.pixels[some], self.latents[some], labels, self.schema)

    def captioned(self, count: int) -> tuple[Tensor, list[str]]:
        """Latents at the data's own rates, so that the model learns what goes with what."""
        some = torch.randint(len(self.labels), (count,))
        return self.latents[some], [self._caption(self.labels[at]) for at in some.tolist()]

    def balanced(self, count: int) -> tuple[Tensor, Tensor]:
        """For the judge, which must not read one factor from another. Shifted by up to a pixel."""
        some = torch.searchsorted(self._shares, torch.rand(count, dtype=torch.float64))
        padded = F.pad(self.pixels[some].movedim(-1, 1) / 255, (1, 1, 1, 1), "replicate")
        (down, right), side = torch.randint(3, (2,)).tolist(), self.pixels.shape[1]
        shifted = padded[..., down : down + side, right : right + side]
        return shifted.movedim(1, -1), self._targets[some]

    def _caption(self, facts: Facts) -> str:
        if random.random() < UNCAPTIONED:
            return ""
        return scattered([p for p in self.schema.parts(facts) if random.random() < MENTIONED])

    @cached_property
    def _targets(self) -> Tensor:
        return self.schema.targets(self.labels)

    @cached_property
    def _shares(self) -> Tensor:
        """Running sums of weights toward independent factors: Monteiro's simulated intervention."""
        listed, cells = len(self.schema.phrases), self._targets.clone()
        cells[:, listed:] = ((cells[:, listed:] + 1) / 2 * BINS).floor().clamp(max=BINS - 1)
        cells = cells.nan_to_num(-1)

        def chance(columns: Tensor) -> Tensor:
            _, kind, counts = columns.unique(dim=0, return_inverse=True, return_counts=True)
            return counts[kind].double() / len(columns)

        weights = torch.stack([chance(column) for column in cells.T]).prod(0) / chance(cells)
        sums = weights.clamp(max=MOST_WEIGHT * weights.median()).cumsum(0)
        return sums / sums[-1]


PICTURES_AT_ONCE = 64


def read_pictures(
    sources: Sequence[SourceFile],
    graph: Graph,
    space: LatentSpace,
    device: str,
    saved: Checkpoints,
    skip: Callable[[str], None],
) -> LabelledPictures:
    """A file that cannot be read is reported to `skip`, and left out."""
    vae = cache(partial(miniature_vae, space, torch.device(device)))

    def encode(pictures: Tensor) -> Tensor:
        return vae().encode(pictures).half()

    pixels, latents, labels = [], [], list[Facts]()
    bar = tqdm(None, "Reading", len(sources), unit="picture", disable=None)
    with bar, ThreadPoolExecutor() as pool:
        for first in range(0, len(sources), PICTURES_AT_ONCE):
            some, read = sources[first : first + PICTURES_AT_ONCE], []
            for source, job in [(each, pool.submit(_square, each, space.side)) for each in some]:
                try:
                    read.append(job.result())
                    labels.append(source.stated)
                except CausalError as error:
                    skip(str(error))
            if read:
                pictures = torch.cat(read)
                latents.append(saved.latents(pictures, encode) if space.vae else encode(pictures))
                judged = as_judged(pictures, judge_side(space.side))
                pixels.append(torch.from_numpy(to_bytes(judged)))
            bar.update(len(some))
    if not labels:
        raise CausalError("No picture could be read. Check the metadata's file names.")
    schema = LabelSchema.of(graph, labels)
    return LabelledPictures(torch.cat(pixels), torch.cat(latents), labels, schema)


def _square(source: SourceFile, side: int) -> Tensor:
    return resize_pictures(rgb(load_picture(source.path)), (side, side))
