"""How many test rows the 90% prediction intervals cover, on the regression tables.

python experiments/intervals.py TABLES [--budget 10]
"""

import warnings

import numpy as np
import pandas as pd

import automl
from protocol import add_table_options, chosen_tables, markdown, parser_for


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    parser.add_argument("--budget", type=float, default=10)
    options, found = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for table in chosen_tables(options):
        if table.task == "regression":
            split = table.split()
            model = automl.fit(
                split.X_train,
                split.y_train,
                task="regression",
                time_budget=options.budget,
                verbose=False,
            )
            low, high = model.predict_interval(split.X_test, 0.9).T
            is_covered = split.y_test.between(low, high)
            is_wide = high - low > np.median(high - low)
            found[table.name] = [
                is_covered.mean(),
                is_covered[~is_wide].mean(),
                is_covered[is_wide].mean(),
            ]
    shares = pd.DataFrame(found, ["covered", "in the narrower half", "in the wider half"]).T
    shares.loc["mean"] = shares.mean()
    print(markdown(shares.round(3).reset_index(names="table")))


if __name__ == "__main__":
    main()
