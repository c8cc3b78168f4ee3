"""Fitting the members of the selected model again, on all rows.

A fold's model lacks a fifth or a third of the rows, and their mean does not make up for that. So
each member is replaced by a few copies that had all rows, as far as the time goes.
"""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import NamedTuple

import numpy as np

from automl._core.arrays import rows_where
from automl._core.deadline import Deadline
from automl.ensemble.member import Member
from automl.learners.pipeline import Pipeline
from automl.metrics.surrogate import SurrogateLoss
from automl.search.backends.remote import limit_own_threads
from automl.search.evaluation import Outcome
from automl.search.fitting import FoldFit, fit_on_all
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.space.config import Config

_COPIES_IN_ALL = 24  # shared out by weight
# Each copy stops where this quantile of the folds did, so that the copies differ as those do.
_QUANTILES = (0.5, 0.75, 0.25, 0.9, 0.1)
_POWERS_OF_THE_ROWS = {"n_estimators": 0.6, "max_steps": 1.0}
_POWER_OF_THE_TIME = 1.4
_ROWS_TO_CHECK, _CLEARLY_WORSE = 1000, 1.3


class Copy(NamedTuple):
    member: str
    number: int
    config: Config
    seconds: float
    original: Outcome


def plan_copies(
    problem: Problem,
    history: History,
    shares: Mapping[str, float],
    members: Mapping[str, Member] | None = None,  # if they were thinned
    *,
    is_timed: bool = True,
) -> list[Copy]:
    """Those that gain most per second come first. No member gets more than it had models."""
    if (rows := problem.plan.all_training) is None:
        return []
    growth = len(rows) / np.mean([len(fold.training) for fold in problem.plan.folds])
    by_worth = []
    for entry, outcome in history.kept():
        share, config = shares.get(entry.model, 0), history.configs[entry.model]
        if not share or not outcome.settings_by_fold or outcome.member.is_external:
            continue
        n_models = len((members[entry.model] if members else outcome.member).pipelines)
        seconds = outcome.fit_seconds / len(outcome.settings_by_fold) * growth**_POWER_OF_THE_TIME
        n_copies = min(math.ceil(share * _COPIES_IN_ALL), n_models, config.spec.n_useful_copies)
        for number, quantile in enumerate(_QUANTILES[:n_copies]):
            # The first copy brings the rows. The others lower the variance, which goes by squares.
            gain = share * (min(4 * share / (number * (number + 1)), 1) if number else 1)
            settled = _settled(config, outcome, quantile, growth)
            copy = Copy(entry.model, number, settled, seconds, outcome)
            by_worth.append((gain / seconds if is_timed else gain, copy))
    copies = [copy for _, copy in sorted(by_worth, key=lambda each: -each[0])]
    # Copies of one number share their encoders, and the first of them waits for those.
    encoding = sum(problem.features.seconds_to_learn.copy().values()) * growth
    for first in {copy.number: at for at, copy in reversed([*enumerate(copies)])}.values():
        copies[first] = copies[first]._replace(seconds=copies[first].seconds + encoding)
    return copies


def seconds_to_fit(copies: list[Copy], n_threads: int, limit: float) -> float:
    """For those that fit within the limit."""
    ends = [0.0] * n_threads
    for copy in copies:
        if ends[0] + copy.seconds <= limit:
            ends = sorted([ends[0] + copy.seconds, *ends[1:]])
    return ends[-1]


def fit_copies(
    problem: Problem, copies: list[Copy], n_threads: int, deadline: Deadline
) -> dict[str, tuple[Pipeline, ...]]:
    """A member none of whose copies could be finished keeps its folds' models, and is left out."""
    cancel, rows = Event(), problem.plan.all_training
    assert rows is not None

    def fit(copy: Copy) -> Pipeline | None:
        stop = Deadline(deadline.seconds_left, cancel)
        if stop.is_set() or 0.9 * copy.seconds > stop.seconds_left:
            return None
        with suppress(Exception):
            fitted = fit_on_all(problem, copy.config, rows, (copy.number, _number(copy)), stop)
            if not stop.is_set() and _is_sound(fitted, copy.original, problem):
                return fitted.pipeline
        return None

    threads = ThreadPoolExecutor(n_threads, "automl", initializer=limit_own_threads)
    fitted: dict[str, tuple[Pipeline, ...]] = {}
    try:
        futures = [threads.submit(fit, copy) for copy in copies]
        wait(futures, None if deadline.seconds_left == math.inf else deadline.seconds_left)
    finally:
        cancel.set()
        threads.shutdown(wait=False)
    for copy, future in zip(copies, futures, strict=True):
        if future.done() and (pipeline := future.result()):
            fitted[copy.member] = (*fitted.get(copy.member, ()), pipeline)
    return fitted


def _is_sound(fitted: FoldFit, original: Outcome, problem: Problem) -> bool:
    """No held-out row watches a copy. But unless it has diverged, it does about as well on its own
    training rows as the folds' models did without them.
    """
    positions = rows_where(np.isin(fitted.rows, problem.plan.scored))
    positions = positions[:: len(positions) // _ROWS_TO_CHECK + 1]
    rows, member = fitted.rows[positions], replace(original.member, pipelines=(fitted.pipeline,))
    both = np.stack([member.combine([fitted.predict(positions)]), original.predictions[rows]])
    surrogate = SurrogateLoss(problem.targets.take(rows), problem.scorer)
    own, theirs = surrogate.loss(surrogate.row_statistics(both))
    return bool(own <= _CLEARLY_WORSE * theirs)


def _number(copy: Copy) -> int:
    """Of its trial."""
    return int(copy.member.rpartition("_")[2])


def _settled(config: Config, outcome: Outcome, quantile: float, growth: float) -> Config:
    """With what the folds' validation rows chose, since there are none now."""
    settings = {}
    for name, example in outcome.settings_by_fold[0].items():
        value = np.quantile([each[name] for each in outcome.settings_by_fold], quantile)
        value *= growth ** _POWERS_OF_THE_ROWS.get(name, 0)
        settings[name] = round(value) if isinstance(example, int) else float(value)
    if "n_estimators" in settings:  # a limit that the user may have set
        most = config.learner_settings.n_estimators
        settings["n_estimators"] = min(settings["n_estimators"], most)
    return config.with_settings(**settings)
