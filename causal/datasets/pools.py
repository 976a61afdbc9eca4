"""Runs workers, either in this process or as Ray actors."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from ..errors import CausalError
from ..planning.plan import Plan
from .worker import Description, FileJob, Made, Remark, Worker, WorkerConfig, skipped

_MAX_BATCH_JOBS = 16  # More would be little faster, and a killed run would lose more.
_MAX_BATCH_BYTES = 2**25
_MAX_WORKER_DEATHS = 3  # On one picture, before it is skipped.
_QUIET_RAY: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


class LocalPool(Worker):
    """One worker, in this process."""

    def results(self, batches: Iterable[list[FileJob]]) -> Iterator[Made | Remark]:
        """Yield the results of each batch in turn."""
        return chain.from_iterable(map(self.make, batches))


class RayPool:
    """Workers as Ray actors, with a GPU each if the cluster has any. A dead one is restarted."""

    def __init__(self, ray: Any, config: WorkerConfig, workers: int | None) -> None:
        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0))
        count = workers or gpus or cpus
        if gpus and count > gpus:
            raise CausalError(f"--workers is {count}, but each needs a GPU and there are {gpus}.")
        if count > cpus:
            raise CausalError(f"--workers is {count}, but the cluster has {cpus} CPUs.")
        threads = max(1, min(cpus // count, torch.get_num_threads()))
        actor = ray.remote(num_cpus=1, num_gpus=min(gpus, 1), max_restarts=-1)(_Actor)
        self._ray, self._actors = ray, [actor.remote(config, threads) for _ in range(count)]

    def describe(self, plan: Plan | None) -> Description:
        """Wait for every worker to load its model, and return the first one's description."""
        pending = [actor.describe.remote(plan) for actor in self._actors]
        try:
            first, *_ = map(self._get, pending)
        except self._ray.exceptions.RayError as error:
            raise CausalError(
                f"A worker could not start ({type(error).__name__}). Use fewer --workers, and "
                "check that causal-edit is installed on every machine."
            ) from error
        return first._replace(device=f"{len(pending)} workers, the first on {first.device}")

    def results(self, batches: Iterable[list[FileJob]]) -> Iterator[Made | Remark]:
        """Yield results as they finish. A batch is taken only when a worker has room for it."""
        batches, errors = iter(batches), self._ray.exceptions
        free = self._actors * 2  # A second batch is queued, so that none waits for the writer.
        running: dict[Any, tuple[Any, list[FileJob], int]] = {}
        retries: list[tuple[list[FileJob], int]] = []
        while True:
            while free:
                jobs, deaths = retries.pop(0) if retries else (next(batches, []), 0)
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
                if deaths < _MAX_WORKER_DEATHS:
                    retries += [([job], deaths + 1) for job in jobs]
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


class _Actor:
    """Loads its model at the first call, so that a refusal comes back as that call's error."""

    def __init__(self, config: WorkerConfig, threads: int) -> None:
        torch.set_num_threads(threads)
        self._config = config

    @cached_property
    def _worker(self) -> Worker:
        return Worker(self._config)

    def describe(self, plan: Plan | None) -> Description:
        return self._worker.describe(plan)

    def make(self, jobs: Sequence[FileJob]) -> list[Made | Remark]:
        return list(self._worker.make(jobs))

    def ping(self) -> None:
        """Return once the actor has started."""


Pool = LocalPool | RayPool


@contextmanager
def open_pool(config: WorkerConfig, workers: int | None, address: str | None) -> Iterator[Pool]:
    """Start the workers. Ray is used only for several of them, or for a cluster's address."""
    if workers is not None and workers < 1:
        raise CausalError(f"--workers is {workers}. Use 1 or more.")
    if address is None and workers in (None, 1):
        yield LocalPool(config)
    else:
        with ray_session(workers or 1, address) as ray:
            yield RayPool(ray, replace(config, planner=None), workers)


def in_batches(jobs: Iterable[FileJob], size: int) -> Iterator[list[FileJob]]:
    """Group jobs. Batches start small, so that results come soon and every worker gets some."""
    batch: list[FileJob] = []
    for count, job in enumerate(jobs):
        batch.append(job)
        is_heavy = sum(len(each.data) for each in batch) >= _MAX_BATCH_BYTES
        if is_heavy or len(batch) >= min(size, _MAX_BATCH_JOBS, 1 + count // 2):
            yield batch
            batch = []
    if batch:
        yield batch


@contextmanager
def ray_session(workers: int, address: str | None) -> Iterator[Any]:
    """Join a cluster, or start a Ray that talks to no other machine. Yields the `ray` module."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:  # Despite its name, this keeps Ray on loopback on every system.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError as error:
        raise CausalError('Workers need Ray: pip install "causal-edit[ray]".') from error
    with tempfile.TemporaryDirectory() as home:
        try:
            if address is None:
                _start_local_ray(ray, workers, home)
            else:
                ray.init(address, **_QUIET_RAY)
        except (OSError, RuntimeError, ValueError) as error:
            raise CausalError(f"Ray could not be started or reached: {error}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


def _start_local_ray(ray: Any, workers: int, home: str) -> None:
    # Even with statistics off, Ray asks cloud providers' metadata addresses where it is running,
    # unless the home folder has a cluster's settings. So it starts in a home that has empty ones.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # Or it would lie in that home.
    saved = {name: os.environ.get(name) for name in ("HOME", "USERPROFILE")}
    for_workers = {"env_vars": dict.fromkeys(saved, str(Path.home()))}
    cpus = max(workers, os.cpu_count() or 1)
    os.environ.update(dict.fromkeys(saved, home))
    try:
        ray.init(
            "local", include_dashboard=False, num_cpus=cpus, runtime_env=for_workers, **_QUIET_RAY
        )
    finally:
        for name, value in saved.items():
            os.environ.pop(name)
            os.environ.update({} if value is None else {name: value})
