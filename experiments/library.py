"""Fit many configurations on many tasks once, and store their predictions.

    python experiments/library.py TABLES --out library/

Portfolios and ensemble rules are then compared on what is stored, without fitting again. Only the
training rows of the benchmark split are used; part of them is an inner holdout. Each table gives
a small task and, if it has the rows, a large one. Run it once for each folder of tables.
"""

import json
import pickle
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from automl._core.arrays import all_rows
from automl.comparison.tables import METRICS
from automl.data.dataset import Roles, read_training_data
from automl.features.binning import Binner
from automl.features.matrix import numeric_columns
from automl.features.shared import Features
from automl.metrics.scorers import SCORERS
from automl.search.evaluation import Job, evaluate
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.search.space.dimensions import Choices, Dimension
from automl.search.space.search_space import load_space
from automl.validation.splits import plan_splits
from automl.validation.targets import Targets
from protocol import Table, add_table_options, chosen_tables, parser_for

SMALL_ROWS, LARGE_ROWS, MOST_HOLDOUT_ROWS = (700, 1400), (3000, 8000), 4000
MOST_ROWS, N_FOLDS, SECONDS_PER_FIT, SECONDS_PER_ROW = 40_000, 3, 3.0, 2e-4
DRAWS = {"hist_booster": 22, "mlp": 11, "gaussian_process": 5, "extra_trees": 2, "linear": 2}
DRAWS |= dict.fromkeys(["random_forest", "svm", "gbdt", "gbdt_linear", "adaboost", "bagging"], 1)
DRAWS |= {"tree": 1}
# Narrower than the search's own space, so that few fits are spent on hopeless or very slow ones.
NARROWER = {
    "hist_booster": {
        "learning_rate": {"low": 0.04, "high": 0.09, "log": True},
        "growth": ["leafwise", "leafwise", "depthwise", "symmetric", "symmetric"],
        "max_leaf_nodes": {"low": 6, "high": 128, "log": True},
        "min_samples_leaf": {"low": 1, "high": 20, "log": True},
        "max_features": {"low": 0.25, "high": 0.85},
        "subsample": {"low": 0.65, "high": 1.0},
        "l1_regularization": 1e-4,
        "l2_regularization": {"low": 0.1, "high": 6.0, "log": True},
        "leaf_penalty": 0.0,
        "vector_leaves": [True, True, True, False],
        "category_sets": [False, False, True],
        "target_statistics": [True, True, True, False],
        "integer_codes": [False, False, True],
        "category_pairs": [False, True],
        "crosses": [False, True, True],
        "target_transform": [None, None, "log"],
        "imbalance": [None] * 6 + ["class_weights"],
    },
    "mlp": {
        "n_layers": [2, 3],
        "width": [64, 64, 128, 128, 128],
        "activation": ["mish", "mish", "selu"],
        "n_knots": [24, 0, 8, 32, 8],
        "learning_rate": {"low": 0.04, "high": 0.17, "log": True},
        "weight_decay": {"low": 0.005, "high": 0.06, "log": True},
        "dropout": [0.0, 0.0, 0.1, 0.1, 0.25],
        "batch_size": [64, 128, 128, 256],
        "n_epochs": {"low": 20, "high": 80, "log": True},
        "max_steps": 8000,
        "target_statistics": [True, True, False],
        "integer_codes": [False] * 4 + [True],
        "category_pairs": [False] * 3 + [True],
        "crosses": [False, False, True],
        "target_transform": [None, None, "log"],
    },
    "gaussian_process": {
        "n_inducing": 500,
        "scale_spread": {"low": 0.5, "high": 1.4, "log": True},
        "amplitude": {"low": 1.3, "high": 5.0, "log": True},
        "n_steps": {"low": 14, "high": 30, "log": True},
        "batch_size": [400, 256],
        "scaling": "standard",
        "integer_codes": False,
        "crosses": [False] * 4 + [True],
    },
    "extra_trees": {"min_samples_leaf": [1, 2], "max_features": {"low": 0.2, "high": 0.9}},
    "random_forest": {"min_samples_leaf": 2, "max_features": 0.3},
    "linear": {"alpha": {"low": 1e-4, "high": 0.05, "log": True}, "imbalance": None, "pca": None},
    "svm": {
        "kernel": "rbf",
        "C": {"low": 1.0, "high": 50.0, "log": True},
        "gamma_factor": {"low": 0.1, "high": 1.5, "log": True},
        "scaling": "standard",
        "drop_collinear": None,
        "pca": None,
        "imbalance": None,
    },
    "gbdt": {"learning_rate": 0.08, "crosses": False},
    "adaboost": {"n_estimators": 60, "max_features": 0.3},
    "bagging": {"estimator": "tree"},
}
# The first trial of every search: quick, so that there is always a model.
PILOT = {"algorithm": "hist_booster", "learning_rate": 0.2, "max_leaf_nodes": 16}
PILOT |= {"min_samples_leaf": 20, "max_features": 0.6, "subsample": 1.0}
PILOT |= {"l1_regularization": 1e-4, "l2_regularization": 1.0, "imbalance_ratio": 1.0}


@dataclass
class Stored:
    """One task. Predictions are (configurations, rows, outputs)."""

    table: str
    kind: str
    task: str
    targets: Targets
    holdout_truth: Targets
    out_of_fold: np.ndarray
    holdout: np.ndarray
    seconds: np.ndarray


def draw_configurations() -> list[dict[str, Any]]:
    """A Latin hypercube for each algorithm, so that a few draws cover its space."""
    configurations, rng = [PILOT], np.random.default_rng(1)
    for algorithm, count in DRAWS.items():
        drawn = [{"algorithm": algorithm} for _ in range(count)]
        for name, dimension in load_space([algorithm], NARROWER).dimensions[algorithm].items():
            for params, place in zip(drawn, rng.permutation(count), strict=True):
                # Any fact may hold for some task, but none is scored by absolute errors.
                if dimension.may_apply({"metric_loss": "squared_error"} | params):
                    params[name] = value_at(dimension, (place + 0.49) / count)
        configurations += drawn
    return configurations


def value_at(dimension: Dimension, share: float) -> Any:
    if isinstance(dimension, Choices):
        return dimension.values[int(share * len(dimension.values))]
    low, high = dimension.low, dimension.high
    value = low * (high / low) ** share if dimension.log else low + (high - low) * share
    return round(value) if isinstance(low, int) else float(f"{value:.2g}")


def tasks_of(table: Table) -> Iterator[tuple[str, pd.DataFrame, pd.Series, int]]:
    split = table.split()
    X, y = split.X_train, split.y_train
    available, is_rare = len(X) * 7 // 10, y.value_counts(normalize=True).iloc[0] > 0.85
    if available > 2 * MOST_ROWS // 3:
        yield "huge", X, y, min(available, MOST_ROWS)
        return
    yield "small", X, y, min(available, SMALL_ROWS[int(is_rare)])
    if available >= LARGE_ROWS[0]:
        yield "large", X, y, min(available, LARGE_ROWS[1])


def problem_of(X: pd.DataFrame, y: pd.Series, task: str, n_rows: int) -> Problem:
    X, y = X[: n_rows + MOST_HOLDOUT_ROWS], y[: n_rows + MOST_HOLDOUT_ROWS]
    data = read_training_data(X, Roles(y), task=task)
    columns, rng = numeric_columns(data.schema, data.table), np.random.default_rng(0)
    rows, holdout = np.split(all_rows(len(X)), [n_rows])
    plan = plan_splits(rows, data.targets, N_FOLDS, rng)
    features = Features(columns, Binner.fit(columns.matrix, n_levels=columns.n_levels))
    return Problem(
        features, data.targets, replace(plan, holdout=holdout), SCORERS[METRICS[task]], 0
    )


def fit_one(problem: Problem, params: dict[str, Any]) -> tuple[np.ndarray, float]:
    algorithm, chosen = params["algorithm"], {}
    for name, dimension in load_space([algorithm]).dimensions[algorithm].items():
        if dimension.applies(problem.facts | chosen):
            chosen[name] = params[name] if name in params else dimension.values[0]
    started, limit = (
        time.thread_time(),
        SECONDS_PER_FIT + SECONDS_PER_ROW * len(problem.plan.scored),
    )
    outcome = evaluate(problem, Job(Config.of(algorithm, chosen), 0, limit))
    return outcome.predictions.astype(np.float32), time.thread_time() - started


def read_library(folder: Path) -> tuple[list[dict[str, Any]], list[Stored]]:
    configurations = json.loads((folder / "configurations.json").read_text("utf-8"))
    paths = sorted(folder.glob("*.pickle"))
    return configurations, [_stored(pickle.loads(path.read_bytes())) for path in paths]


def _stored(saved: dict[str, Any]) -> Stored:
    return Stored(*(saved[each.name] for each in fields(Stored)))


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    parser.add_argument("--out", type=Path, required=True, help="a folder; finished tasks are kept")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.out.mkdir(parents=True, exist_ok=True)
    configurations = draw_configurations()
    (options.out / "configurations.json").write_text(json.dumps(configurations), "utf-8")
    for table in chosen_tables(options):
        for kind, X, y, n_rows in tasks_of(table):
            if (path := options.out / f"{table.name}.{kind}.pickle").exists():
                continue
            problem = problem_of(X, y, table.task, n_rows)
            with threadpool_limits(1):
                # Trials share these, so that no one of them is to pay for them here.
                fit_one(problem, PILOT | {"crosses": True, "category_pairs": True})
                fits = (delayed(fit_one)(problem, params) for params in configurations)
                predictions, seconds = zip(*Parallel(-1, prefer="threads")(fits), strict=True)
            rows = problem.plan.scored
            holdout = problem.plan.holdout
            stacked = np.stack(predictions)
            parts = problem.targets.take(rows), problem.targets.take(holdout)
            by_rows = stacked[:, rows], stacked[:, holdout]
            stored = Stored(table.name, kind, table.task, *parts, *by_rows, np.array(seconds))
            path.write_bytes(pickle.dumps(vars(stored)))
            print(
                f"{path.stem}: {table.task}, {len(rows)} rows, {sum(seconds):.0f} core seconds",
                flush=True,
            )


if __name__ == "__main__":
    main()
