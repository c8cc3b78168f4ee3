"""The Optuna study: asking it for configurations, and telling it how they did."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from automl.search.config import Config
from automl.search.problem import Problem
from automl.search.space import Space


def create_study(
    problem: Problem, sampler: BaseSampler | None = None, storage: Any = None
) -> optuna.Study:
    with _quietly():
        return optuna.create_study(
            study_name="automl",
            sampler=sampler or _tpe(problem.seed),
            direction="maximize" if problem.measure.greater_is_better else "minimize",
            storage=storage,
        )


def ask(
    study: optuna.Study,
    space: Space,
    problem: Problem,
    fixed: dict[str, Any],
    *,
    reseed: int | None,
) -> tuple[optuna.Trial, Config]:
    """A trial with these parameters, and the sampler's choice for the rest.

    With a seed of its own, what a trial gets does not depend on how many were sampled before it,
    which a resumed run does not repeat.
    """
    with _quietly():
        if reseed is not None:
            study.sampler = _tpe(problem.seed, reseed)
        if fixed:
            study.enqueue_trial(fixed)
        trial = study.ask()
        return trial, space.suggest(trial, problem.facts)


def tell(study: optuna.Study, number: int, state: str, value: float | None) -> FrozenTrial:
    """A pruned trial's value tells the sampler how far off it was."""
    if state == "PRUNED" and value is not None:
        optuna.Trial(study, number).report(value, step=0)
    return study.tell(number, value if state == "COMPLETE" else None, TrialState[state])


def _tpe(*seeds: int) -> BaseSampler:
    seed = int(np.random.SeedSequence(seeds).generate_state(1)[0])
    # Without `group`, a conditional space is sampled one parameter at a time.
    return optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True, constant_liar=True)


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
