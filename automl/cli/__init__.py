"""The `automl` command. Each one imports what it needs when it runs, so that --help is quick."""

import sys
import warnings

import typer

from automl._core.errors import InputError
from automl.cli import comparing, fitting, predicting, reporting

app = typer.Typer(
    help="The best model for a table within a time budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    fitting.fit,
    predicting.predict,
    predicting.drift,
    predicting.export,
    fitting.forecast,
    comparing.compare,
    reporting.leaderboard,
    reporting.report,
    reporting.profile,
    fitting.warmup,
):
    app.command()(command)


def main() -> None:
    warnings.showwarning = _show_warning
    for stream in (sys.stdout, sys.stderr):  # a console may lack the characters of a column's name
        getattr(stream, "reconfigure", dict)(errors="replace")
    try:
        app()
    except InputError as mistake:
        print(f"Error: {mistake}", file=sys.stderr)
        sys.exit(2)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)
