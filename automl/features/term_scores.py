"""Many sparse columns, such as the n-grams of a text, as the scores of a ridge regression on them.

That gives every learner a few dense features to work with. A training row gets the score of a
regression that did not see it; all other rows get the mean of those regressions.
"""

import numpy as np
from scipy.sparse import csr_array

from automl._core.arrays import Floats, Rows, Singles
from automl._core.stored import stored
from automl._core.tracing import operation
from automl.features.binning import Binner
from automl.features.matrix import Columns
from automl.features.signals import target_signals
from automl.validation.targets import Targets

_MOST_CLASSES = 32
_PENALTY = 1.0  # in squared lengths of a typical row
_N_STEPS = 15
_MOST_WORK = 1e7  # terms times signals in one regression; a larger table is sampled


@stored("TermScores")
class TermScores:
    coefficients: Singles  # (terms, signals)
    intercepts: Singles
    binner: Binner

    def transform(self, columns: Columns) -> Singles:
        assert columns.terms is not None
        return self.values_of(columns.terms)

    @operation
    def values_of(self, terms: csr_array) -> Singles:
        scores: Singles = terms @ self.coefficients + self.intercepts
        return scores


def fit_term_scores(
    columns: Columns, targets: Targets, rows: Rows, rng: np.random.Generator
) -> tuple[TermScores, Singles] | None:
    """Learn from `rows`. Also returns the features of the whole table, safe for training."""
    if (terms := columns.terms) is None:
        return None
    known = target_signals(targets.take(rows), _MOST_CLASSES)
    signals = np.zeros((terms.shape[0], known.shape[1]), np.float32)
    signals[rows] = known
    work_per_row = max(terms.nnz / terms.shape[0], 1) * known.shape[1] ** 0.5
    n_folds = 3 if len(rows) * work_per_row > _MOST_WORK / 20 else 5
    crossed, fits = np.zeros_like(signals), []
    for training, validation in targets.structure.deal(rows, targets.strata, n_folds, rng):
        some = targets.structure.sample(
            training, targets.strata, int(_MOST_WORK / work_per_row), rng
        )
        fits.append(_ridge(terms[some], signals[some], targets.weights[some]))
        crossed[validation] = terms[validation] @ fits[-1][0] + fits[-1][1]
    if not fits:
        return None
    if targets.structure.times is not None:
        fits = fits[-1:]  # which has seen the most, and the latest
    coefficients, intercepts = (np.mean(each, axis=0) for each in zip(*fits, strict=True))
    scores = TermScores(coefficients, intercepts, Binner.fit(crossed[rows], 64))
    features = scores.transform(columns)
    features[rows] = crossed[rows]
    return scores, features


def _ridge(terms: csr_array, signals: Singles, weights: Floats) -> tuple[Singles, Singles]:
    """By conjugate gradients, on centred columns in which a rarer term counts for more."""
    coefficients = np.zeros((terms.shape[1], signals.shape[1]), np.float32)
    counts = np.bincount(terms.indices, minlength=terms.shape[1])
    # A term seen once would only store its row's target. A small table has few others.
    is_used = counts > 1
    terms, counts = terms[:, np.flatnonzero(is_used)], counts[is_used]
    n_rows, n_terms = terms.shape
    sizes = np.sqrt(np.bincount(terms.indices, np.square(terms.data, dtype=np.float64), n_terms))
    # Each column gets the length that it would have with ones for values and idf weights.
    lengths = np.sqrt(counts) * (1 + np.log(n_rows / counts))
    lengths *= np.sqrt(n_rows / (np.square(lengths).sum() or 1.0))
    scales = (lengths / np.where(sizes, sizes, 1)).astype(np.float32)[:, None]
    weight = (weights / weights.mean()).astype(np.float32)[:, None]

    def pull(residuals: Singles) -> Singles:
        pulled: Singles = scales * (terms.T @ (weight * (residuals - (weight * residuals).mean(0))))
        return pulled

    solution, residual = np.zeros((n_terms, signals.shape[1]), np.float32), pull(signals)
    direction, size = residual.copy(), np.square(residual).sum(axis=0)
    for _ in range(_N_STEPS):
        bent = pull(terms @ (scales * direction)) + _PENALTY * direction
        step = size / ((direction * bent).sum(axis=0) + 1e-30)
        solution += step * direction
        residual -= step * bent
        size, before = np.square(residual).sum(axis=0), size
        direction = residual + size / (before + 1e-30) * direction
    solution *= scales
    coefficients[is_used] = solution
    return coefficients, (weight * (signals - terms @ solution)).mean(axis=0)
