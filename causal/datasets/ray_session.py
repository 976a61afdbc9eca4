"""Joining a Ray cluster, or starting a Ray of our own that talks to no other machine."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import CausalError

HOMES = ("HOME", "USERPROFILE")


@contextmanager
def connected(workers: int, address: str | None) -> Iterator[Any]:
    """Gives the `ray` module."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:  # Despite its name, this keeps Ray on loopback on every system.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError as error:
        raise CausalError('Workers need Ray: pip install "causal-edit[ray]".') from error
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if address is None:
                _start(ray, workers, Path(scratch), quiet)
            else:
                ray.init(address, **quiet)
        except (OSError, RuntimeError, ValueError) as error:
            raise CausalError(f"Ray could not be started or reached: {error}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


def _start(ray: Any, workers: int, home: Path, options: dict[str, Any]) -> None:
    """Even with statistics off, Ray asks cloud providers' metadata addresses where it is running,
    unless the home folder has a cluster's settings. So it starts in a home that has empty ones."""
    (home / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # Or it would lie in that home.
    before = {name: os.environ.get(name) for name in HOMES}
    for_workers = dict.fromkeys(HOMES, str(Path.home()))
    os.environ.update(dict.fromkeys(HOMES, str(home)))
    try:
        ray.init(
            "local",
            include_dashboard=False,
            num_cpus=max(workers, os.cpu_count() or 1),
            runtime_env={"env_vars": for_workers},
            **options,
        )
    finally:
        for name, value in before.items():
            os.environ.pop(name)
            os.environ.update({} if value is None else {name: value})
