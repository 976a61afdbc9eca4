"""What the studies of faces and of 3D shapes share: training on a folder, and comparing editors.

Each step keeps its result in the study's folder, and is skipped if that is there already.
"""

import argparse
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import causal
from causal.datasets.sources import labelled_sources
from causal.models.loading import best_device
from causal.models.miniature.files import load_miniature
from causal.models.miniature.networks import LatentSpace
from causal.models.model import Model
from causal.research.compare import MINIATURE_BASELINES
from causal.research.train import LabelSchema, read_training_set

from ..own_miniature import command
from .conditional_vae import ConditionalVAE

SIDE = 32
BATCH = 32
DDS_SHARE = 4
"""DDS takes 400 passes an edit, so it gets one picture in so many."""

Figures = dict[str, dict[str, Any]]
"""By editor and column, as `EditorComparison.as_json` has them."""


@dataclass(frozen=True)
class Study:
    folder: Path
    """It holds train/ and test/, each with its metadata.csv."""
    graph_text: str
    steps: int
    pictures: int
    truth: causal.Editor | None = None

    def trained(self, name: str, *flags: object) -> Path:
        graph, file = self.folder / f"{name}.graph", self.folder / f"{name}.safetensors"
        if not file.exists():
            graph.write_text(self.graph_text, encoding="utf-8")
            common = "--graph", graph, "--batch", BATCH, "--out", file
            command("train", self.folder / "train", *common, *flags)
        return file

    def model(self) -> Model:
        return causal.load_model(self.trained("model", "--steps", self.steps, "--judge-steps", 10))

    def referee(self) -> causal.Judge:
        """The judge of another run, which no editor ever consults."""
        flags = "--steps", 1, "--judge-steps", max(10, self.steps), "--seed", 1
        return load_miniature(self.trained("referee", *flags)).judge

    def vae(self) -> ConditionalVAE:
        graph, file = causal.read_graph(self.graph_text), self.folder / "vae.safetensors"
        train = self.folder / "train"
        sources = labelled_sources([train], [], train / "metadata.csv", graph, print, print)
        torch.manual_seed(0)
        network = ConditionalVAE(LabelSchema(graph, [source.stated for source in sources]))
        if not file.exists():
            data = read_training_set(sources, graph, LatentSpace(SIDE), best_device(), train, print)
            network.fit(data, self.steps)
            save_file({name: each.half() for name, each in network.state_dict().items()}, file)
        network.load_state_dict(load_file(file))
        return network

    def editors(self) -> dict[str, Any]:
        """A baseline's further settings let it be met at another effectiveness."""
        inversion = MINIATURE_BASELINES["ddpm-inversion"]
        return {
            "ours": "ours",
            "DDPM inversion": "ddpm-inversion",
            **{f"DDPM inversion, cfg {cfg}": replace(inversion, cfg=cfg) for cfg in (3, 4)},
            "SDEdit": "sdedit",
            "SDEdit, 30% skipped": replace(MINIATURE_BASELINES["sdedit"], skip=0.3),
            "VAE": self.vae(),
            "identity": "identity",
        }

    def compare_all(self, name: str, change: str) -> Figures:
        fewer = replace(self, pictures=max(1, self.pictures // DDS_SHARE))
        figures = self.compare(name, change, self.editors())
        return figures | fewer.compare(f"{name}-dds", change, {"DDS": "dds"})

    def compare(self, name: str, change: str, editors: Mapping[str, Any]) -> Figures:
        """Also writes the whole table and the sheet, as NAME.md and NAME.png."""
        file = self.folder / f"{name}.json"
        if not file.exists():
            graph = causal.read_graph(self.graph_text)
            rates = self.folder / "train" / "metadata.csv"
            has_causes = any(factor.causes for factor in graph.factors.values())
            result = causal.compare(
                self.folder / "test",
                causal.World(graph, causal.read_table(rates, graph) if has_causes else None),
                editors,
                model=self.model(),
                judge=self.referee(),
                change=change,
                seeds=1,
                pictures=self.pictures,
                truth=self.truth,
            )
            Image.fromarray(result.sheet()).save(file.with_suffix(".png"))
            file.with_suffix(".md").write_text(result.report().markdown(), encoding="utf-8")
            file.write_text(json.dumps(result.as_json()["editors"]), encoding="utf-8")
        return json.loads(file.read_text(encoding="utf-8"))


def mean_of(figures: Mapping[str, Any], column: str) -> float:
    return figures.get(column, {}).get("mean", 0)


def shown(figures: Mapping[str, Any]) -> float:
    """The share of all edits in which the referee is sure that it sees the change."""
    return mean_of(figures, "set") * (1 - mean_of(figures, "unsure"))


def add_study_flags(parser: argparse.ArgumentParser, pictures: int) -> None:
    parser.add_argument("work", type=Path, help="a folder for the pictures, models and results")
    parser.add_argument("--steps", type=int, default=4000, help="of training")
    parser.add_argument("--pictures", type=int, default=pictures, help="to edit, for each change")
