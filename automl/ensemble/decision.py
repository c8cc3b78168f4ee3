"""From probabilities to labels: a threshold for two classes, a tilt toward rare ones for more."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from automl.arrays import Floats, Integers
from automl.metrics import Measure, Truth
from automl.structure import PLAIN

# The likeliest class is best for accuracy, and a threshold could make the others perfect for free.
_UNTUNED = {"accuracy", "precision", "recall", "precision_macro"}
_N_THRESHOLDS = 48
_N_COSTLY_THRESHOLDS = 14
_TILTS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True, eq=False)
class Decision:
    positive: int = 1
    threshold: float = 0.5  # the probability from which a row is called positive
    boosts: Floats | None = None  # with more than two classes, a factor for each probability

    def labels(self, probabilities: Floats) -> Integers:
        if probabilities.shape[1] == 2:
            is_positive = probabilities[:, self.positive] >= self.threshold
            return np.where(is_positive, self.positive, 1 - self.positive)
        boosted = probabilities if self.boosts is None else probabilities * self.boosts
        return np.asarray(boosted.argmax(axis=1))

    def about(self, positive: int) -> Decision:
        """The same decision between two classes, stated for this one."""
        if positive == self.positive:
            return self
        return replace(self, positive=positive, threshold=1 - self.threshold)

    def as_scored(self, measure: Measure, predictions: Floats) -> Floats:
        """What the measure is to see: for one of labels, all on the class that is decided."""
        if measure.needs != "label" or predictions.shape[1] == 1:
            return predictions
        return np.asarray(
            self.labels(predictions)[:, None] == np.arange(predictions.shape[1]), float
        )

    def score(self, measure: Measure, truth: Truth, predictions: Floats) -> float:
        return measure.score(truth, self.as_scored(measure, predictions))


def fit_decision(probabilities: Floats, truth: Truth, measure: Measure) -> Decision:
    plain = Decision(truth.positive)
    if measure.needs != "label" or measure.name in _UNTUNED or not len(truth.classes):
        return plain
    if len(truth.classes) > 2:
        shares = truth.best_guess().clip(min=1 / len(truth.values))
        options = [replace(plain, boosts=shares**-tilt) for tilt in _TILTS]
        return min(
            options, key=lambda each: measure.as_error(each.score(measure, truth, probabilities))
        )
    if np.ptp(truth.values) == 0:
        return plain
    thresholds, scores = threshold_curve(probabilities, truth, measure)
    errors = np.array([measure.as_error(score) for score in scores])
    # The best point of a noisy curve is partly luck, so its neighbours have a say.
    smooth = np.convolve(np.pad(errors, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    best = np.flatnonzero(smooth == smooth.min())
    return replace(plain, threshold=float(thresholds[best[len(best) // 2]]))


def threshold_curve(probabilities: Floats, truth: Truth, measure: Measure) -> tuple[Floats, Floats]:
    """Thresholds that are dense wherever either class is, and a label metric's score at each."""
    chances, is_positive = probabilities[:, truth.positive], truth.values == truth.positive
    count = _N_THRESHOLDS if measure.is_built_in else _N_COSTLY_THRESHOLDS
    shares = (np.arange(count // 2) + 0.5) / (count // 2)
    marks = [
        np.quantile(chances[side], shares) for side in (is_positive, ~is_positive) if side.any()
    ]
    thresholds = np.unique(
        np.concatenate([*marks, np.linspace(0.1, 0.9, 9 if measure.is_built_in else 5).round(1)])
    )
    if measure.is_built_in:  # rows between the same thresholds count as one, of their total weight
        cells = 2 * np.searchsorted(thresholds, chances, side="right") + truth.labels
        weights = np.bincount(cells, truth.weights, 2 * len(thresholds) + 2).astype(float)
        truth = replace(
            truth, values=np.resize([0.0, 1.0], len(weights)), weights=weights, structure=PLAIN
        )
        probabilities = np.tile(np.repeat(np.append(-1, thresholds), 2)[:, None], 2)
    scores = [
        Decision(truth.positive, each).score(measure, truth, probabilities) for each in thresholds
    ]
    return thresholds, np.array(scores)
