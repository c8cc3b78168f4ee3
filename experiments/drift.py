"""How often `drift` flags random halves of a table, and how often it finds a planted shift.

    python experiments/drift.py TABLES [--repeats 5]

The shift adds half a standard deviation to one random number with over two values, in 500 rows.
"""

import warnings

import numpy as np
import pandas as pd

import automl
from protocol import add_out_option, add_table_options, chosen_tables, parser_for, save_rows

QUICK = {"algorithms": "tree", "max_trials": 1, "cv": 2, "ensemble": "none", "verbose": False}


def main() -> None:
    parser = parser_for(__doc__)
    add_out_option(parser)
    add_table_options(parser)
    parser.add_argument("--repeats", type=int, default=5)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    counts = []
    for table in chosen_tables(options):
        whole, flagged, found = automl.read_table(table.path), [], []
        for _ in range(options.repeats):
            first = whole.sample(frac=0.5, random_state=rng)
            second = whole.drop(index=first.index)
            model = automl.fit(first, table.target, task=table.task, **QUICK)
            flagged.append(model.drift(second)["drifted"].any())
            kinds = pd.Series(model.column_types)
            numbers = second[kinds.index[kinds == "number"]].select_dtypes("number")
            numbers = numbers.loc[:, (numbers.nunique() > 2) & (numbers.isna().mean() < 0.5)]
            if len(second) >= 500 and numbers.shape[1]:
                name, rows = rng.choice(numbers.columns), second.sample(500, random_state=rng)
                rows[name] = rows[name] + first[name].std() / 2
                found.append(model.drift(rows)["drifted"][name])
        counts.append((table.name, len(flagged), sum(flagged), len(found), sum(found)))
    by_table = pd.DataFrame(counts, columns=["table", "halves", "flagged", "shifts", "found"])
    save_rows(by_table, options.out, "drift")
    total = by_table.sum(numeric_only=True)
    print(f"Halves with a flag: {total.flagged} of {total.halves}.")
    print(f"Shifts found: {total.found} of {total.shifts}.")


if __name__ == "__main__":
    main()
