"""Deviances on the last third of each table, against a GLM and LightGBM.

    python experiments/counts.py COUNTS [--budget 60]

The peers' errors are read from the folder's peers.csv. Without one, they are computed.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV

import automl
from protocol import add_out_option, geometric_mean, markdown, parser_for, save_rows

POWERS = {"count": 1.0, "amount": 1.5}


def peer_errors(table: pd.DataFrame, about: Any) -> list[tuple[str, str, float]]:
    import lightgbm

    power, table, cut = POWERS[about.kind], table.copy(), 2 * len(table) // 3
    actual = table.pop(about.target).to_numpy(float)
    exposure = (
        table.pop(about.exposure).to_numpy() if pd.notna(about.exposure) else np.ones(len(table))
    )
    X = pd.get_dummies(table, dtype=float)
    X = ((X - X.mean()) / X.std()).fillna(0).to_numpy()
    rates, weights, stop = (
        actual / exposure,
        (exposure / exposure.mean()) ** (2 - power),
        4 * cut // 5,
    )
    glm = GridSearchCV(TweedieRegressor(power=power, link="log"), {"alpha": [1e-4, 1e-2, 0.1, 1]})
    glm.fit(X[:cut], rates[:cut], sample_weight=weights[:cut])
    booster = lightgbm.LGBMRegressor(
        objective="poisson" if power == 1 else "tweedie",
        n_estimators=2000,
        learning_rate=0.05,
        verbose=-1,
    ).fit(
        X[:stop],
        rates[:stop],
        weights[:stop],
        eval_set=[(X[stop:cut], rates[stop:cut])],
        eval_sample_weight=[weights[stop:cut]],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    totals = {"glm": glm.predict(X[cut:]), "lightgbm": booster.predict(X[cut:])}
    return [
        (about.name, name, mean_tweedie_deviance(actual[cut:], each * exposure[cut:], power=power))
        for name, each in totals.items()
    ]


def measure(table: pd.DataFrame, about: Any, budget: float) -> dict[str, Any]:
    power, cut = POWERS[about.kind], 2 * len(table) // 3
    train, test = table[:cut], table[cut:]
    exposure = about.exposure if pd.notna(about.exposure) else None
    model = automl.fit(
        train,
        about.target,
        metric=automl.tweedie(power),
        exposure=exposure,
        time_budget=budget,
        verbose=False,
    )
    is_known = ~np.isnan(out_of_fold := model.oof_predictions())
    return {
        "table": about.name,
        "deviance": mean_tweedie_deviance(test[about.target], model.predict(test), power=power),
        "expected": model.expected_score.value,
        "total over actual, out of fold": out_of_fold[is_known].sum()
        / train[about.target][is_known].sum(),
        "on the test rows": model.predict(test).sum() / test[about.target].sum(),
    }


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("data", type=Path, help="a folder with manifest.csv and the tables")
    parser.add_argument("--budget", type=float, default=60)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    manifest = pd.read_csv(options.data / "manifest.csv").itertuples()
    tables = [(pd.read_parquet(options.data / f"{each.name}.parquet"), each) for each in manifest]
    if not (path := options.data / "peers.csv").exists():
        found = [each for table in tables for each in peer_errors(*table)]
        pd.DataFrame(found, columns=["table", "contender", "error"]).to_csv(path, index=False)
    ours = pd.DataFrame([measure(*table, options.budget) for table in tables]).set_index("table")
    ours["over the better peer"] = (
        ours["deviance"] / pd.read_csv(path).groupby("table")["error"].min()
    )
    save_rows(ours.reset_index(), options.out, "counts")
    print(markdown(ours.round(4).reset_index()))
    print(f"Over the better peer: {geometric_mean(ours['over the better peer']):.3f}")


if __name__ == "__main__":
    main()
