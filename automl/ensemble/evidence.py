"""Predictions boiled down to one number per row, on which blends are quick to judge.

The number is the probability given to the true class, or the error of a value. Either is linear in
the predictions, so the evidence of a weighted mean is the weighted mean of the evidence.
"""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats
from automl.metrics import Measure, Truth

_SMALLEST_LIKELIHOOD = 1e-7
_SHORTLIST = 4


@dataclass(frozen=True, eq=False)
class Judge:
    """A smooth loss that stands in for the metric: it needs no sort, and is far less noisy."""

    truth: Truth
    measure: Measure

    def evidence(self, predictions: Floats) -> Floats:
        """From (..., rows, outputs) to (..., rows)."""
        truth = self.truth
        if len(truth.classes):
            likelihoods = predictions[..., np.arange(len(truth.values)), truth.labels]
            return np.ascontiguousarray(likelihoods.clip(min=_SMALLEST_LIKELIHOOD))
        errors: Floats = predictions[..., 0] - truth.values
        if self.measure.loss in ("relative_error", "logarithmic_error"):
            errors /= np.abs(truth.values) + (self.measure.loss == "logarithmic_error")
        return errors

    def losses(self, evidence: Floats) -> Floats:
        if len(self.truth.classes):
            return -np.log(evidence)
        return np.square(evidence) if self.measure.loss == "squared_error" else np.abs(evidence)

    def loss(self, evidence: Floats) -> Floats:
        mean: Floats = self.losses(evidence) @ self.truth.weights / self.truth.weights.sum()
        return mean

    def greedy_counts(self, evidence: Floats, n_steps: int) -> Floats:
        """Add the member that helps most, with replacement (Caruana); keep the best prefix."""
        chosen, squares = [int(self.loss(evidence).argmin())], np.square(evidence)
        mean = evidence[chosen[0]].copy()
        loss_after = [float(self.loss(mean))]
        for step in range(2, n_steps + 1):
            # Two products give every member's effect to second order. The best few are tried.
            rest = mean * (1 - 1 / step)
            slopes, bends = self._derivatives(mean)
            effects = evidence @ (slopes - bends * mean / step) + squares @ bends / (2 * step)
            shortlist = np.argsort(effects, kind="stable")[:_SHORTLIST]
            losses = self.loss(rest + evidence[shortlist] / step)
            chosen.append(int(shortlist[losses.argmin()]))
            loss_after.append(float(losses.min()))
            mean = rest + evidence[chosen[-1]] / step
        return np.bincount(chosen[: np.argmin(loss_after) + 1], minlength=len(evidence)).astype(
            np.float64
        )

    def _derivatives(self, mean: Floats) -> tuple[Floats, Floats]:
        weights = self.truth.weights
        if len(self.truth.classes):
            steady = mean + 1e-3  # near zero the logarithm is no parabola
            return -weights / steady, weights / (steady * (steady + 0.02))
        if self.measure.loss == "squared_error":
            return weights * mean, weights
        bends = weights / (np.abs(mean) + (np.abs(mean).mean() or 1.0) / 4)
        return bends * mean, bends


def is_clearly_above_zero(differences: Floats, weights: Floats, n_errors: float) -> bool:
    """Whether the weighted mean of these is above zero by this many standard errors."""
    shares = weights / weights.sum()
    mean = differences @ shares
    return bool(mean > n_errors * np.sqrt(np.square((differences - mean) * shares).sum()))
