"""The process that starts each run in a process of its own, and holds it to its limits.

It has done the imports and loaded the kernels, so on Linux a run starts as a fork, in milliseconds.
It runs no contender's code, so it stays clean for the next run and can always end this one.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil
from sklearn.utils import check_array

from automl._core.machine import available_bytes
from automl._core.processes import end_with, is_alive
from automl.comparison.contenders import Measures
from automl.learners.warmup import warm_up

STOPPED = "stopped from outside"
_SECONDS_BETWEEN_POLLS, _SECONDS_TO_IMPORT = 0.1, 300
_SHARE_OF_MEMORY = 0.85
_LONGEST_CAUSE = 300
_PRELOADED = ("automl.training.stages", "automl.api.model", "sklearn.ensemble")


class Request(NamedTuple):
    task: bytes  # a pickled function without arguments, which returns the measures
    seconds: float
    n_bytes: float | None  # else a share of what is free
    n_sharing: int  # runs at once on this machine


def serve() -> None:
    """Answer the requests on standard input, until that or the parent ends."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    parent, replies = psutil.Process(os.getppid()), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for module in _PRELOADED:
        import_module(module)
    warm_up(lambda: None)
    check_array(pd.DataFrame([0.0]))  # its first call makes imports, which every run would pay for
    free_bytes = available_bytes()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), replies:
        pickle.dump("ready", replies)
        replies.flush()
        while True:
            request = pickle.load(sys.stdin.buffer)
            n_bytes = request.n_bytes or _SHARE_OF_MEMORY * free_bytes / request.n_sharing
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                measures = _supervise(request._replace(n_bytes=n_bytes), Path(folder), parent)
            pickle.dump(measures, replies)
            replies.flush()


def _supervise(request: Request, folder: Path, parent: psutil.Process) -> Measures:
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    ours, theirs = context.Pipe(duplex=False)
    run = context.Process(target=_perform, args=(request.task, folder, theirs))
    run.start()
    theirs.close()
    family = _Family(run.pid)
    peak = family.n_bytes()
    started, allowed = time.monotonic(), _SECONDS_TO_IMPORT + request.seconds
    measures: Measures = {}
    try:
        while not measures:
            has_ended, has_word = not run.is_alive(), ours.poll(_SECONDS_BETWEEN_POLLS)
            peak = max(peak, family.n_bytes())
            if not is_alive(parent):
                sys.exit()
            if request.n_bytes and peak > request.n_bytes:
                measures = {"failure": f"out of memory: over {request.n_bytes / 2**20:,.0f} MB"}
            elif has_word or has_ended:
                if (word := _receive(ours) if has_word else None) is None:
                    run.join(1)
                    measures = {"failure": _why_it_ended(run.exitcode, folder)}
                elif not (measures := word):  # its imports are done
                    started, allowed = time.monotonic(), request.seconds
            elif time.monotonic() - started > allowed:
                measures = {"failure": f"timed out: over the time limit of {request.seconds:g} s"}
    finally:
        family.kill()
        run.join()
        ours.close()
    return {"fit_seconds": time.monotonic() - started, "peak_mb": round(peak / 2**20), **measures}


def _receive(connection: Connection) -> Measures | None:
    with suppress(EOFError):
        return dict(connection.recv())
    return None


def _perform(task: bytes, folder: Path, host: Connection) -> None:
    """Its output and its temporary files go to the folder, which is removed however it ends."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with(os.getppid())
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    with (folder / "output").open("wb") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    try:
        measure = pickle.loads(task)
        host.send({})
        host.send(measure())
    except KeyboardInterrupt:
        host.send({"failure": STOPPED})
    except MemoryError as cause:
        host.send({"failure": _shortened(f"out of memory: MemoryError {cause}")})
    except Exception as cause:
        host.send({"failure": _shortened(f"{type(cause).__name__}: {cause}")})


def _why_it_ended(code: int | None, folder: Path) -> str:
    if code is not None and code < 0:
        name = {each.value: each.name for each in signal.Signals}.get(-code, f"signal {-code}")
        if name == "SIGKILL":
            return f"{STOPPED}: killed by SIGKILL, as when the system is out of memory"
        if name == "SIGTERM":
            return f"{STOPPED}: by SIGTERM"
    else:
        name = f"exit status {code}"
    output = folder / "output"
    lines = output.read_text("utf-8", "replace").strip().splitlines() if output.exists() else []
    return _shortened(". Its last words: ".join([f"crashed: {name}", *lines[-1:]]))


def _shortened(cause: str) -> str:
    return " ".join(cause.split())[:_LONGEST_CAUSE]


class _Family:
    """A run's process and all that it has started, also once their parents are gone."""

    def __init__(self, pid: int) -> None:
        self._head = psutil.Process(pid)
        self._members = {self._head}

    def n_bytes(self) -> int:
        with suppress(psutil.Error):
            self._members.update(self._head.children(recursive=True))
        total = 0
        for member in list(self._members):
            try:
                total += member.memory_info().rss
            except psutil.Error:
                self._members.remove(member)
        return total

    def kill(self) -> None:
        self.n_bytes()
        for member in self._members:
            with suppress(psutil.Error):
                member.kill()
