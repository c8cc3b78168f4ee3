"""How `fit` with `time_order` and the date alone compares with repeating the last season.

    python experiments/time_order.py SERIES [--budget 60]

SERIES has a Parquet file per table, and a manifest.csv with name, target, time, series, season and
horizon. The last `horizon` times are the test rows. Tables of several series are left out.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import automl
from protocol import add_out_option, markdown, parser_for, save_rows


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    parser.add_argument("series", type=Path)
    parser.add_argument("--budget", type=float, default=60)
    options, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    manifest = pd.read_csv(options.series / "manifest.csv")
    for about in manifest[manifest["series"].isna()].itertuples():
        table = pd.read_parquet(options.series / f"{about.name}.parquet")
        table = table[[about.time, about.target]].sort_values(about.time)
        past, future = table[: -about.horizon], table[-about.horizon :]
        model = automl.fit(
            past, about.target, time_order=about.time, time_budget=options.budget, verbose=False
        )
        actual = future[about.target]
        repeated = np.resize(past[about.target][-about.season :], about.horizon)
        ratio = (actual - model.predict(future)).abs().mean() / (actual - repeated).abs().mean()
        found.append((about.name, ratio, actual.between(*model.predict_interval(future).T).mean()))
    columns = ["table", "MAE over seasonal naive", "covered by the 90% interval"]
    rows = pd.DataFrame(found, columns=columns)
    save_rows(rows, options.out, "time_order")
    print(markdown(rows.round(2)))


if __name__ == "__main__":
    main()
