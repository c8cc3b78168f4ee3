"""The options of a run, checked before any data is read."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler

from automl._core.errors import InputError, unknown_name, warn
from automl._core.settings import POSITIVE, SWITCH, Allowed, whole
from automl.data.dataset import Dataset, Roles
from automl.ensemble.selection import KINDS
from automl.io.files import FilePath
from automl.metrics.custom import find_scorer
from automl.metrics.scorers import SCORERS, Metric, Scorer, tweedie
from automl.search.space.config import Config
from automl.search.space.search_space import Space
from automl.tasks import Task

DEFAULT_TIME_BUDGET = 60.0
_POWER_FOR_AMOUNTS, _LARGE_FOR_A_COUNT = 1.5, 100
JOBS = Allowed(
    "a whole number other than 0 (-1 is all cores)",
    lambda value: isinstance(value, Integral) and value != 0,
)
_ALLOWED = {
    "time_budget": POSITIVE,
    "max_trials": whole(1),
    "max_latency_ms": POSITIVE,
    "portfolio": SWITCH,
    "sampler": Allowed("an Optuna sampler", lambda value: isinstance(value, BaseSampler)),
    "n_jobs": JOBS,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """As `fit` describes them."""

    roles: Roles
    space: Space
    metric: str | Metric | Scorer | None = None
    column_types: dict[str, str] = field(default_factory=dict)
    cv: Any = None
    time_budget: float | None = None
    max_trials: int | None = None
    sampler: BaseSampler | None = None
    portfolio: bool = True
    ensemble: str = "auto"
    max_latency_ms: float | None = None
    run_dir: FilePath | None = None
    overwrite: bool = False
    n_jobs: int | None = -1
    random_state: Any = 0
    # In place of a search, these are fitted: those of the first layer, and those of the second.
    fixed_configs: tuple[list[Config], list[Config]] | None = None

    def __post_init__(self) -> None:
        for name, allowed in _ALLOWED.items():
            if (value := getattr(self, name)) is not None:
                allowed.check(name, value)
        if self.ensemble not in ("auto", *KINDS):
            raise unknown_name("ensemble", self.ensemble, ["auto", *KINDS])
        if self.max_latency_ms and self.ensemble == "multilayer":
            raise InputError("max_latency_ms cannot thin a second layer. Choose another ensemble.")

    def for_constraints(self) -> "Options":
        if self.ensemble == "multilayer":
            raise InputError("A second layer cannot promise monotone. Choose another ensemble.")
        return replace(self, space=self.space.for_constraints())

    @property
    def budget(self) -> float:
        return self.time_budget or (math.inf if self.max_trials else DEFAULT_TIME_BUDGET)

    @property
    def given(self) -> dict[str, str | int]:
        """Those that say how rows are weighed and split, as far as a model file can hold them."""
        options = self.roles._replace(y=None)._asdict() | {"cv": self.cv}
        return {name: _as_stored(value) for name, value in options.items() if value is not None}


def _as_stored(value: object) -> str | int:
    if isinstance(value, Integral):
        return int(value)
    return value if isinstance(value, str) else ""


def implied_task(metric: str | Metric | None) -> str | None:
    """What a metric says about the task: ratings scored by RMSE are values, not classes."""
    if metric is None or (isinstance(metric, Metric) and metric.needs == "proba"):
        return None  # "proba" is only the default, and serves a regression metric as well
    return "regression" if find_scorer(metric).needs == "value" else "classification"


def choose_scorer(metric: str | Metric | Scorer | None, data: Dataset) -> Scorer:
    task, totals = data.target.task, data.targets.in_totals().values
    if metric is None and data.target.exposure:
        if totals.min() >= 0:
            are_whole = np.allclose(totals, np.rint(totals), rtol=1e-12)
            are_counts = are_whole and np.median(totals[totals > 0]) < _LARGE_FOR_A_COUNT
            return find_scorer(tweedie(1 if are_counts else _POWER_FOR_AMOUNTS))
        warn("The target has negative values, so the metric is RMSE and no deviance.")
    if metric is None:
        return SCORERS[task.default_metric]
    return scorer_for(metric, task)


def scorer_for(metric: str | Metric | Scorer, task: Task) -> Scorer:
    if isinstance(metric, Scorer):
        return metric
    scorer, implied = find_scorer(metric), implied_task(metric)
    if implied and implied != task.family:
        raise InputError(f"The metric {scorer.name} is for {implied}, but the task is {task.name}.")
    if task.is_regression and not scorer.is_built_in:
        return replace(scorer, needs="value", loss="squared_error")
    return scorer
