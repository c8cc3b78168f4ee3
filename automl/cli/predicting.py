"""The commands that apply a model to new rows."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import automl
from automl._core.errors import InputError
from automl.cli.options import (
    MODEL_FILE,
    DateOrder,
    Decimal,
    Encoding,
    HeaderRow,
    ModelPath,
    Sheet,
    TablePath,
    load_either,
    load_model,
    prepare_output,
)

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
    """Predict each row: the prediction, then p_<label> for each class.

    For a forecaster, TABLE has the periods ahead, with the columns that are known in advance.
    """
    from automl.cli.predictions import predictions_for
    from automl.data.frames import as_frame
    from automl.io.files import TableFile
    from automl.io.writing import write_table

    if out:
        inputs = [model_path, model_path / MODEL_FILE, table]
        prepare_output(out, (".csv", ".xlsx", ".txt", ""), inputs)
    model = load_either(model_path)
    file = TableFile(table, sheet, header_row, encoding, decimal, date_order)
    if not isinstance(model, automl.Model):
        if keep or quantiles or reasons or threshold is not None:
            raise InputError("A forecaster takes no --keep, --threshold, --quantiles or --reasons.")
        forecast = model.predict(file) if coverage is None else model.predict(file, coverage)
        write_table([forecast], out or sys.stdout)
        return
    if threshold is not None:
        model = model.with_threshold(threshold)
    chunks = map(as_frame, file.chunks(_CELLS_PER_CHUNK))
    predictions = (
        predictions_for(model, rows, keep or [], coverage, _levels(quantiles), reasons)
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
    from automl.io.files import TableFile
    from automl.io.writing import write_table
    from automl.report.summary import drift_as_text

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


def export(
    model_path: ModelPath,
    out: Annotated[Path, Option(help="The ONNX file.")] = Path("model.onnx"),
    rows: Annotated[
        Path | None, Option(help="A table to check the export on, best that of the fit.")
    ] = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Write the whole pipeline as ONNX, which runs without Python."""
    from automl.io.files import TableFile

    prepare_output(out, (".onnx",), inputs=[model_path, rows or model_path])
    table = rows and TableFile(rows, sheet, header_row, encoding, decimal, date_order)
    print(f"Wrote {load_model(model_path).to_onnx(out, table)}, checked with onnxruntime.")


def _levels(given: str | None) -> list[float]:
    try:
        return [] if given is None else list(map(float, given.split(",")))
    except ValueError:
        raise InputError(f"--quantiles takes shares such as 0.1,0.9, not {given!r}.") from None
