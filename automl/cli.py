"""The `automl` command."""

import copy
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, cast

import joblib
import pandas as pd
import typer
from typer import Argument, Option

import automl
from automl._core.deadline import sigterm_as_interrupt
from automl._core.errors import InputError, listed, unknown_name
from automl._core.kernel_cache import cache_folder, can_write_cache
from automl.data.frames import as_frame, find_name
from automl.forecasting import statistical
from automl.io.files import TableFile
from automl.io.writing import check_writable, replacing, write_csv
from automl.learners.warmup import warm_up
from automl.metrics.scorers import LEVEL
from automl.report.leaderboard import as_markdown, as_text, for_export
from automl.report.summary import COMPILING, describe_expectation, profile_as_text

app = typer.Typer(
    help="The best model for a table within a time budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_MODEL_FILE, _BOARD_FILE, _REPORT_FILE = "model.automl", "leaderboard.csv", "report.html"
_FORECAST_FILE = "forecast.csv"
_CELLS_PER_CHUNK = 1_000_000
_INTERRUPTED = 130

ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="A model file, or the folder that fit wrote.")
]
TablePath = Annotated[
    Path, Argument(metavar="TABLE", help="A CSV, TSV, Excel or Parquet file; - reads a pipe.")
]
TestPath = Annotated[Path | None, Option(help="Rows with the target, to score the model on.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook, by name or number.")]
HeaderRow = Annotated[int | None, Option(help="The row with the names, from 1; 0 if none.")]
Encoding = Annotated[str | None, Option(help="Of a text file, such as cp1252. [default: detected]")]
Decimal = Annotated[str | None, Option(help="The decimal mark, . or , where it is ambiguous.")]
DateOrder = Annotated[str | None, Option(help="dmy, mdy or ymd, where dates are ambiguous.")]
ColumnTypes = Annotated[
    list[str] | None,
    Option(metavar="NAME=TYPE", help="number, category, date, text or ignore. May be repeated."),
]
TimeBudget = Annotated[float | None, Option(help="Seconds. [default: 60]")]
MaxTrials = Annotated[int | None, Option(help="Alone, it makes the run repeatable.")]
Jobs = Annotated[int, Option(help="Trials at once; -1 is one per core.")]
Seed = Annotated[int, Option(help="The seed.")]
Verbose = Annotated[bool, Option("--verbose/--quiet", help="Show progress.")]


@app.command()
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
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    random_state: Seed = 0,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    verbose: Verbose = True,
) -> None:
    """Search for the best model, and write it with its leaderboard and report."""
    from automl.search.run_folder import MANIFEST  # which imports Optuna

    model_path, board_path, report_path = paths = [
        out / name for name in (_MODEL_FILE, _BOARD_FILE, _REPORT_FILE)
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
    with _on_cluster(scheduler):
        model = automl.fit(
            rows,
            target,
            task=task,
            metric=metric,
            positive_class=positive_class,
            column_types=_column_types(column_types or []),
            sample_weight=sample_weight,
            groups=groups,
            time_order=time_order,
            exposure=exposure,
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
    write_csv([for_export(model.leaderboard())], board_path)
    _print_leaderboard(model, model.leaderboard())
    if model.stop_reason != "interrupted":
        with suppress(KeyboardInterrupt), sigterm_as_interrupt():
            model.report(report_path, verbose=verbose)
            print(f"Wrote {_MODEL_FILE}, {_BOARD_FILE} and {_REPORT_FILE} to {out}.")
            return
    copy.copy(model).report(report_path, verbose=False)  # a copy has no rows to analyse
    print(f"Interrupted. Wrote {model_path}; the same command resumes.")
    raise typer.Exit(_INTERRUPTED)


@app.command()
def predict(
    model_path: ModelPath,
    table: TablePath,
    out: Annotated[Path | None, Option(help="A CSV file. [default: standard output]")] = None,
    keep: Annotated[list[str] | None, Option(help="A column to copy. May be repeated.")] = None,
    threshold: Annotated[float | None, Option(help="In place of the model's own.")] = None,
    coverage: Annotated[
        float | None, Option(help="Add low and high limits, such as for 0.9.")
    ] = None,
    quantiles: Annotated[
        str | None, Option(help="Add a column for each, such as 0.1,0.5,0.9.")
    ] = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Predict each row: the prediction, then p_<label> for each class."""
    if out:
        inputs = [model_path, model_path / _MODEL_FILE, table]
        _prepare_output(out, (".csv", ".txt", ""), inputs)
    model = _load(model_path) if threshold is None else _load(model_path).with_threshold(threshold)
    file = TableFile(table, sheet, header_row, encoding, decimal, date_order)
    chunks = map(as_frame, file.chunks(_CELLS_PER_CHUNK))
    predictions = (
        _predictions(model, rows, keep or [], coverage, _levels(quantiles)) for rows in chunks
    )
    write_csv(predictions, out or sys.stdout)


@app.command()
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
        Path, Option(help="The folder for the results, or a .csv file for the forecast alone.")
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
    is_one_file = out.suffix.lower() == ".csv"
    names = _FORECAST_FILE, _MODEL_FILE, _BOARD_FILE, _REPORT_FILE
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
        column_types=_column_types(column_types or []),
        time_budget=time_budget,
        max_trials=max_trials,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    write_csv([forecaster.predict(coverage=coverage)], paths[0])
    if not is_one_file:
        forecaster.save(paths[1])
        write_csv([for_export(forecaster.leaderboard())], paths[2])
        forecaster.report(paths[3])
    print(describe_expectation(forecaster.expected_score, forecaster.metric))
    print(f"Wrote {out}." if is_one_file else f"Wrote {', '.join(names)} to {out}.")


@app.command()
def leaderboard(
    model_path: ModelPath,
    test: TestPath = None,
    top: Annotated[int, Option(min=1, help="How many models to show.")] = 12,
    out: Annotated[Path | None, Option(help="Also write all of it, as .csv or .md.")] = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Print the best models of a run."""
    if out:
        _prepare_output(out, (".csv", ".md"), inputs=[model_path, test or model_path])
    model = _load(model_path)
    board = model.leaderboard(
        test and TableFile(test, sheet, header_row, encoding, decimal, date_order)
    )
    _print_leaderboard(model, board, top)
    if out and out.suffix.lower() == ".md":
        with replacing(out) as file:
            file.write(as_markdown(board).encode())
    elif out:
        write_csv([for_export(board)], out)


@app.command()
def report(
    model_path: ModelPath,
    test: TestPath = None,
    out: Annotated[Path, Option(help="The HTML file.")] = Path(_REPORT_FILE),
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    verbose: Verbose = True,
) -> None:
    """Write a model's report. The parts that need rows appear with --test."""
    _prepare_output(out, (".html", ".htm"), inputs=[model_path, test or model_path])
    rows = test and TableFile(test, sheet, header_row, encoding, decimal, date_order)
    print(f"Wrote {_load(model_path).report(out, rows, verbose=verbose)}.")


@app.command()
def profile(
    table: TablePath,
    out: Annotated[Path | None, Option(help="Also write all of it, as CSV.")] = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Print each column's type, missing share and values, and which ones are collinear."""
    if out:
        _prepare_output(out, (".csv",), inputs=[table])
    columns = automl.profile(TableFile(table, sheet, header_row, encoding, decimal, date_order))
    print(profile_as_text(columns))
    if out:
        write_csv([columns], out)


@app.command()
def warmup(
    exact: Annotated[bool, Option("--exact", help="Also those for exact splits.")] = False,
) -> None:
    """Compile the kernels now, so that the first fit need not."""
    folder = cache_folder()
    if not can_write_cache():
        raise InputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    seconds = warm_up(lambda: print(COMPILING, flush=True), exact=exact, threaded=True)
    seconds += statistical.warm_up(lambda: None if seconds else print(COMPILING, flush=True))
    print(f"Compiled in {seconds:.0f} s into {folder}." if seconds else f"Ready in {folder}.")


def main() -> None:
    warnings.showwarning = _show_warning
    for stream in (sys.stdout, sys.stderr):  # a console may lack the characters of a column's name
        getattr(stream, "reconfigure", dict)(errors="replace")
    try:
        app()
    except InputError as mistake:
        print(f"Error: {mistake}", file=sys.stderr)
        sys.exit(2)


def _load(path: Path) -> automl.Model:
    model = automl.load(path / _MODEL_FILE if path.is_dir() else path)
    if not isinstance(model, automl.Model):
        raise InputError(f"{path} is a forecaster. Run automl forecast on the newer table.")
    return model


def _predictions(
    model: automl.Model,
    rows: pd.DataFrame,
    keep: list[str],
    coverage: float | None,
    levels: list[float],
) -> pd.DataFrame:
    kept = []
    names = [name for given in keep for name in ([given] if given in rows else given.split(","))]
    for name in names:
        if (found := find_name(name, rows.columns.tolist())) is None:
            raise unknown_name("column to keep", name, rows.columns)
        kept.append(found)
    columns: dict[str, Any]
    if (classes := model.classes_) is None:
        columns = {"prediction": model.predict(rows)}
    else:
        probabilities = model.predict_proba(rows)
        columns = {"prediction": model.decide(probabilities)}
        columns |= {f"p_{label}": probabilities[:, at] for at, label in enumerate(classes)}
    if coverage is not None:
        columns["low"], columns["high"] = model.predict_interval(rows, coverage).T
    if levels:
        by_level = zip(levels, model.predict_quantiles(rows, levels).T, strict=True)
        columns |= {f"q{level}": values for level, values in by_level}
    if clashes := [name for name in kept if name in columns]:
        raise InputError(f"Cannot keep {listed(clashes)}: the output has a column of that name.")
    return pd.concat([rows[kept].reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def _print_leaderboard(model: automl.Model, board: pd.DataFrame, top: int = 12) -> None:
    print(as_text(board, model.metric, top))
    print(describe_expectation(model.expected_score, model.metric))


def _prepare_output(path: Path, suffixes: tuple[str, ...], inputs: list[Path]) -> None:
    check_writable(path, inputs)
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"This is written as {suffixes[0][1:].upper()}; name the file {path.stem}{suffixes[0]}."
        )
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def _on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(address, timeout=5)
    except ImportError:
        raise InputError("--scheduler needs Dask: install automl with its dask extra.") from None
    except (OSError, ValueError) as cause:
        raise InputError(f"Cannot reach the scheduler {address}: {cause}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _levels(given: str | None) -> list[float]:
    try:
        return [] if given is None else list(map(float, given.split(",")))
    except ValueError:
        raise InputError(f"--quantiles takes shares such as 0.1,0.9, not {given!r}.") from None


def _column_types(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--column-types takes NAME=TYPE, such as zip=category, not {pair!r}.")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs)}
