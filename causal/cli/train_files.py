"""`causal-edit train`: from a folder and its metadata to a miniature, going on past bad files."""

from argparse import Namespace
from collections.abc import Sequence

import torch
from tqdm import tqdm

from ..datasets.labelled import USUAL_METADATA, is_labelled, labelled_files
from ..datasets.sources import SourceFile, list_sources
from ..errors import CausalError
from ..graph import Facts, Graph
from ..models.diffusers_library import device_name
from ..models.digits import SIDE
from ..models.loading import best_device
from ..models.miniature.files import is_miniature
from ..pictures.files import load_picture
from ..pictures.tensors import resize_pictures, rgb, to_bytes
from ..text.phrasing import counted
from ..training.dataset import LabelledPictures
from ..training.labels import LabelSchema
from ..training.train import Training
from .messages import Messages
from .options import read_graph_file

FEW_PICTURES = 500


def train_files(options: Namespace) -> None:
    _check(options)
    graph, messages = read_graph_file(options.graph), Messages()
    named, told = [options.folder], (messages.skip, messages.warn)
    files = list_sources(named, None, messages.skip)
    if not (options.metadata or is_labelled(named, files)):
        raise CausalError(
            f"{options.folder} has neither {' nor '.join(USUAL_METADATA)}. Give --metadata FILE."
        )
    sources = labelled_files(named, files, options.metadata, graph, *told)
    LabelSchema.of(graph, [source.stated for source in sources])  # Refuses before the long reading.
    dataset, device = _read(sources, graph, messages), best_device()
    for text in dataset.schema.warnings:
        messages.warn(text)
    pictures = counted(len(dataset.labels), "picture")
    if len(dataset.labels) < FEW_PICTURES:
        messages.warn(
            f"With only {pictures}, the model may learn them by heart. Thousands suit it."
        )
    print(f"Training on {pictures} at {SIDE} px, on: {device_name(torch.device(device))}.")
    training = Training(dataset, options.batch, options.seed, device)
    judge, validation = training.judge(options.judge_steps)
    print(validation, flush=True)
    for model in training.models(options.steps, judge):
        model.save(options.out)
    print(f"Wrote {options.out}. Edit with it: --model {options.out} --judge own")
    if messages.skipped:
        raise CausalError(f"It was trained without the {messages.skipped} skipped above.")


def _check(options: Namespace) -> None:
    for name, least in {"steps": 1, "judge_steps": 10, "batch": 2, "seed": 0}.items():
        if not least <= (value := getattr(options, name)) < 2**32:
            raise CausalError(f"--{name.replace('_', '-')} is {value}. Use {least} to 2**32 - 1.")
    out = options.out
    if out.suffix != ".safetensors" or not out.resolve().parent.is_dir():
        raise CausalError(f"--out is {out}. Name a .safetensors file in a folder that exists.")
    if out.exists() and not (options.replace and is_miniature(out)):
        raise CausalError(f"{out} exists. Name another file, or add --replace for a miniature.")


def _read(sources: Sequence[SourceFile], graph: Graph, messages: Messages) -> LabelledPictures:
    pixels = torch.empty(len(sources), SIDE, SIDE, 3, dtype=torch.uint8)
    labels: list[Facts] = []
    for source in tqdm(sources, "Reading", unit="picture", disable=None):
        try:
            picture = resize_pictures(rgb(load_picture(source.path)), (SIDE, SIDE))
        except CausalError as error:
            messages.skip(str(error))
            continue
        pixels[len(labels)] = torch.from_numpy(to_bytes(picture[0]))
        labels.append(source.stated)
    if not labels:
        raise CausalError("No picture could be read. Check the metadata's file names.")
    return LabelledPictures(pixels[: len(labels)], labels, LabelSchema.of(graph, labels))
