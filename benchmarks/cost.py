"""Time and memory in ComfyUI: the stock KSampler, our default, and the backpropagating search.

    python -m benchmarks.cost          the miniature model on the CPU
    python -m benchmarks.cost --gpu    a random SDXL-sized UNet at 1024 px in fp16

Ours are the two sampling nodes as the SDXL templates set them, on four variations of six changed
factors. With --variations 1, it rains and an umbrella comes. KSampler makes as many pictures, in
30 guided steps.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from causal.models.model import SDXL_SETTINGS
from causal.planning.catalogue import SCENES, Scene
from causal.text.phrasing import pluralize
from causal.text.report import Report, paragraph, table
from scripts.in_process import load_host

from .memory import MIB, keep_freed_memory, peak_resident
from .papers.settings import AUTHORS_SETTINGS, BACKPROP_SEARCH

KSAMPLER, OURS, BACKPROP = "KSampler", "Our default", "Backpropagating search"
RUN_STEPS = 30
SIX_CHANGES = Scene(
    'weather: sunny "a sunny day", rainy "a rainy day"\n'
    + "".join(
        f'{name}: no "", yes "{words}"\nweather -> {name}\n'
        f"{name} = yes: 60% if weather = rainy\n{name} = yes: 0% if weather = sunny\n"
        for name, words in zip(
            "abcde",
            ("holding an umbrella", "an umbrella", "umbrella", "young lady", "young"),
            strict=True,
        )
    ),
    "weather = sunny, a = no, b = no, c = no, d = no, e = no",
    "weather = rainy",
)
"""A cause and five consequences in words that the garden model reads, so that they get regions."""


class Contest:
    """One loaded model, and the three ways to run it."""

    def __init__(self, gpu: bool, batch: int, variations: int) -> None:
        from scripts.host_nodes import call

        self.call, self.gpu, self.batch, self.passes = call, gpu, batch, 0
        self.iterations, self.variations = 5, variations
        self.model, self.latent, self.clip = self._sdxl() if gpu else self._miniature()
        self.model.set_model_unet_function_wrapper(self._count)
        self.texts = self._texts(batch)
        for name in (KSAMPLER, OURS):  # Loads the weights and every library.
            self.run(name, warm_up=True)

    def run(self, name: str, warm_up: bool = False) -> float:
        """Seconds taken. `passes` then holds the forward passes for one picture."""
        source, target, negative = self._texts(1) if warm_up else self.texts
        latent = {"samples": self.latent[:1] if warm_up else self.latent}
        settings = AUTHORS_SETTINGS if name == BACKPROP else SDXL_SETTINGS
        shared = {"model": self.model, "negative": negative, "cfg": settings.cfg}
        self.passes, start = 0, time.perf_counter()
        with torch.no_grad():
            if name == KSAMPLER:
                euler = {"sampler_name": "euler_ancestral", "scheduler": "normal"}
                each = {"samples": latent["samples"].repeat_interleave(self.variations, 0)}
                run = {"steps": 1 if warm_up else RUN_STEPS, "latent_image": each}
                self.call("KSampler", **shared, **euler, **run, positive=target)
            else:
                levels = {key: getattr(settings, key) for key in ("steps", "skip", "unguided")}
                inputs = {"latent": latent, "source": source} | levels
                inputs |= {"steps": 2} if warm_up else {}
                inversion = self.call("DDPMInvertNoise", **shared, **inputs)[0]
                self._edit(name, inversion, target)
        if self.gpu:
            torch.cuda.synchronize()
        self.passes //= len(latent["samples"])
        return time.perf_counter() - start

    def peak_memory(self, name: str) -> int:
        """Bytes above the loaded, idle process."""
        self.iterations = 1  # Each one frees its activations, so more reach the same peak.
        if not self.gpu:
            return peak_resident(lambda: self.run(name))
        torch.cuda.reset_peak_memory_stats()
        idle = torch.cuda.memory_allocated()
        self.run(name)
        return torch.cuda.max_memory_allocated() - idle

    def _edit(self, name: str, inversion: Any, target: Any) -> None:
        from causal_edit.causal.editing.diffusion import BDCLS
        from causal_edit.nodes.host.conditioning import read_editor

        if name == OURS:
            by_region = {"search": "off", "first_thetas": "full", "depth": "regions"}
            self.call("BDCLSEditSampler", inversion=inversion, target=target, **by_region)
        else:
            method = BDCLS(
                1, replace(BACKPROP_SEARCH, iterations=self.iterations), "gentle start", depth=None
            )
            read_editor(inversion.setup, target, method, None).run()

    def _texts(self, pictures: int) -> tuple[Any, Any, Any]:
        is_single = self.variations == 1
        scene, how = (SCENES["garden"], "likeliest") if is_single else (SIX_CHANGES, "drawn")
        asked = {"facts": scene.facts, "change": scene.change, "descendants": how}
        graph = self.call("CausalGraph", text=scene.graph)[0]
        inputs = {"graph": graph, "clip": self.clip, "pictures": torch.zeros(pictures, 1, 1, 3)}
        plan = self.call("BackdoorSet", **inputs, **asked, variations=self.variations)
        return plan[1], plan[2], self.call("CLIPTextEncode", clip=self.clip, text="")[0]

    def _count(self, apply_model: Any, arguments: dict[str, Any]) -> torch.Tensor:
        self.passes += len(arguments["input"])
        return apply_model(arguments["input"], arguments["timestep"], **arguments["c"])

    def _miniature(self) -> tuple[Any, torch.Tensor, Any]:
        model, clip, vae, _, pictures = self.call(
            "CausalDemoLoader", world="garden", count=self.batch
        )
        return model, vae.encode(pictures), clip

    def _sdxl(self) -> tuple[Any, torch.Tensor, Any]:
        import comfy.supported_models

        from scripts.random_models import SDXL_UNET, random_model

        model = random_model(comfy.supported_models.SDXL, SDXL_UNET | {"dtype": torch.float16})
        return model, torch.randn(self.batch, 4, 128, 128), RandomClip()


class RandomClip:
    """Gives each text noise in the shapes of SDXL's conditioning."""

    def tokenize(self, text: str) -> int:
        return zlib.crc32(text.encode())

    def encode_from_tokens_scheduled(self, seed: int) -> list[Any]:
        generator = torch.Generator().manual_seed(seed)
        context, pooled = (torch.randn(s, generator=generator) for s in ((1, 77, 2048), (1, 1280)))
        return [[context, {"pooled_output": pooled}]]


def _memory_in_a_new_process(name: str) -> int:
    command = [sys.executable, "-m", "benchmarks.cost", *sys.argv[1:], "--memory-of", name]
    return int(subprocess.check_output(command).splitlines()[-1])


def compare(contest: Contest, repeats: int, backprop: bool) -> Report:
    seconds: dict[str, float] = {}
    passes: dict[str, int] = {}
    for name in [KSAMPLER, OURS] * repeats + (
        [BACKPROP] if backprop else []
    ):  # In turns, so that drift hits both.
        taken = contest.run(name)
        seconds[name], passes[name] = min(taken, seconds.get(name, taken)), contest.passes
    memory = {
        name: contest.peak_memory(name) if contest.gpu else _memory_in_a_new_process(name)
        for name in seconds
    }
    a_pass = {name: seconds[name] / passes[name] / contest.batch for name in seconds}
    rows = [
        (
            name,
            passes[name],
            f"{seconds[name]:.1f} s ({seconds[name] / seconds[KSAMPLER]:.2f}x)",
            f"{1000 * a_pass[name]:.2f} ms ({a_pass[name] / a_pass[KSAMPLER]:.2f}x)",
            f"{memory[name] / MIB:.1f} MiB ({memory[name] / memory[KSAMPLER]:.2f}x)",
        )
        for name in seconds
    ]
    device = (
        torch.cuda.get_device_name()
        if contest.gpu
        else f"the CPU, {pluralize(torch.get_num_threads(), 'thread')}"
    )
    return Report(
        paragraph(f"{contest.batch} x {contest.variations} on {device}; the best of {repeats}."),
        table(("", "Forward passes", "Time", "Time a forward pass", "Peak memory"), rows),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Our time and memory beside KSampler's.")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--batch", type=int, help="pictures; default: 4 on the CPU, 1 on a GPU")
    parser.add_argument("--variations", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--backprop", action="store_true", help="it needs 15 GB with --gpu")
    parser.add_argument("--memory-of", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.gpu and not torch.cuda.is_available():
        parser.error("--gpu needs a CUDA device, and torch sees none")
    keep_freed_memory(32768 if arguments.memory_of else 1024 * MIB)
    with tempfile.TemporaryDirectory() as base:
        load_host(Path(base), cpu=not arguments.gpu)
        batch = arguments.batch or (1 if arguments.gpu else 4)
        contest = Contest(arguments.gpu, batch, arguments.variations)
        if arguments.memory_of:
            print(contest.peak_memory(arguments.memory_of))
        else:
            print(compare(contest, arguments.repeats, arguments.backprop).markdown())


if __name__ == "__main__":
    main()
