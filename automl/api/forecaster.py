"""What forecast returns."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from automl.ensemble.expected_score import Estimate
from automl.forecasting.columns import long_table
from automl.forecasting.fitted import FittedForecaster
from automl.io.files import FilePath
from automl.io.writing import check_writable, write_page
from automl.metrics.scorers import LEVEL
from automl.model import archive
from automl.report.leaderboard import number_text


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
