"""The target as numbers that an encoder can average or regress on."""

import numpy as np

from automl.arrays import Floats
from automl.metrics import Truth


def target_signals(truth: Truth, most_classes: int) -> Floats:
    """Standardised (rows, signals): the value, or being in each of the commonest classes."""
    signals = truth.values[:, None]
    if len(truth.classes) > 2:
        counts = np.bincount(truth.labels, minlength=len(truth.classes))
        signals = (signals == np.argsort(-counts, kind="stable")[:most_classes]).astype(np.float64)
    centred: Floats = signals - np.average(signals, axis=0, weights=truth.weights)
    return centred / (float(centred.std()) or 1.0)
