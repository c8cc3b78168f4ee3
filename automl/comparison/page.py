"""A study's HTML report."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from automl.comparison.statistics import LEVEL, Scoreboard
from automl.metrics.scorers import SCORERS
from automl.report.charts import Axis, Chart, Series
from automl.report.page import templates

if TYPE_CHECKING:
    from automl.comparison.results import Comparison

_STYLES = ("first", "second", "third", "ink", "fourth", "fifth", "sixth", "faint")
_MOST_RANK_TICKS = 10


def render_page(results: Comparison, board: Scoreboard) -> str:
    standings, n_contenders = results.standings, len(board.order)
    ranks = Axis("mean rank", (1, max(n_contenders, 2)))
    ticks = np.arange(1, max(n_contenders, 2) + 1, -(-n_contenders // _MOST_RANK_TICKS))
    finished = results.runs.dropna(subset="error").groupby(["table", "contender"])["error"].mean()
    return (
        templates()
        .get_template("study.html")
        .render(
            results=results,
            standings=standings,
            board=board,
            level=LEVEL,
            rank_ticks=list(zip(ranks.place(ticks), ticks, strict=True)),
            places=dict(zip(board.order, ranks.place(standings["mean_rank"]), strict=True)),
            error_against_time=_error_against_time(standings),
            mean_errors=finished.to_dict(),
            metrics=results.runs.groupby("table")["metric"].first().dropna().map(_as_error),
        )
    )


def _error_against_time(standings: pd.DataFrame) -> Chart | None:
    timed = standings[standings["fit_seconds"] > 0]
    if timed.empty:
        return None
    series = []
    for (name, row), style in zip(timed.iterrows(), cycle(_STYLES)):
        seconds, ratio = row["fit_seconds"], row["error_ratio"]
        note = f"{name}: {ratio:.3f} in {seconds:.3g} s"
        series.append(
            Series("line", [seconds] * 2, row[["ratio_low", "ratio_high"]], f"{style} soft")
        )
        series.append(Series("dots", [seconds], [ratio], style, str(name), [note], 6))
    spread = np.log10([timed["fit_seconds"].min(), timed["fit_seconds"].max()])
    return Chart(
        "Error against time",
        "Lower and further left is better. A line spans the 95% interval.",
        Axis("mean seconds to fit", (spread[0] - 0.3, spread[1] + 0.3), is_log=True),
        Axis("error ratio"),
        series,
    )


def _as_error(metric: object) -> str:
    scorer = SCORERS.get(str(metric))
    return f"1 \N{MINUS SIGN} {metric}" if scorer and scorer.greater_is_better else str(metric)
