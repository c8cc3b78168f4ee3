"""The entry point for series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from automl._core.deadline import Deadline
from automl._core.settings import Allowed, is_number, one_of, whole
from automl.api.running import running
from automl.ensemble.expected_score import Estimate
from automl.forecasting.columns import long_table
from automl.forecasting.fitted import FittedForecaster
from automl.forecasting.problem import LONGEST_HORIZON
from automl.io.files import FilePath
from automl.io.writing import check_writable, write_page
from automl.metrics.scorers import LEVEL
from automl.model import archive
from automl.report.leaderboard import number_text

if TYPE_CHECKING:
    from automl.forecasting.problem import ForecastMetric

_SEASON = Allowed(
    "a number of periods from 1 to 100,000", lambda value: is_number(value) and 1 <= value <= 1e5
)


def forecast(
    table: Any,
    target: str,
    *,
    time: str | None = None,
    series: str | Sequence[str] | None = None,
    horizon: int,
    future: Any = None,
    season: float | Sequence[float] | None = None,
    metric: ForecastMetric | None = None,
    column_types: Mapping[str, str] | None = None,
    time_budget: float | None = None,
    max_trials: int | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    verbose: bool = True,
) -> Forecaster:
    """Find the best way to forecast one series or many, within a budget.

    Args:
        table: A DataFrame or the path of a table, with a row for each series and time.
        target: The name of the column to forecast.
        time: That of the dates or numbered periods. By default, the only column of dates.
        series: That of the column or columns that tell the series apart, if there are several.
        horizon: How many periods to forecast.
        future: The columns that are known in advance: their names, or a table with their values.
            Without it, `predict` takes all other columns or none.
        season: The length of each season in periods; 1 for none. Inferred by default.
        metric: "mase" for the median, or "rmsse" for the mean. The latter is the default if most
            values are zero.
        column_types: "number", "category" or "ignore" for the other columns named.
        time_budget: Seconds for the whole call; 60 unless `max_trials` is given.
        max_trials: The most configurations of learners to try. Alone, it makes the run repeatable.
        n_jobs: Trials that run at once; -1 for one per core.
        random_state: The seed for the choice of origins and for the search.
        verbose: Whether to show progress.

    Raises:
        InputError: The data or an option is wrong. This comes before any search.
    """
    clock = Deadline()
    # Here, so that a program that only predicts never imports Optuna.
    from automl.data.dataset import Roles
    from automl.forecasting.fitting import ForecastOptions, run
    from automl.forecasting.learners import forecasting_space
    from automl.training.options import Options

    whole(1, LONGEST_HORIZON).check("horizon", horizon)
    one_of("mase", "rmsse", None).check("metric", metric)
    seasons = None if season is None else np.ravel(np.array(season, object)).tolist()
    for length in seasons or ():
        _SEASON.check("season", length)
    search = Options(
        roles=Roles(target),
        space=forecasting_space(),
        time_budget=time_budget,
        max_trials=max_trials,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    options = ForecastOptions(
        target=target,
        time=time,
        series=[] if series is None else np.ravel(series).tolist(),
        horizon=int(horizon),
        future=future,
        seasons=seasons,
        metric=metric,
        column_types=column_types or {},
        search=search,
    )
    with running(search.budget, clock, verbose=verbose) as (deadline, display, warnings):
        return Forecaster(run(table, options, deadline, display, warnings))


class Forecaster:
    """What `forecast` returns: the series so far, and the way to continue them."""

    __module__ = "automl"  # pickles name it by its public name

    def __init__(self, fitted: FittedForecaster) -> None:
        self._fitted = fitted

    @property
    def horizon(self) -> int:
        return self._fitted.problem.horizon

    @property
    def frequency(self) -> str:
        """One period in words, such as "month" or "business day"."""
        return self._fitted.problem.columns.calendar.period_name

    @property
    def seasons(self) -> list[float]:
        """Their lengths in periods, shortest first."""
        return list(self._fitted.problem.seasons)

    @property
    def metric(self) -> str:
        return self._fitted.problem.metric

    @property
    def expected_score(self) -> Estimate:
        """The metric's `value` on later periods, and the `low` and `high` of its 95% interval."""
        return self._fitted.default_model.backtests.expected_score

    @property
    def warnings(self) -> list[str]:
        """The warnings that the fit raised."""
        return list(self._fitted.warnings)

    def predict(self, future: Any = None, coverage: float = 0.9) -> pd.DataFrame:
        """The series and time columns, `prediction`, `low` and `high`, for each period ahead.

        `future` has a row for each of those, with the columns that are known in advance.
        """
        LEVEL.check("coverage", coverage)
        return self._fitted.predict(None if future is None else long_table(future), coverage)

    def update(self, newer_rows: Any) -> Forecaster:
        """A forecaster that starts after these rows, with no search. They may revise old ones."""
        return Forecaster(self._fitted.updated(long_table(newer_rows)))

    def leaderboard(self) -> pd.DataFrame:
        """Every candidate with its score on the backtests, best first."""
        from automl.forecasting.page import leaderboard

        return leaderboard(self._fitted.default_model)

    def report(self, path: FilePath = "forecast.html", future: Any = None) -> Path:
        """Write one HTML file, with the forecast that `predict(future)` gives."""
        from automl.forecasting.page import render_page

        check_writable(path := Path(path), [Path(future)] if isinstance(future, str | Path) else [])
        write_page(render_page(self._fitted, None if future is None else long_table(future)), path)
        return path

    def save(self, path: FilePath) -> None:
        """The file holds the series, which a forecast starts from."""
        archive.write(self._fitted, Path(path))

    def __getstate__(self) -> archive.Packed:
        return archive.pack(self._fitted)

    def __setstate__(self, packed: archive.Packed) -> None:
        self._fitted = archive.unpack(packed)

    def __repr__(self) -> str:
        problem, score = self._fitted.problem, number_text(self.expected_score.value, 3)
        about = f"{problem.describe(self._fitted.history)}; expected {self.metric} {score}"
        return f"<automl.Forecaster for {problem.columns.target.name!r}: {about}>"
