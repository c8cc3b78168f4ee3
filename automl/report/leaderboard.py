"""The leaderboard, as a DataFrame and as text."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd

from automl.search.finale import Results


def leaderboard(results: Results, *, greater_is_better: bool) -> pd.DataFrame:
    """Every trial and ensemble, best first; those that failed come last."""
    frame = pd.DataFrame(map(asdict, results.entries))
    weights = results.recipes[results.selected].shares
    frame["failure"] = frame["failure"].mask(frame["failure"] == "")
    at = frame.columns.tolist().index("params")
    frame.insert(at, "kept", frame["model"].isin(results.recipes))
    frame.insert(at, "selected", frame["model"] == results.selected)
    frame.insert(at, "weight", [weights.get(name, 0.0) for name in frame["model"]])
    return frame.sort_values(
        "score", ascending=not greater_is_better, kind="stable", ignore_index=True
    )


def for_export(board: pd.DataFrame) -> pd.DataFrame:
    """The leaderboard with its parameters as JSON text."""
    return board.assign(params=board["params"].map(json.dumps))


def as_text(board: pd.DataFrame, metric: str, n_rows: int = 12) -> str:
    """The best of the kept models and always the selected one, within 80 columns."""
    kept = board[board["kept"]]
    shown = kept[(np.arange(len(kept)) < n_rows) | kept["selected"]]
    marks = np.where(shown["selected"], "* ", "  ")
    columns = {"  model": marks + shown["model"], metric[:17]: shown["score"].map(number_text)}
    if "test_score" in shown:
        columns["test"] = shown["test_score"].map(number_text)
    columns["by"] = shown["validated_by"]
    columns["fit s"] = shown["fit_seconds"].map("{:.1f}".format)
    columns["ms/1k"] = shown["predict_ms"].map("{:.1f}".format)
    columns["weight"] = shown["weight"].map(lambda weight: f"{weight:.2f}" if weight else "")

    cells = [[title, *values] for title, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for name, *rest in zip(*cells, strict=True)
    ]
    n_failed = int(board["failure"].notna().sum())
    failed = f", {n_failed} failed" if n_failed else ""
    return "\n".join([*lines, f"* selected; showing {len(shown)} of {len(board)} models{failed}"])


def number_text(score: float) -> str:
    """Five significant digits, without an exponent at everyday sizes."""
    return f"{score:,.0f}" if 1e4 <= abs(score) < 1e9 else f"{score:#.5g}"
