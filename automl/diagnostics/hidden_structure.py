"""Whether a repeating id or a sorted date, which nobody declared, inflates the score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from automl._core.arrays import Floats, Integers, Rows
from automl._core.deadline import Deadline
from automl._core.errors import warn
from automl.data.column import is_named_like_an_id
from automl.data.dataset import Dataset
from automl.ensemble.combiners import within
from automl.features.preparation import FeatureSettings, prepare
from automl.features.shared import Features
from automl.learners.algorithms.boosting import HistBoosterSettings, fit_hist_booster
from automl.learners.core import TrainingData, take
from automl.learners.encoding import learn_encoders
from automl.metrics.surrogate import SurrogateLoss, is_significantly_positive
from automl.search.problem import Problem
from automl.validation.structure import PLAIN, Fold, Structure
from automl.validation.targets import Targets

_MOST_ROWS, _FEWEST_ROWS = 4000, 100
_MOST_CELLS = 400_000
_ROWS_TO_PROBE = 50_000
_MOST_IDS = 2
_FEWEST_GROUPS, _FEWEST_UNNAMED_GROUPS, _LARGEST_UNNAMED_GROUPS = 10, 30, 100
_CLEARLY_WORSE = 1.1


def check_random_folds(data: Dataset, problem: Problem, deadline: Deadline) -> None:
    """Score one cheap model on random folds, and again on folds that respect each suspect."""
    rng, targets = np.random.default_rng(0), problem.targets
    size = int(np.clip(_MOST_CELLS // problem.features.columns.matrix.shape[1], 500, _MOST_ROWS))
    for name, option, structure in _suspects(data):
        rows = _sample(problem.plan.scored, structure, size, rng)
        careful = structure.deal(rows, targets.strata, 2, rng)
        careful = careful[-1:] if option == "time_order" else careful
        if len(rows) < _FEWEST_ROWS or not careful or deadline.is_set():
            continue
        # Both are scored on the same rows, and learn from as many.
        evaluated = np.concatenate([fold.validation for fold in careful])
        random = PLAIN.deal(rows, targets.strata, 2 if option == "groups" else 3, rng)
        both = [_cross_predict(problem, folds, deadline)[evaluated] for folds in (random, careful)]
        surrogate = SurrogateLoss(targets.take(evaluated), problem.scorer)
        before, after = (surrogate.losses(surrogate.row_statistics(each)) for each in both)
        if not deadline.is_set() and is_significantly_positive(
            after - _CLEARLY_WORSE * before, surrogate.targets.weights, 2
        ):
            optimistic, honest = (problem.scorer.score(surrogate.targets, each) for each in both)
            what = f"new values of {name!r}" if option == "groups" else f"later values of {name!r}"
            warn(
                f"A quick model has {problem.scorer.name} {optimistic:.4g} on random folds, but "
                f"{honest:.4g} on {what}. If the model is for those, pass {option}={name!r}."
            )


def _suspects(data: Dataset) -> Iterator[tuple[str, str, Structure]]:
    schema, table = data.schema, data.table
    for column, seconds in zip(schema.dates, table.dates, strict=True):
        steps = np.diff(seconds[~np.isnan(seconds)])
        is_sorted = min((steps < 0).sum(), (steps > 0).sum()) <= 0.02 * np.count_nonzero(steps)
        if is_sorted and np.mean(np.isnan(seconds)) < 0.1:
            times = np.unique_inverse(np.nan_to_num(seconds))[1]
            yield column.name, "time_order", Structure(times=times)
            break
    found = []
    columns = zip(
        [*schema.categories, *schema.numbers], [*table.categories, *table.numbers], strict=True
    )
    for column, values in columns:
        is_named = is_named_like_an_id(column.name)
        if (is_named and column.kind == "number") or values.dtype.kind == "i":
            n_groups = len(column.levels) or len(np.unique(values[:_ROWS_TO_PROBE]))
            is_many = n_groups >= max(_FEWEST_UNNAMED_GROUPS, len(values) / _LARGEST_UNNAMED_GROUPS)
            if is_many or (is_named and n_groups >= _FEWEST_GROUPS):
                found.append((not is_named, -n_groups, column, values))
    for *_, column, values in sorted(found, key=lambda each: each[:2])[:_MOST_IDS]:
        if column.levels:  # a value seen once is a group of its own
            values = np.where(values > len(column.levels), -1 - np.arange(len(values)), values)
        yield column.name, "groups", Structure(groups=np.unique_inverse(np.nan_to_num(values))[1])


def _sample(rows: Rows, structure: Structure, size: int, rng: np.random.Generator) -> Rows:
    """Of whole groups, or the repeats that matter would be lost."""
    keys: Floats | Integers = rng.random(len(rows))
    if (groups := structure.groups) is not None:
        n_batches = max(groups.max() // _FEWEST_UNNAMED_GROUPS, 1)
        keys = rng.permutation(groups.max() + 1)[groups[rows]] % n_batches + keys
    return np.sort(rows[np.argsort(keys)[:size]])


def _cross_predict(problem: Problem, folds: tuple[Fold, ...], deadline: Deadline) -> Floats:
    rows = np.unique(np.concatenate([side for fold in folds for side in fold]))
    features = Features(problem.features.columns.take(rows), problem.features.binner)
    targets: Targets = replace(problem.targets.take(rows), structure=PLAIN)
    steps = FeatureSettings(target_statistics=True)
    booster = HistBoosterSettings(
        n_estimators=30,
        learning_rate=0.2,
        max_leaf_nodes=12,
        min_samples_leaf=10,
        l2_regularization=5.0,
        category_sets=False,
        vector_leaves=True,
    )
    predictions = np.empty((len(problem.targets.values), problem.task.n_outputs))
    for seed, fold in enumerate(folds):
        training, validation = (np.searchsorted(rows, side).astype(np.uint32) for side in fold)
        encoded = learn_encoders(features, targets, training, steps, seed)
        _, table = prepare(
            features, encoded, targets, training, steps, as_bins=True, fold_seed=seed
        )
        task = TrainingData(
            table.inputs, table.target, table.weights, len(targets.classes), training
        )
        predictor = fit_hist_booster(replace(task, stop=deadline), booster).predictor
        predictions[fold.validation] = predictor.predict(take(table.inputs, validation))
    return within(targets.bounds, predictions)
