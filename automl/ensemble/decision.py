"""From probabilities to labels: a threshold for two classes, a tilt toward rare ones for more."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from automl._core.arrays import Floats, Integers
from automl._core.stored import stored
from automl.metrics.scorers import Scorer
from automl.tasks import task_with
from automl.validation.structure import PLAIN
from automl.validation.targets import Targets

# The likeliest class is best for accuracy, and a threshold could make the others perfect for free.
_UNTUNED = {"accuracy", "precision", "recall", "precision_macro"}
_N_THRESHOLDS = 48
_N_COSTLY_THRESHOLDS = 14
_TILTS = (0.0, 0.25, 0.5, 0.75, 1.0)


@stored("Decision")
class Decision:
    positive: int = 1
    threshold: float = 0.5  # the probability from which a row is called positive
    class_factors: Floats | None = None  # with more than two classes, a factor for each probability

    def labels(self, probabilities: Floats) -> Integers:
        if probabilities.shape[1] == 2:
            is_positive = probabilities[:, self.positive] >= self.threshold
            return np.where(is_positive, self.positive, 1 - self.positive)
        factors = 1.0 if self.class_factors is None else self.class_factors
        likeliest: Integers = (probabilities * factors).argmax(axis=1)
        return likeliest

    def for_positive_class(self, positive: int) -> Decision:
        """The same decision between two classes, stated for this one."""
        if positive == self.positive:
            return self
        return replace(self, positive=positive, threshold=1 - self.threshold)

    def as_scored(self, scorer: Scorer, predictions: Floats) -> Floats:
        """What the scorer is to see: for one of labels, all on the class that is decided."""
        if scorer.needs != "label" or predictions.shape[1] == 1:
            return predictions
        return task_with(predictions.shape[1]).as_predictions(
            self.labels(predictions).astype(float)
        )

    def score(self, scorer: Scorer, targets: Targets, predictions: Floats) -> float:
        return scorer.score(targets, self.as_scored(scorer, predictions))


def fit_decision(probabilities: Floats, targets: Targets, scorer: Scorer) -> Decision:
    plain = Decision(targets.positive)
    if scorer.needs != "label" or scorer.name in _UNTUNED or targets.task.is_regression:
        return plain
    if targets.task.is_multiclass:
        shares = targets.best_guess().clip(min=1 / len(targets.values))
        options = [replace(plain, class_factors=shares**-tilt) for tilt in _TILTS]
        return min(
            options, key=lambda each: scorer.as_error(each.score(scorer, targets, probabilities))
        )
    if np.ptp(targets.values) == 0:
        return plain
    thresholds, scores = threshold_curve(probabilities, targets, scorer)
    errors = np.array([scorer.as_error(score) for score in scores])
    # The best point of a noisy curve is partly chance, so the curve is smoothed.
    smooth = np.convolve(np.pad(errors, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    best = np.flatnonzero(smooth == smooth.min())
    return replace(plain, threshold=float(thresholds[best[len(best) // 2]]))


def threshold_curve(
    probabilities: Floats, targets: Targets, scorer: Scorer
) -> tuple[Floats, Floats]:
    """Thresholds that are dense wherever either class is, and a label metric's score at each."""
    chances, is_positive = probabilities[:, targets.positive], targets.values == targets.positive
    count = _N_THRESHOLDS if scorer.is_built_in else _N_COSTLY_THRESHOLDS
    shares = (np.arange(count // 2) + 0.5) / (count // 2)
    marks = [
        np.quantile(chances[side], shares) for side in (is_positive, ~is_positive) if side.any()
    ]
    thresholds = np.unique(
        np.concatenate([*marks, np.linspace(0.1, 0.9, 9 if scorer.is_built_in else 5).round(1)])
    )
    if scorer.is_built_in:  # rows between the same thresholds count as one, of their total weight
        cells = 2 * np.searchsorted(thresholds, chances, side="right") + targets.labels
        weights = np.bincount(cells, targets.weights, 2 * len(thresholds) + 2).astype(float)
        targets = replace(
            targets, values=np.resize([0.0, 1.0], len(weights)), weights=weights, structure=PLAIN
        )
        probabilities = np.tile(np.repeat(np.append(-1, thresholds), 2)[:, None], 2)
    decisions = (Decision(targets.positive, each) for each in thresholds)
    return thresholds, np.array([each.score(scorer, targets, probabilities) for each in decisions])
