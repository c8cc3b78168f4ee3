"""Running tasks through joblib: in threads, or on the backend that the caller has configured."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Self

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from automl.search.evaluation import Outcome, Task, evaluate


class Workers:
    """A driver thread per slot sends one task at a time, so each trial starts when it is asked."""

    def __init__(self, n_jobs: int) -> None:
        self.n_slots = n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)
        # joblib's configuration belongs to the calling thread, so it is read here.
        self._backend, _ = get_active_backend(prefer="threads")
        self._drivers = ThreadPoolExecutor(self.n_slots, thread_name_prefix="automl")
        self._cancel = Event()

    def submit(self, task: Task) -> Future[Outcome]:
        return self._drivers.submit(self._run, task)

    def _run(self, task: Task) -> Outcome:
        in_process = self.n_slots == 1 or getattr(self._backend, "supports_sharedmem", False)
        # A backend holds the state of one call, so concurrent calls each need their own.
        # Memory-mapped arrays are read-only, which would compile every kernel a second time.
        parallel = joblib.Parallel(self.n_slots, backend=copy.copy(self._backend), max_nbytes=None)
        outcomes: list[Outcome] = parallel(
            [
                joblib.delayed(evaluate)(task, self._cancel)
                if in_process
                else joblib.delayed(_evaluate_elsewhere)(task)
            ]
        )
        return outcomes[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cancel.set()
        self._drivers.shutdown()


def _evaluate_elsewhere(task: Task) -> Outcome:
    with threadpool_limits(1):  # as in the process that called fit
        return evaluate(task)
