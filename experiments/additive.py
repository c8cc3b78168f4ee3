"""The additive learner against interpret's explainable boosting machine, each at its defaults.

    python experiments/additive.py TABLES --tables a,b

Ours runs on one thread, and the peer on all cores. The error is the log loss or the RMSE.
"""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

from automl.learners import AdditiveClassifier, AdditiveRegressor
from protocol import Split, add_table_options, chosen_tables, geometric_mean, markdown, parser_for


def error_and_seconds(model: Any, split: Split) -> tuple[float, float]:
    train, test = (X.select_dtypes(exclude="datetime") for X in (split.X_train, split.X_test))
    words = train.select_dtypes(exclude="number").columns
    train, test = (
        X.astype(dict.fromkeys(words, object))
        .fillna(dict.fromkeys(words, ""))
        .astype(dict.fromkeys(words, str))
        .astype(dict.fromkeys(words, object))
        for X in (train, test)
    )
    started = time.perf_counter()
    model.fit(train, np.asarray(split.y_train))
    seconds = time.perf_counter() - started
    if split.task == "regression":
        return root_mean_squared_error(split.y_test, model.predict(test)), seconds
    return log_loss(split.y_test, model.predict_proba(test)), seconds


def measure(split: Split) -> dict[str, float]:
    is_regression = split.task == "regression"
    ours = (AdditiveRegressor if is_regression else AdditiveClassifier)(random_state=0)
    peer = ExplainableBoostingRegressor if is_regression else ExplainableBoostingClassifier
    (error, seconds), (theirs, their_seconds) = (
        error_and_seconds(each, split) for each in (ours, peer(n_jobs=-1))
    )
    return {
        "error over the peer's": error / theirs,
        "seconds": seconds,
        "times as fast": their_seconds / seconds,
    }


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    AdditiveRegressor().fit(np.eye(9), np.arange(9))  # which loads the kernels
    found = pd.DataFrame({table.name: measure(table.split()) for table in chosen_tables(options)}).T
    found.loc["all"] = found.apply(geometric_mean)
    print(markdown(found.round(3).reset_index(names="table")))


if __name__ == "__main__":
    main()
