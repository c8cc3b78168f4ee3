"""Fitting one configuration on one split of the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl._core.arrays import Floats, Rows, all_rows
from automl._core.deadline import Deadline
from automl.features.preparation import Prepared, prepare
from automl.features.target_transform import TargetTransform
from automl.features.trend import Trend, fit_trend
from automl.learners.core import FitResult, Predictor, TrainingData, take
from automl.learners.encoding import learn_encoders
from automl.learners.pipeline import Pipeline
from automl.learners.value_losses import ValueLoss
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.tasks import Task
from automl.validation.splits import Split

ALL_ROWS = 10**6  # in place of a fold's number
_LEAST_OF_A_TREND = 0.2  # that is a factor, over the target's mean


class FoldFit(NamedTuple):
    pipeline: Pipeline
    fitted: FitResult
    table: Prepared  # the training rows, then the stopping rows, then any others
    rows: Rows  # of the whole table, for each of its rows
    n_training: int
    trend: Floats | None  # for each of its rows

    def predict(self, positions: Rows, predictor: Predictor | None = None) -> Floats:
        """For some rows of its table, and optionally with a variant of its learner."""
        pipeline = replace(self.pipeline, predictor=predictor or self.pipeline.predictor)
        trend = None if self.trend is None else self.trend[positions]
        return pipeline.predict_prepared(take(self.table.inputs, positions), trend)


def fit_split(
    problem: Problem,
    config: Config,
    split: Split,
    numbers: tuple[int, int],  # of the fold and of the trial
    stop: Deadline,
    *,
    out_of_bag: bool = False,
) -> FoldFit:
    targets, (fold_number, trial_number) = problem.targets, numbers
    fold_seed = _seed(problem.seed, fold_number)
    seed = _seed(problem.seed, fold_number, 1 + trial_number)
    features = config.feature_settings
    encoders = learn_encoders(problem.features, targets, split.training, features, fold_seed)
    size = round(config.share_of_rows * len(split.training))
    rows = targets.structure.sample(
        split.training, targets.strata, size, np.random.default_rng(seed)
    )
    others = [split.stopping, problem.plan.holdout]
    if split.validation is not split.stopping:
        others.insert(1, split.validation)
    if out_of_bag:
        others.insert(1, np.setdiff1d(split.training, rows, assume_unique=True))
    preparation, table = prepare(
        problem.features,
        encoders,
        targets,
        rows,
        features,
        as_bins=config.reads_bins,
        fold_seed=fold_seed,
        others=np.concatenate(others),
    )
    table_rows, trend, trend_values = np.concatenate([rows, *others]), None, None
    if detrended := _trend(problem, config, split, table.target_transform, fold_seed):
        trend, trend_values = detrended[0], detrended[1][table_rows]
        trend, table = _without_trend(table, trend, trend_values[:, 0], len(rows), config)
    training = TrainingData(
        table.inputs,
        table.target,
        table.weights,
        len(targets.classes),
        rows=table.rows,
        validation_rows=all_rows(len(rows) + len(split.stopping))[len(rows) :],
        part_starts=split.part_starts,
        seed=seed,
        stop=stop,
        wants_out_of_bag=out_of_bag,
        structure=table.structure,
        directions=preparation.directions(problem.features.columns),
    )
    fitted = config.spec.fit(training, config.learner_settings)
    pipeline = Pipeline(
        preparation, fitted.predictor, table.class_growth, table.target_transform, trend
    )
    return FoldFit(pipeline, fitted, table, table_rows, len(rows), trend_values)


def fit_on_all(
    problem: Problem, config: Config, rows: Rows, numbers: tuple[int, int], stop: Deadline
) -> FoldFit:
    """Without validation rows. The numbers are of the copy and of the trial."""
    problem = replace(problem, plan=replace(problem.plan, holdout=rows[:0]))
    numbers = ALL_ROWS + numbers[0], numbers[1]
    return fit_split(problem, config, Split.of_all(rows), numbers, stop)


def _trend(
    problem: Problem, config: Config, split: Split, transform: TargetTransform | None, seed: int
) -> tuple[Trend, Floats] | None:
    """Of all rows before those that validate, as the trend that ships is of all rows."""
    targets, features = problem.targets, problem.features
    order = targets.structure.times
    if order is None or len(targets.classes) or not config.feature_settings.detrend:
        return None
    if (clock := features.columns.clock) is not None and features.columns.is_constrained[clock]:
        return None

    def fit() -> tuple[Trend, Floats] | None:
        rows = split.training
        if split.stopping is not split.validation:
            rows = np.append(rows, split.stopping)
        target = transform.apply(targets.values) if transform else targets.values
        return fit_trend(features.columns, target, targets.weights, order, rows)

    return features.once(("trend", seed, transform), fit)


def _without_trend(
    table: Prepared, trend: Trend, values: Floats, n_training: int, config: Config
) -> tuple[Trend, Prepared]:
    """Under a log link the trend is an offset, as an exposure is."""
    if power := ValueLoss.of(config.learner_settings, Task()).power:
        floor = _LEAST_OF_A_TREND * float(table.target[:n_training].mean())
        trend, weights = replace(trend, floor=floor), values.clip(min=floor) ** (2 - power)
        table = table._replace(weights=table.weights * weights / weights[:n_training].mean())
    return trend, table._replace(target=trend.remove(table.target, values))


def oof_predictions(fit: FoldFit, split: Split, guess: Floats) -> tuple[Rows, Floats]:
    """The rows that the fit can be scored on, and predictions that their targets did not shape."""
    pipeline, first = fit.pipeline, fit.n_training
    positions, after_stopping = all_rows(len(fit.rows)), first + len(split.stopping)
    jobs = [(pipeline.predictor, positions[after_stopping:])]
    if split.validation is split.stopping:
        parts = np.split(positions[first:after_stopping], split.part_starts[1:])
        variants = fit.fitted.cross_fitted or (pipeline.predictor,) * len(parts)
        jobs += zip(variants, parts, strict=True)
    rows = [fit.rows[some] for _, some in jobs]
    predictions = [fit.predict(some, predictor) for predictor, some in jobs]
    if (left_out := fit.fitted.out_of_bag) is not None:
        if pipeline.target_transform:
            left_out = pipeline.target_transform.undo(left_out)
        rows.append(fit.rows[:first])
        # A row that was in every bag gets the guess.
        predictions.append(np.where(np.isnan(left_out), guess, left_out))
    return np.concatenate(rows), np.concatenate(predictions)


def _seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])
