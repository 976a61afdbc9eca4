"""Trains a miniature on labelled picture files: first its judge, and then its model."""

import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import permutations
from pathlib import Path
from statistics import fmean, median, mode

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from ..datasets.metadata import Notify
from ..datasets.sources import SourceFile
from ..editing.diffusion.conditioning import digest_of
from ..editing.planned_edit import derived_seed
from ..errors import CausalError
from ..graph import Facts, Graph
from ..judging.judge import number_question
from ..judging.questions import read_factors
from ..models.encoding import telling_words
from ..models.loading import miniature_vae
from ..models.miniature.files import Miniature
from ..models.miniature.networks import (
    FILLERS,
    TOKENS,
    LatentSpace,
    MiniJudge,
    TextEncoder,
    as_judged,
    judge_side,
    words,
)
from ..models.miniature.training import UNCAPTIONED, Painter, fit_judge, scattered
from ..numeric import SCALE_EXAMPLE
from ..pictures.colour import to_rgb
from ..pictures.files import atomic_write, load_picture, read_bytes
from ..pictures.tensors import resize_pictures, to_uint8
from ..text.phrasing import join_and
from ..text.report import Report, paragraph, table

_MENTION_CHANCE = 0.8  # That a caption names any one factor.
_NUMBER_BINS = 5  # Into which a number is cut, to balance the judge's batches.
_MAX_WEIGHT = 20  # Of a picture in those batches, as a multiple of the median.
_READ_BATCH_SIZE = 64
_VALIDATION_SHARE = 0.1
_MAX_VALIDATION_PICTURES = 1000
_STEPS_PER_SAVE = 250
_USE_OWN_WORDS = 'Give the values words of their own in the graph, as in: grade: a "top marks"'


class LabelSchema:
    """What a miniature can learn of a graph from some labels. It refuses words that are unfit."""

    def __init__(self, graph: Graph, labels: Sequence[Facts]) -> None:
        visible = [name for name, factor in graph.factors.items() if not factor.hidden]
        seen = {
            name: sorted({facts[name] for facts in labels if name in facts}) for name in visible
        }
        self.graph = graph.with_values(*({name: v} for name in visible for v in seen[name]))
        self.shown = {name: values for name, values in seen.items() if len(values) > 1}
        if not self.shown:
            raise CausalError(
                "No factor has two values among the pictures, so there is nothing to learn. Check "
                f"that the metadata has a column for {join_and(seen) or 'a factor of the graph'}."
            )
        self.phrases: dict[str, list[list[str]]] = {}  # Each categorical factor's words, by value.
        self.numbers = {}  # For each numeric factor, a question over the range that is shown.
        self.warnings: list[str] = []
        for name, values in seen.items():
            factor = self.graph.factors[name]
            if name not in self.shown:
                why = f"is always {values[0]}" if values else "has no labels"
                self.warnings.append(f"{name} {why}, so the model will not know it.")
            elif factor.scale:
                low, high = min(map(float, values)), max(map(float, values))
                question = number_question(name, factor.scale)
                self.numbers[name] = question._replace(low=low, high=high)
            else:
                self.phrases[name] = [[w] if (w := factor.words(v)) else [] for v in factor.values]
                if unseen := join_and(value for value in factor.values if value not in values):
                    warning = f"No picture has {name} = {unseen}, so the model cannot make that."
                    self.warnings.append(warning)
        self._wordings = {
            n: {v: self.graph.factors[n].words(v) for v in seen[n]} for n in self.phrases
        }
        self._check_words()

    def text_encoder(self) -> TextEncoder:
        """Return a new encoder. It lacks unseen values' words, so edits to them are refused."""
        text = " ".join(each for own in self._wordings.values() for each in own.values())
        return TextEncoder(sorted({*words(text), *FILLERS}), self.numbers)

    def random_caption(self, facts: Facts) -> str:
        """Describe a random subset of a picture's facts, in a random order."""
        if random.random() < UNCAPTIONED:
            return ""
        parts = (
            self.graph.factors[name].words(facts[name]) for name in self.shown if name in facts
        )
        return scattered([part for part in parts if part and random.random() < _MENTION_CHANCE])

    def targets(self, labels: Sequence[Facts]) -> Tensor:
        """Return a row for each picture: value indices, then numbers from -1 to 1, or NaN."""
        columns: list[list[float]] = []
        for name in self.phrases:
            values = self.graph.factors[name].values
            columns.append([values.index(f[name]) if name in f else torch.nan for f in labels])
        for name, (low, high, _) in self.numbers.items():
            numbers = (float(facts.get(name, "nan")) for facts in labels)
            columns.append([2 * (number - low) / (high - low) - 1 for number in numbers])
        return torch.tensor(columns, dtype=torch.float32).T

    def _check_words(self) -> None:
        for name, wording in self._wordings.items():
            for old, new in permutations(wording, 2):
                if set(telling_words(wording[old], wording[new])) <= set(FILLERS):
                    raise CausalError(
                        f'A miniature cannot tell {name} = {new} ("{wording[new]}") from {old} '
                        f'("{wording[old]}") by their words. {_USE_OWN_WORDS}'
                    )
        owners: dict[frozenset[str], str] = {}
        texts = [(name, text) for name, own in self._wordings.items() for text in own.values()]
        for name, text in (*texts, *((name, each.words) for name, each in self.numbers.items())):
            content = frozenset(words(text)).difference(FILLERS)
            if not content and name in self.numbers:
                raise CausalError(
                    f"A miniature finds {name} by the words around it. {SCALE_EXAMPLE}"
                )
            if content and (owner := owners.setdefault(content, name)) != name:
                raise CausalError(
                    f'Both {owner} and {name} have the words "{text}". {_USE_OWN_WORDS}'
                )
        lengths = (max(len(words(t)) for t in own.values()) for own in self._wordings.values())
        if (longest := sum(lengths) + 2 * len(self.numbers)) > TOKENS - 2:
            raise CausalError(
                f"A picture's caption may have {longest} words, and a miniature reads "
                f"{TOKENS - 2}. Shorten the values' words, or use a graph with fewer factors."
            )


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Labelled pictures in memory, and the space and the device in which they are learnt."""

    pixels: Tensor  # Bytes, count x side x side x 3, as the judge reads them.
    latents: Tensor  # In half precision and the VAE's scale.
    labels: Sequence[Facts]
    schema: LabelSchema
    space: LatentSpace
    device: str

    def subset(self, indices: Tensor) -> "TrainingSet":
        """Return the pictures at these positions."""
        labels = [self.labels[at] for at in indices.tolist()]
        return replace(
            self, pixels=self.pixels[indices], latents=self.latents[indices], labels=labels
        )

    def judge_batch(self, size: int) -> tuple[Tensor, Tensor]:
        """Draw pictures, shifted by up to a pixel, and targets in which factors are independent.

        That is Monteiro et al.'s simulated intervention: the judge must not read one from another.
        """
        draws = torch.rand(size, dtype=torch.float64)
        indices = torch.searchsorted(self._cumulative_weights, draws)
        padded = F.pad(self.pixels[indices].movedim(-1, 1) / 255, (1, 1, 1, 1), "replicate")
        (down, right), side = torch.randint(3, (2,)).tolist(), self.pixels.shape[1]
        shifted = padded[..., down : down + side, right : right + side]
        return shifted.movedim(1, -1), self._targets[indices]

    @cached_property
    def _targets(self) -> Tensor:
        return self.schema.targets(self.labels)

    @cached_property
    def _cumulative_weights(self) -> Tensor:
        cells = self._targets.clone()
        numbers = cells[:, len(self.schema.phrases) :]
        numbers[:] = ((numbers + 1) / 2 * _NUMBER_BINS).floor().clamp(max=_NUMBER_BINS - 1)
        cells = cells.nan_to_num(-1)

        def frequency(columns: Tensor) -> Tensor:
            _, kinds, counts = columns.unique(dim=0, return_inverse=True, return_counts=True)
            return counts[kinds].double() / len(columns)

        weights = torch.stack([frequency(column) for column in cells.T]).prod(0) / frequency(cells)
        sums = weights.clamp(max=_MAX_WEIGHT * weights.median()).cumsum(0)
        return sums / sums[-1]


def read_training_set(
    sources: Sequence[SourceFile],
    graph: Graph,
    space: LatentSpace,
    device: str,
    cache_folder: Path,
    skip: Notify,
) -> TrainingSet:
    """Load and encode pictures. A file that cannot be read is reported to `skip`, and left out."""
    LabelSchema(graph, [source.stated for source in sources])  # Refuses before the long reading.
    vae = cache(partial(miniature_vae, space, torch.device(device)))

    def load_square(source: SourceFile) -> Tensor:
        return resize_pictures(to_rgb(load_picture(source.path)), (space.side, space.side))

    def encode(pictures: Tensor) -> Tensor:
        if not space.vae:
            return vae().encode(pictures).half()
        # A real VAE may take hours, so its latents are kept for a run that resumes.
        file = cache_folder / f"latents-{digest_of(pictures).hex()[:24]}.safetensors"
        if not file.exists():
            atomic_write(file, save({"latents": vae().encode(pictures).half().contiguous()}))
        return read_checkpoint(file)["latents"]

    pixels, latents, labels = [], [], list[Facts]()
    bar = tqdm(None, "Reading", len(sources), unit="picture", disable=None)
    with bar, ThreadPoolExecutor() as pool:
        for start in range(0, len(sources), _READ_BATCH_SIZE):
            batch, loaded = sources[start : start + _READ_BATCH_SIZE], []
            for source, future in [(each, pool.submit(load_square, each)) for each in batch]:
                try:
                    loaded.append(future.result())
                    labels.append(source.stated)
                except CausalError as error:
                    skip(str(error))
            if loaded:
                pictures = torch.cat(loaded)
                latents.append(encode(pictures))
                judged = as_judged(pictures, judge_side(space.side))
                pixels.append(torch.from_numpy(to_uint8(judged)))
            bar.update(len(batch))
    if not labels:
        raise CausalError("No picture could be read. Check the metadata's file names.")
    schema = LabelSchema(graph, labels)
    return TrainingSet(torch.cat(pixels), torch.cat(latents), labels, schema, space, device)


def read_checkpoint(file: Path) -> dict[str, Tensor]:
    """Load tensors that a training run saved, or {} if the file does not exist."""
    try:
        return load(read_bytes(file)) if file.exists() else {}
    except SafetensorError as error:
        raise CausalError(f"{file} is damaged. Delete it, and train again.") from error


def train_judge(
    data: TrainingSet, steps: int, batch_size: int, seed: int
) -> tuple[MiniJudge, Report]:
    """Return the judge, and its results on pictures that it was not trained on."""
    torch.manual_seed(seed)
    order, schema = torch.randperm(len(data.labels)), data.schema
    held_out = min(max(round(_VALIDATION_SHARE * len(order)), 1), _MAX_VALIDATION_PICTURES)
    batch = partial(data.subset(order[held_out:]).judge_batch, batch_size)
    bar = tqdm(range(steps), "Judge", unit="step", disable=None)
    judge = fit_judge(schema.phrases, schema.numbers, batch, bar, data.device, data.space.side)
    return judge, _validation_report(judge, data.subset(order[:held_out]))


def train_model(
    data: TrainingSet, steps: int, batch_size: int, seed: int, judge: MiniJudge, state_file: Path
) -> Iterator[Miniature]:
    """Yield the miniature at intervals and at the end. It resumes from any `state_file`."""
    torch.manual_seed(seed)
    text = data.schema.text_encoder()
    trainer = Painter(text, data.space, steps, data.device)
    if state := read_checkpoint(state_file):
        trainer.restore(state)
    with tqdm(None, "Model", steps, initial=trainer.done, unit="step", disable=None) as bar:
        while trainer.done < steps:
            # Seeded step by step, so that a run which resumes has the same batches.
            random.seed(step_seed := derived_seed(seed, trainer.done))
            torch.manual_seed(step_seed)
            # Unlike the judge's, these are drawn uniformly: the model learns what goes with what.
            drawn = torch.randint(len(data.labels), (batch_size,)).tolist()
            tokens = [text.tokenize(data.schema.random_caption(data.labels[at])) for at in drawn]
            loss = trainer.learn(data.latents[drawn], torch.tensor(tokens))
            bar.update()
            if trainer.done % _STEPS_PER_SAVE == 0 or trainer.done == steps:
                bar.set_postfix_str(f"loss {loss.item():.3f}")
                yield Miniature(*trainer.averaged(), judge, data.space)
                atomic_write(state_file, save(dict(trainer.checkpoint())))


def _validation_report(judge: MiniJudge, data: TrainingSet) -> Report:
    readings, rows = read_factors(judge, data.pixels / 255, data.schema.graph), []
    for name in data.schema.shown:
        pairs = zip(readings, data.labels, strict=True)
        cases = [(seen[name], facts[name]) for seen, facts in pairs if name in seen.keys() & facts]
        truth = [value for _, value in cases]
        if not cases:
            rows.append((name, 0, "not checked", ""))
        elif number := data.schema.numbers.get(name):
            middle = median(map(float, truth))
            errors = (seen.error(value) for seen, value in cases)
            error = fmean(number.high - number.low if e is None else e for e in errors)
            guess = fmean(abs(float(value) - middle) for value in truth)
            label = f"{name}, {number.low:g} to {number.high:g}"
            rows.append((label, len(cases), f"off by {error:.3g}", f"off by {guess:.3g}"))
        else:
            right = fmean(seen.value == value for seen, value in cases)
            guess = truth.count(mode(truth)) / len(truth)
            rows.append((name, len(cases), f"{right:.0%} right", f"{guess:.0%} right"))
    return Report(
        paragraph("The judge, on pictures that it was not trained on. Unsure counts as wrong."),
        table(("Factor", "Pictures", "The judge", "A constant guess"), rows),
    )
