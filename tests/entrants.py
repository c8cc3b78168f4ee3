"""Estimators that misbehave, or that tell what they saw. A study's processes import them."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from threadpoolctl import threadpool_info

fits_in_this_process = []


class Witness(RegressorMixin, BaseEstimator):
    def __init__(self, log, shift=0.0, random_state=None, n_jobs=-1):
        self.log, self.shift, self.random_state, self.n_jobs = log, shift, random_state, n_jobs

    def fit(self, X, y):
        fits_in_this_process.append(self)
        threads = [
            self.n_jobs,
            joblib.cpu_count(),
            *(each["num_threads"] for each in threadpool_info()),
        ]
        seen = {
            "shift": self.shift,
            "seed": self.random_state,
            "y": y.tolist(),
            "columns": list(getattr(X, "columns", [])),
            "threads": max(threads),
            "fits": len(fits_in_this_process),
        }
        with Path(self.log).open("a") as file:
            file.write(f"{json.dumps(seen)}\n")
        self.mean_ = y.mean() + self.shift
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def read_log(log):
    return [json.loads(line) for line in Path(log).read_text().splitlines()]


class Faulty(RegressorMixin, BaseEstimator):
    def __init__(self, fault, mark=None):
        self.fault, self.mark = fault, mark

    def fit(self, X, y):
        match self.fault:
            case "raise":
                raise ValueError("<b>no good</b>")
            case "exit":
                print("giving up", flush=True)
                os._exit(3)
            case "segfault":
                os.kill(os.getpid(), signal.SIGSEGV)
            case "hang":
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
                Path(self.mark).write_text(f"{os.getpid()} {child.pid}")
                time.sleep(600)
            case "memory":
                self.hoard_ = np.ones(400 * 2**20 // 8)
                time.sleep(600)
            case "killed once" if not Path(self.mark).exists():
                Path(self.mark).touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return self

    def predict(self, X):
        return np.full(len(X), np.nan if self.fault == "nan" else 0.0)
