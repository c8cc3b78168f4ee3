"""Fit many configurations on many tasks once, and store their predictions.

    python experiments/library.py TABLES --out library/

Portfolios and ensemble rules are then compared on what is stored, without fitting again. Only the
training rows of the benchmark split are used; part of them is an inner holdout. Each table gives
up to three tasks: itself, a small sample of it, and a sample with another column as the target.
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
import optuna
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from automl._core.arrays import all_rows
from automl.data.dataset import Roles, read_training_data
from automl.features.binning import Binner
from automl.features.matrix import numeric_columns
from automl.features.shared import Features
from automl.metrics.scorers import SCORERS
from automl.search.evaluation import Job, evaluate
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.search.space.search_space import load_space
from automl.validation.splits import plan_splits
from automl.validation.targets import Targets
from protocol import METRICS, Table, add_table_options, chosen_tables, parser_for

MOST_ROWS, SAMPLE_ROWS, OTHER_TARGET_ROWS, MOST_HOLDOUT_ROWS = 8000, 700, 2000, 3000
SECONDS_PER_FIT = 3.5
DRAWS = {"hist_booster": 50, "mlp": 26, "extra_trees": 5, "random_forest": 3, "linear": 4, "svm": 4}
DRAWS |= {"gbdt": 2, "gbdt_linear": 1, "adaboost": 1, "bagging": 1, "tree": 1}
# Narrower than the search's own space, so that few fits are spent on hopeless or very slow ones.
NARROWER = {
    "hist_booster": {
        "learning_rate": {"low": 0.025, "high": 0.1, "log": True},
        "growth": ["leafwise", "leafwise", "depthwise", "symmetric", "symmetric"],
        "max_leaf_nodes": {"low": 4, "high": 128, "log": True},
        "min_samples_leaf": {"low": 1, "high": 30, "log": True},
        "max_features": {"low": 0.2, "high": 0.9},
        "subsample": {"low": 0.6, "high": 1.0},
        "l2_regularization": {"low": 0.1, "high": 10.0, "log": True},
        "leaf_penalty": 0.0,
        "vector_leaves": [True, True, False],
        "category_sets": [False, False, True],
        "target_statistics": [True, True, True, False],
        "integer_codes": [False, False, False, True],
        "category_pairs": [False, False, True],
        "target_transform": [None, None, "log"],
        "imbalance": [None] * 7 + ["class_weights", "undersample"],
    },
    "mlp": {
        "width": [64] * 5 + [128] * 6 + [256],
        "activation": ["mish", "mish", "selu", "relu"],
        "n_epochs": {"low": 20, "high": 90, "log": True},
        "target_statistics": [True, True, False],
        "integer_codes": [False] * 5 + [True],
        "category_pairs": [False] * 4 + [True],
        "crosses": [False, False, True],
        "target_transform": [None, None, "log"],
    },
    "extra_trees": {"min_samples_leaf": [1, 1, 2, 4], "max_features": {"low": 0.2, "high": 1.0}},
    "random_forest": {"min_samples_leaf": [1, 3, 8], "max_features": {"low": 0.1, "high": 0.5}},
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
    "gbdt": {"learning_rate": 0.06},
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
    configurations = [PILOT]
    for algorithm, count in DRAWS.items():
        space = load_space([algorithm], NARROWER)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=1))
        for _ in range(count):
            trial, params = study.ask(), {"algorithm": algorithm}
            for name, dimension in space.dimensions[algorithm].items():
                # Any fact may hold for some task, but none is scored by absolute errors.
                if dimension.may_apply({"metric_loss": "squared_error"} | params):
                    values = getattr(dimension, "values", None)
                    value = (
                        values[trial.suggest_int(name, 0, len(values) - 1)]
                        if values
                        else dimension.suggest(trial, name)
                    )
                    params[name] = float(f"{value:.2g}") if isinstance(value, float) else value
            configurations.append(params)
    return configurations


def tasks_of(table: Table) -> Iterator[tuple[str, pd.DataFrame, pd.Series, str, int]]:
    split = table.split()
    X, y = split.X_train, split.y_train
    yield "whole", X, y, table.task, MOST_ROWS
    if len(X) > 3 * SAMPLE_ROWS and y.value_counts(normalize=True).iloc[0] < 0.95:
        yield "sample", X, y, table.task, SAMPLE_ROWS
    fit_for_target = [
        name
        for name, cells in X.items()
        if cells.notna().all()
        and cells.dtype.kind != "M"
        and cells.value_counts(normalize=True).iloc[0] < 0.8
        and ((cells.nunique() > 20 and cells.dtype.kind in "if") or cells.nunique() <= 8)
    ]
    if len(X) > OTHER_TARGET_ROWS * 1.4 and fit_for_target:
        few = [name for name in fit_for_target if X[name].nunique() <= 8]
        name = np.random.default_rng(0).choice(few or fit_for_target)
        n_values = X[name].nunique()
        task = "binary" if n_values == 2 else "multiclass" if n_values <= 8 else "regression"
        yield "other", X.drop(columns=name).assign(old_target=y), X[name], task, OTHER_TARGET_ROWS


def problem_of(X: pd.DataFrame, y: pd.Series, task: str, most_rows: int) -> Problem:
    n_rows = min(most_rows, len(X) * 3 // 4)
    n_held = min(len(X) - n_rows, MOST_HOLDOUT_ROWS)
    X, y = X[: n_rows + n_held], y[: n_rows + n_held]
    data = read_training_data(X, Roles(y), task=task)
    columns, rng = numeric_columns(data.schema, data.table), np.random.default_rng(0)
    rows, holdout = np.split(all_rows(len(X)), [n_rows])
    plan = plan_splits(rows, data.targets, 5 if n_rows < 2500 else 3, rng)
    features = Features(columns, Binner.fit(columns.matrix, n_levels=columns.n_levels))
    return Problem(
        features, data.targets, replace(plan, holdout=holdout), SCORERS[METRICS[task]], 0
    )


def fit_one(problem: Problem, params: dict[str, Any]) -> tuple[np.ndarray, float]:
    algorithm, chosen = params["algorithm"], {}
    for name, dimension in load_space([algorithm]).dimensions[algorithm].items():
        if dimension.applies(problem.facts | chosen):
            chosen[name] = params[name] if name in params else dimension.values[0]
    started = time.thread_time()
    outcome = evaluate(problem, Job(Config.of(algorithm, chosen), 0, SECONDS_PER_FIT))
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
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    options.out.mkdir(parents=True, exist_ok=True)
    configurations = draw_configurations()
    (options.out / "configurations.json").write_text(json.dumps(configurations), "utf-8")
    for table in chosen_tables(options):
        for kind, X, y, task, most_rows in tasks_of(table):
            if (path := options.out / f"{table.name}.{kind}.pickle").exists():
                continue
            problem = problem_of(X, y, task, most_rows)
            with threadpool_limits(1):
                fits = (delayed(fit_one)(problem, params) for params in configurations)
                predictions, seconds = zip(*Parallel(-1, prefer="threads")(fits), strict=True)
            rows = problem.plan.scored
            holdout = problem.plan.holdout
            stacked = np.stack(predictions)
            parts = problem.targets.take(rows), problem.targets.take(holdout)
            by_rows = stacked[:, rows], stacked[:, holdout]
            stored = Stored(table.name, kind, task, *parts, *by_rows, np.array(seconds))
            path.write_bytes(pickle.dumps(vars(stored)))
            print(
                f"{path.stem}: {task}, {len(rows)} rows, {sum(seconds):.0f} core seconds",
                flush=True,
            )


if __name__ == "__main__":
    main()
