"""Dropping the members that add next to nothing for the time they take to predict."""

from dataclasses import replace

import numpy as np

from automl._core.arrays import Floats
from automl.ensemble.combiners import Combiner, Linear
from automl.ensemble.meta_learner import penalty_on
from automl.metrics.surrogate import SurrogateLoss

# The rise in loss, as a share, that would be worth paying for all of the prediction time.
# Between two classes, most of the loss is noise that no member can remove.
_PRICE_OF_TIME, _PRICE_FOR_TWO_CLASSES = 0.003, 0.0008


def prune_ensemble(
    combiner: Combiner, predictions: Floats, surrogate: SurrogateLoss, costs: Floats, limit: float
) -> Combiner:
    """With their weight shared among the rest, whose costs are then within `limit`."""
    weights = combiner.weights.copy()
    members: list[int] = np.flatnonzero(weights).tolist()
    is_linear = isinstance(combiner, Linear)
    as_input = combiner.as_input if isinstance(combiner, Linear) else surrogate.row_statistics
    inputs = {at: as_input(predictions[at]) for at in members}
    whole, total = weights.sum(), sum(weights[at] * inputs[at] for at in members)

    def loss_without(at: int | None) -> float:
        rest = total if at is None else total - weights[at] * inputs[at]
        mean = rest / (weights.sum() - (0 if at is None else weights[at]))
        if not isinstance(combiner, Linear):
            return float(surrogate.loss(mean))
        loss = surrogate.loss(surrogate.row_statistics(combiner.from_sum(whole * mean)))
        # Or dropping members would undo the spreading of their weights.
        left = np.where(np.arange(len(weights)) == at, 0, weights)
        penalty, _ = penalty_on(left * whole / left.sum(), len(mean))
        return float(loss + penalty * (1 if predictions.shape[2] > 1 else 2 * loss))

    loss = loss_without(None)
    share = _PRICE_FOR_TWO_CLASSES if predictions.shape[2] == 2 else _PRICE_OF_TIME
    price = share * loss / costs[members].sum()
    for at in sorted(members, key=lambda at: weights[at] / costs[at])[:-1]:
        without, is_too_slow = loss_without(at), costs[weights > 0].sum() > limit
        if is_too_slow or without - loss < price * costs[at]:
            total, loss, weights[at] = total - weights[at] * inputs[at], without, 0
    return replace(combiner, weights=weights * (whole / weights.sum() if is_linear else 1))
