"""The `automl` command."""

import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Argument, Option

import automl
from automl.data.files import read_cells, write_csv
from automl.errors import InputError, listed, unknown_name
from automl.jit import cache_folder
from automl.learners.warmup import warm_up
from automl.report.leaderboard import as_text, for_export
from automl.report.summary import COMPILING

app = typer.Typer(
    help="The best model for a table within a time budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_MODEL_FILE = "model.automl"

ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="A model file, or the folder that fit wrote.")
]
TablePath = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV or Parquet file.")]


@app.command()
def fit(
    table: TablePath,
    target: Annotated[str | None, Option(help="The column to predict. [default: the last]")] = None,
    out: Annotated[Path, Option(help="The folder for the model and its leaderboard.")] = Path(
        "run"
    ),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run there.")] = False,
    task: Annotated[str | None, Option(help="binary, multiclass or regression.")] = None,
    metric: Annotated[str | None, Option(help="Such as roc_auc, f1 or mae.")] = None,
    positive_class: Annotated[str | None, Option(help="The label that counts as positive.")] = None,
    column_types: Annotated[
        list[str] | None,
        Option(metavar="NAME=TYPE", help="number, category, date or ignore. May be repeated."),
    ] = None,
    sample_weight: Annotated[str | None, Option(help="The column of row weights.")] = None,
    cv: Annotated[int | None, Option(help="The number of folds.")] = None,
    time_budget: Annotated[float | None, Option(help="Seconds. [default: 60]")] = None,
    max_trials: Annotated[int | None, Option(help="Alone, it makes the run repeatable.")] = None,
    algorithms: Annotated[list[str] | None, Option(help="Names, separated by commas.")] = None,
    search_space: Annotated[Path | None, Option(help="A TOML file of overrides.")] = None,
    portfolio: Annotated[bool, Option(help="Open with known good configurations.")] = True,
    ensemble: Annotated[
        str, Option(help="auto, weighted, stacking, blending, soft_voting, hard_voting or none.")
    ] = "auto",
    n_jobs: Annotated[int, Option(help="Trials at once; -1 is one per core.")] = -1,
    random_state: Annotated[int, Option(help="The seed.")] = 0,
    verbose: Annotated[bool, Option("--verbose/--quiet", help="Show progress.")] = True,
) -> None:
    """Search for the best model, save it and print the leaderboard."""
    model_path, board_path = out / _MODEL_FILE, out / "leaderboard.csv"
    for path in (model_path, board_path):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or pass --overwrite.")
        _check_writable(path, inputs=[table])
    model = automl.fit(
        table,
        target or str(read_cells(table).columns[-1]),
        task=task,
        metric=metric,
        positive_class=positive_class,
        column_types=_column_types(column_types or []),
        sample_weight=sample_weight,
        cv=cv,
        time_budget=time_budget,
        max_trials=max_trials,
        algorithms=algorithms and [name.strip() for name in ",".join(algorithms).split(",")],
        search_space=search_space,
        portfolio=portfolio,
        ensemble=ensemble,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    out.mkdir(parents=True, exist_ok=True)
    model.save(model_path)
    board = model.leaderboard()
    write_csv(for_export(board), board_path)
    print(as_text(board, model.metric))
    print(f"Wrote {model_path} and {board_path}.")


@app.command()
def predict(
    model_path: ModelPath,
    table: TablePath,
    out: Annotated[Path | None, Option(help="A CSV file. [default: standard output]")] = None,
    keep: Annotated[list[str] | None, Option(help="A column to copy. May be repeated.")] = None,
) -> None:
    """Predict each row: the prediction, then p_<label> for each class."""
    if out:
        if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".pq", ".tsv", ".json"):
            raise InputError(f"Predictions are written as CSV; name the file {out.stem}.csv.")
        _check_writable(out, inputs=[model_path, model_path / _MODEL_FILE, table])
    model, rows = _load(model_path), read_cells(table)
    keep = [
        name for given in keep or [] for name in ([given] if given in rows else given.split(","))
    ]
    for name in keep:
        if name not in rows.columns:
            raise unknown_name("column to keep", name, map(str, rows.columns))
    columns: dict[str, Any]
    if (classes := model.classes_) is None:
        columns = {"prediction": model.predict(rows)}
    else:
        probabilities = model.predict_proba(rows)
        columns = {"prediction": classes[probabilities.argmax(axis=1)]}
        columns |= {f"p_{label}": probabilities[:, at] for at, label in enumerate(classes)}
    if clashes := [name for name in keep if name in columns]:
        raise InputError(f"Cannot keep {listed(clashes)}: the output has a column of that name.")
    output = pd.concat([rows[keep].reset_index(drop=True), pd.DataFrame(columns)], axis=1)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    write_csv(output, out or sys.stdout)


@app.command()
def leaderboard(
    model_path: ModelPath,
    test: Annotated[Path | None, Option(help="Rows with the target, to score models on.")] = None,
    top: Annotated[int, Option(min=1, help="How many models to show.")] = 12,
) -> None:
    """Print the best models of a run."""
    model = _load(model_path)
    print(as_text(model.leaderboard(test), model.metric, top))


@app.command()
def warmup(
    exact: Annotated[bool, Option("--exact", help="Also those for exact splits.")] = False,
) -> None:
    """Compile the kernels now, so that the first fit need not."""
    if (folder := cache_folder()) is None:
        raise InputError("No cache folder can be written. Set NUMBA_CACHE_DIR to one that can.")
    seconds = warm_up(lambda: print(COMPILING, flush=True), exact=exact)
    print(f"Compiled in {seconds:.0f} s into {folder}." if seconds else f"Ready in {folder}.")


def main() -> None:
    warnings.showwarning = _show_warning
    try:
        app()
    except InputError as mistake:
        print(f"Error: {mistake}", file=sys.stderr)
        sys.exit(2)


def _load(path: Path) -> automl.Model:
    return automl.load(path / _MODEL_FILE if path.is_dir() else path)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _column_types(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--column-types takes NAME=TYPE, such as zip=category, not {pair!r}.")
    return {name: kind for name, _, kind in (pair.rpartition("=") for pair in pairs)}


def _check_writable(path: Path, inputs: list[Path]) -> None:
    """Refuse now what would otherwise fail, or destroy an input, after the work is done."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"Cannot write {path}: it is an input of this command.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")
