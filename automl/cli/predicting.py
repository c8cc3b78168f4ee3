"""The commands that apply a model to new rows."""

import sys
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Option

import automl
from automl._core.errors import InputError, listed, unknown_name
from automl.cli.options import (
    MODEL_FILE,
    DateOrder,
    Decimal,
    Encoding,
    HeaderRow,
    ModelPath,
    Sheet,
    TablePath,
    load_model,
    prepare_output,
)
from automl.data.frames import as_frame, find_name
from automl.io.files import TableFile
from automl.io.writing import write_table
from automl.report.summary import drift_as_text

_CELLS_PER_CHUNK = 1_000_000
_DRIFTED = 1


def predict(
    model_path: ModelPath,
    table: TablePath,
    out: Annotated[
        Path | None, Option(help="A .csv or .xlsx file. [default: standard output]")
    ] = None,
    keep: Annotated[list[str] | None, Option(help="A column to copy. May be repeated.")] = None,
    threshold: Annotated[float | None, Option(help="In place of the model's own.")] = None,
    coverage: Annotated[
        float | None, Option(help="Add low and high limits, such as for 0.9.")
    ] = None,
    quantiles: Annotated[
        str | None, Option(help="Add a column for each, such as 0.1,0.5,0.9.")
    ] = None,
    reasons: Annotated[int, Option(min=0, help="Add each row's top reasons, such as 3.")] = 0,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Predict each row: the prediction, then p_<label> for each class."""
    if out:
        inputs = [model_path, model_path / MODEL_FILE, table]
        prepare_output(out, (".csv", ".xlsx", ".txt", ""), inputs)
    model = load_model(model_path)
    if threshold is not None:
        model = model.with_threshold(threshold)
    file = TableFile(table, sheet, header_row, encoding, decimal, date_order)
    chunks = map(as_frame, file.chunks(_CELLS_PER_CHUNK))
    predictions = (
        _predictions(model, rows, keep or [], coverage, _levels(quantiles), reasons)
        for rows in chunks
    )
    write_table(predictions, out or sys.stdout)


def drift(
    model_path: ModelPath,
    table: TablePath,
    reference: Annotated[
        Path | None, Option(help="Rows to compare with. [default: those of the fit]")
    ] = None,
    out: Annotated[Path | None, Option(help="Also write all of it, as .csv or .xlsx.")] = None,
    top: Annotated[int, Option(min=1, help="How many columns to show.")] = 12,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Compare new rows with those of the fit. The exit status is 1 if a column has drifted."""
    if out:
        prepare_output(out, (".csv", ".xlsx"), inputs=[model_path, table, reference or table])
    spelt = sheet, header_row, encoding, decimal, date_order
    columns = load_model(model_path).drift(
        TableFile(table, *spelt), reference and TableFile(reference, *spelt)
    )
    print(drift_as_text(columns, top))
    if out:
        write_table([columns.reset_index()], out)
    if columns["drifted"].any():
        raise typer.Exit(_DRIFTED)


def _predictions(
    model: automl.Model,
    rows: pd.DataFrame,
    keep: list[str],
    coverage: float | None,
    levels: list[float],
    n_reasons: int,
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
    if n_reasons:
        columns |= {
            str(name): cells.to_numpy()
            for name, cells in model.explain(rows).reasons(n_reasons).items()
        }
    if clashes := [name for name in kept if name in columns]:
        raise InputError(f"Cannot keep {listed(clashes)}: the output has a column of that name.")
    return pd.concat([rows[kept].reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def _levels(given: str | None) -> list[float]:
    try:
        return [] if given is None else list(map(float, given.split(",")))
    except ValueError:
        raise InputError(f"--quantiles takes shares such as 0.1,0.9, not {given!r}.") from None
