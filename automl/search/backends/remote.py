"""Running trials in other processes, here or on a Dask cluster. Each gets the table once."""

from __future__ import annotations

import os
import pickle
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cloudpickle
from joblib.externals import loky
from threadpoolctl import ThreadpoolController

from automl._core.deadline import StopSignal
from automl._core.machine import count_cores, one_blas_thread
from automl._core.processes import end_with
from automl.learners.warmup import warm_up
from automl.search.evaluation import Job, Outcome, PrunedError, evaluate
from automl.search.problem import Problem

_SECONDS_BETWEEN_POLLS = 0.2
_SECONDS_TO_MISS_WORKERS = 5

# In a worker: the problem of the latest run, by its token.
_opened: dict[str, Problem] = {}
_opening = threading.Lock()


class WorkerLostError(Exception):
    """It may be no fault of the trial, which a resumed run therefore tries again."""


@dataclass(frozen=True)
class Parcel:
    """A problem as bytes. Its arrays would arrive read-only, and compile every kernel again."""

    token: str
    fitted: bytes

    @staticmethod
    def of(problem: Problem) -> Parcel:
        return Parcel(secrets.token_hex(8), cloudpickle.dumps(problem))  # a metric may be a lambda

    def open(self) -> Problem:
        with _opening:
            if self.token not in _opened:
                _opened.clear()
                _opened[self.token] = pickle.loads(self.fitted)
                one_blas_thread()  # as in the process that called fit
            return _opened[self.token]


def evaluate_parcel(
    parcel: Parcel, job: Job, cancel: StopSignal | None = None, sent_at: float = 0.0
) -> bytes:
    problem = parcel.open()
    limit_own_threads()
    if sent_at:  # on the same machine, what the start of the process took is known
        job = replace(job, seconds=job.seconds - (time.time() - sent_at))
    try:
        return bytes(cloudpickle.dumps(evaluate(problem, job, cancel)))
    except Exception as cause:
        return bytes(cloudpickle.dumps(cause))


def limit_own_threads() -> None:
    """OpenMP keeps its limit per thread, so one that the caller has set does not reach a trial."""
    _openmp(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _openmp(n_modules: int) -> Any:
    """Looking for the libraries is slow, and only an import loads another."""
    return ThreadpoolController().select(user_api="openmp")


def _serve(parent: int) -> None:
    """Ctrl-C and SIGTERM are the parent's to handle. If that is killed, loky would wait forever."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    end_with(parent)


def unpack(packed: bytes) -> Outcome:
    result: Outcome | Exception = pickle.loads(packed)
    if isinstance(result, Exception):
        raise result
    return result


class ProcessRunner:
    """A loky process per driver thread, so that one which dies takes no other trial with it."""

    def __init__(self, parcel: Parcel) -> None:
        self._parcel, self._is_stopped = parcel, False
        self._processes: dict[int, Any] = {}
        self._changing = threading.Lock()

    def run(self, job: Job) -> Outcome:
        driver, parcel = threading.get_ident(), replace(self._parcel, fitted=b"")
        with self._changing:
            if self._is_stopped:
                raise PrunedError("the search ended first")
            if driver not in self._processes:
                self._processes[driver] = loky.ProcessPoolExecutor(
                    1, initializer=_serve, initargs=(os.getpid(),)
                )
                parcel = self._parcel
            future = self._processes[driver].submit(evaluate_parcel, parcel, job, None, time.time())
        try:
            return unpack(future.result())
        except BrokenExecutor:
            with self._changing:
                self._processes.pop(driver, None)
            raise WorkerLostError("its worker process died") from None

    def stop(self) -> None:
        with self._changing:
            self._is_stopped = True
            for process in self._processes.values():
                process.shutdown(kill_workers=True)


class DaskRunner:
    """The scheduler gives a dead worker's trial to another, and a new worker the table.

    If the whole cluster is lost, `instead` runs the trials here, as many at once as cores.
    """

    def __init__(self, client: Any, parcel: Parcel, instead: Callable[[Job], Outcome]) -> None:
        self._client, self._parcel, self._instead = client, parcel, instead
        self._sending, self._cores = threading.Lock(), threading.Semaphore(count_cores())
        self._futures: set[Any] = set()
        self._sent: Any = None
        self._is_stopped = False
        self.why_lost = "" if client.nthreads() else "it has no workers"
        self.seconds_compiling = max(client.run(warm_up, bool).values(), default=0.0)

    def run(self, job: Job) -> Outcome:
        from distributed import KilledWorker

        try:
            packed = None if self.why_lost else self._on_cluster(job)
        except KilledWorker:  # it would kill this process too
            raise WorkerLostError("it killed the workers that tried it") from None
        except Exception as cause:  # a trial's own errors come packed, so this is the cluster's
            if self._is_stopped:
                raise PrunedError("the search ended first") from None
            packed, self.why_lost = None, str(cause) or type(cause).__name__
        if packed is not None:
            return unpack(packed)
        with self._cores:
            return self._instead(job)

    def stop(self) -> None:
        from distributed import Event

        self._is_stopped = True
        with suppress(Exception):  # the cluster may be gone, and the models are here
            if self._sent is not None and not self.why_lost:
                Event(self._parcel.token, self._client).set()
                self._client.cancel([*self._futures, self._sent])

    def _on_cluster(self, job: Job) -> bytes:
        with self._sending:
            if self._sent is None or self._sent.status != "finished":  # no live worker has it
                self._sent = self._send()
        cancel = _Polled(self._parcel.token)
        future = self._client.submit(
            _evaluate_packed, self._sent, cloudpickle.dumps(job), cancel, pure=False
        )
        self._futures.add(future)
        try:
            while True:
                try:
                    return bytes(future.result(_SECONDS_TO_MISS_WORKERS))
                except TimeoutError:
                    if not self._client.nthreads():
                        raise RuntimeError("it has no workers") from None
        except CancelledError:
            if self._is_stopped or not self._client.nthreads():
                raise
            return self._on_cluster(job)  # the table went with the only worker that had it
        finally:
            self._futures.discard(future)

    def _send(self) -> Any:
        [sent] = self._client.scatter(
            [self._parcel], broadcast=True, hash=False, timeout=_SECONDS_TO_MISS_WORKERS
        )
        return sent


def _evaluate_packed(parcel: Parcel, job: bytes, cancel: StopSignal) -> bytes:
    """As bytes, a job is not taken apart by Dask in search of futures."""
    return evaluate_parcel(parcel, pickle.loads(job), cancel)


class _Polled:
    """An event on the cluster, which is asked about only a few times a second."""

    def __init__(self, name: str) -> None:
        self._name, self._was_set, self._asked_at = name, False, 0.0

    def is_set(self) -> bool:
        from distributed import Event

        if not self._was_set and time.monotonic() - self._asked_at > _SECONDS_BETWEEN_POLLS:
            self._was_set, self._asked_at = Event(self._name).is_set(), time.monotonic()
        return self._was_set
