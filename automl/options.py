"""Checks and defaults for the options of fit."""

from numbers import Integral

from optuna.samplers import BaseSampler

from automl.data.target import Target
from automl.errors import InputError
from automl.metrics import MEASURES, Measure, Metric, find_measure
from automl.settings import POSITIVE, Allowed, whole

_CORE_COUNT = Allowed(
    "a whole number other than 0 (-1 is all cores)",
    lambda value: isinstance(value, Integral) and value != 0,
)
_SAMPLER = Allowed("an Optuna sampler", lambda value: isinstance(value, BaseSampler))


def check_options(time_budget: object, max_trials: object, sampler: object, n_jobs: object) -> None:
    for name, value, allowed in [
        ("time_budget", time_budget, POSITIVE),
        ("max_trials", max_trials, whole(1)),
        ("sampler", sampler, _SAMPLER),
        ("n_jobs", n_jobs, _CORE_COUNT),
    ]:
        if value is not None:
            allowed.check(name, value)


def implied_task(metric: str | Metric | None) -> str | None:
    """What a metric says about the task: ratings scored by RMSE are values, not classes."""
    if metric is None or (isinstance(metric, Metric) and metric.needs == "proba"):
        return None  # "proba" is only the default, and serves a regression metric as well
    return "regression" if find_measure(metric).needs == "value" else "classification"


def choose_measure(metric: str | Metric | None, target: Target) -> Measure:
    is_regression = target.task == "regression"
    if metric is None:
        return MEASURES["rmse" if is_regression else "log_loss"]
    measure, implied = find_measure(metric), implied_task(metric)
    if implied and (implied == "regression") != is_regression:
        raise InputError(
            f"The metric {measure.name} is for {implied}, but the task is {target.task}."
        )
    return measure
