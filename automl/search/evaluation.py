"""Fitting and scoring one configuration, in whichever thread or process it is sent to."""

import time
from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats
from automl.data.splits import Fold
from automl.ensemble.member import Member
from automl.features.imbalance import effective_growth
from automl.features.preparation import Prepared, prepare
from automl.learners.core import Training, take
from automl.learners.pipeline import Pipeline
from automl.learners.registry import reads_bins
from automl.search.config import Config
from automl.search.problem import Problem, best_guess
from automl.stopping import Deadline, StopSignal

# The rest of a fold's time is for predicting its rows.
_SHARE_FOR_FITTING = 0.9
_SECONDS_OF_GRACE = 0.25
_ROWS_TO_TIME = 1000
_ROWS_PER_STEP = 8192


@dataclass(frozen=True, eq=False)
class Task:
    """One trial's work. It can be pickled."""

    problem: Problem
    config: Config
    number: int
    seconds: float  # shared out among the folds; a learner that runs out keeps what it has
    may_give_up: bool  # if even the shortest fits would run over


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
    out_of_bag = _scores_out_of_bag(task)
    folds = [Fold(plan.scored, plan.scored[:0])] if out_of_bag else plan.folds

    def give_up_if_late(overrun: float = 0.0) -> None:
        is_late = task.may_give_up and overrun - deadline.seconds_left > _SECONDS_OF_GRACE
        if is_late or (cancel is not None and cancel.is_set()):
            raise TimeoutError(f"the trial would not fit in its {task.seconds:.1f} s")

    n_rows = len(problem.truth.values)
    sums, counts = np.zeros((n_rows, max(len(problem.truth.classes), 1))), np.zeros((n_rows, 1))
    pipelines, predict_ms = [], 0.0
    for number, fold in enumerate(folds):
        stop = deadline.share(_SHARE_FOR_FITTING / (len(folds) - number))
        pipeline, table, left_out = _fit(task, fold, number, stop)
        pipelines.append(pipeline)
        if left_out is not None:
            guess = best_guess(problem.truth)  # for a row that no member left out
            sums[fold.training] += np.where(np.isnan(left_out), guess, left_out)
            counts[fold.training] += 1
        unseen = np.concatenate([fold.validation, plan.holdout])
        for first in range(0, len(unseen), _ROWS_PER_STEP):
            if first:
                give_up_if_late()
            rows = unseen[first : first + _ROWS_PER_STEP]
            sums[rows] += pipeline.predict_prepared(take(table.inputs, rows))
        counts[unseen] += 1
        if number == 0:
            predict_ms = len(folds) * _milliseconds_to_predict(pipeline, table)
        if n_to_come := len(folds) - number - 1:  # they will overrun their shares as this one did
            give_up_if_late(overrun=-stop.seconds_left * n_to_come)

    predictions = sums / np.where(counts, counts, np.nan)
    if not np.isfinite(predictions[plan.scored]).all():
        raise ArithmeticError("the learner predicted values that are not finite")
    if not np.isfinite(score := problem.score(predictions, plan.scored)):
        raise ArithmeticError(f"{problem.measure.name} came out as {score}")
    seconds = time.perf_counter() - started
    return Outcome(Member(tuple(pipelines)), predictions, score, out_of_bag, seconds, predict_ms)


def _scores_out_of_bag(task: Task) -> bool:
    learner, features = task.config.learner_settings, task.config.feature_settings
    reads_target = (features.imbalance and len(task.problem.truth.classes)) or (
        (features.target_statistics and task.problem.facts["has_many_levels"])
        or features.category_pairs
    )
    return bool(
        getattr(learner, "bootstrap", False) and task.problem.plan.is_random and not reads_target
    )


def _fit(
    task: Task, fold: Fold, fold_number: int, stop: StopSignal
) -> tuple[Pipeline, Prepared, Floats | None]:
    problem, config = task.problem, task.config
    preparation, table = prepare(
        problem.features,
        problem.truth,
        fold.training,
        config.feature_settings,
        as_bins=reads_bins(config.learner_settings),
        fold_seed=_seed(problem.seed, fold_number),
    )
    training = Training(
        table.inputs,
        table.target,
        table.weights,
        len(problem.truth.classes),
        rows=table.rows,
        validation_rows=fold.validation,
        seed=_seed(problem.seed, fold_number, 1 + task.number),
        stop=stop,
        wants_out_of_bag=not len(fold.validation),
    )
    fitted = config.fit(training, config.learner_settings)
    growth = table.class_growth
    if growth is not None:
        probabilities = fitted.predictor.predict(take(table.inputs, fold.validation))
        growth = effective_growth(growth, probabilities, problem.truth.take(fold.validation))
    return Pipeline(preparation, fitted.predictor, growth), table, fitted.out_of_bag


def _seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def _milliseconds_to_predict(pipeline: Pipeline, table: Prepared) -> float:
    """On a batch of fixed size: on a small fold, the cost of the call would swamp the rows'."""
    inputs = take(table.inputs, np.resize(table.rows, _ROWS_TO_TIME))
    started = time.perf_counter()
    pipeline.predict_prepared(inputs)
    return 1e3 * (time.perf_counter() - started)
