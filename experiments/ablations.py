"""Fit with one thing changed at a time, on the tuning split.

    python experiments/ablations.py TABLES --budget 10 --variants default no_pruning --out study/

The first variant is what the others are compared with. A table on which a variant would change
nothing is left out for it. The same command resumes, so take a new folder after changing the code.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

import automl
from automl.data.dataset import Roles, read_training_data
from automl.metrics.scorers import SCORERS
from protocol import add_table_options, chosen_tables, markdown, parser_for, summarise_ratios
from variants import VARIANTS


@dataclass(eq=False, repr=False)
class Varied(BaseEstimator):
    """A study fills in the last four."""

    variant: str
    metric: str | None
    algorithms: list[str] | None
    time_budget: float | None = None
    max_trials: int | None = None
    n_jobs: int = -1
    random_state: int | None = None

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        options, task = self.get_params(), "regression" if y.dtype.kind == "f" else "classification"
        variant = VARIANTS[options.pop("variant")]
        with variant.in_force():
            self.model_ = automl.fit(X, y, task=task, verbose=False, **options, **variant.options())
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        with VARIANTS[self.variant].in_force():
            return self.model_.predict(X)

    def predict_proba(self, X: pd.DataFrame) -> Any:
        with VARIANTS[self.variant].in_force():
            return self.model_.predict_proba(X)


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
    parser.add_argument("--seed", type=int, default=0, help="of the tuning split")
    parser.add_argument("--cores", type=int, default=2, help="per fit")
    parser.add_argument("--out", type=Path, default=Path("study"), help="a folder")
    options = parser.parse_args()
    options.tuning = True
    warnings.simplefilter("ignore")
    tables = {
        each.name: each.for_study(options.seed, options.rows) for each in chosen_tables(options)
    }
    schemas = {
        name: read_training_data(X, Roles(y), **details).schema
        for name, (X, y, details) in tables.items()
    }
    (first, *others), studies = options.variants, []
    for other in others:
        if suited := [name for name in tables if VARIANTS[other].can_differ(schemas[name])]:
            results = automl.compare(
                {name: tables[name] for name in suited},
                {name: Varied(name, options.metric, options.algorithms) for name in (first, other)},
                seeds=1,
                time_budget=options.budget,
                max_trials=options.trials,
                metric=options.metric or {"binary": "log_loss"},
                cores_per_run=options.cores,
                out=options.out,  # which keeps the first variant's runs for the next study
            )
            print(results.verdict)
            studies.append(results.runs)
    runs = pd.concat(studies).drop_duplicates(["table", "contender"])
    runs.to_csv(options.out / "ablations.csv", index=False)
    for figure in "fit_seconds", "error":
        figures = runs.pivot_table(figure, "table", "contender", sort=False)
        ratios = figures.div(figures.pop(first), axis=0)
        print(f"Ratios of {figure}:", markdown(ratios.round(3).reset_index()), sep="\n\n")
        print(f"\n{summarise_ratios(np.log(ratios))}\n")


if __name__ == "__main__":
    main()
