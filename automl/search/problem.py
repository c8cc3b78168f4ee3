"""What all trials of a run share."""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats, Rows
from automl.data.splits import SplitPlan
from automl.errors import InputError
from automl.features.encoder import Features
from automl.metrics import Measure, Truth


@dataclass(frozen=True, eq=False)
class Problem:
    features: Features
    truth: Truth
    plan: SplitPlan
    measure: Measure
    seed: int

    @property
    def facts(self) -> dict[str, object]:
        """What the conditions in a search space can ask about."""
        return {
            "task": "classification" if len(self.truth.classes) else "regression",
            "has_many_levels": self.features.has_per_fold,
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
