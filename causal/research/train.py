"""Trains a miniature's judge, validates it, and then trains the model."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median, mode

import torch
from safetensors.torch import save
from tqdm import tqdm

from ..editing.planned_edit import derived_seed
from ..judging.questions import read_factors
from ..models.miniature.files import Miniature
from ..models.miniature.networks import LatentSpace, MiniJudge
from ..models.miniature.training import Painter, fit_judge
from ..pictures.files import atomic_write
from ..text.report import Report, paragraph, table
from .training_data import TrainingSet, read_checkpoint

_VALIDATION_SHARE = 0.1
_MAX_VALIDATION_PICTURES = 1000
_STEPS_PER_SAVE = 250


@dataclass(frozen=True)
class Training:
    """The data and settings that the judge and the model share."""

    data: TrainingSet
    space: LatentSpace
    batch_size: int
    seed: int
    device: str

    def train_judge(self, steps: int) -> tuple[MiniJudge, Report]:
        """Return the judge, and its results on pictures that it was not trained on."""
        torch.manual_seed(self.seed)
        order, schema = torch.randperm(len(self.data.labels)), self.data.schema
        held_out = min(max(round(_VALIDATION_SHARE * len(order)), 1), _MAX_VALIDATION_PICTURES)
        batch = partial(self.data.subset(order[held_out:]).judge_batch, self.batch_size)
        bar = tqdm(range(steps), "Judge", unit="step", disable=None)
        judge = fit_judge(schema.phrases, schema.numbers, batch, bar, self.device, self.space.side)
        return judge, _validation_report(judge, self.data.subset(order[:held_out]))

    def train_model(self, steps: int, judge: MiniJudge, state_file: Path) -> Iterator[Miniature]:
        """Yield the miniature at intervals and at the end. It resumes from any `state_file`."""
        torch.manual_seed(self.seed)
        text = self.data.schema.text_encoder()
        trainer = Painter(text, self.space, steps, self.device)
        if state := read_checkpoint(state_file):
            trainer.restore(state)
        with tqdm(None, "Model", steps, initial=trainer.done, unit="step", disable=None) as bar:
            while trainer.done < steps:
                # Seeded step by step, so that a run which resumes has the same batches.
                random.seed(seed := derived_seed(self.seed, trainer.done))
                torch.manual_seed(seed)
                latents, captions = self.data.model_batch(self.batch_size)
                loss = trainer.learn(latents, torch.tensor(list(map(text.tokenize, captions))))
                bar.update()
                if trainer.done % _STEPS_PER_SAVE == 0 or trainer.done == steps:
                    bar.set_postfix_str(f"loss {loss.item():.3f}")
                    yield Miniature(*trainer.averaged(), judge, self.space)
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
