"""Time the one-off compilation, and a later process that loads a model and predicts one row.

python experiments/start_up.py TABLES --tables adult,protein --budget 60
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import automl
from protocol import METRICS, add_table_options, chosen_tables, parser_for

PREDICT_ONE_ROW = "import sys, automl; automl.load(sys.argv[1]).predict(sys.argv[2])"


def seconds_for(*arguments: str | Path, cache: Path) -> float:
    started = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    parser.add_argument("--budget", type=float, default=60, help="seconds per fit")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cache, model, row = (Path(folder, name) for name in ("cache", "model", "row.parquet"))
        print(f"compile, with imports: {seconds_for('-m', 'automl', 'warmup', cache=cache):.1f} s")
        for table in chosen_tables(options):
            split = table.split()
            settings = {"task": split.task, "metric": METRICS[split.task], "verbose": False}
            automl.fit(split.X_train, split.y_train, time_budget=options.budget, **settings).save(
                model
            )
            split.X_test[:1].to_parquet(row)
            times = [seconds_for("-c", PREDICT_ONE_ROW, model, row, cache=cache) for _ in range(3)]
            size = model.stat().st_size / 1e6
            print(
                f"{table.name}: {size:.0f} MB, first prediction in {statistics.median(times):.2f} s"
            )


if __name__ == "__main__":
    main()
