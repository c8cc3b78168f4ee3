"""Time each learner beside its peers, on the same encoded columns, binning included.

    python experiments/learner_speed.py TABLES [--learners booster gbdt] [--threads 2]

A speed is the fastest peer's time on a table over ours. An error ratio is ours over that of the
first peer, whose objective is the same as ours. Contenders take turns, each with a new seed, for
as long as a matchup's seconds allow; a time is the quickest turn's, and an error the mean.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from automl._core.arrays import softmax
from automl.learners import AdaBoostClassifier
from automl.learners.warmup import warm_up
from matchups import MATCHUPS, Setting
from protocol import (
    Split,
    Table,
    add_out_option,
    add_table_options,
    as_numbers,
    chosen_tables,
    geometric_mean,
    markdown,
    parser_for,
    save_rows,
)

MOST_TURNS = 20


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = action()
    return time.perf_counter() - started, result


def encoded(split: Split, inputs: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, Split]:
    """Both matrices, the training target as numbers, and the split that scores against it."""
    train, test = as_numbers(split)
    for step in {
        "raw": [],
        "filled": [SimpleImputer()],
        "scaled": [SimpleImputer(), StandardScaler()],
    }[inputs]:
        train, test = step.fit_transform(train), step.transform(test)
    if split.task != "regression":
        return train, test, split.y_train.factorize(sort=True)[0], split
    centre, unit = split.y_train.mean(), split.y_train.std()
    y_train = (split.y_train.to_numpy() - centre) / unit
    return train, test, y_train, replace(split, y_test=(split.y_test - centre) / unit)


def predictions_of(model: Any, X: np.ndarray, setting: Setting) -> np.ndarray:
    predict = model.predict if setting.is_regression else model.predict_proba
    if "CatBoost" in type(model).__name__:  # it would predict on every core
        return predict(X, thread_count=setting.n_threads)
    if isinstance(model, AdaBoostClassifier):  # scikit-learn divides the votes by their total
        votes = model.pipeline_.predictor
        total_say = votes.trees.values[votes.trees.leaf_starts[:-1]].sum()
        n_classes = len(votes.base)
        return softmax(np.log(predict(X) + 1e-300) / total_say * n_classes / (n_classes - 1) ** 2)
    return predict(X)


def measure(
    table: Table, split_seed: int, names: list[str], n_threads: int, min_rows: int
) -> Iterator[dict[str, Any]]:
    whole = table.split(split_seed)
    for name in names if len(whole.X_train) >= min_rows else []:
        train, test, y, split = encoded(whole, MATCHUPS[name].inputs)
        deadline, turns = time.perf_counter() + MATCHUPS[name].seconds, []
        for seed in range(MOST_TURNS):
            setting = Setting(split.task, *train.shape, n_threads, seed)
            for contender, model in MATCHUPS[name].contenders(setting).items():
                fit_s, _ = timed(partial(model.fit, train, y))
                predict = partial(predictions_of, model, test, setting)
                predict_s, predicted = timed(predict)
                if predict_s < 0.1:  # too short to trust once
                    predict_s = min(predict_s, timed(predict)[0])
                turns.append((contender, fit_s, predict_s, split.error(predicted)))
            if time.perf_counter() > deadline:
                break
        for contender, own in pd.DataFrame(turns).groupby(0, sort=False):
            figures = {"fit_s": own[1].min(), "predict_s": own[2].min(), "error": own[3].mean()}
            yield {
                "learner": name,
                "table": table.name,
                "contender": contender,
                "turns": len(own),
            } | figures


def ratios(results: pd.DataFrame) -> pd.DataFrame:
    results = results.assign(both_s=results["fit_s"] + results["predict_s"]).set_index(
        ["learner", "table"]
    )
    is_ours = results["contender"] == "automl"
    ours, peers = results[is_ours], results[~is_ours].groupby(level=[0, 1], sort=False)
    speeds = {
        name: peers[f"{name}_s"].min() / ours[f"{name}_s"] for name in ("fit", "predict", "both")
    }
    return pd.DataFrame(speeds | {"error": ours["error"] / peers["error"].first()})


def summary(by_table: pd.DataFrame) -> pd.DataFrame:
    groups = by_table.groupby(level="learner", sort=False)
    means = groups.agg(geometric_mean).round(3)
    worst = groups["error"].idxmax().map(lambda key: f"{by_table['error'][key]:.3f} ({key[1]})")
    means.columns = ["fit speed", "predict speed", "fit and predict", "error ratio"]
    return means.assign(**{"worst error ratio": worst, "tables": groups.size()}).reset_index()


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    add_table_options(parser)
    parser.add_argument("--learners", nargs="+", choices=MATCHUPS, default=list(MATCHUPS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--min-rows", type=int, default=0, help="skip tables with fewer to fit")
    parser.add_argument("--splits", type=int, default=1, help="average over this many splits")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # peers warn that a fixed number of rounds did not converge
    warm_up(lambda: print("Compiling."), threaded=True)
    for name in options.learners:  # imports the peers, whose thread pools are limited next
        MATCHUPS[name].contenders(Setting("binary", 1, 1, 1))
    with threadpool_limits(options.threads):
        results = pd.DataFrame(
            row
            for table in chosen_tables(options)
            for split_seed in range(options.splits)
            for row in measure(
                table, split_seed, options.learners, options.threads, options.min_rows
            )
        )
    save_rows(results.assign(threads=options.threads), options.out, "learner_speed")
    keys = ["learner", "table", "contender"]
    by_table = ratios(results.groupby(keys, sort=False).agg(geometric_mean).reset_index())
    for figure in ("fit", "predict", "error"):
        print(figure, markdown(by_table[figure].round(3).unstack(0).reset_index()), "", sep="\n\n")
    print(markdown(summary(by_table)))


if __name__ == "__main__":
    main()
