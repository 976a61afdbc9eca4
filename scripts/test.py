"""Set everything up, then run all the checks and pytest. Other arguments go to pytest."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if not __package__:  # Run as a file, so its own folder is on the path and the project is not.
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from scripts.browser import find_chromium
from scripts.environment import (
    HOST_VARIABLE,
    PYTHON,
    add_host_option,
    find_magick,
    link_pack,
    new_frontend,
    prepare,
    run,
)

APT_TRIES, APT_PAUSE = 30, 10
KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**28), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
"""glibc would hand each freed tensor back to the system, and then fault its pages in again."""


def install_programs() -> None:
    """Graphviz's `dot` is the reference for our reader of DOT, and ImageMagick for our PSDs."""
    found = {"chromium": find_chromium(), "graphviz": shutil.which("dot")}
    found["imagemagick"] = find_magick()
    if _has_apt() and (missing := [name for name, path in found.items() if not path]):
        _apt("update")
        _apt("install", "--no-install-recommends", *missing)
    if not shutil.which("dot"):
        sys.exit("The tests need Graphviz's dot on the PATH. See graphviz.org/download.")
    if not find_magick():
        sys.exit("The tests need ImageMagick on the PATH. See imagemagick.org.")


def _has_apt() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0 and Path("/etc/debian_version").exists()


def _apt(*arguments: str) -> None:
    """Another program may hold apt's locks, and apt can wait for only one of them."""
    command, quiet = ["apt-get", "-qq", *arguments], {"DEBIAN_FRONTEND": "noninteractive"}
    for _ in range(APT_TRIES - 1):
        if subprocess.call(command, env=os.environ | quiet) == 0:
            return
        time.sleep(APT_PAUSE)
    run(*command, env=quiet)


def check_types() -> None:
    run(PYTHON, "-m", "mypy", "causal", "scripts", "benchmarks")
    # The nodes import `..causal`, so mypy must see the pack as a package, as ComfyUI does.
    with tempfile.TemporaryDirectory() as scratch:
        name = link_pack(Path(scratch)).name
        run(PYTHON, "-m", "mypy", "-m", name, "-p", f"{name}.nodes", env={"MYPYPATH": scratch})


def check_browser_code() -> None:
    npm = shutil.which("npm")
    if npm is None:
        sys.exit("The browser code is checked with Node.js 20 or later. See nodejs.org/download.")
    run(npm, "ci", "--no-audit", "--no-fund")
    run(npm, "run", "check")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_host_option(parser)
    arguments, for_pytest = parser.parse_known_args()
    with ThreadPoolExecutor() as pool:  # pip leaves a core idle, and these need nothing from it.
        beside = [pool.submit(install_programs), pool.submit(check_browser_code)]
        host = prepare(arguments.comfyui, "diffusers,metrics,photo,planner,ray,dev")
    for job in beside:
        job.result()
    if not find_chromium():
        run(PYTHON, "-m", "playwright", "install", "chromium")
    new_frontend()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON.with_name("lint-imports"), "--no-cache")
    env = KEPT_MEMORY | {HOST_VARIABLE: str(host)}
    with ThreadPoolExecutor() as pool:  # mypy, too, would leave a core idle.
        types = pool.submit(check_types)
        run(PYTHON, "-m", "pytest", "-n", "2", *for_pytest, env=env)
    types.result()


if __name__ == "__main__":
    main()
