"""Run contenders on a folder of tables, and write a leaderboard across tables and contenders.

    python experiments/benchmark.py TABLES --contenders automl flaml --budget 60 --out results/

The folder holds manifest.csv, with the columns name, task and target, and a Parquet or CSV file
per name. Results are saved after each fit, and the same command continues where it was stopped.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from contenders import CONTENDERS
from protocol import Table, add_table_options, chosen_tables, geometric_mean, markdown, parser_for

KEY = ["table", "contender", "budget"]


def measure(contender: str, table: Table, seconds: int, cores: int) -> dict[str, float]:
    split, fit = table.split(), CONTENDERS[contender]()
    started = time.perf_counter()
    predict = fit(split, seconds, cores)
    fitted = time.perf_counter()
    predicted = predict()
    return {
        "batch_us_per_row": round(1e6 * (time.perf_counter() - fitted) / len(predicted), 1),
        "fit_s": round(fitted - started, 2),
        "error": split.error(predicted),
    }


def measure_apart(contender: str, table: Table, seconds: int, cores: int) -> dict[str, object]:
    """In a process of its own, so that no fit inherits another's caches or its crash."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return {**process.submit(measure, contender, table, seconds, cores).result()}
        except Exception as cause:
            return {"error": float("nan"), "fit_s": float("nan"), "failure": repr(cause)}


def report(results: pd.DataFrame) -> str:
    """The leaderboard as Markdown. An error ratio compares with the best result on that table."""
    results = results.drop_duplicates(KEY, keep="last")
    results = results.assign(who=results["contender"] + "@" + results["budget"].astype(str))
    errors = results.pivot(index="table", columns="who", values="error")
    # Equal errors have a ratio of one, also where both are zero.
    ratios = (errors + 1e-12).div(errors.min(axis=1) + 1e-12, axis=0)
    summary = pd.DataFrame(
        {
            "error ratio": ratios.apply(geometric_mean),
            "worst ratio": ratios.max(),
            "mean rank": errors.rank(axis=1, na_option="bottom").mean(),
            "wins": (ratios == 1).sum(),
            "finished": errors.count(),
            "slowest fit (s)": results.groupby("who")["fit_s"].max(),
        }
    ).sort_values("error ratio")
    return (
        "# Leaderboard\n\n"
        "The error ratio is to the best result on each table, as a geometric mean over the tables "
        "that a contender finished.\n\n"
        f"{markdown(summary.reset_index(names='contender@seconds'))}\n\n"
        "## Test error by table\n\n1 - AUC (binary), log loss (multiclass) or RMSE.\n\n"
        f"{markdown(errors[summary.index].reset_index())}\n"
    )


def main() -> None:
    parser = parser_for(__doc__)
    add_table_options(parser)
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, default=["automl"])
    parser.add_argument("--budget", type=int, default=60, help="seconds per fit")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--include", nargs="*", type=Path, default=[], help="earlier result files")
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder")
    options = parser.parse_args()

    tables = list(chosen_tables(options))
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / ("tuning.csv" if options.tuning else "results.csv")
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    for contender in options.contenders:
        for table in tables:
            key = dict(zip(KEY, [table.name, contender, options.budget], strict=True))
            if not any(key.items() <= row.items() for row in rows):
                rows.append(key | measure_apart(contender, table, options.budget, options.cores))
                print(rows[-1], flush=True)
                pd.DataFrame(rows).to_csv(path, index=False)

    results = pd.concat([*map(pd.read_csv, options.include), pd.DataFrame(rows)])
    text = report(results[results["table"].isin([table.name for table in tables])])
    (options.out / "leaderboard.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
