"""The commands that describe a model or a table."""

from pathlib import Path
from typing import Annotated

from typer import Option

import automl
from automl.cli.options import (
    REPORT_FILE,
    DateOrder,
    Decimal,
    Encoding,
    HeaderRow,
    ModelPath,
    Sheet,
    TablePath,
    TestPath,
    Verbose,
    load_model,
    prepare_output,
    print_leaderboard,
)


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
    from automl.io.files import TableFile
    from automl.io.writing import replacing, write_csv
    from automl.report.leaderboard import as_markdown, for_export

    if out:
        prepare_output(out, (".csv", ".md"), inputs=[model_path, test or model_path])
    model = load_model(model_path)
    board = model.leaderboard(
        test and TableFile(test, sheet, header_row, encoding, decimal, date_order)
    )
    print_leaderboard(model, board, top)
    if out and out.suffix.lower() == ".md":
        with replacing(out) as file:
            file.write(as_markdown(board).encode())
    elif out:
        write_csv([for_export(board)], out)


def report(
    model_path: ModelPath,
    test: TestPath = None,
    out: Annotated[Path, Option(help="The HTML file.")] = Path(REPORT_FILE),
    sheet: Sheet = None,
    header_row: HeaderRow = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    verbose: Verbose = True,
) -> None:
    """Write a model's report. The parts that need rows appear with --test."""
    from automl.io.files import TableFile

    prepare_output(out, (".html", ".htm"), inputs=[model_path, test or model_path])
    rows = test and TableFile(test, sheet, header_row, encoding, decimal, date_order)
    print(f"Wrote {load_model(model_path).report(out, rows, verbose=verbose)}.")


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
    from automl.io.files import TableFile
    from automl.io.writing import write_csv
    from automl.report.summary import profile_as_text

    if out:
        prepare_output(out, (".csv",), inputs=[table])
    columns = automl.profile(TableFile(table, sheet, header_row, encoding, decimal, date_order))
    print(profile_as_text(columns))
    if out:
        write_csv([columns], out)
