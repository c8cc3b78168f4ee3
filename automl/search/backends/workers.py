"""Where trials run: in threads, or on the joblib backend that the caller has configured."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from threading import Event, RLock
from typing import Any, Protocol, Self

import joblib
from joblib.parallel import ThreadingBackend, get_active_backend

from automl._core.errors import warn
from automl._core.machine import count_cores
from automl.search.backends.remote import (
    DaskRunner,
    Parcel,
    ProcessRunner,
    evaluate_parcel,
    limit_own_threads,
    unpack,
)
from automl.search.evaluation import Job, Offer, Outcome, evaluate
from automl.search.problem import Problem

_SECONDS_TO_WIND_DOWN = 0.15


class Runner(Protocol):
    def run(self, job: Job) -> Outcome:
        """Called from several threads at once."""

    def stop(self) -> None:
        """End the tasks that are running."""


def count_slots(n_jobs: int | None) -> int:
    """How many trials run at once. A negative number counts down from all that the backend has."""
    backend, _ = get_active_backend(prefer="threads")
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    if is_dask(backend) and is_in_a_dask_task():  # which was given one of its worker's threads
        return 1
    n_cores = sum(backend.client.nthreads().values()) if is_dask(backend) else count_cores()
    return int(max(n_cores + 1 + n_jobs, 1))


class Workers:
    """A driver thread per slot sends one job at a time, so each trial starts when it is asked."""

    def __init__(self, problem: Problem, n_slots: int) -> None:
        # joblib's configuration belongs to the calling thread, so it is read here.
        backend, _ = get_active_backend(prefer="threads")
        if is_dask(backend) and is_in_a_dask_task():
            # Its trials would wait for the threads that such tasks hold, while they wait for those.
            backend = ThreadingBackend()
        self.n_slots, self.shares_our_memory = n_slots, not is_dask(backend)
        self._here = _JoblibRunner(problem, None, 1, self._offer)
        self._runner: Runner
        self.seconds_compiling = 0.0
        if is_dask(backend):
            self._runner = cluster = DaskRunner(backend.client, Parcel.of(problem), self._here.run)
            self.seconds_compiling = cluster.seconds_compiling
        elif n_slots == 1 or type(backend).__name__ in ("ThreadingBackend", "SequentialBackend"):
            self._runner = self._here
        elif type(backend).__name__ == "LokyBackend":
            self._runner = ProcessRunner(Parcel.of(problem))
        else:
            self._runner = _JoblibRunner(problem, backend, n_slots)
        self._drivers = ThreadPoolExecutor(n_slots, "automl", initializer=limit_own_threads)
        self._unfinished: set[Future[Any]] = set()
        self._slots_for_folds, self._lock = 0, RLock()

    def submit(self, job: Job, *, urgent: bool = False) -> Future[Outcome]:
        """An urgent job runs in this process, and so waits for no other to start."""
        return self._start(partial((self._here if urgent else self._runner).run, job))

    def share_folds(self, n_at_once: int) -> None:
        """No trial is to come, so idle slots may take folds of those that run in this process."""
        self._slots_for_folds = min(n_at_once, self.n_slots) if self._runner is self._here else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A registered learner cannot be stopped, and is not waited for."""
        with self._lock:
            self._slots_for_folds = 0
        self._here.stop()
        self._runner.stop()
        still_busy = wait(self._unfinished, _SECONDS_TO_WIND_DOWN).not_done
        self._drivers.shutdown(wait=not still_busy)
        if isinstance(self._runner, DaskRunner) and self._runner.why_lost:
            warn("The cluster was lost, and the trials went on here.", f"({self._runner.why_lost})")

    def _offer(self, job: Callable[[], Any]) -> Future[Any] | None:
        with self._lock:
            n_busy = sum(not each.done() for each in self._unfinished)
            return self._start(job) if n_busy < self._slots_for_folds else None

    def _start(self, job: Callable[[], Any]) -> Future[Any]:
        with self._lock:
            future = self._drivers.submit(job)
            self._unfinished = {future, *(each for each in self._unfinished if not each.done())}
        return future


class _JoblibRunner:
    """Without a backend, the driver thread does the work itself, which spares joblib's polling."""

    def __init__(
        self, problem: Problem, backend: Any, n_slots: int, offer: Offer | None = None
    ) -> None:
        self._problem, self._offer = problem, offer
        self._backend = backend
        self._n_slots = n_slots
        self._cancel = Event()
        is_remote = backend is not None and not getattr(backend, "supports_sharedmem", False)
        self._parcel = Parcel.of(problem) if is_remote else None

    def run(self, job: Job) -> Outcome:
        if self._backend is None:
            return evaluate(self._problem, job, self._cancel, self._offer)
        # A backend holds the state of one call, so concurrent calls each need their own.
        parallel = joblib.Parallel(self._n_slots, backend=copy.copy(self._backend))
        if self._parcel:
            return unpack(parallel([joblib.delayed(evaluate_parcel)(self._parcel, job)])[0])
        outcomes: list[Outcome] = parallel(
            [joblib.delayed(evaluate)(self._problem, job, self._cancel)]
        )
        return outcomes[0]

    def stop(self) -> None:
        self._cancel.set()


def is_dask(backend: object) -> bool:
    return any(kind.__name__ == "DaskDistributedBackend" for kind in type(backend).__mro__)


def is_in_a_dask_task() -> bool:
    from distributed.worker import thread_state

    return hasattr(thread_state, "execution_state")
