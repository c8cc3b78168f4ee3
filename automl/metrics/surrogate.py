"""A surrogate loss on one statistic per row, with which blends are quick to compare.

The number is the probability given to the true class, the error of a value or, for a deviance, the
value. Each is linear in the predictions, so the statistic of a weighted mean is the weighted mean
of the statistics.
"""

from dataclasses import dataclass

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.metrics.deviance import unit_deviances
from automl.metrics.scorers import Scorer
from automl.validation.targets import Targets

_SMALLEST_LIKELIHOOD = 1e-7
_SHORTLIST = 4
_N_PARTS = 10


@dataclass(frozen=True, eq=False)
class SurrogateLoss:
    """A smooth loss that stands in for the metric: it needs no sort, and is far less noisy."""

    targets: Targets
    scorer: Scorer

    def row_statistics(self, predictions: Floats) -> Floats:
        """From (..., rows, outputs) to (..., rows)."""
        targets = self.targets
        if targets.task.is_classification:
            likelihoods = predictions[..., np.arange(len(targets.values)), targets.labels]
            return np.ascontiguousarray(likelihoods.clip(min=_SMALLEST_LIKELIHOOD))
        if self.scorer.power:
            return predictions[..., 0].clip(min=targets.bounds[0])
        errors: Floats = predictions[..., 0] - targets.values
        if self.scorer.loss in ("relative_error", "logarithmic_error"):
            errors /= np.abs(targets.values) + (self.scorer.loss == "logarithmic_error")
        return errors

    def losses(self, row_statistics: Floats) -> Floats:
        if self.targets.task.is_classification:
            return -np.log(row_statistics)
        if self.scorer.power:
            return unit_deviances(self.targets.values, row_statistics, self.scorer.power)
        if self.scorer.loss == "pinball":
            return row_statistics * ((row_statistics > 0) - self.scorer.quantile)
        is_squared = self.scorer.loss == "squared_error"
        return np.square(row_statistics) if is_squared else np.abs(row_statistics)

    def loss(self, row_statistics: Floats) -> Floats:
        weights = self.targets.weights
        return np.asarray(self.losses(row_statistics) @ weights / weights.sum())

    def greedy_counts(self, row_statistics: Floats, n_steps: int) -> Floats:
        """Add the member that helps most, with replacement (Caruana); keep the best prefix."""
        chosen, squares = [int(self.loss(row_statistics).argmin())], np.square(row_statistics)
        mean = row_statistics[chosen[0]].copy()
        loss_after = [float(self.loss(mean))]
        for step in range(2, n_steps + 1):
            # Two products give every member's effect to second order. The best few are tried.
            rest = mean * (1 - 1 / step)
            slopes, bends = self._derivatives(mean)
            effects = row_statistics @ (slopes - bends * mean / step) + squares @ bends / (2 * step)
            shortlist = np.argsort(effects, kind="stable")[:_SHORTLIST]
            losses = self.loss(rest + row_statistics[shortlist] / step)
            chosen.append(int(shortlist[losses.argmin()]))
            loss_after.append(float(losses.min()))
            mean = rest + row_statistics[chosen[-1]] / step
        best = chosen[: np.argmin(loss_after) + 1]
        return np.bincount(best, minlength=len(row_statistics)).astype(np.float64)

    def _derivatives(self, mean: Floats) -> tuple[Floats, Floats]:
        weights = self.targets.weights
        if self.targets.task.is_classification:
            steady = mean + 1e-3  # near zero the logarithm is no parabola
            return -weights / steady, weights / (steady * (steady + 0.02))
        if self.scorer.loss == "squared_error":
            return weights * mean, weights
        if self.scorer.power:
            bends = weights / mean**self.scorer.power
            return bends * (mean - self.targets.values), bends
        bends = weights / (np.abs(mean) + (np.abs(mean).mean() or 1.0) / 4)
        return bends * mean + weights * (1 - 2 * self.scorer.quantile), bends

    def significantly_prefers(
        self, these: Floats, others: Floats, n_errors: float, optimism: float = 0.0
    ) -> bool:
        """Whether these have the lower loss, by `optimism` and this many standard errors."""
        targets, scorer = self.targets, self.scorer
        units = None if targets.structure.is_plain else targets.structure.units(len(these))
        if not scorer.is_opaque:
            theirs, own = (self.losses(self.row_statistics(each)) for each in (others, these))
            gains = theirs - own - optimism
            return is_significantly_positive(gains, targets.weights, n_errors, units)
        # The metric has no loss for one row, so parts of the rows are compared.
        part_of = (np.arange(len(these)) if units is None else units) % _N_PARTS
        parts = [np.flatnonzero(part_of == part) for part in np.unique(part_of)]
        theirs, own = (
            np.array([scorer.score_or_nan(targets.take(rows), each[rows]) for rows in parts])
            for each in (others, these)
        )
        gains = own - theirs if scorer.greater_is_better else theirs - own
        gains = gains[np.isfinite(gains)]
        return len(gains) > 1 and is_significantly_positive(gains, np.ones(len(gains)), n_errors)


def is_significantly_positive(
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
