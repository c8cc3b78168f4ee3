"""Running trials in other processes, here or on a Dask cluster. Each gets the table once."""

from __future__ import annotations

import pickle
import secrets
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
from joblib.externals import loky
from threadpoolctl import threadpool_limits

from automl.learners.warmup import warm_up
from automl.search.evaluation import Outcome, PrunedError, Task, evaluate
from automl.search.problem import Problem
from automl.stopping import StopSignal

_SECONDS_BETWEEN_POLLS = 0.2

# In a worker: the problem of the latest run, by its token.
_opened: dict[str, Problem] = {}
_opening = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    """A problem as bytes. Its arrays would arrive read-only, and compile every kernel again."""

    token: str
    contents: bytes

    @staticmethod
    def of(problem: Problem) -> Parcel:
        return Parcel(secrets.token_hex(8), cloudpickle.dumps(problem))  # a metric may be a lambda

    def open(self) -> Problem:
        with _opening:
            if self.token not in _opened:
                _opened.clear()
                _opened[self.token] = pickle.loads(self.contents)
                threadpool_limits(1)  # as in the process that called fit
            return _opened[self.token]


def evaluate_parcel(
    parcel: Parcel, task: Task, cancel: StopSignal | None = None, sent_at: float = 0.0
) -> bytes:
    problem = parcel.open()
    if sent_at:  # on the same machine, what the start of the process took is known
        task = replace(task, seconds=task.seconds - (time.time() - sent_at))
    return bytes(cloudpickle.dumps(evaluate(problem, task, cancel)))


def unpack(packed: bytes) -> Outcome:
    outcome: Outcome = pickle.loads(packed)
    return outcome


class ProcessRunner:
    """A loky process per driver thread, so that one which dies takes no other trial with it."""

    def __init__(self, parcel: Parcel) -> None:
        self._parcel, self._is_stopped = parcel, False
        self._processes: dict[int, Any] = {}
        self._changing = threading.Lock()

    def run(self, task: Task) -> Outcome:
        driver, parcel = threading.get_ident(), replace(self._parcel, contents=b"")
        with self._changing:
            if self._is_stopped:
                raise PrunedError("the search ended first")
            if driver not in self._processes:
                # Ctrl-C reaches the whole group of processes, and is the caller's to handle.
                self._processes[driver] = loky.ProcessPoolExecutor(
                    1, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
                )
                parcel = self._parcel
            future = self._processes[driver].submit(
                evaluate_parcel, parcel, task, None, time.time()
            )
        try:
            return unpack(future.result())
        except BrokenExecutor:
            with self._changing:
                self._processes.pop(driver, None)
            raise RuntimeError("its worker process died") from None

    def stop(self) -> None:
        with self._changing:
            self._is_stopped = True
            for process in self._processes.values():
                process.shutdown(kill_workers=True)


class DaskRunner:
    """The scheduler gives a dead worker's trial to another, and a new worker the table."""

    def __init__(self, client: Any, parcel: Parcel) -> None:
        from distributed import Event

        self._client, self._parcel = client, parcel
        self._cancel = Event(f"automl-{parcel.token}", client)
        self._sending = threading.Lock()
        self._futures: set[Any] = set()
        self.seconds_compiling = max(client.run(warm_up, bool).values(), default=0.0)
        self._sent = self._send()

    def run(self, task: Task) -> Outcome:
        with self._sending:
            if self._sent.status != "finished":  # every worker that had it has died
                self._sent = self._send()
        signal = _Polled(self._cancel.name)
        future = self._client.submit(
            _evaluate_packed, self._sent, cloudpickle.dumps(task), signal, pure=False
        )
        self._futures.add(future)
        try:
            return unpack(future.result())
        except CancelledError:
            raise RuntimeError("the cluster dropped it") from None
        finally:
            self._futures.discard(future)

    def stop(self) -> None:
        with suppress(OSError, RuntimeError):  # the cluster may be gone, and the models are here
            self._cancel.set()
            self._client.cancel([*self._futures, self._sent])

    def _send(self) -> Any:
        return self._client.scatter([self._parcel], broadcast=True, hash=False)[0]


def _evaluate_packed(parcel: Parcel, task: bytes, cancel: StopSignal) -> bytes:
    """As bytes, a task is not taken apart by Dask in search of futures."""
    return evaluate_parcel(parcel, pickle.loads(task), cancel)


class _Polled:
    """An event on the cluster, which is asked about only a few times a second."""

    def __init__(self, name: str) -> None:
        self._name, self._was_set, self._asked_at = name, False, 0.0

    def is_set(self) -> bool:
        from distributed import Event

        if not self._was_set and time.monotonic() - self._asked_at > _SECONDS_BETWEEN_POLLS:
            self._was_set, self._asked_at = Event(self._name).is_set(), time.monotonic()
        return self._was_set
