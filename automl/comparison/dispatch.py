"""Sending runs to hosts: on this machine, or through the joblib backend that is configured."""

import copy
import pickle
import subprocess
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self

import joblib
from joblib.parallel import get_active_backend

from automl._core.errors import InputError
from automl._core.machine import count_cores
from automl._core.processes import start_python
from automl.comparison.contenders import Measures
from automl.comparison.host import STOPPED, Request
from automl.search.backends.workers import count_slots, is_dask, is_in_a_dask_task

_THREAD_LIMITS = (
    "LOKY_MAX_CPU_COUNT",  # what joblib, and so automl and scikit-learn, take for all cores
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Runs are processes already, so these backends have nothing to add.
_LOCAL = ("LokyBackend", "MultiprocessingBackend", "SequentialBackend", "ThreadingBackend")


class Host:
    """The near end of a process in `host.serve`, which is started when it is first needed."""

    def __init__(self, n_cores: int) -> None:
        self._n_cores, self._is_stopped = n_cores, False
        self._process: Any = None
        self._changing = threading.Lock()

    def run(self, request: Request) -> Measures:
        """What is stopped from outside may be without fault, and so gets a second try."""
        measures = self._ask(request)
        return self._ask(request) if str(measures.get("failure")).startswith(STOPPED) else measures

    def stop(self) -> None:
        with self._changing:
            self._is_stopped = True
            if self._process:
                self._process.terminate()

    def close(self) -> None:
        """Only once no run is waiting for an answer."""
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()

    def _ask(self, request: Request) -> Measures:
        process = self._process or self._start()
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return dict(pickle.load(process.stdout))
        except (EOFError, OSError):
            self.close()
            return {"failure": f"{STOPPED}: the process that watched it was killed"}

    def _start(self) -> Any:
        with self._changing:
            if self._is_stopped:
                raise RuntimeError("The study has ended.")
            self._process = start_python(
                "from automl.comparison.host import serve; serve()",
                dict.fromkeys(_THREAD_LIMITS, str(self._n_cores)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C would end a search early, with a model to score
            )
        try:
            pickle.load(self._process.stdout)
        except EOFError:
            raise RuntimeError("A process for the study's runs could not start.") from None
        return self._process


class Dispatcher:
    """A driver thread per slot. A slot has a host here, a Dask worker, or another backend."""

    def __init__(self, n_jobs: int, n_cores: int) -> None:
        # joblib's configuration belongs to the calling thread, so it is read here.
        backend, _ = get_active_backend()
        self._backend, self._n_cores = backend, n_cores
        self._on_cluster: set[Any] = set()
        n_wanted = max(count_slots(n_jobs) // n_cores, 1)
        places: list[Any]
        if is_dask(backend) and not is_in_a_dask_task():
            threads = backend.client.nthreads().items()
            turns = sorted((at, worker) for worker, n in threads for at in range(n // n_cores))
            places = [worker for _, worker in turns]
        elif is_dask(backend) or type(backend).__name__ in _LOCAL:
            places = [Host(n_cores) for _ in range(count_cores() // n_cores)]
        else:
            places = [None] * max(backend.effective_n_jobs(n_jobs) // n_cores, 1)
        if not places:
            raise InputError(f"cores_per_run is {n_cores}, but no worker has so many cores.")
        places = places[:n_wanted]
        self.n_slots = len(places)
        self._hosts = [each for each in places if isinstance(each, Host)]
        self._free: SimpleQueue[Any] = SimpleQueue()
        for place in places:
            self._free.put(place)
        self._drivers = ThreadPoolExecutor(self.n_slots, "automl")

    @property
    def is_local(self) -> bool:
        return bool(self._hosts)

    def submit(self, task: bytes, seconds: float, n_bytes: float | None) -> Future[Measures]:
        return self._drivers.submit(self._run, Request(task, seconds, n_bytes, self.n_slots))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for host in self._hosts:
            host.stop()
        for future in list(self._on_cluster):
            future.cancel()
        self._drivers.shutdown(wait=self.is_local, cancel_futures=True)
        for host in self._hosts:
            host.close()

    def _run(self, request: Request) -> Measures:
        place = self._free.get()
        try:
            if isinstance(place, Host):
                return place.run(request)
            return self._on_worker(request, place) if place else self._through_joblib(request)
        finally:
            self._free.put(place)

    def _on_worker(self, request: Request, worker: str) -> Measures:
        client = self._backend.client
        task = client.scatter(request.task, workers=self._if_alive(worker), hash=False)
        arguments = task, *request[1:], self._n_cores
        future = client.submit(
            _run_alone, *arguments, workers=[worker], allow_other_workers=True, pure=False
        )
        self._on_cluster.add(future)
        try:
            return dict(future.result())
        finally:
            self._on_cluster.discard(future)

    def _if_alive(self, worker: str) -> list[str] | None:
        return [worker] if worker in self._backend.client.nthreads() else None

    def _through_joblib(self, request: Request) -> Measures:
        # A backend holds the state of one call, and with one job joblib would pass it by.
        parallel = joblib.Parallel(max(self.n_slots, 2), backend=copy.copy(self._backend))
        return dict(parallel([joblib.delayed(_run_alone)(*request, self._n_cores)])[0])


def _run_alone(
    task: bytes, seconds: float, n_bytes: float | None, n_slots: int, n_cores: int
) -> Measures:
    host, n_sharing = Host(n_cores), min(n_slots, max(count_cores() // n_cores, 1))
    try:
        return host.run(Request(task, seconds, n_bytes, n_sharing))
    finally:
        host.close()
