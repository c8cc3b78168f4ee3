"""Time and memory at scale. Each measurement has a process of its own.

python experiments/scale.py rows | shapes | cores | deadlines
"""

import multiprocessing
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy import sparse

import automl
from automl.learners.registry import ALGORITHMS
from automl.learners.warmup import warm_up

MEGABYTE = 2**20


def dense(n_rows: int, n_columns: int, n_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + 0.3 * rng.standard_normal(n_rows)
    return X, np.searchsorted(
        np.quantile(signal[:100_000], np.arange(1, n_classes) / n_classes), signal
    )


def word_counts(n_rows: int, n_columns: int) -> tuple[sparse.csr_array, np.ndarray]:
    """50 words to a row, with a long tail of rare ones that all matter a little."""
    rng = np.random.default_rng(0)
    words = (n_columns * rng.random(50 * n_rows) ** 3).astype(np.int32)
    X = sparse.csr_array(
        (np.ones(len(words)), (np.repeat(np.arange(n_rows), 50), words)), (n_rows, n_columns)
    )
    signal = X @ rng.standard_normal(n_columns)
    return X, signal > np.median(signal)


def measured_fit(
    make: Callable[..., Any], shape: tuple[int, ...], options: dict[str, Any]
) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, y = make(*shape)
    process, done, peaks = psutil.Process(), threading.Event(), []

    def watch() -> None:
        while not done.wait(0.02):
            peaks.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    model = automl.fit(X, y, **options, verbose=False)
    seconds = time.perf_counter() - started
    done.set()
    first = model.leaderboard().sort_values("finished_at").dropna(subset="score").iloc[0]
    return {
        "table": " x ".join(f"{size:,}" for size in shape),
        "input MB": round((X.data.nbytes if sparse.issparse(X) else X.nbytes) / MEGABYTE),
        "peak MB": round(max(peaks) / MEGABYTE),
        "preparation s": round(first["finished_at"] - first["fit_seconds"], 2),
        "fit s": round(seconds, 2),
        "trials": len(model.study.trials),
        "rows used": model._fitted.metadata.n_rows,
        "log loss": model.expected_score.value,
    }


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def rows() -> list[dict[str, Any]]:
    return [
        apart(measured_fit, dense, (n_rows, 20), {"time_budget": 30})
        for n_rows in (10**5, 10**6, 10**7)
    ]


def shapes() -> list[dict[str, Any]]:
    return [
        apart(measured_fit, word_counts, (100_000, 50_000), {"time_budget": 30}),
        apart(measured_fit, dense, (100_000, 20, 200), {"time_budget": 30, "task": "multiclass"}),
    ]


def cores() -> list[dict[str, Any]]:
    """The same trials on one core and on two, in turn; and what the driver spends per trial."""
    X, y = dense(10_000, 20)
    found = []
    for n_jobs in (1, 2, 1, 2):
        started, driver = time.perf_counter(), time.thread_time()
        model = automl.fit(X, y, max_trials=40, cv=3, n_jobs=n_jobs, verbose=False)
        seconds, driver = time.perf_counter() - started, time.thread_time() - driver
        ensembles = model.leaderboard().query("model == algorithm")["finished_at"].max()
        found.append(
            {
                "cores": n_jobs,
                "fit s": seconds,
                "last trial at s": ensembles,
                "driver ms per trial": 1e3 * driver / 40,
            }
        )
    return found


def deadlines() -> list[dict[str, Any]]:
    """Every algorithm alone, and all together, at the shortest budget."""
    warnings.simplefilter("ignore")
    found = []
    for shape in [(1_000_000, 20), (2000, 3000), (20_000, 20, 200)]:
        X, y = dense(*shape)
        seconds = {}
        for name in [None, *ALGORITHMS]:
            started = time.perf_counter()
            automl.fit(X, y, task="multiclass", algorithms=name, time_budget=2, verbose=False)
            seconds[name or "all"] = round(time.perf_counter() - started, 1)
        found.append({"table": " x ".join(f"{size:,}" for size in shape)} | seconds)
    return found


def main() -> None:
    # It brings scikit-learn, which would count toward the memory of the measured processes.
    from protocol import add_out_option, markdown, parser_for, save_rows

    parts = {each.__name__: each for each in (rows, shapes, cores, deadlines)}
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parser.parse_args()
    warm_up(lambda: print("Compiling."))
    for name in options.parts:
        found = pd.DataFrame(parts[name]())
        save_rows(found, options.out, f"scale_{name}")
        print(markdown(found), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
