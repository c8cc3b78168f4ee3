"""Fitting and scoring one configuration, in whichever thread or process it is sent to."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from automl._core.arrays import Floats, Rows
from automl._core.deadline import Deadline, StopSignal
from automl._core.stored import stored
from automl.ensemble.calibration import calibrate, fit_retransformation
from automl.ensemble.combiners import Linear, within
from automl.ensemble.decision import Decision
from automl.ensemble.member import Member
from automl.learners.core import take
from automl.learners.pipeline import Pipeline
from automl.search.fitting import ALL_ROWS, FoldFit, fit_on_all, fit_split, oof_predictions
from automl.search.incumbent import Incumbent
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.validation.splits import Split

# The rest of a fold's time is for predicting its rows.
_SHARE_FOR_FITTING = 0.9
_SECONDS_OF_GRACE = 0.15
_ROWS_TO_TIME = 256
_FOLDS_ON_PROBATION = 2
_COST_OF_A_REFIT = 1.5  # in folds


class PrunedError(Exception):
    """The trial was stopped before its last fold. The message says why."""

    def __init__(self, reason: str, score: float | None = None) -> None:
        super().__init__(reason)
        self.score = score  # as far as it came, on the scale of the others


@dataclass(frozen=True, eq=False)
class Job:
    """One trial's work on a problem. It can be pickled."""

    config: Config
    number: int
    seconds: float = np.inf  # shared out among the folds; a learner that runs out keeps what it has
    may_give_up: bool = False  # if even the shortest fits would run over
    incumbent: Incumbent | None = None  # what it must promise to add to


@stored("Outcome")
class Outcome:
    member: Member
    decision: Decision
    predictions: Floats  # for every row of the table, by models that did not see it; else NaN
    score: float  # on the rows that the folds validate
    spread: float  # the standard deviation of that over the folds
    out_of_bag: bool
    fit_seconds: float
    predict_ms: float  # for 1,000 rows
    n_rounds: float  # of a booster, per fold
    ran_out: bool  # of time, in some fold
    # What each fold's validation rows chose. Empty if it is not to be fitted again.
    settings_by_fold: tuple[dict[str, Any], ...] = ()


class _FoldResult(NamedTuple):
    number: int
    pipeline: Pipeline
    rows: Rows
    predictions: Floats
    n_rounds: int
    best_settings: Mapping[str, Any]
    predict_ms: float
    ran_out: bool


# Starts a job on a core that has no trial left to do, if there is such a core.
Offer: TypeAlias = Callable[[Callable[[], Any]], Future[Any] | None]


def evaluate(
    problem: Problem, job: Job, cancel: StopSignal | None = None, offer: Offer | None = None
) -> Outcome:
    """Score out of bag where the learner can and nothing would leak; else cross-validate."""
    plan, trial = problem.plan, _Trial(problem, job, cancel)
    numbers, n_refits = list(trial.splits), _COST_OF_A_REFIT * (plan.refit is not None)
    if plan.refit is None:
        # Trials that run side by side then make different folds' features, and neither waits.
        numbers = np.roll(numbers, 2 * job.number).tolist()
    elsewhere: dict[int, Future[_FoldResult]] = {}
    for n_done, number in enumerate(numbers, start=1):
        n_to_come = len(numbers) - n_done + n_refits
        stop = trial.deadline.share(_SHARE_FOR_FITTING / (n_to_come + 1))
        for later in reversed(numbers[n_done:]):
            if offer and later not in elsewhere and (run := offer(partial(trial.fit, later, stop))):
                elsewhere[later] = run
        trial.add(elsewhere[number].result() if number in elsewhere else trial.fit(number, stop))
        if n_to_come and job.may_give_up:
            overrun = -stop.seconds_left * n_to_come  # the others will be as late as this one
            if overrun - trial.deadline.seconds_left > _SECONDS_OF_GRACE:
                raise PrunedError(f"it would not fit in its {job.seconds:.1f} s")
        is_on_probation = n_to_come and n_done <= _FOLDS_ON_PROBATION
        if is_on_probation and (score := trial.score_if_hopeless()) is not None:
            raise PrunedError(f"hopeless after {n_done} of {len(numbers)} folds", score)
    if plan.refit is not None:
        trial.refit(plan.refit)
    return trial.outcome()


class _Trial:
    """What the fits of one configuration have given so far."""

    def __init__(self, problem: Problem, job: Job, cancel: StopSignal | None) -> None:
        self.deadline = Deadline(job.seconds, cancel)
        self._problem, self._job, self._cancel = problem, job, cancel
        self._out_of_bag = scores_out_of_bag(problem, job.config)
        self.splits = dict(enumerate(problem.plan.folds))
        if self._out_of_bag:
            self.splits = {ALL_ROWS: Split.of_all(problem.plan.scored)}
        self._sums = np.zeros((len(problem.targets.values), problem.task.n_outputs))
        self._counts = np.zeros((len(self._sums), 1), np.uint16)
        self._pipelines: dict[int, Pipeline] = {}
        self._rounds: list[int] = []
        self._best_settings: dict[int, dict[str, Any]] = {}
        self._predict_ms = 0.0
        self._ran_out = False

    def fit(self, number: int, stop: Deadline) -> _FoldResult:
        """It changes nothing here, so any thread may call it."""
        problem, split, numbers = self._problem, self.splits[number], (number, self._job.number)
        fit = fit_split(
            problem, self._job.config, split, numbers, stop, out_of_bag=self._out_of_bag
        )
        ran_out = stop.is_set()
        self._give_up_if_cancelled()
        return _FoldResult(
            number,
            fit.pipeline,
            *oof_predictions(fit, split, problem.best_guess),
            fit.fitted.n_iter or 0,
            fit.fitted.best_settings,
            self._predict_ms or _milliseconds_to_predict(fit),
            ran_out,
        )

    def add(self, fold: _FoldResult) -> None:
        self._sums[fold.rows] += within(self._problem.targets.bounds, fold.predictions)
        self._counts[fold.rows] += 1
        self._pipelines[fold.number] = fold.pipeline
        self._rounds.append(fold.n_rounds)
        self._best_settings[fold.number] = dict(fold.best_settings)
        self._predict_ms = fold.predict_ms
        self._ran_out |= fold.ran_out

    def score_if_hopeless(self) -> float | None:
        incumbent, is_known = self._job.incumbent, self._counts[:, 0] == 1
        return (
            incumbent.score_if_hopeless(self._problem, self._sums, is_known) if incumbent else None
        )

    def refit(self, rows: Rows) -> None:
        """One model of these rows replaces the folds', with the rounds that they settled on."""
        config = self._job.config.with_settings(**_in_order(self._best_settings)[-1])
        numbers, stop = (0, self._job.number), self.deadline.share(_SHARE_FOR_FITTING)
        self._pipelines = {
            ALL_ROWS: fit_on_all(self._problem, config, rows, numbers, stop).pipeline
        }
        self._give_up_if_cancelled()

    def outcome(self) -> Outcome:
        problem, plan, predictions = self._problem, self._problem.plan, self._sums
        predictions /= np.where(self._counts, self._counts, np.nan)
        if not np.isfinite(predictions[plan.scored]).all():
            raise ArithmeticError("the learner predicted values that are not finite")
        calibration = self._calibrate(predictions)
        decision = problem.decide(predictions, plan.scored)
        if not np.isfinite(score := problem.score(predictions, plan.scored, decision)):
            raise ArithmeticError(f"{problem.scorer.name} came out as {score}")
        return Outcome(
            Member(_in_order(self._pipelines), calibration, problem.targets.bounds),
            decision,
            predictions,
            score,
            spread=problem.spread(predictions, decision),
            out_of_bag=self._out_of_bag,
            fit_seconds=self.deadline.seconds_spent,
            predict_ms=self._predict_ms * len(self._pipelines),
            n_rounds=float(np.mean(self._rounds)),
            ran_out=self._ran_out,
            settings_by_fold=() if self._out_of_bag else _in_order(self._best_settings),
        )

    def _calibrate(self, predictions: Floats) -> Linear | None:
        """In place."""
        targets, plan, scorer = self._problem.targets, self._problem.plan, self._problem.scorer
        back = None
        if (transform := _in_order(self._pipelines)[-1].target_transform) and scorer.wants_the_mean:
            scored = predictions[plan.scored], targets.take(plan.scored)
            back = fit_retransformation(*scored, transform.offset)
            predictions[:] = within(targets.bounds, back.combine([predictions]))
        line = calibrate(predictions, targets, plan, scorer, self.deadline)
        return line.after(back) if line and back else line or back

    def _give_up_if_cancelled(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise PrunedError("the search ended first")


def scores_out_of_bag(problem: Problem, config: Config) -> bool:
    features, facts = config.feature_settings, problem.facts
    reads_target = (
        (features.imbalance and problem.targets.task.is_classification)
        or (features.target_statistics and facts["has_many_levels"])
        or features.category_pairs
        or features.integer_codes
        or features.crosses
        or problem.features.columns.terms is not None
    )
    has_bootstrap = getattr(config.learner_settings, "bootstrap", False)
    return bool(has_bootstrap and problem.plan.is_random and not reads_target)


def _in_order(by_fold: dict[int, Any]) -> tuple[Any, ...]:
    return tuple(by_fold[number] for number in sorted(by_fold))


def _milliseconds_to_predict(fit: FoldFit) -> float:
    """On a batch of fixed size: on a small fold, the cost of the call would swamp the rows'."""
    inputs = take(fit.table.inputs, np.resize(fit.table.rows, _ROWS_TO_TIME))
    started = time.perf_counter()
    fit.pipeline.predict_prepared(inputs)
    return 1e6 * (time.perf_counter() - started) / _ROWS_TO_TIME
