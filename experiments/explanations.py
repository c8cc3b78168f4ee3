"""The error and speed of `explain`, beside shap's PermutationExplainer on the same model.

    python experiments/explanations.py TABLES --tables a,b [--budget 10]

A table keeps its first ten columns, as numbers. The error is against enumeration, over the values'
mean size. shap gets the fewest permutations, by doubling, with which it is as accurate.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap

import automl
from protocol import (
    Split,
    add_out_option,
    add_table_options,
    as_numbers,
    chosen_tables,
    geometric_mean,
    markdown,
    parser_for,
    save_rows,
)

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from naive import shapley_by_enumeration

N_ROWS, N_BACKGROUND, N_COLUMNS = 4, 64, 10


def timed(action: Callable[[], np.ndarray], exact: np.ndarray) -> tuple[float, float]:
    """The error, and the milliseconds for a row."""
    started = time.perf_counter()
    values = action()
    milliseconds = 1e3 * (time.perf_counter() - started) / len(values)
    return np.abs(values[: len(exact)] - exact).mean() / np.abs(exact).mean(), milliseconds


def measure(split: Split, budget: float) -> dict[str, Any]:
    train, test = (pd.DataFrame(each[:, :N_COLUMNS]).add_prefix("x") for each in as_numbers(split))
    model = automl.fit(
        train, split.y_train.to_numpy(), task=split.task, time_budget=budget, verbose=False
    )
    background, label = train[:N_BACKGROUND], None if model.classes_ is None else model.classes_[-1]

    def predict(X: Any) -> np.ndarray:
        X = pd.DataFrame(X, columns=train.columns)
        return model.predict(X) if label is None else model.predict_proba(X)[:, -1]

    exact = np.array(
        [shapley_by_enumeration(predict, test[at : at + 1], background) for at in range(N_ROWS)]
    )
    error, ours = timed(
        lambda: model.explain(test[: 5 * N_ROWS], background, label=label).values.to_numpy(), exact
    )
    peer = shap.PermutationExplainer(
        predict, shap.maskers.Independent(background.to_numpy(), N_BACKGROUND), seed=0
    )
    rows, per_walk = test[:N_ROWS].to_numpy(), 2 * train.shape[1] + 1
    peer(rows[:1], max_evals=per_walk, silent=True)  # which compiles it
    for n_permutations in 2 ** np.arange(8):
        most = n_permutations * per_walk
        its_error, theirs = timed(
            lambda most=most: peer(rows, max_evals=most, silent=True).values, exact
        )
        if its_error <= error:
            break
    # An error falls with the root of the time, which undoes the doubling's overshoot.
    theirs *= max((its_error / error) ** 2, 1 / n_permutations) if error else 1
    return {
        "error": error,
        "ms per row": ours,
        "shap's permutations": n_permutations,
        "times as fast": theirs / ours,
    }


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    add_table_options(parser)
    parser.add_argument("--budget", type=float, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = pd.DataFrame(
        {table.name: measure(table.split(), options.budget) for table in chosen_tables(options)}
    ).T
    save_rows(found.reset_index(names="table"), options.out, "explanations")
    found.loc["all"] = found.apply(geometric_mean)
    print(markdown(found.round(3).reset_index(names="table")))


if __name__ == "__main__":
    main()
