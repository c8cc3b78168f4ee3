"""What the commands share: their options, their input and their output."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import automl
from automl._core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MODEL_FILE, REPORT_FILE = "model.automl", "report.html"
INTERRUPTED = 130  # the exit status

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
Scheduler = Annotated[str | None, Option(help="The address of a Dask scheduler.")]
Seed = Annotated[int, Option(help="The seed.")]
Verbose = Annotated[bool, Option("--verbose/--quiet", help="Show progress.")]


def load_either(path: Path) -> automl.Model | automl.Forecaster:
    loaded: automl.Model | automl.Forecaster = automl.load(
        path / MODEL_FILE if path.is_dir() else path
    )
    return loaded


def load_model(path: Path) -> automl.Model:
    if not isinstance(model := load_either(path), automl.Model):
        raise InputError(f"{path} is a forecaster, which only automl predict and Python can use.")
    return model


def prepare_output(path: Path, suffixes: tuple[str, ...], inputs: list[Path]) -> None:
    from automl.io.writing import check_writable

    check_writable(path, inputs)
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"This is written as {suffixes[0][1:].upper()}; name the file {path.stem}{suffixes[0]}."
        )
    path.parent.mkdir(parents=True, exist_ok=True)


def print_leaderboard(model: automl.Model, board: pd.DataFrame, top: int = 12) -> None:
    from automl.report.leaderboard import as_text
    from automl.report.summary import describe_expectation

    print(as_text(board, model.metric, top))
    print(describe_expectation(model.expected_score, model.metric))


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client

        client = Client(address, timeout=5)
    except ImportError:
        raise InputError("--scheduler needs Dask: install automl with its dask extra.") from None
    except (OSError, ValueError) as cause:
        raise InputError(f"Cannot reach the scheduler {address}: {cause}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
