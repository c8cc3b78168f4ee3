"""Fit with one thing changed at a time, on the tuning split.

    python experiments/ablations.py TABLES --budget 10 --variants default no_pruning --out fits.csv

The first variant is what the others are compared with. A table on which a variant would change
nothing is left out for it.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import automl
from automl.data.dataset import Roles, read_training_data
from automl.metrics.scorers import SCORERS
from protocol import Table, add_table_options, chosen_tables, markdown, parser_for, summarise_ratios
from variants import VARIANTS


def fits_of(
    table: Table, variants: list[str], shared: dict[str, Any], n_rows: int | None
) -> Iterator[dict[str, Any]]:
    split = table.split(shared["random_state"])
    split = replace(split, X_train=split.X_train[:n_rows], y_train=split.y_train[:n_rows])
    schema = read_training_data(split.X_train, Roles(split.y_train), task=table.task).schema
    variants = [name for name in variants if VARIANTS[name].can_differ(schema)]
    if len(variants) < 2:
        return
    for name in variants:
        options = shared | {"task": table.task} | VARIANTS[name].options()
        with VARIANTS[name].in_force():
            model = automl.fit(split.X_train, split.y_train, **options, verbose=False)
            score = model.evaluate(split.X_test, split.y_test)[model.metric]
        error, expected = (
            1 - each if SCORERS[model.metric].greater_is_better else each
            for each in (score, model.expected_score.value)
        )
        yield {
            "table": table.name,
            "variant": name,
            "error": error,
            "expected_error": expected,
            "selected": model.name,
            "trials": len(model.study.trials),
            "seconds": model.leaderboard().finished_at.max(),
        }


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, required=True)
    limit = parser.add_mutually_exclusive_group(required=True)
    limit.add_argument("--budget", type=float, help="seconds for a fit")
    limit.add_argument("--trials", type=int, help="without a clock, which leaves less to chance")
    parser.add_argument("--metric", choices=SCORERS, help="(default: log loss or RMSE)")
    parser.add_argument("--algorithms", nargs="+", help="(default: all)")
    parser.add_argument("--rows", type=int, help="fit on so many, but judge on as many as ever")
    parser.add_argument("--seed", type=int, default=0, help="of the tuning split and the fits")
    parser.add_argument("--out", type=Path, help="a CSV file, with a row for each fit")
    options = parser.parse_args()
    options.tuning = True
    warnings.simplefilter("ignore")
    shared = {
        "time_budget": options.budget,
        "max_trials": options.trials,
        "metric": options.metric,
        "algorithms": options.algorithms,
        "random_state": options.seed,
    }
    fits: list[dict[str, Any]] = []
    for table in chosen_tables(options):
        fits += fits_of(table, options.variants, shared, options.rows)
        if options.out:
            pd.DataFrame(fits).to_csv(options.out, index=False)
    for figure in "seconds", "error":
        figures = pd.DataFrame(fits).pivot_table(figure, "table", "variant", sort=False)
        ratios = figures.div(figures.pop(options.variants[0]), axis=0)
        by_table, summary = (
            markdown(ratios.round(3).reset_index()),
            summarise_ratios(np.log(ratios)),
        )
        print(f"Ratios of {figure}:\n\n{by_table}\n\n{summary}\n")


if __name__ == "__main__":
    main()
