"""Run the digits demo in a real ComfyUI and write a sheet of before, after and scores."""

import argparse
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

if not __package__:  # Run as a file, so its own folder is on the path and the project is not.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from scripts.environment import ROOT, add_host_option, link_pack, prepare
from scripts.server import Server, WorkflowError, serve
from scripts.workflow import only, template, to_prompt

OUTPUT = ROOT / "output"


def run_demo(server: Server, output: Path) -> Path:
    """Queue the shipped workflow on a server that saves to `output`. Returns the sheet."""
    workflow = template("digits_demo")
    prompt = to_prompt(workflow, server.request("/object_info"))
    shown = server.run(prompt, workflow)
    for node in ("CounterfactualBound", "SoundnessMetrics"):
        print(shown[only(prompt, node)]["causal_report"][0]["text"])
    (saved,) = shown[only(prompt, "SaveImage")]["images"]
    return Path(shutil.move(output / saved["subfolder"] / saved["filename"], output / "demo.png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", action="store_true", help="leave the server up afterwards")
    add_host_option(parser)
    arguments = parser.parse_args()
    host = prepare(arguments.comfyui, "diffusers")

    with tempfile.TemporaryDirectory() as scratch:
        link_pack(Path(scratch, "custom_nodes"))
        # Saved workflows and uploads outlive the scratch folder.
        folders = {"output": OUTPUT, "user": OUTPUT / "user", "input": OUTPUT / "input"}
        for folder in folders.values():
            folder.mkdir(exist_ok=True)
        options = [f"--{name}-directory={folder}" for name, folder in folders.items()]
        print("Starting ComfyUI and editing. This takes about a minute.", flush=True)
        with serve(host, Path(scratch), options) as server:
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
