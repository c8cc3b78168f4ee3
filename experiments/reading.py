"""Time `read_table` beside `pandas.read_csv`, and the preparation of many category columns.

python experiments/reading.py
"""

import multiprocessing
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import automl
from automl.data.schema import Schema


def mixed_table(n_rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    seconds = pd.to_timedelta(random.integers(10**8, size=n_rows), "s")
    return pd.DataFrame(
        {
            "id": np.arange(n_rows),
            "amount": random.lognormal(3, 1, n_rows).round(2),
            "score": random.normal(size=n_rows),
            "count": random.poisson(2, n_rows),
            "ratio": pd.Series(random.random(n_rows).round(3)).mask(random.random(n_rows) < 0.1),
            "city": random.choice(["London", "New York", "Lagos", "Lima"], n_rows),
            "shop": "shop " + pd.Series(random.integers(5000, size=n_rows)).astype(str),
            "day": (pd.Timestamp("2020-01-01") + seconds).normalize(),
            "paid": random.random(n_rows) < 0.5,
            "reference": "R" + pd.Series(random.permutation(n_rows)).astype(str),
        }
    )


def peak_megabytes() -> int:
    """Linux only. getrusage would count the parent's peak too."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def measure(is_ours: bool, path: Path) -> dict[str, float]:
    read = automl.read_table if is_ours else pd.read_csv
    before, seconds, peaks = peak_megabytes(), [], []
    for _ in range(4):
        started = time.perf_counter()
        read(path)
        seconds.append(time.perf_counter() - started)
        peaks.append(peak_megabytes() - before)
    return {"seconds": min(seconds), "first call": seconds[0], "MB": peaks[0]}


def main() -> None:
    # It brings scikit-learn, whose imports would be missing from the readers' first calls.
    from protocol import add_out_option, markdown, parser_for, save_rows

    parser = parser_for(__doc__)
    add_out_option(parser)
    options, found = parser.parse_args(), []
    tables = {
        "mixed, 100,000 rows": lambda: mixed_table(10**5),
        "mixed, 1,000,000 rows": lambda: mixed_table(10**6),
        "5,000 x 3,000 numbers": lambda: pd.DataFrame(
            np.random.default_rng(0).normal(size=(5000, 3000)).round(5)
        ).add_prefix("x"),
    }
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in tables.items():
            make().to_csv(path := Path(folder, "table.csv"), index=False)
            for reader in ("pandas", "ours"):
                with ProcessPoolExecutor(1, spawn) as fresh:
                    figures = fresh.submit(measure, reader == "ours", path).result()
                found.append({"table": name, "reader": reader} | figures)

    random = np.random.default_rng(0)
    levels = np.array([f"level {number}" for number in range(33)])
    frame = pd.DataFrame(
        {f"c{at}": random.choice(levels[: 3 + at % 30], 20_000) for at in range(500)}
    )
    with warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        Schema.infer(frame, {})
    seconds = time.perf_counter() - started
    found.append({"table": "20,000 x 500 categories", "reader": "typing alone", "seconds": seconds})
    rows = pd.DataFrame(found)
    save_rows(rows, options.out, "reading")
    print(markdown(rows))


if __name__ == "__main__":
    main()
