"""The booster on synthetic tables: a million rows, and what its two shortcuts buy.

    python experiments/booster_scale.py [--rows 1000000]

Memory is how far a fit raises the peak above the loaded table and libraries. It is read from
/proc, so this script needs Linux.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from matchups import Setting, booster
from protocol import add_out_option, markdown, parser_for, save_rows

TEST_ROWS = 100_000


def dense_table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 28), np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:12].sum(axis=1) / 3
    return X, (2 * signal + rng.logistic(size=n_rows) > 0).astype(np.int8)


def one_hot_table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten categories of 30 levels as indicators, in which 0.02% of the cells are flipped on."""
    rng = np.random.default_rng(0)
    X = np.eye(30, dtype=np.float32)[rng.integers(30, size=(n_rows, 10))].reshape(n_rows, -1)
    X.ravel()[rng.integers(X.size, size=X.size // 5000)] = 1
    return X, (X @ rng.normal(size=300).astype(np.float32) + rng.logistic(size=n_rows) > 0).astype(
        np.int8
    )


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(
    table: Any, n_rows: int, contender: str, n_threads: int, params: dict[str, Any]
) -> dict[str, float]:
    X, y = table(n_rows + TEST_ROWS)
    model = booster(Setting("binary", n_rows, X.shape[1], n_threads))[contender].set_params(
        **params
    )
    with threadpool_limits(n_threads):
        model.fit(X[:4000], y[:4000])  # loads the code
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, started = megabytes("VmRSS"), time.perf_counter()
        model.fit(X[:n_rows], y[:n_rows])
        seconds, memory = time.perf_counter() - started, megabytes("VmHWM") - before
    error = log_loss(y[n_rows:], model.predict_proba(X[n_rows:]))
    return {"fit (s)": round(seconds, 2), "memory (MB)": round(memory), "log loss": error}


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    n_rows = options.rows
    runs: list[Any] = [
        (dense_table, n_rows, contender, n_threads, {})
        for n_threads in (1, 2)
        for contender in ("automl", "lightgbm", "xgboost")
    ]
    runs.append((dense_table, n_rows, "automl", 1, {"top_rate": 0.2, "other_rate": 0.1}))
    runs += [
        (one_hot_table, n_rows // 10, "automl", 1, {"max_conflict_rate": rate})
        for rate in (None, 0.0, 0.01)
    ]
    rows = []
    for table, *setup in runs:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            figures = process.submit(measure, table, *setup).result()
        names = ["rows", "contender", "threads", "settings"]
        rows.append({"table": table.__name__} | dict(zip(names, setup, strict=True)) | figures)
    found = pd.DataFrame(rows)
    save_rows(found, options.out, "booster_scale")
    print(markdown(found))


if __name__ == "__main__":
    main()
