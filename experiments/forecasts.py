"""Forecasts of the last periods of each table, against seasonal naive, AutoETS and AutoTheta.

    python experiments/forecasts.py SERIES [--budget 60]
    python experiments/forecasts.py --simulate 10000

The peers' errors are read from the folder's peers.csv. Without one, statsforecast computes them.
"""

import resource
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import automl
from protocol import add_out_option, geometric_mean, markdown, parser_for, save_rows


def split(folder: Path, about: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_parquet(folder / f"{about.name}.parquet")
    series = table[about.series] if pd.notna(about.series) else 0
    table = pd.DataFrame({"series": series, "time": table[about.time], "y": table[about.target]})
    is_test = table["time"] >= np.unique(table["time"])[-about.horizon]
    return table[~is_test].sort_values(["series", "time"]), table[is_test]


def mase(train: pd.DataFrame, both: pd.DataFrame, column: str, season: int) -> float:
    scales = train.groupby("series")["y"].diff(season).abs().groupby(train["series"]).mean()
    return float(((both["y"] - both[column]).abs().groupby(both["series"]).mean() / scales).mean())


def peer_errors(folder: Path, about: Any) -> list[tuple[str, str, float]]:
    from statsforecast import models

    (train, test), found = split(folder, about), []
    peers = {
        "seasonal_naive": models.SeasonalNaive,
        "auto_ets": models.AutoETS,
        "auto_theta": models.AutoTheta,
    }
    for name, peer in peers.items():
        by_series = [
            peer(season_length=about.season).forecast(own.to_numpy(), about.horizon)["mean"]
            for _, own in train.groupby("series")["y"]
        ]
        both = test.sort_values(["series", "time"]).assign(prediction=np.concatenate(by_series))
        found.append((about.name, name, mase(train, both, "prediction", about.season)))
    return found


def measure(folder: Path, about: Any, budget: float) -> dict[str, Any]:
    (train, test), started = split(folder, about), time.perf_counter()
    forecaster = automl.forecast(
        train,
        "y",
        time="time",
        series="series",
        horizon=about.horizon,
        time_budget=budget,
        verbose=False,
    )
    seconds = time.perf_counter() - started
    both = test.merge(forecaster.predict(), on=["series", "time"], validate="1:1")
    assert len(both) == len(test)
    return {
        "table": about.name,
        "MASE": mase(train, both, "prediction", about.season),
        "expected": forecaster.expected_score.value,
        "covered": both["y"].between(both["low"], both["high"]).mean(),
        "test rows": len(both),
        "seconds": round(seconds, 1),
    }


def simulate(n_series: int, budget: float, n_periods: int = 200) -> dict[str, float]:
    rng, weeks = (
        np.random.default_rng(0),
        pd.date_range("2020-01-06", periods=n_periods, freq="W-MON"),
    )
    season = np.sin(2 * np.pi * (np.arange(n_periods) / 52.18 + rng.random((n_series, 1))))
    walks = rng.normal(0, 0.02, (n_series, n_periods)).cumsum(axis=1)
    sales = rng.poisson(np.exp(rng.normal(3, 1, (n_series, 1)) + 0.3 * season + walks))
    stores = np.repeat(np.arange(n_series), n_periods)
    table = pd.DataFrame(
        {"store": stores, "week": np.tile(weeks, n_series), "sales": sales.ravel()}
    )
    started = time.perf_counter()
    forecaster = automl.forecast(
        table, "sales", time="week", series="store", horizon=13, time_budget=budget
    )
    fitted = time.perf_counter()
    forecaster.predict()
    return {
        "series": n_series,
        "fit s": fitted - started,
        "predict s": time.perf_counter() - fitted,
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument(
        "data", type=Path, nargs="?", help="a folder with manifest.csv and the tables"
    )
    parser.add_argument("--simulate", type=int, help="time this many series of 200 periods")
    parser.add_argument("--budget", type=float, default=60)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.simulate:
        timing = pd.DataFrame([simulate(options.simulate, options.budget)])
        save_rows(timing, options.out, "many_series")
        print(markdown(timing))
        return
    manifest = list(pd.read_csv(options.data / "manifest.csv").itertuples())
    if not (path := options.data / "peers.csv").exists():
        found = [each for about in manifest for each in peer_errors(options.data, about)]
        pd.DataFrame(found, columns=["table", "contender", "error"]).to_csv(path, index=False)
    peers = pd.read_csv(path).pivot_table("error", "table", "contender")
    ours = pd.DataFrame(
        [measure(options.data, about, options.budget) for about in manifest]
    ).set_index("table")
    ours["over the best peer"] = ours["MASE"] / peers.min(axis=1)
    ours["over seasonal naive"] = ours["MASE"] / peers["seasonal_naive"]
    save_rows(ours.join(peers).reset_index(), options.out, "forecasts")
    print(markdown(ours.round(3).reset_index()))
    print(f"Over the best peer: {geometric_mean(ours['over the best peer']):.3f}")
    for name, errors in peers.items():
        print(f"Over {name}: {geometric_mean(ours['MASE'] / errors):.3f}")
    print(f"Covered, pooled: {np.average(ours['covered'], weights=ours['test rows']):.3f}")


if __name__ == "__main__":
    main()
