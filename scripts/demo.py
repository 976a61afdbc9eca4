"""Make it rain in a real ComfyUI, and write a sheet of before, after and scores."""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

if not __package__:  # Run as a file, so its own folder is on the path and the project is not.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from scripts.environment import PYTHON, ROOT, add_host_option, link_pack, prepare
from scripts.server import Server, WorkflowError, serve
from scripts.workflow import only, template, to_prompt, with_sheet

OUTPUT = ROOT / "output"
NAME_THE_GPU = """
import torch
if torch.cuda.is_available():
    print(torch.cuda.get_device_name())
elif torch.backends.mps.is_available():
    print("Apple's GPU")
"""


def find_gpu() -> str:
    """The name of the GPU that the installed torch can use, or "" if there is none."""
    gpu = subprocess.check_output([PYTHON, "-W", "ignore", "-c", NAME_THE_GPU], text=True).strip()
    if not gpu and shutil.which("nvidia-smi"):
        print(
            "There is an NVIDIA driver, but the torch in .venv cannot use a card; on Windows, "
            "PyPI's torch has no CUDA. To use yours, install a CUDA build of the same version "
            "into .venv, as pytorch.org describes."
        )
    return gpu


def run_demo(server: Server, output: Path) -> Path:
    """Queue the shipped workflow on a server that saves to `output`. Returns the sheet."""
    workflow = template("garden_demo")
    prompt, sheet = with_sheet(to_prompt(workflow, server.request("/object_info")))
    prompt[only(prompt, "SaveImage")]["inputs"]["images"] = sheet
    shown = server.run(prompt, workflow)
    print(shown[only(prompt, "CausalEdit")]["causal_report"][0]["text"])
    (saved,) = shown[only(prompt, "SaveImage")]["images"]
    return Path(shutil.move(output / saved["subfolder"] / saved["filename"], output / "demo.png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", action="store_true", help="leave the server up afterwards")
    parser.add_argument("--cpu", action="store_true", help="even if there is a GPU")
    add_host_option(parser)
    arguments = parser.parse_args()
    host = prepare(arguments.comfyui, "diffusers")
    gpu = "" if arguments.cpu else find_gpu()

    with tempfile.TemporaryDirectory() as scratch:
        link_pack(Path(scratch, "custom_nodes"))
        # Saved workflows and uploads outlive the scratch folder.
        folders = {"output": OUTPUT, "user": OUTPUT / "user", "input": OUTPUT / "input"}
        for folder in folders.values():
            folder.mkdir(exist_ok=True)
        options = [f"--{name}-directory={folder}" for name, folder in folders.items()]
        print(f"Starting ComfyUI and editing on {gpu or 'the CPU'}: about a minute.", flush=True)
        with serve(host, Path(scratch), options, cpu=not gpu) as server:
            print(f"Wrote {run_demo(server, OUTPUT)}")
            if arguments.serve:
                print(f"ComfyUI is at {server.url}. See Templates > causal_edit.")
                print("Ctrl+C stops it.", flush=True)
                server.process.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server stops too.
    try:
        with suppress(KeyboardInterrupt):
            main()
    except WorkflowError as error:
        sys.exit(str(error))
