"""Fitting one configuration on one split of the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from automl.arrays import Floats, Rows, all_rows
from automl.data.splits import Split
from automl.features.preparation import Prepared, prepare
from automl.learners.core import Fitted, Training, take
from automl.learners.encoding import learn_encoders
from automl.learners.pipeline import Pipeline
from automl.learners.registry import reads_bins
from automl.search.config import Config
from automl.search.problem import Problem
from automl.stopping import Deadline


class Fit(NamedTuple):
    pipeline: Pipeline
    fitted: Fitted
    table: Prepared  # the training rows, then the stopping rows, then any others
    rows: Rows  # of the whole table, for each of its rows
    n_training: int


def fit_split(
    problem: Problem,
    config: Config,
    split: Split,
    numbers: tuple[int, int],  # of the fold and of the trial
    stop: Deadline,
    *,
    out_of_bag: bool = False,
) -> Fit:
    truth, (fold_number, trial_number) = problem.truth, numbers
    fold_seed = _seed(problem.seed, fold_number)
    seed = _seed(problem.seed, fold_number, 1 + trial_number)
    features = config.feature_settings
    encoders = learn_encoders(problem.features, truth, split.training, features, fold_seed)
    size = round(config.share_of_rows * len(split.training))
    rows = truth.structure.sample(split.training, truth.strata, size, np.random.default_rng(seed))
    others = [split.stopping, problem.plan.holdout]
    if split.validation is not split.stopping:
        others.insert(1, split.validation)
    if out_of_bag:
        others.insert(1, np.setdiff1d(split.training, rows, assume_unique=True))
    preparation, table = prepare(
        problem.features,
        encoders,
        truth,
        rows,
        features,
        as_bins=reads_bins(config.learner_settings),
        fold_seed=fold_seed,
        others=np.concatenate(others),
    )
    training = Training(
        table.inputs,
        table.target,
        table.weights,
        len(truth.classes),
        rows=table.rows,
        validation_rows=all_rows(len(rows) + len(split.stopping))[len(rows) :],
        part_starts=split.part_starts,
        seed=seed,
        stop=stop,
        wants_out_of_bag=out_of_bag,
        structure=table.structure,
    )
    fitted = config.fit(training, config.learner_settings)
    pipeline = Pipeline(preparation, fitted.predictor, table.class_growth, table.target_transform)
    return Fit(pipeline, fitted, table, np.concatenate([rows, *others]), len(rows))


def unseen_predictions(fit: Fit, split: Split, guess: Floats) -> tuple[Rows, Floats]:
    """The rows that the fit can be scored on, and predictions that their targets did not shape."""
    pipeline, first = fit.pipeline, fit.n_training
    positions, after_stopping = all_rows(len(fit.rows)), first + len(split.stopping)
    jobs = [(pipeline, positions[after_stopping:])]
    if split.validation is split.stopping:
        parts = np.split(positions[first:after_stopping], split.part_starts[1:])
        variants = [replace(pipeline, predictor=each) for each in fit.fitted.unflattered]
        jobs += zip(variants, parts, strict=True) if variants else [(pipeline, np.hstack(parts))]
    rows = [fit.rows[some] for _, some in jobs]
    predictions = [model.predict_prepared(take(fit.table.inputs, some)) for model, some in jobs]
    if (left_out := fit.fitted.out_of_bag) is not None:
        if pipeline.target_transform:
            left_out = pipeline.target_transform.undo(left_out)
        rows.append(fit.rows[:first])
        # A row that was in every bag gets the guess.
        predictions.append(np.where(np.isnan(left_out), guess, left_out))
    return np.concatenate(rows), np.concatenate(predictions)


def _seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])
