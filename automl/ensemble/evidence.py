"""Predictions boiled down to one number per row, on which blends are quick to judge.

The number is the probability given to the true class, or the error of a value. Either is linear in
the predictions, so the evidence of a weighted mean is the weighted mean of the evidence.
"""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats, Integers
from automl.metrics import Measure, Truth

_SMALLEST_LIKELIHOOD = 1e-7
_SHORTLIST = 4
_N_PARTS = 10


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
        if self.measure.loss == "pinball":
            return evidence * ((evidence > 0) - self.measure.quantile)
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
        return bends * mean + weights * (1 - 2 * self.measure.quantile), bends

    def clearly_prefers(
        self, these: Floats, others: Floats, n_errors: float, luck: float = 0.0
    ) -> bool:
        """Whether these have the lower loss, by `luck` and this many standard errors."""
        truth, measure = self.truth, self.measure
        units = None if truth.structure.is_plain else truth.structure.units(len(these))
        if not measure.is_opaque:
            gains = self.losses(self.evidence(others)) - self.losses(self.evidence(these))
            return is_clearly_above_zero(gains - luck, truth.weights, n_errors, units)
        # The metric has no loss for one row, so parts of the rows are compared.
        part_of = (np.arange(len(these)) if units is None else units) % _N_PARTS
        parts = [np.flatnonzero(part_of == part) for part in np.unique(part_of)]
        scores = np.array(
            [
                [measure.score_or_nan(truth.take(rows), each[rows]) for rows in parts]
                for each in (others, these)
            ]
        )
        gains = (scores[0] - scores[1])[np.isfinite(scores).all(axis=0)] * (
            -1 if measure.greater_is_better else 1
        )
        return len(gains) > 1 and is_clearly_above_zero(gains, np.ones(len(gains)), n_errors)


def is_clearly_above_zero(
    differences: Floats, weights: Floats, n_errors: float, units: Integers | None = None
) -> bool:
    """Whether the weighted mean of these is above zero by this many standard errors.

    Those of one unit, such as a group, are not independent.
    """
    shares = weights / weights.sum()
    mean = differences @ shares
    deviations = (differences - mean) * shares
    if units is not None:
        deviations = np.bincount(units, deviations) * np.sqrt(1 + 1 / max(units.max(), 1))
    return bool(mean > n_errors * np.sqrt(np.square(deviations).sum()))
