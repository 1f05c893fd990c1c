"""Where jobs run: in local processes, or on a Ray cluster. An engine yields each job as it ends."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, Protocol

import torch

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.study.job import Job

RAY_RETRIES = 3
"""How often Ray starts a run again whose worker or node died."""


def start_method() -> str:
    """Only on Linux is it safe to fork a process that has loaded PyTorch. Apple's frameworks crash in the child."""
    return "forkserver" if sys.platform == "linux" else "spawn"


class Engine(Protocol):
    def slots(self) -> int:
        """How many jobs run at once."""

    def run(self, jobs: Sequence[Job]) -> Generator[Job, None, None]: ...


@dataclass(frozen=True)
class LocalEngine:
    """A new process for each job, so that no run can affect or bring down another. GPUs go to the workers in turn."""

    workers: int

    def slots(self) -> int:
        return self.workers

    def run(self, jobs: Sequence[Job]) -> Generator[Job, None, None]:
        context: Any = multiprocessing.get_context(start_method())
        if start_method() == "forkserver":
            # The server imports the libraries once. For each run, that would take as long as a small fit.
            context.set_forkserver_preload(list({job.fit_and_test.__module__ for job in jobs}))
        waiting = deque(jobs)
        free = deque(range(self.workers))
        running: dict[Any, tuple[Any, Job, int]] = {}
        try:
            while waiting or running:
                while waiting and free:
                    job = waiting.popleft()
                    slot = free.popleft()
                    process = context.Process(target=_work, args=(job, _environment(slot)))
                    process.start()
                    running[process.sentinel] = process, job, slot
                process, job, slot = running.pop(wait(list(running))[0])
                process.join()
                free.append(slot)
                if process.exitcode:
                    job.tidy()
                if process.exitcode == -9:
                    job.fail("Its process was killed. If memory ran out, lower --workers or data.batch_size.")
                elif process.exitcode:
                    job.fail(f"Its process ended with status {process.exitcode}.")
                yield job
        finally:
            for process, job, _ in running.values():
                process.kill()
                process.join()
                job.tidy()


def _environment(slot: int) -> dict[str, str]:
    environment = dict(os.environ)
    if count := torch.cuda.device_count():
        visible = environment.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
        environment["CUDA_VISIBLE_DEVICES"] = visible[slot % count]
    return environment


def _work(job: Job, environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the study, which then ends its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    job.run()


def _end_with_parent() -> None:
    """A killed study must leave no worker behind."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class RayEngine:
    """A task for each job on a running cluster, whose nodes share the file system and have the package installed."""

    def __init__(self, address: str, cpus: int, gpus: float | None) -> None:
        """``gpus`` is each run's share of one. None is a whole one, if the cluster has any."""
        try:
            import ray
        except ImportError as error:
            raise InputError("--ray needs Ray. In the project's folder: pip install '.[ray]'") from error
        # Given "local", by either way, Ray would start a cluster of its own, which reports to its makers.
        require(
            (os.environ.get("RAY_ADDRESS") if address == "auto" else address) != "local",
            "Give --ray, or RAY_ADDRESS, a running cluster. For one machine, leave --ray out and set --workers.",
        )
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(
                f"Cannot reach a Ray cluster at {address!r}: {first_line(error)}.\ndocs/study.md says how to start one."
            ) from error
        gpus = min(ray.cluster_resources().get("GPU", 0), 1) if gpus is None else gpus
        self._ray = ray
        self._needs = {"CPU": cpus, "GPU": gpus}

    def slots(self) -> int:
        nodes = (node["Resources"] for node in self._ray.nodes() if node["Alive"])
        needs = self._needs.items()
        return sum(int(min(node.get(kind, 0) / amount for kind, amount in needs if amount)) for node in nodes)

    def run(self, jobs: Sequence[Job]) -> Generator[Job, None, None]:
        ray = self._ray
        needs = self._needs
        task = ray.remote(num_cpus=needs["CPU"], num_gpus=needs["GPU"], max_calls=1, max_retries=RAY_RETRIES)(_task)
        running = {task.remote(job, needs["GPU"] > 0): job for job in jobs}
        try:
            while running:
                [ended], _ = ray.wait(list(running))
                job = running.pop(ended)
                try:
                    ray.get(ended)
                except ray.exceptions.RayError as error:
                    job.fail(f"On Ray: {first_line(getattr(error, 'cause', error))}.")
                yield job
        finally:
            ray.shutdown()


def _task(job: Job, has_gpu: bool) -> None:
    if not has_gpu:  # Ray hides a node's other GPUs only from a task that has reserved one.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    job.run()
