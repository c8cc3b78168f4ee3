"""The Optuna study: asking it for configurations, and telling it how they did."""

import copy
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.samplers import BaseSampler, BruteForceSampler, GridSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from automl._core.errors import InputError
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.search.space.search_space import Space

_TRIALS_TO_REHEARSE = 30


def create_study(
    problem: Problem, sampler: BaseSampler | None = None, storage: Any = None
) -> optuna.Study:
    with _quietly():
        return optuna.create_study(
            study_name="automl",
            sampler=sampler or RandomSampler(),
            direction="maximize" if problem.scorer.greater_is_better else "minimize",
            storage=storage,
        )


def ask(
    study: optuna.Study, space: Space, problem: Problem, fixed: dict[str, Any]
) -> tuple[optuna.Trial, Config]:
    """A trial with these parameters, and the sampler's choice for the rest."""
    with _quietly():
        if fixed:
            study.enqueue_trial(fixed)
        trial = study.ask()
        try:
            return trial, space.suggest(trial, problem.facts)
        except ValueError as cause:
            raise InputError(
                f"{type(study.sampler).__name__} cannot sample this search space: {cause} Give it "
                "every hyperparameter of the algorithms, named <algorithm>.<name>, or fix those "
                "to lists of values in search_space."
            ) from cause


def enumerates(sampler: BaseSampler | None) -> bool:
    return isinstance(sampler, GridSampler | BruteForceSampler)


def check_sampler(sampler: BaseSampler, space: Space, problem: Problem) -> None:
    """Rehearse one that enumerates, so that what it lacks shows before any trial."""
    if enumerates(sampler):
        study = create_study(problem, copy.deepcopy(sampler))
        for _ in range(_TRIALS_TO_REHEARSE):
            if is_past_the_end(study, ask(study, space, problem, {})[0]):
                break


def is_past_the_end(study: optuna.Study, trial: optuna.Trial) -> bool:
    """A sampler that enumerates starts over while its last trials are still running."""
    if not enumerates(study.sampler):
        return False
    *earlier, own = study.get_trials(deepcopy=False)
    if grid := own.system_attrs.get("search_space"):
        return trial.number >= math.prod(map(len, grid.values()))
    return any(each.params == own.params for each in earlier)


def tell(
    study: optuna.Study, number: int, state: str, value: float | None
) -> tuple[FrozenTrial, bool]:
    """Also returns whether the sampler is done. A pruned trial's value says how far off it was."""
    if state == "PRUNED" and value is not None:
        optuna.Trial(study, number).report(value, step=0)
    # A sampler that is done calls `stop`, which raises outside of `Study.optimize`.
    calls: list[None] = []
    vars(study)["stop"] = lambda: calls.append(None)
    try:
        return study.tell(number, value if state == "COMPLETE" else None, TrialState[state]), bool(
            calls
        )
    finally:
        del vars(study)["stop"]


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
