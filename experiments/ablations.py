"""Fit with one option changed at a time, on the tuning split.

    python experiments/ablations.py TABLES --budget 10 --variants tpe random

The first variant is what the others are compared with.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
import pandas as pd

import automl
from protocol import METRICS, add_table_options, chosen_tables, markdown, parser_for

VARIANTS: dict[str, Callable[[], dict[str, Any]]] = {
    "default": dict,
    "tpe": lambda: {"portfolio": False},
    "random": lambda: {"portfolio": False, "sampler": optuna.samplers.RandomSampler(0)},
    "single": lambda: {"ensemble": "none"},
    "multilayer": lambda: {"ensemble": "multilayer"},
    "blending": lambda: {"ensemble": "blending"},
}


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    options = parser.parse_args()
    options.tuning = True
    warnings.simplefilter("ignore")
    errors: dict[str, dict[str, float]] = {}
    for table in chosen_tables(options):
        split = table.split()
        for variant in options.variants:
            shared = {
                "task": table.task,
                "metric": METRICS[table.task],
                "time_budget": options.budget,
            }
            model = automl.fit(
                split.X_train, split.y_train, **shared, **VARIANTS[variant](), verbose=False
            )
            predict = model.predict if table.task == "regression" else model.predict_proba
            errors.setdefault(variant, {})[table.name] = split.error(predict(split.X_test))
    ratios = pd.DataFrame(errors).div(pd.Series(errors[options.variants[0]]), axis=0)
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    print(markdown(ratios.round(3).reset_index(names="error ratio")))


if __name__ == "__main__":
    main()
