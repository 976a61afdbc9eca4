from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks.tasks import TASKS
from causal.models import digits
from causal.pipeline.recipes import make_editor


@pytest.fixture(scope="session")
def sevens(digits_model):
    """Two red 1s, each made a 7 twice by the real model."""
    task = TASKS[0]
    plan, source = task.plan(2, 2, seed=0), digits.pictures(task.facts, 2)
    editor = make_editor(digits_model, plan, source, replace(digits_model.settings, steps=8))
    edited = digits_model.vae.decode(editor.run().latent)
    return SimpleNamespace(plan=plan, source=source, editor=editor, edited=edited)
