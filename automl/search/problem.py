"""What all trials of a run share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from automl.arrays import Floats, Rows
from automl.data.splits import SplitPlan
from automl.errors import InputError
from automl.features.columns import FEW_LEVELS
from automl.features.dense import MOST_INDICATORS
from automl.features.shared import Features
from automl.metrics import Measure, Truth

_IMBALANCE = 4  # the largest class over the smallest
_WIDE = 400  # features, with categories as indicators


@dataclass(frozen=True, eq=False)
class Problem:
    features: Features
    truth: Truth
    plan: SplitPlan
    measure: Measure
    seed: int

    @cached_property
    def facts(self) -> dict[str, object]:
        """What the conditions in a search space can ask about."""
        n_levels, counts = self.features.columns.n_levels, np.ones(1, np.intp)
        if len(self.truth.classes):
            counts = np.bincount(self.truth.labels[self.plan.scored])
        return {
            "task": "classification" if len(self.truth.classes) else "regression",
            "has_many_classes": len(self.truth.classes) > 2,
            "is_imbalanced": bool(counts.max() >= _IMBALANCE * counts[counts > 0].min()),
            "has_categories": bool(n_levels.any()),
            "has_many_levels": bool((n_levels > FEW_LEVELS).any()),
            "has_category_pairs": bool(np.count_nonzero(n_levels) > 1),
            "is_wide": bool(n_levels.clip(1, MOST_INDICATORS).sum() > _WIDE),
        }

    def score(self, predictions: Floats, rows: Rows) -> float:
        """The score on some rows of predictions for the whole table."""
        return self.measure.score(self.truth.take(rows), predictions[rows])


def best_guess(truth: Truth) -> Floats:
    """The prediction of one who knows the targets but no row: the class shares, or the mean."""
    if not len(truth.classes):
        return np.array([truth.mean(truth.values)])
    shares = np.bincount(truth.labels, truth.weights, len(truth.classes))
    return shares / float(shares.sum())


def check_measure(measure: Measure, truth: Truth) -> None:
    """Score a harmless guess, so that a metric that cannot work fails before the search."""
    guess = np.tile(best_guess(truth), (len(truth.values), 1))
    # Part right and part wrong, since some metrics are not defined for a constant prediction.
    is_class = truth.values[:, None] == np.arange(len(truth.classes))
    right = is_class if len(truth.classes) else truth.values[:, None]
    guess[::2] = 0.1 * guess[::2] + 0.9 * right[::2]
    try:
        score = measure.score(truth, guess)
    except Exception as cause:
        raise InputError(f"The metric {measure.name} raised {cause!r}") from cause
    if not np.isfinite(score):
        raise InputError(f"The metric {measure.name} is {score} here; it needs {measure.requires}.")
