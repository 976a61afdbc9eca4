"""`causal-edit train`: from a folder and its metadata to a miniature, going on past bad files."""

from argparse import Namespace

import torch

from ..datasets.labelled import USUAL_METADATA, is_labelled, labelled_files
from ..datasets.sources import list_sources
from ..errors import CausalError
from ..models.diffusers_library import device_name
from ..models.loading import best_device
from ..models.miniature.files import is_miniature, load_miniature
from ..models.miniature.judge import MiniJudge
from ..models.miniature.networks import LatentSpace
from ..research.train import Training
from ..research.training_data import Checkpoints, LabelSchema, read_pictures
from ..text.phrasing import counted
from .messages import Messages
from .options import read_graph_file

FEW_PICTURES = 500
LATENT_SIDE = 256
"""The default --size with a VAE."""


def train_files(options: Namespace) -> None:
    _check(options)
    size = LATENT_SIDE if options.vae else LatentSpace.side
    space = LatentSpace(size if options.size is None else options.size, options.vae)
    done = _steps_done(options, saved := Checkpoints.beside(options.out))
    graph, messages = read_graph_file(options.graph), Messages()
    named, told = [options.folder], (messages.skip, messages.warn)
    files = list_sources(named, None, messages.skip)
    if not (options.metadata or is_labelled(named, files)):
        raise CausalError(
            f"{options.folder} has neither {' nor '.join(USUAL_METADATA)}. Give --metadata FILE."
        )
    sources = labelled_files(named, files, options.metadata, graph, *told)
    LabelSchema.of(graph, [source.stated for source in sources])  # Refuses before the long reading.
    device = best_device()
    dataset = read_pictures(sources, graph, space, device, saved, messages.skip)
    for text in dataset.schema.warnings:
        messages.warn(text)
    pictures = counted(len(dataset.labels), "picture")
    if len(dataset.labels) < FEW_PICTURES:
        messages.warn(
            f"With only {pictures}, the model may learn them by heart. Thousands suit it."
        )
    print(f"Training on {pictures} at {space.side} px, on: {device_name(torch.device(device))}.")
    training = Training(dataset, space, options.batch, options.seed, device)
    if done:
        judge = _resumed_judge(options, space, dataset.schema)
        print(f"Going on from step {done:,}.", flush=True)
    else:
        judge, validation = training.judge(options.judge_steps)
        print(validation, flush=True)
        saved.forget_state()
    for model in training.models(options.steps, judge, saved):
        model.save(options.out)
    print(f"Wrote {options.out}. Edit with it: --model {options.out} --judge own")
    print(f"To train on, add --resume and raise --steps. Otherwise {saved.folder} can be deleted.")
    if messages.skipped:
        raise CausalError(f"It was trained without the {messages.skipped} skipped above.")


def _check(options: Namespace) -> None:
    for name, least in {"steps": 1, "judge_steps": 10, "batch": 2, "seed": 0}.items():
        if not least <= (value := getattr(options, name)) < 2**32:
            raise CausalError(f"--{name.replace('_', '-')} is {value}. Use {least} to 2**32 - 1.")
    out = options.out
    if out.suffix != ".safetensors" or not out.resolve().parent.is_dir():
        raise CausalError(f"--out is {out}. Name a .safetensors file in a folder that exists.")
    if out.exists() and not ((options.replace or options.resume) and is_miniature(out)):
        raise CausalError(
            f"{out} exists. Name another file or, for a miniature, add --resume or --replace."
        )


def _steps_done(options: Namespace, saved: Checkpoints) -> int:
    """0 unless there is a run to resume. One that was stopped while reading has no file yet."""
    if not (options.resume and options.out.exists()):
        return 0
    if not (state := saved.state()):
        raise CausalError(
            f"{options.out} cannot be resumed, since {saved.folder} holds no saved step. Put that "
            "folder back, or start afresh with --replace."
        )
    if (done := int(state["done"])) >= options.steps:
        raise CausalError(f"{options.out} has had {counted(done, 'step')}. Give more as --steps.")
    return done


def _resumed_judge(options: Namespace, space: LatentSpace, schema: LabelSchema) -> MiniJudge:
    """The judge of the miniature that is being resumed, once that is seen to fit this run."""
    mini, words = load_miniature(options.out), schema.text_encoder().ids
    learnt = mini.space, mini.text.ids, mini.judge.phrases, mini.judge.numbers
    if learnt != (space, words, schema.phrases, schema.numbers):
        vae = f" with --vae {mini.space.vae}" * bool(mini.space.vae)
        raise CausalError(
            f"{options.out} was trained at --size {mini.space.side}{vae}, on its own graph and "
            "labels, and this run differs. Give the same again, or start afresh with --replace."
        )
    return mini.judge
