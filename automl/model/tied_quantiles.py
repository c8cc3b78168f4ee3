"""Quantiles of a target that many rows share a value of, such as a count that is mostly zero.

Its errors have no common shape: where a claim is rare it is still a whole claim, and not a small
one. So rows are grouped by their prediction, and each group has its own quantiles.
"""

from __future__ import annotations

import numpy as np
import scipy

from automl._core.arrays import Floats
from automl._core.stored import stored
from automl.model.quantiles import at_levels, ranked

_FEWEST_TIES, _LEAST_SHARE_OF_TIES = 10, 0.2
_NORMAL_SCORES = np.linspace(-4, 4, 81)  # of the levels that are kept
_ROWS_PER_GROUP, _MOST_GROUPS = 150, 24
_SMALL_RISE = 0.1  # the quantile, among the values above the lowest


def is_tied(values: Floats) -> bool:
    counts = np.unique_counts(values).counts
    return bool(counts.max() >= max(_FEWEST_TIES, _LEAST_SHARE_OF_TIES * len(values)))


@stored("QuantileTable")
class QuantileTable:
    """Values are kept as ratios to their prediction, so that a group may span many sizes."""

    lowest: float
    offset: float  # added to each prediction, or else one claim would be a huge ratio to some
    is_whole: bool
    centres: Floats  # each group's mean prediction, ascending
    ratios: Floats  # (groups, levels)
    most_exposure: float  # that it has seen in more than a few rows

    @staticmethod
    def fit(
        values: Floats, predictions: Floats, weights: Floats, most_exposure: float
    ) -> QuantileTable:
        rises = values - (lowest := float(values.min()))
        offset = float(np.quantile(rises[rises > 0], _SMALL_RISE)) if rises.any() else 1.0
        ratios = rises / _scales(predictions, lowest, offset)
        n_groups = int(np.clip(len(values) // _ROWS_PER_GROUP, 1, _MOST_GROUPS))
        cuts = np.quantile(predictions, np.arange(1, n_groups) / n_groups)
        group_of, levels = np.searchsorted(cuts, predictions), scipy.special.ndtr(_NORMAL_SCORES)
        groups = [group_of == each for each in np.unique(group_of)]
        centres = np.array([predictions[rows].mean() for rows in groups])
        by_group = [at_levels(ranked(ratios[rows], weights[rows]), levels) for rows in groups]
        # A quantile rises with the prediction, which evens out the noise of single groups.
        scales, sizes = _scales(centres, lowest, offset)[:, None], np.sum(groups, axis=1)
        rising = [
            scipy.optimize.isotonic_regression(each, weights=sizes).x
            for each in (scales * by_group).clip(min=0).T
        ]
        is_whole = not (values % 1).any()
        table = np.transpose(rising) / scales
        return QuantileTable(lowest, offset, is_whole, centres, table, most_exposure)

    def errors_at_levels(self, predictions: Floats, levels: Floats) -> Floats:
        """(rows, levels): the quantiles less the predictions."""
        scores = scipy.special.ndtri(levels)
        by_group = np.array([np.interp(scores, _NORMAL_SCORES, each) for each in self.ratios])
        ratios = np.column_stack([np.interp(predictions, self.centres, at) for at in by_group.T])
        scales = _scales(predictions, self.lowest, self.offset)
        return np.asarray((self.lowest - predictions)[:, None] + ratios * scales[:, None])


def _scales(predictions: Floats, lowest: float, offset: float) -> Floats:
    return np.asarray((predictions - lowest).clip(min=0) + offset)
