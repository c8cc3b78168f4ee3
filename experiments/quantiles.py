"""The quantiles of a default model against LightGBM's, and the coverage of its intervals.

    python experiments/quantiles.py TABLES [--budget 60]

LightGBM is fitted once for each quantile, and stops early on a fifth of the training rows.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss

import automl
from protocol import (
    Split,
    add_out_option,
    add_table_options,
    chosen_tables,
    geometric_mean,
    markdown,
    parser_for,
    save_rows,
)

LEVELS = (0.1, 0.5, 0.9)


def lightgbm_losses(split: Split) -> list[float]:
    import lightgbm

    both, n_rows = pd.concat([split.X_train, split.X_test]), len(split.X_train)
    dates, words = (
        both.select_dtypes("datetime"),
        both.select_dtypes(exclude=["number", "bool", "datetime"]),
    )
    both[dates.columns], both[words.columns] = dates.astype("int64"), words.astype("category")
    both, y, stop = both.set_axis(range(both.shape[1]), axis=1), split.y_train, 4 * n_rows // 5
    losses = []
    for level in LEVELS:
        booster = lightgbm.LGBMRegressor(
            objective="quantile", alpha=level, n_estimators=2000, learning_rate=0.05, verbose=-1
        )
        watching = {
            "eval_set": [(both[stop:n_rows], y[stop:])],
            "callbacks": [lightgbm.early_stopping(50, verbose=False)],
        }
        predicted = booster.fit(both[:stop], y[:stop], **watching).predict(both[n_rows:])
        losses.append(mean_pinball_loss(split.y_test, predicted, alpha=level))
    return losses


def measure(split: Split, budget: float) -> dict[str, Any]:
    model = automl.fit(
        split.X_train, split.y_train, task="regression", time_budget=budget, verbose=False
    )
    found: dict[str, Any] = {"test rows": len(split.y_test)}
    quantiles = model.predict_quantiles(split.X_test, LEVELS).T
    for level, own, theirs in zip(LEVELS, quantiles, lightgbm_losses(split), strict=True):
        found[f"loss {level}"] = mean_pinball_loss(split.y_test, own, alpha=level) / theirs
        # A value that equals its quantile, as zeros do, may count on either side.
        found[f"below {level}"] = np.clip(
            level, (split.y_test < own).mean(), (split.y_test <= own).mean()
        )
    low, high = model.predict_interval(split.X_test, 0.9).T
    is_covered, is_wide = split.y_test.between(low, high), high - low > np.median(high - low)
    return found | {
        "covered if narrow": is_covered[~is_wide].mean(),
        "if wide": is_covered[is_wide].mean(),
    }


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    add_table_options(parser)
    parser.add_argument("--budget", type=float, default=60)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = [table for table in chosen_tables(options) if table.task == "regression"]
    found = pd.DataFrame({table.name: measure(table.split(), options.budget) for table in tables}).T
    save_rows(found.reset_index(names="table"), options.out, "quantiles")
    sizes = found.pop("test rows")
    found.loc["all"] = [
        geometric_mean(each) if str(name).startswith("loss") else np.average(each, weights=sizes)
        for name, each in found.items()
    ]
    print(markdown(found.round(3).reset_index(names="table")))


if __name__ == "__main__":
    main()
