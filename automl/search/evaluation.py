"""Fitting and scoring one configuration, in whichever thread or process it is sent to."""

import time
from dataclasses import dataclass, replace

import numpy as np

from automl.arrays import Floats, Rows
from automl.data.splits import Split
from automl.ensemble.calibration import calibrate
from automl.ensemble.decision import Decision
from automl.ensemble.member import Member
from automl.learners.core import take
from automl.search.config import Config
from automl.search.fitting import Fit, fit_split, unseen_predictions
from automl.search.problem import Problem
from automl.search.steering import Rival
from automl.stopping import Deadline, StopSignal

# The rest of a fold's time is for predicting its rows.
_SHARE_FOR_FITTING = 0.9
_SECONDS_OF_GRACE = 0.15
_ROWS_TO_TIME = 256
_FOLDS_ON_PROBATION = 2
_ALL_ROWS = 10**6  # in place of a fold's number


class PrunedError(Exception):
    """The trial was stopped before its last fold. The message says why."""

    def __init__(self, reason: str, score: float | None = None) -> None:
        super().__init__(reason)
        self.score = score  # as far as it came, on the scale of the others


@dataclass(frozen=True, eq=False)
class Task:
    """One trial's work on a problem. It can be pickled."""

    config: Config
    number: int
    seconds: float = np.inf  # shared out among the folds; a learner that runs out keeps what it has
    may_give_up: bool = False  # if even the shortest fits would run over
    rival: Rival | None = None  # what it must promise to add to


@dataclass(frozen=True, eq=False)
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


def evaluate(problem: Problem, task: Task, cancel: StopSignal | None = None) -> Outcome:
    """Score out of bag where the learner can and nothing would leak; else cross-validate."""
    started, deadline = time.perf_counter(), Deadline(task.seconds, cancel)
    plan, out_of_bag = problem.plan, scores_out_of_bag(problem, task.config)
    splits = {_ALL_ROWS: _all_training(plan.scored)} if out_of_bag else dict(enumerate(plan.folds))
    n_fits = len(splits) + 1.5 * (plan.refit is not None)

    n_rows = len(problem.truth.values)
    predictions, counts = np.zeros((n_rows, problem.n_outputs)), np.zeros((n_rows, 1), np.uint16)
    pipelines, rounds, predict_ms, ran_out = [], [], 0.0, False
    for n_done, (number, split) in enumerate(splits.items(), start=1):
        stop = deadline.share(_SHARE_FOR_FITTING / (n_fits - n_done + 1))
        fit = fit_split(
            problem, task.config, split, (number, task.number), stop, out_of_bag=out_of_bag
        )
        ran_out |= stop.is_set()
        _give_up_if_cancelled(cancel)
        rows, unseen = unseen_predictions(fit, split, problem.best_guess)
        predictions[rows] += unseen
        counts[rows] += 1
        pipelines.append(fit.pipeline)
        rounds.append(fit.fitted.n_iter or 0)
        predict_ms = predict_ms or _milliseconds_to_predict(fit)
        settled = fit.fitted.settled
        del fit  # its table is not to be in memory beside the next one
        if n_done < n_fits:
            overrun = -stop.seconds_left * (
                n_fits - n_done
            )  # the others will be as late as this one
            if task.may_give_up and overrun - deadline.seconds_left > _SECONDS_OF_GRACE:
                raise PrunedError(f"it would not fit in its {task.seconds:.1f} s")
            if (
                task.rival
                and n_done <= _FOLDS_ON_PROBATION
                and (verdict := task.rival.verdict(problem, predictions, counts[:, 0] == 1))
            ):
                raise PrunedError(f"hopeless after {n_done} of {len(splits)} folds", verdict[0])
    if plan.refit is not None:
        config, stop = task.config.with_settings(**settled), deadline.share(_SHARE_FOR_FITTING)
        unjudged = replace(problem, plan=replace(plan, holdout=plan.holdout[:0]))
        numbers = _ALL_ROWS, task.number
        pipelines = [fit_split(unjudged, config, _all_training(plan.refit), numbers, stop).pipeline]
        _give_up_if_cancelled(cancel)

    predictions /= np.where(counts, counts, np.nan)
    if not np.isfinite(predictions[plan.scored]).all():
        raise ArithmeticError("the learner predicted values that are not finite")
    calibration = calibrate(predictions, problem.truth, plan, problem.measure, deadline)
    decision = problem.decide(predictions, plan.scored)
    if not np.isfinite(score := problem.score(predictions, plan.scored, decision)):
        raise ArithmeticError(f"{problem.measure.name} came out as {score}")
    return Outcome(
        Member(tuple(pipelines), calibration),
        decision,
        predictions,
        score,
        problem.spread(predictions, decision),
        out_of_bag,
        time.perf_counter() - started,
        predict_ms * len(pipelines),
        float(np.mean(rounds)),
        ran_out,
    )


def scores_out_of_bag(problem: Problem, config: Config) -> bool:
    features, facts = config.feature_settings, problem.facts
    reads_target = (
        (features.imbalance and len(problem.truth.classes))
        or (features.target_statistics and facts["has_many_levels"])
        or features.category_pairs
        or features.integer_codes
        or features.crosses
        or problem.features.columns.terms is not None
    )
    has_bootstrap = getattr(config.learner_settings, "bootstrap", False)
    return bool(has_bootstrap and problem.plan.is_random and not reads_target)


def _all_training(rows: Rows) -> Split:
    none = rows[:0]
    return Split(rows, none, none, np.zeros(1, np.int64))


def _give_up_if_cancelled(cancel: StopSignal | None) -> None:
    if cancel is not None and cancel.is_set():
        raise PrunedError("the search ended first")


def _milliseconds_to_predict(fit: Fit) -> float:
    """On a batch of fixed size: on a small fold, the cost of the call would swamp the rows'."""
    inputs = take(fit.table.inputs, np.resize(fit.table.rows, _ROWS_TO_TIME))
    started = time.perf_counter()
    fit.pipeline.predict_prepared(inputs)
    return 1e6 * (time.perf_counter() - started) / _ROWS_TO_TIME
