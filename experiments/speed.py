"""Time each feature through each interface, beside a peer or a baseline, in one run.

    python experiments/speed.py features growth starting network leaks
    python experiments/speed.py serving --data TABLES --budget 60

features  each call as a function, an estimator and a command, on three shapes of generated table
growth    time and memory of those functions at ten times the rows
serving   one row, batches, distilling, ONNX and refit on real tables, beside a default LightGBM
starting  imports, the first prediction of a new process, and compiling
network   an epoch beside PyTorch
leaks     memory after 100,000 predictions and 100 fits

learner_speed.py times the learners' fits.
"""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import psutil
from scipy.stats import ks_2samp
from threadpoolctl import threadpool_limits

import automl
from automl.comparison.tables import METRICS
from protocol import (
    add_out_option,
    as_numbers,
    chosen_tables,
    geometric_mean,
    markdown,
    parser_for,
    save_rows,
)

SHAPES = {"small": (1000, 10), "wide": (1000, 400), "large": (200_000, 10)}
CELLS_TO_EXPLAIN = 500
Row = dict[str, Any]


def seconds(action: Callable[[], object], repeats: int = 3, patience: float = 1.0) -> float:
    """The median of some calls. A slow one is not repeated."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def python(*arguments: str, **environment: str) -> Callable[[], object]:
    command = [sys.executable, *arguments]
    options = {"env": os.environ | environment, "capture_output": True}
    return partial(subprocess.run, command, check=True, **options)


def generated(n_rows: int, n_columns: int) -> pd.DataFrame:
    """A fifth of the columns are categories. The last is the target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)).round(4)).add_prefix("x")
    y = X["x1"] * X["x2"] + np.sin(2 * X["x3"]) + (X["x0"] > 0) + rng.normal(0, 0.5, n_rows)
    for name in X.columns[::5]:
        X[name] = "level " + (3 * X[name]).round().astype(int).astype(str)
    return X.assign(y=y)


def calls(table: pd.DataFrame, model: automl.Model) -> Iterator[tuple[Any, ...]]:
    """Each feature with its function, its command, and its baseline's name and function."""
    X = table.drop(columns="y")
    codes = X.apply(lambda cells: cells if cells.dtype.kind == "f" else cells.factorize()[0])
    matrix, few = codes.to_numpy(), X[: CELLS_TO_EXPLAIN // X.shape[1]]
    peer = lightgbm.LGBMRegressor(verbose=-1).fit(matrix, table["y"]).booster_
    by_peer = "LightGBM's predict", lambda: peer.predict(matrix)
    by_us = "our predict", lambda: model.predict(X)
    table.to_csv("table.csv", index=False)
    few.to_csv("few.csv", index=False)
    model.save("model.automl")
    pickled = pickle.dumps(model._fitted.results.members)
    read, apply = partial(pd.read_csv, "table.csv"), "model.automl table.csv"

    yield "read_table", lambda: automl.read_table("table.csv"), "", "pandas.read_csv", read
    yield (
        "profile",
        lambda: automl.profile(X),
        "profile table.csv",
        "pandas' describe",
        partial(X.describe, include="all"),
    )
    yield "predict", by_us[1], f"predict {apply} --out out.csv", *by_peer
    levels, command = [0.1, 0.5, 0.9], f"predict {apply} --quantiles 0.1,0.5,0.9 --out out.csv"
    yield "predict_quantiles", lambda: model.predict_quantiles(X, levels), command, *by_us
    yield "evaluate", lambda: model.evaluate(table), "", *by_us
    command = "leaderboard model.automl --test table.csv"
    yield "leaderboard", lambda: model.leaderboard(table), command, *by_us
    command = "predict model.automl few.csv --reasons 3 --out out.csv"
    yield "explain", lambda: model.explain(few), command, "our predict", lambda: model.predict(few)
    by_scipy = partial(ks_2samp, matrix, matrix[::2], method="asymp")
    yield "drift", lambda: model.drift(X), f"drift {apply}", "SciPy's ks_2samp", by_scipy
    report = partial(model.report, "report.html", table, verbose=False)
    yield "report", report, "report model.automl --test table.csv --quiet", *by_us
    yield (
        "save",
        lambda: model.save("copy.automl"),
        "",
        "pickle",
        lambda: pickle.dumps(model._fitted.results.members),
    )
    yield "load", lambda: automl.load("model.automl"), "", "pickle", lambda: pickle.loads(pickled)
    yield "to_onnx", lambda: model.to_onnx("model.onnx"), "export model.automl", *by_us
    yield "distill", lambda: model.distill(X, verbose=False), "", *by_us


def features(options: Namespace) -> Iterator[Row]:
    budget = options.budget
    for shape, size in SHAPES.items():
        table = generated(*size)
        X, y = table.drop(columns="y"), table["y"]
        table.to_csv("table.csv", index=False)
        search, started = automl.AutoMLRegressor(time_budget=budget), time.perf_counter()
        model = automl.fit(X, y, time_budget=budget, verbose=False)
        command = f"fit table.csv --time-budget {budget} --quiet --overwrite"
        times = [time.perf_counter() - started, seconds(partial(search.fit, X, y), 1)]
        yield timed(shape, "fit", *times, command, "the budget", budget)
        for name, function, command, baseline, peer in calls(table, model):
            as_estimator = seconds(partial(search.predict, X)) if name == "predict" else np.nan
            yield timed(
                shape, name, seconds(function), as_estimator, command, baseline, seconds(peer)
            )
    days = pd.date_range("2020-01-01", periods=200)
    for n_series in (1, 1000):
        sales = np.random.default_rng(0).poisson(20 + days.day_of_week, (n_series, len(days)))
        table = pd.DataFrame(sales.T, days).rename_axis("day").reset_index().melt("day")
        table.to_csv("sales.csv", index=False)
        named = {"series": "variable", "horizon": 14, "time_budget": budget, "verbose": False}
        command = "forecast sales.csv --target value --series variable --horizon 14 --overwrite"
        command += f" --time-budget {budget}"
        taken = seconds(partial(automl.forecast, table, "value", **named), 1)
        yield timed(f"{n_series} series", "forecast", taken, np.nan, command, "the budget", budget)


def timed(
    table: str,
    call: str,
    function: float,
    estimator: float,
    command: str,
    baseline: str,
    its: float,
) -> Row:
    by_command = seconds(python("-m", "automl", *command.split())) if command else np.nan
    times = {"function": function, "estimator": estimator, "command": by_command}
    print(table, call, times, file=sys.stderr, flush=True)
    return {"table": table, "call": call} | times | {"baseline": baseline, "its time": its}


def growth(options: Namespace) -> Iterator[Row]:
    """Memory is the peak of what Python and NumPy allocate."""
    model = automl.fit(generated(5000, 10), "y", time_budget=options.budget, verbose=False)
    costs: dict[str, list[np.ndarray]] = {}
    for n_rows in (50_000, 500_000):
        for name, function, *_ in calls(generated(n_rows, 10), model):
            taken = seconds(function)
            tracemalloc.start()
            function()
            costs.setdefault(name, []).append(np.array([taken, tracemalloc.get_traced_memory()[1]]))
            tracemalloc.stop()
    for name, (small, large) in costs.items():
        time_factor, memory_factor = large / small
        yield {"call": name, "time": time_factor, "memory": memory_factor, "MB": large[1] / 2**20}


def serving(options: Namespace) -> Iterator[Row]:
    rows = []
    for table in chosen_tables(options):
        split = table.split()
        X, is_regression = split.X_test, split.task == "regression"
        settings = {"task": split.task, "metric": METRICS[split.task], "verbose": False}
        model = automl.fit(split.X_train, split.y_train, time_budget=options.budget, **settings)
        train, test = as_numbers(split)
        peer = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier
        booster = peer(verbose=-1).fit(train, split.y_train).booster_
        distilling = time.perf_counter()
        small = model.distill(split.X_train, verbose=False)
        row = {"table": table.name, "distill s": time.perf_counter() - distilling}
        positions = np.resize(np.arange(len(X)), 20_000)
        many, dicts = X.iloc[positions], cycle(X[:100].to_dict("records"))
        frames = cycle([X.iloc[[at]] for at in range(min(len(X), 100))])
        per_row = seconds(partial(booster.predict, test[:1]), 200)
        per_batch = seconds(partial(booster.predict, test[positions]))
        predict, quick = (
            each.predict if is_regression else each.predict_proba for each in (model, small)
        )
        row |= {
            "dict ms": 1e3 * seconds(lambda p=predict, d=dicts: p(next(d)), 100),
            "frame ms": 1e3 * seconds(lambda p=predict, f=frames: p(next(f)), 100),
            "batch / LightGBM": seconds(partial(predict, many)) / per_batch,
            "distilled row / LightGBM": seconds(lambda q=quick, d=dicts: q(next(d)), 200) / per_row,
            "distilled batch / LightGBM": seconds(partial(quick, many)) / per_batch,
            "distilled error": split.error(quick(X)) / split.error(predict(X)),
        }
        if "text" not in model.column_types.values():
            session = onnxruntime.InferenceSession(model.to_onnx("model.onnx", split.X_train))
            difference = np.abs(session.run(None, model.onnx_inputs(X))[-1] - predict(X)).max()
            row["ONNX difference"] = difference / (split.y_test.std() if is_regression else 1)
        trials = model.leaderboard().query("selected")["fit_seconds"].item()
        row["refit / trials"] = (
            seconds(partial(model.refit, split.X_train, split.y_train), 1) / trials
        )
        rows.append(row)
        yield row
    yield pd.DataFrame(rows).drop(columns="table").apply(geometric_mean).to_dict() | {
        "table": "all"
    }


def starting(options: Namespace) -> Iterator[Row]:
    table = generated(5000, 10)
    model = automl.fit(table, "y", time_budget=options.budget, verbose=False)
    model.save("model.automl")
    pd.concat([table] * 200).to_csv("million.csv", index=False)
    million = pd.read_csv("million.csv")
    one_row = (
        f"import automl; automl.load('model.automl').predict({table[:1].to_dict('records')[0]})"
    )
    fit = "import automl; automl.fit([[1], [2]] * 9, [0, 1] * 9, max_trials=1)"
    predict = "-m automl predict model.automl million.csv --out out.csv"
    for name, action in {
        "import pandas": python("-c", "import pandas"),
        "import pandas, numba": python("-c", "import pandas, numba"),
        "import automl": python("-c", "import automl"),
        "automl --help": python("-m", "automl", "--help"),
        "load a model and predict one row": python("-c", one_row),
        "the same with no kernel compiled": python("-c", one_row, NUMBA_CACHE_DIR="cold"),
        "a first fit, which compiles": python("-c", fit, NUMBA_CACHE_DIR="colder"),
        "Model.predict on a million rows": partial(model.predict, million),
        "automl predict on those": python(*predict.split()),
    }.items():
        yield {"what": name, "seconds": seconds(action, 5, patience=3)}


def network(_: Namespace) -> Iterator[Row]:
    """Three hidden layers of SELU, batches of 256 and Adam, which PyTorch runs fused."""
    import torch

    X = np.random.default_rng(0).normal(size=(20_480, 30)).astype(np.float32)
    y = X[:, 0] * X[:, 1] > 0
    inputs, target = torch.tensor(X), torch.tensor(y, dtype=torch.float32)[:, None]

    def their_epoch(net: Any, adam: Any) -> None:
        for batch in torch.randperm(len(X)).split(256):
            adam.zero_grad()
            torch.nn.BCEWithLogitsLoss()(net(inputs[batch]), target[batch]).backward()
            adam.step()

    for n_threads, width in [(1, 128), (1, 512), (2, 128), (2, 512)]:
        torch.set_num_threads(n_threads)
        hidden = [
            (torch.nn.Linear(fan_in, width), torch.nn.SELU()) for fan_in in (30, width, width)
        ]
        net = torch.nn.Sequential(*sum(hidden, ()), torch.nn.Linear(width, 1))
        adam = torch.optim.Adam(net.parameters(), fused=True)
        ours = partial(automl.learners.MLPClassifier, width=width, scaling=None)
        with threadpool_limits(n_threads):
            theirs = seconds(partial(their_epoch, net, adam), 5, 5)
            one, five = (seconds(partial(ours(n_epochs=n).fit, X, y), 5, 5) for n in (1, 5))
        yield {"threads": n_threads, "width": width, "PyTorch / ours": 4 * theirs / (five - one)}


def leaks(_: Namespace) -> Iterator[Row]:
    table = generated(500, 10)
    fit = partial(automl.fit, table, "y", max_trials=4, verbose=False)
    predict = partial(fit().predict, table[:1].to_dict("records")[0])
    for name, action, count in [("predictions", predict, 100_000), ("fits", fit, 100)]:
        marks = []
        for _quarter in range(5):  # the first fills the caches
            for _call in range(count // 4):
                action()
            gc.collect()
            marks.append(psutil.Process().memory_info().rss / 2**20)
        yield {"what": f"{count:,} {name}", "MB before": marks[0], "MB after": marks[-1]}


def main() -> None:
    parts = {each.__name__: each for each in (features, growth, serving, starting, network, leaks)}
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--budget", type=float, default=10, help="seconds per fit")
    parser.add_argument("--data", type=lambda text: Path(text).resolve(), help="for serving")
    parser.add_argument("--tables", help="names, separated by commas (default: all)")
    parser.add_argument("--tuning", action="store_true", help="leave the test rows untouched")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    python("-m", "automl", "warmup")()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            results = pd.DataFrame(parts[name](options))
        print(markdown(results), end="\n\n", flush=True)
        save_rows(results, options.out, name)


if __name__ == "__main__":
    main()
