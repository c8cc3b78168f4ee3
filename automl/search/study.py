"""Setting up the Optuna study."""

import warnings
from typing import Any

import optuna

from automl.search.problem import Problem


def create_study(
    problem: Problem, sampler: optuna.samplers.BaseSampler | None, openers: list[dict[str, Any]]
) -> optuna.Study:
    if sampler is None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            # Without `group`, a conditional space is sampled one parameter at a time.
            sampler = optuna.samplers.TPESampler(
                seed=problem.seed % 2**32, multivariate=True, group=True, constant_liar=True
            )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # it would announce the study
    try:
        study = optuna.create_study(
            sampler=sampler,
            direction="maximize" if problem.measure.greater_is_better else "minimize",
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
    for opener in openers:
        study.enqueue_trial(opener)
    return study
