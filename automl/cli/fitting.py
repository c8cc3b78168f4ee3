"""The commands that search, and the one that gets ready to."""

import copy
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import typer
from typer import Option

import automl
from automl._core.deadline import sigterm_as_interrupt
from automl._core.errors import InputError
from automl.cli.options import (
    INTERRUPTED,
    MODEL_FILE,
    REPORT_FILE,
    ColumnTypes,
    DateOrder,
    Decimal,
    Encoding,
    HeaderRow,
    Jobs,
    MaxTrials,
    Scheduler,
    Seed,
    Sheet,
    TablePath,
    TimeBudget,
    Verbose,
    on_cluster,
    print_leaderboard,
)

_BOARD_FILE, _FORECAST_FILE = "leaderboard.csv", "forecast.csv"
_TYPES_TAKE = "--column-types takes NAME=TYPE, such as zip=category"


def fit(
    table: TablePath,
    target: Annotated[str | None, Option(help="The column to predict. [default: the last]")] = None,
    out: Annotated[
        Path, Option("--out", "--run-dir", help="The folder for the run and its results.")
    ] = Path("run"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run there.")] = False,
    task: Annotated[str | None, Option(help="binary, multiclass or regression.")] = None,
    metric: Annotated[
        str | None,
        Option(help="Such as roc_auc, mae, poisson_deviance, tweedie_1.5 or pinball_0.9."),
    ] = None,
    positive_class: Annotated[str | None, Option(help="The label that counts as positive.")] = None,
    column_types: ColumnTypes = None,
    sample_weight: Annotated[str | None, Option(help="The column of row weights.")] = None,
    groups: Annotated[
        str | None, Option(help="The column whose values no split may divide.")
    ] = None,
    time_order: Annotated[
        str | None, Option(help="The column that orders the rows in time.")
    ] = None,
    exposure: Annotated[
        str | None, Option(help="The column, such as years, that the target is a total over.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="NAME=DIRECTION", help="increasing or decreasing. May be repeated."),
    ] = None,
    cv: Annotated[int | None, Option(help="The number of folds.")] = None,
    validation: Annotated[Path | None, Option(help="Validation rows, never trained on.")] = None,
    time_budget: TimeBudget = None,
    max_trials: MaxTrials = None,
    algorithms: Annotated[list[str] | None, Option(help="Names, separated by commas.")] = None,
    search_space: Annotated[Path | None, Option(help="A TOML file of overrides.")] = None,
    portfolio: Annotated[bool, Option(help="Open with known good configurations.")] = True,
    ensemble: Annotated[
        str,
        Option(
            help="auto, weighted, stacking, multilayer, blending, soft_voting, hard_voting, none."
        ),
    ] = "auto",
    max_latency_ms: Annotated[float | None, Option(help="The most that one row may take.")] = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
    random_state: Seed = 0,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    verbose: Verbose = True,
) -> None:
    """Search for the best model, and write it with its leaderboard and report."""
    from automl.io.files import TableFile
    from automl.io.writing import check_writable, write_csv
    from automl.report.leaderboard import for_export
    from automl.search.run_folder import MANIFEST

    model_path, board_path, report_path = paths = [
        out / name for name in (MODEL_FILE, _BOARD_FILE, REPORT_FILE)
    ]
    for path in paths:
        if path.exists() and not overwrite and not (out / MANIFEST).exists():
            raise InputError(f"{path} exists. Choose another --out, or pass --overwrite.")
        check_writable(path, inputs=[table, validation or table])
    spelt = sheet, header_row, encoding, decimal, date_order
    rows = TableFile(table, *spelt)
    if target is None:
        with warnings.catch_warnings(action="ignore"):  # they come again when it is read whole
            target = str(next(rows.chunks(1)).columns[-1])
    with on_cluster(scheduler):
        model = automl.fit(
            rows,
            target,
            task=task,
            metric=metric,
            positive_class=positive_class,
            column_types=_pairs(column_types, _TYPES_TAKE),
            sample_weight=sample_weight,
            groups=groups,
            time_order=time_order,
            exposure=exposure,
            monotone=_pairs(monotone, "--monotone takes NAME=DIRECTION, such as income=increasing"),
            cv=cv,
            validation=(TableFile(validation, *spelt), target) if validation else None,
            time_budget=time_budget,
            max_trials=max_trials,
            algorithms=algorithms and [name.strip() for name in ",".join(algorithms).split(",")],
            search_space=search_space,
            portfolio=portfolio,
            ensemble=ensemble,
            max_latency_ms=max_latency_ms,
            run_dir=out,
            overwrite=overwrite,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
    model.save(model_path)
    board = model.leaderboard()
    write_csv([for_export(board)], board_path)
    print_leaderboard(model, board)
    if model.stop_reason != "interrupted":
        with suppress(KeyboardInterrupt), sigterm_as_interrupt():
            model.report(report_path, verbose=verbose)
            print(f"Wrote {MODEL_FILE}, {_BOARD_FILE} and {REPORT_FILE} to {out}.")
            return
    copy.copy(model).report(report_path, verbose=False)  # a copy has no rows to analyse
    print(f"Interrupted. Wrote {model_path}; the same command resumes.")
    raise typer.Exit(INTERRUPTED)


def forecast(
    table: TablePath,
    target: Annotated[str, Option(help="The column to forecast.")],
    horizon: Annotated[int, Option(help="How many periods ahead.")],
    time: Annotated[str | None, Option(help="The time column. [default: the dates]")] = None,
    series: Annotated[
        list[str] | None, Option(help="A column that tells the series apart. May be repeated.")
    ] = None,
    future: Annotated[
        Path | None, Option(help="The periods ahead, with the columns that are known in advance.")
    ] = None,
    out: Annotated[
        Path,
        Option(help="The folder for the results, or a .csv or .xlsx file for the forecast alone."),
    ] = Path("forecast"),
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace earlier results there.")
    ] = False,
    coverage: Annotated[float, Option(help="The share that low and high should hold.")] = 0.9,
    season: Annotated[
        list[float] | None, Option(help="In periods. May be repeated. [default: inferred]")
    ] = None,
    metric: Annotated[
        str | None, Option(help="mase for the median, or rmsse for the mean.")
    ] = None,
    column_types: ColumnTypes = None,
    time_budget: TimeBudget = None,
    max_trials: MaxTrials = None,
    n_jobs: Jobs = -1,
    random_state: Seed = 0,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    verbose: Verbose = True,
) -> None:
    """Forecast one series or many, and write that with its model, leaderboard and report."""
    from automl.io.files import TableFile
    from automl.io.writing import check_writable, write_csv, write_table
    from automl.metrics.scorers import LEVEL
    from automl.report.leaderboard import for_export
    from automl.report.summary import describe_expectation

    is_one_file = out.suffix.lower() in (".csv", ".xlsx")
    names = _FORECAST_FILE, MODEL_FILE, _BOARD_FILE, REPORT_FILE
    paths = [out] if is_one_file else [out / name for name in names]
    for path in paths:
        check_writable(path, inputs=[table, future or table])
        if path.exists() and not overwrite and not is_one_file:
            raise InputError(f"{path} exists. Choose another --out, or pass --overwrite.")
    LEVEL.check("coverage", coverage)
    forecaster = automl.forecast(
        TableFile(table, sheet, header_row, encoding, decimal, date_order),
        target,
        time=time,
        series=series,
        horizon=horizon,
        future=TableFile(future, None, None, encoding, decimal, date_order) if future else None,
        season=season,
        metric=cast(Any, metric),
        column_types=_pairs(column_types, _TYPES_TAKE),
        time_budget=time_budget,
        max_trials=max_trials,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    write_table([forecaster.predict(coverage=coverage)], paths[0])
    if not is_one_file:
        forecaster.save(paths[1])
        write_csv([for_export(forecaster.leaderboard())], paths[2])
        forecaster.report(paths[3])
    print(describe_expectation(forecaster.expected_score, forecaster.metric))
    print(f"Wrote {out}." if is_one_file else f"Wrote {', '.join(names)} to {out}.")


def warmup(
    exact: Annotated[bool, Option("--exact", help="Also those for exact splits.")] = False,
) -> None:
    """Compile the kernels now, so that the first fit need not."""
    from automl._core.kernel_cache import cache_folder, can_write_cache
    from automl.forecasting import statistical
    from automl.learners.registry import ALGORITHMS
    from automl.learners.warmup import warm_up
    from automl.report.summary import COMPILING

    folder = cache_folder()
    if not can_write_cache():
        raise InputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    seconds = warm_up(lambda: print(COMPILING, flush=True), ALGORITHMS, exact=exact, threaded=True)
    seconds += statistical.warm_up(lambda: None if seconds else print(COMPILING, flush=True))
    print(f"Compiled in {seconds:.0f} s into {folder}." if seconds else f"Ready in {folder}.")


def _pairs(given: list[str] | None, otherwise: str) -> dict[str, str]:
    from automl.data.column import Kind
    from automl.data.constraints import SIGNS

    # A name may hold commas, so only one after a value ends a pair.
    values = "|".join([*SIGNS, *get_args(Kind)])
    one_pair = re.compile(rf"(.+?=(?:{values})(?=,)|.+)(?:,\s*)?", re.DOTALL)
    pairs = [pair for each in given or () for pair in one_pair.findall(each)]
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"{otherwise}, not {pair!r}.")
    return {name: value for name, _, value in (pair.rpartition("=") for pair in pairs)}
