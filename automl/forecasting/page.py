"""A forecaster's leaderboard, and its HTML report."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np
import pandas as pd

from automl.forecasting.backtests import shown_series
from automl.forecasting.fitted import LEARNERS, FittedForecaster, ForecastModel
from automl.report.charts import Axis, Chart, Kind, Series
from automl.report.page import templates

_HORIZONS_SHOWN, _FEWEST_PERIODS_SHOWN = 6, 40


def leaderboard(model: ForecastModel) -> pd.DataFrame:
    """Best first. The trials have their part of the learners' weight."""
    board = pd.DataFrame(map(asdict, model.backtests.entries)).set_index("model")
    weights = dict(board["params"]["ensemble"])
    if LEARNERS in board.index:
        own = weights.get(LEARNERS, 0)
        weights |= {name: own * share for name, share in board["params"][LEARNERS].items()}
    board["gain_over_seasonal_naive"] = 1 - board["score"] / (
        board["score"]["seasonal_naive"] or np.nan
    )
    board["weight"] = [weights.get(name, 0.0) for name in board.index]
    board["selected"] = board.index == "ensemble"
    shown = [
        "algorithm",
        "score",
        "gain_over_seasonal_naive",
        "weight",
        "selected",
        "params",
    ]
    return board[shown].sort_values("score", kind="stable").reset_index()


def render_page(fitted: FittedForecaster, future: pd.DataFrame | None) -> str:
    problem = fitted.problem
    model = fitted.default_model if future is None else fitted.models[-1]
    is_waiting = future is None and fitted.future is None and model.known
    forecast = None if is_waiting else fitted.predict(future, 0.9)
    board, steps = leaderboard(model), np.arange(1, problem.horizon + 1)
    ours, naive = model.backtests.scores_by_step
    kind: Kind = "line" if problem.horizon > 1 else "dots"
    by_step = Chart(
        "Error by step ahead",
        "",
        Axis("step"),
        Axis(problem.metric.upper(), (0, 1.1 * np.nan_to_num([ours, naive]).max() or 1)),
        [
            Series(kind, steps, ours, name="this forecast"),
            Series(kind, steps, naive, "second", "seasonal naive"),
        ],
    )
    return (
        templates()
        .get_template("forecast.html")
        .render(
            problem=problem,
            description=problem.describe(fitted.history),
            model=model,
            others=[each for each in fitted.models if each is not model],
            warnings=fitted.warnings,
            board=board,
            scores=board.set_index("model"),
            by_step=by_step,
            is_waiting=is_waiting,
            charts=[
                _series_chart(fitted, model, forecast, each)
                for each in shown_series(fitted.history)
            ],
        )
    )


def _series_chart(
    fitted: FittedForecaster, model: ForecastModel, forecast: pd.DataFrame | None, series: int
) -> Chart:
    problem, history = fitted.problem, fitted.history
    calendar, horizon, end = problem.columns.calendar, problem.horizon, history.starts[series + 1]
    length = max(_HORIZONS_SHOWN * horizon, _FEWEST_PERIODS_SHOWN)
    cells = slice(max(history.starts[series], end - length), end)
    periods = history.periods[cells]
    lines = [Series("line", calendar.local_times(periods), history.values[cells], "ink", "actual")]
    examples = model.backtests.examples
    examples = examples[(examples[:, 0] == series) & (examples[:, 1] >= periods[0])]
    kind: Kind = "line" if horizon > 1 else "dots"
    for number, origin in enumerate(np.unique(examples[:, 1])):
        _, _, steps, values = examples[examples[:, 1] == origin].T
        times = calendar.local_times((origin + steps).astype(np.int64))
        lines.append(Series(kind, times, values, "second", "" if number else "backtests"))
    if forecast is not None:
        own = forecast.iloc[series * horizon : (series + 1) * horizon]
        times = calendar.local_times(periods[-1] + np.arange(1, horizon + 1))
        outline = np.append(times, times[::-1]), np.append(own["low"], own["high"].iloc[::-1])
        lines.append(Series(kind, times, own["prediction"], "first", "forecast"))
        lines.append(Series("line", *outline, "first band", "90% interval"))
    title = problem.columns.name_of(series)
    return Chart(
        title, "", Axis("", is_date=calendar.is_dated), Axis(problem.columns.target.name), lines
    )
