"""The entry point for series."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from automl._core.deadline import Deadline
from automl._core.settings import Allowed, is_number, one_of, whole

if TYPE_CHECKING:
    from automl.api.forecaster import Forecaster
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
    # As in `fit`, importing counts toward the budget.
    import numpy as np

    from automl.api.forecaster import Forecaster
    from automl.api.running import running
    from automl.data.dataset import Roles
    from automl.forecasting.fitting import ForecastOptions, run
    from automl.forecasting.learners import forecasting_space
    from automl.forecasting.problem import LONGEST_HORIZON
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
