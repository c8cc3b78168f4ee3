"""What a second layer of learners sees: the table's columns, and the first layer's predictions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from automl._core.arrays import Floats
from automl._core.stored import stored
from automl.ensemble.combiners import as_log_odds
from automl.features.binning import Binner
from automl.features.matrix import Columns
from automl.features.shared import Features

PREFIX = "layer2_"  # of the names of its members
_MOST_FEATURES = 120


@stored("SecondLayer")
class SecondLayer:
    inputs: tuple[str, ...]  # members of the first layer
    binner: Binner

    @staticmethod
    def fit(
        columns: Columns, predictions: dict[str, Floats], room: float
    ) -> tuple[SecondLayer, Features]:
        """From out-of-fold predictions, of the members that matter most first."""
        n_outputs = next(iter(predictions.values())).shape[1]
        inputs = tuple(predictions)[: max(_MOST_FEATURES // n_outputs, 1)]
        widened = _widened(columns, [predictions[name] for name in inputs])
        layer = SecondLayer(inputs, Binner.fit(widened.matrix, n_levels=widened.n_levels))
        return layer, Features(widened, layer.binner, room)

    def features(self, columns: Columns, predictions: Sequence[Floats]) -> Features:
        return Features(_widened(columns, predictions), self.binner)


def in_second_layer(member: str) -> bool:
    return member.startswith(PREFIX)


def _widened(columns: Columns, predictions: Sequence[Floats]) -> Columns:
    added = np.hstack([_as_features(each) for each in predictions])
    matrix = np.concatenate([columns.matrix.T, added.T]).T
    return columns._replace(matrix=matrix, n_levels=np.pad(columns.n_levels, (0, added.shape[1])))


def _as_features(predictions: Floats) -> Floats:
    if predictions.shape[1] == 1:
        return predictions
    log_odds = as_log_odds(predictions)
    return log_odds[:, 1:] - log_odds[:, :1] if predictions.shape[1] == 2 else log_odds
