"""Whether a whole edit fits a graphics card, and how long it takes beside plain sampling.

    python -m benchmarks.card --gigabytes 8 12 24

The model has SDXL's shapes and random weights, in fp16 at 1024 px. This process holds all of the
GPU's memory but the stated amount, so a large card stands in for smaller ones. ComfyUI runs as a
server with its own defaults, and the command line on a diffusers folder. It needs 15 GB of disk.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import skimage.data
import torch
from PIL import Image

from causal.planning.catalogue import SCENES
from causal.text.report import Report, paragraph, table
from scripts.environment import current_host, link_pack
from scripts.random_pipeline import save_full_size_pipeline
from scripts.server import Server, serve
from scripts.workflow import only, template, to_prompt

GIB = 2**30
CHECKPOINT = "sd_xl_base_1.0.safetensors"
SAVE_CHECKPOINT = f"""
import sys
from pathlib import Path
from scripts.in_process import load_host
load_host(Path(sys.argv[1]), cpu=False)
from scripts.random_models import save_full_size_sdxl
save_full_size_sdxl(Path(sys.argv[1], "models", "checkpoints", "{CHECKPOINT}"))
"""


@contextmanager
def card_of(gigabytes: float) -> Iterator[None]:
    torch.cuda.empty_cache()
    spare = torch.cuda.mem_get_info()[0] - int(gigabytes * GIB)
    ballast = torch.empty(max(spare, 0), dtype=torch.uint8, device="cuda")
    yield
    del ballast


def plain_sampling(seed: int) -> dict[str, Any]:
    """Two pictures at 30 guided steps, as the template makes two variations."""
    sampler = {"seed": seed, "steps": 30, "cfg": 5, "sampler_name": "euler_ancestral"}
    sampler |= {"scheduler": "normal", "denoise": 1, "model": ["0", 0], "latent_image": ["3", 0]}
    nodes = [
        ("CheckpointLoaderSimple", {"ckpt_name": CHECKPOINT}),
        ("CLIPTextEncode", {"clip": ["0", 1], "text": "a photo on a rainy day"}),
        ("CLIPTextEncode", {"clip": ["0", 1], "text": ""}),
        ("EmptyLatentImage", {"width": 1024, "height": 1024, "batch_size": 2}),
        ("KSampler", sampler | {"positive": ["1", 0], "negative": ["2", 0]}),
        ("VAEDecode", {"samples": ["4", 0], "vae": ["0", 2]}),
        ("SaveImage", {"images": ["5", 0], "filename_prefix": "plain"}),
    ]
    return {str(n): {"class_type": kind, "inputs": given} for n, (kind, given) in enumerate(nodes)}


def whole_edit(server: Server, seed: int) -> dict[str, Any]:
    """With no judge, which would fail every edit of a model with random weights."""
    prompt = to_prompt(template("sdxl_any_photo"), server.request("/object_info"))
    prompt.pop(only(prompt, "CausalJudgeLoader"))
    for node in prompt.values():
        node["inputs"].pop("judge", None)
    prompt[only(prompt, "CausalEdit")]["inputs"]["seed"] = seed
    return prompt


def in_comfyui(base: Path) -> tuple[str, str]:
    """Each runs twice, and the first run loads the weights."""
    with serve(current_host(), base, cpu=False) as server:

        def seconds(prompt: dict[str, Any]) -> float:
            start = time.perf_counter()
            server.run(prompt)
            return time.perf_counter() - start

        ours = [seconds(whole_edit(server, seed)) for seed in (0, 1)][-1]
        plain = [seconds(plain_sampling(seed)) for seed in (0, 1)][-1]
    return f"{plain:.1f} s", f"{ours:.1f} s ({ours / plain:.1f}x)"


def on_the_command_line(base: Path) -> str:
    scene = SCENES["rain"]
    (base / "scene.graph").write_text(scene.graph, encoding="utf-8")
    command = [sys.executable, "-m", "causal", "edit", str(base / "input" / "example.png")]
    command += ["--graph", str(base / "scene.graph"), "--given", scene.facts, "--do", scene.change]
    command += ["--model", str(base / "pipeline"), "--variations", "2"]
    start = time.perf_counter()
    failed = subprocess.call([*command, "--out", tempfile.mkdtemp(dir=base)], stdout=sys.stderr)
    return "failed" if failed else f"{time.perf_counter() - start:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[8, 12, 24])
    parser.add_argument("--no-command-line", action="store_true")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a CUDA device, and torch sees none")
    with tempfile.TemporaryDirectory() as scratch:
        base, rows = Path(scratch), []
        link_pack(base / "custom_nodes")
        (base / "input").mkdir()
        Image.fromarray(skimage.data.astronaut()).resize((1024, 1024)).save(
            base / "input" / "example.png"
        )
        subprocess.run([sys.executable, "-c", SAVE_CHECKPOINT, base], check=True)
        if not arguments.no_command_line:
            save_full_size_pipeline(base / "pipeline")
        for gigabytes in arguments.gigabytes:
            with card_of(gigabytes):
                row = f"{gigabytes:g} GB", *in_comfyui(base)
                rows.append((*row, "" if arguments.no_command_line else on_the_command_line(base)))
            print(*rows[-1], file=sys.stderr)
    columns = "Free memory", "KSampler", "Causal Edit", "Command line, with loading"
    print(Report(paragraph(f"On {torch.cuda.get_device_name()}."), table(columns, rows)).markdown())


if __name__ == "__main__":
    main()
