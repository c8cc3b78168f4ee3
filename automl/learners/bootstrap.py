"""What forests and bagging share: drawing samples, fitting members, predicting out of bag."""

from collections.abc import Callable
from itertools import takewhile
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from automl._core.arrays import Floats, Rows, rows_where
from automl._core.settings import SHARE, Count, Switch, one_of, parameters, whole
from automl.learners.core import FitResult, Predictor, TrainingData, take


@parameters
class BootstrapSettings:
    n_estimators: Count = 100
    bootstrap: Switch = True  # whether rows are drawn with replacement
    max_samples: Annotated[float | None, SHARE.or_else(whole(1)).or_else(one_of(None))] = None
    voting: Annotated[str, one_of("soft", "hard")] = "soft"

    def sample_size(self, n_rows: int) -> int:
        size = self.max_samples or 1.0
        return int(
            min(size, n_rows) if isinstance(size, Integral) else max(round(size * n_rows), 1)
        )


def draw_counts(n_rows: int, settings: BootstrapSettings, rng: np.random.Generator) -> Floats:
    """How often each row comes up in one sample."""
    size = settings.sample_size(n_rows)
    drawn = (
        rng.integers(n_rows, size=size) if settings.bootstrap else rng.permutation(n_rows)[:size]
    )
    return np.bincount(drawn, minlength=n_rows).astype(np.float64)


def fit_members(
    training: TrainingData,
    settings: BootstrapSettings,
    fit_member: Callable[[Floats, np.random.Generator], FitResult],
    join: Callable[[list[Any]], Predictor],
) -> FitResult:
    """Fit each member with the table's weights times the counts of its own sample."""
    from joblib import Parallel, delayed  # a slow import, which predicting does not need

    rows, row_weights = training.rows, take(training.weights, training.rows)
    positions = rows.astype(np.intp)  # NumPy would convert them again for every member

    takes_all = not settings.bootstrap and settings.sample_size(len(rows)) == len(rows)
    all_weights = training.training_weights()

    def fit(index: int) -> tuple[FitResult, Rows, Floats | None]:
        rng = np.random.default_rng([training.seed, index])
        if takes_all:
            return fit_member(all_weights, rng), rows[:0], None
        counts = draw_counts(len(rows), settings, rng)
        weights = np.zeros(len(training.weights))
        weights[positions] = row_weights * counts
        member = fit_member(weights, rng)
        if not training.wants_out_of_bag or not len(left_out := rows_where(counts == 0)):
            return member, rows[:0], None
        return member, left_out, member.predictor.predict(take(training.inputs, rows[left_out]))

    indices = takewhile(
        lambda index: index == 0 or not training.stop.is_set(), range(settings.n_estimators)
    )
    threads = Parallel(training.n_threads, require="sharedmem", return_as="generator")
    members, importances = [], []
    sums, n_votes = np.zeros((len(rows), training.task.n_outputs)), np.zeros((len(rows), 1))
    for member, left_out, predictions in threads(map(delayed(fit), indices)):
        members.append(member.predictor)
        if member.importances is not None:
            importances.append(member.importances)
        if predictions is not None:
            sums[left_out] += predictions
            n_votes[left_out] += 1
    totals = np.sum(importances, axis=-1, keepdims=True)
    return FitResult(
        join(members),
        np.mean(importances / np.where(totals, totals, 1), axis=0) if importances else None,
        sums / np.where(n_votes, n_votes, np.nan) if training.wants_out_of_bag else None,
    )
