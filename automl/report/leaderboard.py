"""The leaderboard, as a DataFrame and as text."""

import json
import re
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len, set_cell_size

from automl.model.results import Results


def leaderboard(results: Results, *, greater_is_better: bool) -> pd.DataFrame:
    """Every trial and ensemble, best first; those that failed come last."""
    frame = pd.DataFrame(map(asdict, results.entries))
    if results.has_swapped_classes:  # the scores of the search are for the other class
        expected = {name: each.expected_score.value for name, each in results.assessments.items()}
        frame = frame.assign(score=frame["model"].map(expected), score_std=np.nan)
    weights = results.selected_combination.shares
    frame["failure"] = frame["failure"].astype("str").mask(frame["failure"] == "")
    at = frame.columns.tolist().index("params")
    frame.insert(at, "kept", frame["model"].isin(results.combinations))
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
    columns = {
        "  model": marks + shown["model"].map(lambda name: shortened(name, 22)),
        metric[:13]: shown["score"].map(number_text),
    }
    if "test_score" in shown:
        columns["test"] = shown["test_score"].map(number_text)
    columns["by"] = shown["validated_by"]
    columns["fit s"] = shown["fit_seconds"].map("{:.1f}".format)
    columns["ms/1k"] = shown["predict_ms"].map("{:.1f}".format)
    columns["weight"] = shown["weight"].map(lambda weight: f"{weight:.2f}" if weight else "")

    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    n_pruned = int(board["failure"].str.startswith("Pruned").sum())
    counts = {"pruned": n_pruned, "failed": int(board["failure"].notna().sum()) - n_pruned}
    others = "".join(f", {count} {what}" for what, count in counts.items() if count)
    summary = f"* selected; showing {len(shown)} of {len(board)} models{others}"
    return "\n".join([*aligned(rows, "<" + ">" * (len(columns) - 1)), summary])


def as_markdown(board: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        text = (
            "" if pd.isna(value) else number_text(value) if isinstance(value, float) else str(value)
        )
        return re.sub(r"[\\|<>*`\[\]$]", r"\\\g<0>", " ".join(text.split()))

    rows: list[Any] = [
        board.columns,
        ["---"] * board.shape[1],
        *for_export(board).itertuples(index=False),
    ]
    return "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)


def aligned(rows: list[list[str]], sides: str) -> list[str]:
    """Lines in which each column keeps to its side, < or >, however wide its characters are."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, side: str, width: int) -> str:
        return set_cell_size(cell, width) if side == "<" else " " * (width - cell_len(cell)) + cell

    return ["  ".join(map(padded, row, sides, widths)).rstrip() for row in rows]


def shortened(text: str, width: int) -> str:
    """On one line, and without the characters that would steer a terminal."""
    text = "".join(each if each.isprintable() else " " for each in text)
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def number_text(score: float, digits: int = 5) -> str:
    """To these significant digits, without an exponent at everyday sizes."""
    return f"{score:,.0f}" if 10 ** (digits - 1) <= abs(score) < 1e9 else f"{score:#.{digits}g}"
