"""Run contenders on the benchmark split of a folder of tables, beside published errors if given.

    python experiments/benchmark.py TABLES --contenders automl flaml --budget 60 --out study/

This is `automl.compare`, so the same command resumes, and the folder gets a report. Without TABLES
nothing is fitted, and the files of --include are compared.
"""

from pathlib import Path

import pandas as pd

import automl
from contenders import CONTENDERS
from protocol import chosen_tables, geometric_mean, markdown, parser_for

_LIMITS = 0.8, 1.25  # of one table's ratio, so that a table with next to no error decides nothing


def against_each(runs: pd.DataFrame, first: str) -> pd.DataFrame:
    errors = runs.pivot(index="table", columns="contender", values="error")
    ratios = errors.drop(columns=first).rdiv(errors[first], axis=0)
    columns = {
        f"error of {first} over theirs": ratios.clip(*_LIMITS).apply(geometric_mean),
        "unlimited": ratios.apply(geometric_mean),
        "median": ratios.median(),
        "worst": ratios.max(),
        "tables won": (ratios < 1).sum().astype(str) + " of " + ratios.count().astype(str),
    }
    return pd.DataFrame(columns).round(3).reset_index()


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder with manifest.csv")
    parser.add_argument("--tables", help="names, separated by commas (default: all)")
    parser.add_argument("--tuning", action="store_true", help="leave the test rows untouched")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=["automl"])
    parser.add_argument("--budget", type=int, default=60, help="seconds per fit")
    parser.add_argument("--cores", type=int, default=2, help="per fit")
    parser.add_argument(
        "--include", nargs="+", type=Path, default=[], help="CSV files of table, contender, error"
    )
    parser.add_argument("--out", type=Path, default=Path("study"), help="a folder")
    options = parser.parse_args()

    parts = [pd.read_csv(path) for path in options.include]
    if options.data:
        results = automl.compare(
            {table.name: table.for_study() for table in chosen_tables(options)},
            {name: CONTENDERS[name] for name in options.contenders},
            seeds=1,
            time_budget=options.budget,
            time_limit=5 * options.budget + 60,  # some peers overrun, and their errors are wanted
            cores_per_run=options.cores,
            n_jobs=options.cores,
            out=options.out,
        )
        parts.insert(0, results.runs)
    if not parts:
        parser.error("Name a folder of tables, or files to include.")
    runs = pd.concat(parts, ignore_index=True).assign(seed=0)
    runs = runs[runs["table"].isin(parts[0]["table"])]
    print(markdown(against_each(runs, runs["contender"].iloc[0])), end="\n\n")
    is_complete = runs.groupby("contender")["table"].transform("nunique") == runs["table"].nunique()
    together = automl.Comparison(runs[is_complete])
    print(together, f"Wrote {together.report(options.out / 'benchmark.html')}.", sep="\n")


if __name__ == "__main__":
    main()
