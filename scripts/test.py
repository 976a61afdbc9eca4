"""Set everything up, then run ruff, mypy and pytest. Other arguments go to pytest."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

if not __package__:  # Run as a file, so its own folder is on the path and the project is not.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from scripts.browser import find_chromium
from scripts.environment import HOST_VARIABLE, PYTHON, add_host_option, link_pack, prepare, run


def install_browser() -> None:
    if find_chromium():
        return
    if hasattr(os, "geteuid") and os.geteuid() == 0 and Path("/etc/debian_version").exists():
        quiet = {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "-qq", "update", env=quiet)
        run("apt-get", "-qq", "install", "--no-install-recommends", "chromium", env=quiet)
    else:
        run(PYTHON, "-m", "playwright", "install", "chromium")


def check_types() -> None:
    run(PYTHON, "-m", "mypy", "causal", "scripts", "benchmarks")
    # The nodes import `..causal`, so mypy must see the pack as a package, as ComfyUI does.
    with tempfile.TemporaryDirectory() as scratch:
        name = link_pack(Path(scratch)).name
        run(PYTHON, "-m", "mypy", "-m", name, "-p", f"{name}.nodes", env={"MYPYPATH": scratch})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_host_option(parser)
    arguments, for_pytest = parser.parse_known_args()
    host = prepare(arguments.comfyui, "diffusers,metrics,dev")
    install_browser()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    check_types()
    run(PYTHON, "-B", "-m", "pytest", "-n", "2", *for_pytest, env={HOST_VARIABLE: str(host)})


if __name__ == "__main__":
    main()
