"""Time and memory in ComfyUI: the stock KSampler, our default, and the backpropagating search.

    python -m benchmarks.cost          the miniature model on the CPU
    python -m benchmarks.cost --gpu    a random SDXL-sized UNet at 1024 px in fp16

Ours are the two sampling nodes as the SDXL templates set them, on a plan that makes it rain and
adds an umbrella. KSampler makes 30 guided steps on the same batch.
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

from causal.models.families import SDXL_SETTINGS
from causal.planning.scenes import SCENES
from causal.text.phrasing import counted
from causal.text.report import Report, paragraph, table
from scripts.in_process import load_host

from .memory import MIB, keep_freed_memory, peak_resident
from .papers.backprop import BACKPROP_SEARCH
from .papers.settings import AUTHORS_SETTINGS

KSAMPLER, OURS, BACKPROP = "KSampler", "Our default", "Backpropagating search"
RUN_STEPS = 30


class Contest:
    """One loaded model, and the three ways to run it."""

    def __init__(self, gpu: bool, batch: int) -> None:
        from scripts.host_nodes import call

        self.call, self.gpu, self.batch, self.passes = call, gpu, batch, 0
        self.iterations = 5
        self.model, self.latent, self.clip = self._sdxl() if gpu else self._miniature()
        self.model.set_model_unet_function_wrapper(self._count)
        self.texts = self._texts(batch)
        for name in (KSAMPLER, OURS):  # Loads the weights and every library.
            self.run(name, warm_up=True)

    def run(self, name: str, warm_up: bool = False) -> float:
        """Seconds taken. `passes` then holds the forward passes for one row."""
        source, target, negative = self._texts(1) if warm_up else self.texts
        latent = {"samples": self.latent[:1] if warm_up else self.latent}
        settings = AUTHORS_SETTINGS if name == BACKPROP else SDXL_SETTINGS
        shared = {"model": self.model, "negative": negative, "cfg": settings.cfg}
        self.passes, start = 0, time.perf_counter()
        # Not inference mode, which would make the weights unusable for backpropagation.
        with torch.no_grad():
            if name == KSAMPLER:
                euler = {"sampler_name": "euler_ancestral", "scheduler": "normal"}
                run = {"steps": 1 if warm_up else RUN_STEPS, "latent_image": latent}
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
            read_editor(inversion.setup, target, method, None).run(inversion)

    def _texts(self, pictures: int) -> tuple[Any, Any, Any]:
        scene = SCENES["garden"]
        asked = {"facts": scene.facts, "change": scene.change, "descendants": "likeliest"}
        graph = self.call("CausalGraph", text=scene.graph)[0]
        inputs = {"graph": graph, "clip": self.clip, "pictures": torch.zeros(pictures, 1, 1, 3)}
        plan = self.call("BackdoorSet", **inputs, **asked)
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


def _memory_in_a_new_process(name: str, batch: int) -> int:
    command = [sys.executable, "-m", "benchmarks.cost", "--batch", str(batch), "--memory-of", name]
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
        name: contest.peak_memory(name)
        if contest.gpu
        else _memory_in_a_new_process(name, contest.batch)
        for name in seconds
    }
    a_pass = {name: seconds[name] / passes[name] / contest.batch for name in seconds}
    rows = [
        (
            name,
            passes[name],
            f"{seconds[name]:.1f} s ({seconds[name] / seconds[KSAMPLER]:.1f}x)",
            f"{1000 * a_pass[name]:.2f} ms ({a_pass[name] / a_pass[KSAMPLER]:.2f}x)",
            f"{memory[name] / MIB:.1f} MiB ({memory[name] / memory[KSAMPLER]:.2f}x)",
        )
        for name in seconds
    ]
    device = (
        torch.cuda.get_device_name()
        if contest.gpu
        else f"the CPU, {counted(torch.get_num_threads(), 'thread')}"
    )
    return Report(
        paragraph(f"Batch {contest.batch} on {device}; the best of {repeats}."),
        table(("", "Forward passes", "Time", "Time a forward pass", "Peak memory"), rows),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Our time and memory beside KSampler's.")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--batch", type=int, help="default: 16 on the CPU, 1 on a GPU")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--no-backprop", action="store_true", help="it needs 15 GB with --gpu")
    parser.add_argument("--memory-of", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.gpu and not torch.cuda.is_available():
        parser.error("--gpu needs a CUDA device, and torch sees none")
    keep_freed_memory(32768 if arguments.memory_of else 1024 * MIB)
    with tempfile.TemporaryDirectory() as base:
        load_host(Path(base), cpu=not arguments.gpu)
        contest = Contest(arguments.gpu, arguments.batch or (1 if arguments.gpu else 16))
        if arguments.memory_of:
            print(contest.peak_memory(arguments.memory_of))
        else:
            print(compare(contest, arguments.repeats, not arguments.no_backprop).markdown())


if __name__ == "__main__":
    main()
