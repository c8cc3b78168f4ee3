"""What constraints that are true cost, and whether they ever fail, on simulated tables.

    python experiments/monotone.py [--budget 10]

The target rises with the first two of eight columns, and falls with the third.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import automl
from protocol import add_out_option, geometric_mean, markdown, parser_for, save_rows

SIGNS = {0: 1, 1: 1, 2: -1}
SIGNALS: dict[str, Callable[..., np.ndarray]] = {
    "smooth": lambda a, b, c, d, e: a + np.tanh(2 * b) - np.exp(c / 2) + np.sin(2 * d) + d * e / 2,
    "steps": lambda a, b, c, d, e: (
        2.0 * (a > 0) * (d > 0) + np.floor(b) - (c > 1) + 1.0 * (e**2 > 1)
    ),
    "products": lambda a, b, c, d, e: np.logaddexp(0, a + b) / (1 + np.exp(c - d)) * 2 + np.abs(e),
}


def measure(
    signal: Callable[..., np.ndarray], n_rows: int, task: str, budget: float
) -> dict[str, float]:
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows + 20_000, 8))
    scores = signal(*X.T[:5])
    y = (
        scores + rng.normal(size=len(X))
        if task == "regression"
        else scores - scores.mean() > rng.logistic(size=len(X))
    )
    monotone, errors = (
        {at: "increasing" if sign > 0 else "decreasing" for at, sign in SIGNS.items()},
        [],
    )
    for own in (None, monotone):
        model = automl.fit(X[:n_rows], y[:n_rows], monotone=own, time_budget=budget, verbose=False)
        predict = (
            model.predict
            if task == "regression"
            else lambda X, model=model: model.predict_proba(X)[:, 1]
        )
        error = root_mean_squared_error if task == "regression" else log_loss
        errors.append(error(y[n_rows:], predict(X[n_rows:])))
    n_violations, grid = 0, np.linspace(-8, 8, 200)
    for at, sign in SIGNS.items():
        rows = np.repeat(2 * X[-100:], len(grid), axis=0)
        rows[:, at] = np.tile(grid, 100)
        n_violations += (sign * np.diff(predict(rows).reshape(100, -1)) < -1e-12).sum()
    return {"error over that without": errors[1] / errors[0], "violations": n_violations}


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("--budget", type=float, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = pd.DataFrame(
        {
            f"{name}, {task}, {n_rows:,} rows": measure(signal, n_rows, task, options.budget)
            for name, signal in SIGNALS.items()
            for task in ("regression", "binary")
            for n_rows in (1000, 6000)
        }
    ).T
    save_rows(found.reset_index(names="table"), options.out, "monotone")
    print(markdown(found.round(3).reset_index(names="table")))
    print(f"In all: {geometric_mean(found['error over that without']):.3f}")


if __name__ == "__main__":
    main()
