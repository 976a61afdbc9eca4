"""The `train` command, which makes a miniature from labelled pictures and can be resumed."""

from argparse import Namespace
from pathlib import Path

import torch

from ..datasets.sources import METADATA_NAMES, is_labelled, labelled_sources, list_pictures
from ..errors import CausalError
from ..models.diffusers_library import device_name
from ..models.loading import best_device
from ..models.miniature.files import is_miniature, load_miniature
from ..models.miniature.networks import LatentSpace, MiniJudge
from ..research import train
from ..text.phrasing import pluralize
from .options import Messages, read_graph_file

_FEW_PICTURES = 500  # Fewer get a warning.
_DEFAULT_SIDE_WITH_VAE = 256  # In pixels.


def run_train(args: Namespace) -> None:
    """Train the judge and then the model, saving both as it goes."""
    _check_flags(args)
    side = _DEFAULT_SIDE_WITH_VAE if args.vae else LatentSpace.side
    space = LatentSpace(side if args.size is None else args.size, args.vae)
    checkpoints = args.out.with_suffix(".training")
    state_file = checkpoints / "state.safetensors"
    # A run that was stopped while it read its pictures has no miniature yet.
    done = _steps_done(args, state_file) if args.resume and args.out.exists() else 0
    graph, messages, paths = read_graph_file(args.graph), Messages(), [args.folder]
    files = list_pictures(paths, messages.skip)
    if not (args.metadata or is_labelled(paths, files)):
        names = " nor ".join(METADATA_NAMES)
        raise CausalError(f"{args.folder} has neither {names}. Give --metadata FILE.")
    sources = labelled_sources(paths, files, args.metadata, graph, messages.skip, messages.warn)
    device = best_device()
    data = train.read_training_set(sources, graph, space, device, checkpoints, messages.skip)
    for text in data.schema.warnings:
        messages.warn(text)
    count = pluralize(len(data.labels), "picture")
    if len(data.labels) < _FEW_PICTURES:
        messages.warn(f"With only {count}, the model may learn them by heart. Thousands suit it.")
    print(f"Training on {count} at {space.side} px, on: {device_name(torch.device(device))}.")
    if done:
        judge = _resumed_judge(args.out, data)
        print(f"Going on from step {done:,}.", flush=True)
    else:
        judge, validation = train.train_judge(data, args.judge_steps, args.batch, args.seed)
        print(validation, flush=True)
        state_file.unlink(missing_ok=True)
    for miniature in train.train_model(data, args.steps, args.batch, args.seed, judge, state_file):
        miniature.save(args.out)
    print(f"Wrote {args.out}. Edit with it: --model {args.out} --judge own")
    print(f"To train on, add --resume and raise --steps. Otherwise {checkpoints} can be deleted.")
    if messages.skipped:
        raise CausalError(f"It was trained without the {messages.skipped} skipped above.")


def _check_flags(args: Namespace) -> None:
    for name, least in {"steps": 1, "judge_steps": 10, "batch": 2, "seed": 0}.items():
        if not least <= (value := getattr(args, name)) < 2**32:
            raise CausalError(f"--{name.replace('_', '-')} is {value}. Use {least} to 2**32 - 1.")
    if args.out.suffix != ".safetensors" or not args.out.resolve().parent.is_dir():
        raise CausalError(f"--out is {args.out}. Name a .safetensors file in a folder that exists.")
    if args.out.exists() and not ((args.replace or args.resume) and is_miniature(args.out)):
        raise CausalError(
            f"{args.out} exists. Name another file or, for a miniature, add --resume or --replace."
        )


def _steps_done(args: Namespace, state_file: Path) -> int:
    if not (state := train.read_checkpoint(state_file)):
        raise CausalError(
            f"{args.out} cannot be resumed, since {state_file.parent} holds no saved step. Put "
            "that folder back, or start afresh with --replace."
        )
    if (done := int(state["done"])) >= args.steps:
        raise CausalError(f"{args.out} has had {pluralize(done, 'step')}. Give more as --steps.")
    return done


def _resumed_judge(path: Path, data: train.TrainingSet) -> MiniJudge:
    """Return the judge of the miniature that is resumed, after checking that it fits this run."""
    old, schema = load_miniature(path), data.schema
    learnt = old.space, old.text.ids, old.judge.phrases, old.judge.numbers
    if learnt != (data.space, schema.text_encoder().ids, schema.phrases, schema.numbers):
        vae = f" with --vae {old.space.vae}" if old.space.vae else ""
        raise CausalError(
            f"{path} was trained at --size {old.space.side}{vae}, on its own graph and labels, "
            "and this run differs. Give the same again, or start afresh with --replace."
        )
    return old.judge
