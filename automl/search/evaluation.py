"""Fitting and scoring one configuration, in whichever thread or process it is sent to."""

import time
from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats, Rows
from automl.data.splits import Fold
from automl.ensemble.member import Member
from automl.features.binning import Bins
from automl.learners.core import Fitted, Predictor, Training
from automl.learners.registry import ALGORITHMS
from automl.search.config import Config
from automl.search.problem import Problem, best_guess
from automl.stopping import Deadline, StopSignal

# The rest of a fold's time is for predicting its rows.
_SHARE_FOR_FITTING = 0.9
_ROWS_TO_TIME = 1000


@dataclass(frozen=True, eq=False)
class Task:
    """One trial's work. It can be pickled."""

    problem: Problem
    config: Config
    number: int
    seconds: float  # shared out among the folds; a learner that runs out keeps what it has


@dataclass(frozen=True, eq=False)
class Outcome:
    member: Member
    predictions: Floats  # for every row of the table, by models that did not see it; else NaN
    score: float  # on the rows that the folds validate
    out_of_bag: bool
    fit_seconds: float
    predict_ms: float  # for 1,000 rows


def evaluate(task: Task, cancel: StopSignal | None = None) -> Outcome:
    """Score out of bag where the learner can and nothing would leak; else cross-validate."""
    started = time.perf_counter()
    deadline = Deadline(task.seconds, cancel)
    problem, plan = task.problem, task.problem.plan
    uses_fold_features = (
        task.config.feature_settings.target_statistics and problem.features.has_per_fold
    )
    out_of_bag = (
        getattr(task.config.learner_settings, "bootstrap", False)
        and plan.allows_out_of_bag
        and not uses_fold_features
    )
    folds = [Fold(plan.scored, plan.scored[:0])] if out_of_bag else plan.folds

    n_rows = len(problem.truth.values)
    sums, counts = np.zeros((n_rows, max(len(problem.truth.classes), 1))), np.zeros((n_rows, 1))
    predictors, predict_ms = [], 0.0
    for number, fold in enumerate(folds):
        bins = problem.features.view(number if uses_fold_features else None)
        stop = deadline.share(_SHARE_FOR_FITTING / (len(folds) - number))
        predictor, left_out = _fit(task, bins, fold, number, stop)
        predictors.append(predictor)
        if out_of_bag and left_out is not None:
            guess = best_guess(problem.truth)  # for a row that no tree left out
            sums[fold.training] += np.where(np.isnan(left_out), guess, left_out)
            counts[fold.training] += 1
        unseen = np.concatenate([fold.validation, plan.holdout])
        predictions, milliseconds = _timed_predictions(predictor, bins, unseen, fold.training)
        sums[unseen] += predictions
        counts[unseen] += 1
        predict_ms += milliseconds

    predictions = sums / np.where(counts, counts, np.nan)
    score = problem.score(predictions, plan.scored)
    if not np.isfinite(score):
        raise ArithmeticError(f"{problem.measure.name} came out as {score}")
    member = Member(tuple(predictors), uses_fold_features)
    seconds = time.perf_counter() - started
    return Outcome(member, predictions, score, out_of_bag, seconds, predict_ms)


def _fit(task: Task, bins: Bins, fold: Fold, fold_number: int, stop: StopSignal) -> Fitted:
    truth = task.problem.truth
    seeds = np.random.SeedSequence([task.problem.seed, task.number, fold_number])
    training = Training(
        bins,
        truth.values,
        truth.weights,
        len(truth.classes),
        rows=fold.training,
        validation_rows=fold.validation,
        seed=int(seeds.generate_state(1)[0]),
        stop=stop,
    )
    return ALGORITHMS[task.config.algorithm].fit(training, task.config.learner_settings)


def _timed_predictions(
    predictor: Predictor, bins: Bins, rows: Rows, stand_ins: Rows
) -> tuple[Floats, float]:
    """The predictions for `rows`, and the milliseconds that 1,000 rows take."""
    timed = rows if len(rows) else stand_ins[:_ROWS_TO_TIME]
    started = time.perf_counter()
    predictions = predictor.predict(bins, timed)
    return predictions[: len(rows)], 1e6 * (time.perf_counter() - started) / len(timed)
