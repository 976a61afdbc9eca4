"""A whole training run: the judge and its validation first, then the model."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median, mode

import torch
from tqdm import tqdm

from ..editing.planned_edit import derived_seed
from ..judging.questions import read
from ..models.miniature.files import Miniature
from ..models.miniature.judge import MiniJudge
from ..models.miniature.networks import LatentSpace
from ..models.miniature.training import Painter, fit_judge
from ..text.report import Report, paragraph, table
from .training_data import Checkpoints, LabelledPictures

HELD_OUT, MOST_HELD_OUT = 0.1, 1000
SAVE_EVERY = 250


@dataclass(frozen=True)
class Training:
    dataset: LabelledPictures
    space: LatentSpace
    batch: int
    seed: int
    device: str

    def judge(self, steps: int) -> tuple[MiniJudge, Report]:
        """With its results on pictures that it was not trained on."""
        torch.manual_seed(self.seed)
        order, known = torch.randperm(len(self.dataset.labels)), self.dataset.schema
        held = min(max(round(HELD_OUT * len(order)), 1), MOST_HELD_OUT)
        taught = self.dataset.only(order[held:])
        counting = tqdm(range(steps), "Judge", unit="step", disable=None)
        examples, side = partial(taught.balanced, self.batch), self.space.side
        judge = fit_judge(known.phrases, known.numbers, examples, counting, self.device, side)
        return judge, _validation_report(judge, self.dataset.only(order[:held]))

    def models(self, steps: int, judge: MiniJudge, saved: Checkpoints) -> Iterator[Miniature]:
        """Every so many steps, and at the end. It goes on from the step that is `saved`, if any."""
        torch.manual_seed(self.seed)
        text = self.dataset.schema.text_encoder()
        painter = Painter(text, self.space, steps, self.device)
        if state := saved.state():
            painter.restore(state)
        with tqdm(None, "Model", steps, initial=painter.done, unit="step", disable=None) as bar:
            while painter.done < steps:
                # Seeded step by step, so that a run which resumes has the same batches.
                random.seed(seed := derived_seed(self.seed, painter.done))
                torch.manual_seed(seed)
                latents, captions = self.dataset.captioned(self.batch)
                loss = painter.learn(latents, torch.tensor(list(map(text.tokenize, captions))))
                bar.update()
                if painter.done % SAVE_EVERY == 0 or painter.done == steps:
                    bar.set_postfix_str(f"loss {loss.item():.3f}")
                    yield Miniature(*painter.averaged(), judge, self.space)
                    saved.save_state(painter.checkpoint())


def _validation_report(judge: MiniJudge, held: LabelledPictures) -> Report:
    known, rows = held.schema, []
    readings = read(judge, held.pixels / 255, known.graph)
    for name in known.shown:
        pairs = zip(readings, held.labels, strict=True)
        cases = [(seen[name], facts[name]) for seen, facts in pairs if name in seen.keys() & facts]
        truth = [value for _, value in cases]
        if not cases:
            rows.append((name, 0, "not checked", ""))
        elif number := known.numbers.get(name):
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
