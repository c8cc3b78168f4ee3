"""The target as numbers that an encoder can average or regress on."""

import numpy as np

from automl._core.arrays import Floats
from automl.validation.targets import Targets


def target_signals(targets: Targets, most_classes: int) -> Floats:
    """Standardised (rows, signals): the value, or being in each of the commonest classes."""
    signals = targets.values[:, None]
    if targets.task.is_multiclass:
        counts = np.bincount(targets.labels, minlength=len(targets.classes))
        signals = (signals == np.argsort(-counts, kind="stable")[:most_classes]).astype(np.float64)
    centred: Floats = signals - np.average(signals, axis=0, weights=targets.weights)
    return centred / (float(centred.std()) or 1.0)
