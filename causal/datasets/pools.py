"""Where workers run: in this process, or as Ray actors. Each is handed jobs and gives results.

Joining a Ray cluster, or starting a Ray of our own that talks to no other machine.
"""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import torch

from ..errors import CausalError
from ..planning.plan import Plan
from .worker import Description, FileJob, Made, Remark, Worker, WorkerConfig, skipped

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


MOST_DEATHS = 3
"""A picture on which workers keep dying is skipped."""
MOST_JOBS, MOST_BYTES = 16, 2**25
"""Of one batch. More pictures would be little faster, and a killed run would lose more."""


class Pool(Protocol):
    def describe(self, plan: Plan | None) -> Description:
        """As `Worker.describe`."""

    def results(self, batches: Iterable[list[FileJob]]) -> Iterator[Made | Remark]:
        """In any order. A batch is taken only when a worker is free."""


class OwnProcess(Worker):
    def results(self, batches: Iterable[list[FileJob]]) -> Iterator[Made | Remark]:
        return chain.from_iterable(map(self.make, batches))


def in_batches(jobs: Iterable[FileJob], at_once: int) -> Iterator[list[FileJob]]:
    """They start small, so that results come at once and a short run keeps every worker busy."""
    batch: list[FileJob] = []
    for taken, job in enumerate(jobs):
        batch.append(job)
        is_heavy = sum(len(each.data) for each in batch) >= MOST_BYTES
        if is_heavy or len(batch) >= min(at_once, MOST_JOBS, 1 + taken // 2):
            yield batch
            batch = []
    if batch:
        yield batch


@contextmanager
def open_pool(config: WorkerConfig, workers: int | None, address: str | None) -> Iterator[Pool]:
    if workers is not None and workers < 1:
        raise CausalError(f"--workers is {workers}. Use 1 or more.")
    if address is None and workers in (None, 1):
        yield OwnProcess(config)
        return
    with connected(workers or 1, address) as ray:
        yield _Actors(ray, config, workers)


class _Actor:
    """It loads its model at the first call, so that a refusal comes back as that call's error."""

    def __init__(self, config: WorkerConfig, threads: int) -> None:
        torch.set_num_threads(threads)
        self._config, self._loaded = config, list[Worker]()

    def _worker(self) -> Worker:
        self._loaded = self._loaded or [Worker(self._config)]
        return self._loaded[0]

    def describe(self, plan: Plan | None) -> Description:
        return self._worker().describe(plan)

    def ping(self) -> None:
        """Answers once the worker has started."""

    def make(self, jobs: Sequence[FileJob]) -> list[Made | Remark]:
        return list(self._worker().make(jobs))


class _Actors:
    def __init__(self, ray: Any, config: WorkerConfig, workers: int | None) -> None:
        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0))
        count = workers or gpus or cpus
        if gpus and count > gpus:
            raise CausalError(f"--workers is {count}, but each needs a GPU and there are {gpus}.")
        if count > cpus:
            raise CausalError(f"--workers is {count}, but the cluster has {cpus} CPUs.")
        threads = max(1, min(cpus // count, torch.get_num_threads()))
        kind = ray.remote(num_cpus=1, num_gpus=min(gpus, 1), max_restarts=-1)(_Actor)
        self._ray, self._actors = ray, [kind.remote(config, threads) for _ in range(count)]

    def describe(self, plan: Plan | None) -> Description:
        asked = [each.describe.remote(plan) for each in self._actors]
        try:
            first, *_ = [self._get(each) for each in asked]
        except self._ray.exceptions.RayError as error:
            raise CausalError(
                f"A worker could not start ({type(error).__name__}). Use fewer --workers, and "
                "check that causal-edit is installed on every machine."
            ) from error
        return first._replace(device=f"{len(asked)} workers, the first on {first.device}")

    def results(self, batches: Iterable[list[FileJob]]) -> Iterator[Made | Remark]:
        """Each worker has a second batch waiting, so that it never waits for the writer."""
        waiting, free, errors = iter(batches), self._actors * 2, self._ray.exceptions
        running: dict[Any, tuple[Any, list[FileJob], int]] = {}
        alone: list[tuple[list[FileJob], int]] = []
        while True:
            while free:
                jobs, deaths = alone.pop(0) if alone else (next(waiting, []), 0)
                if not jobs:
                    break
                actor = free.pop(0)
                running[actor.make.remote(jobs)] = actor, jobs, deaths
            if not running:
                return
            (done,), _ = self._ray.wait(list(running))
            actor, jobs, deaths = running.pop(done)
            try:
                yield from self._get(done)
            except (errors.RayActorError, errors.OutOfMemoryError):
                # Ray's own retries would be used up while the worker is still starting.
                self._ray.get(actor.ping.options(max_task_retries=-1).remote())
                if deaths < MOST_DEATHS:
                    alone += [([job], deaths + 1) for job in jobs]
                else:
                    yield skipped(jobs[0], "its worker kept dying.")
            free.append(actor)

    def _get(self, result: Any) -> Any:
        try:
            return self._ray.get(result)
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, CausalError):
                raise error.cause from None
            raise
