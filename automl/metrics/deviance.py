"""Tweedie deviances: the losses for a mean whose variance grows as a power of it.

The power is 1 for counts (Poisson), 2 for positive amounts (gamma), and between those for amounts
that are often zero.
"""

import numpy as np

from automl._core.arrays import Floats

POWERS = {"poisson": 1.0, "gamma": 2.0}


def unit_deviances(actual: Floats, means: Floats, power: float) -> Floats:
    """Zero where the mean is right, and NaN or infinite outside the distribution's range."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = actual / means
        if power == 1:
            halves = actual * np.log(ratios + (actual == 0)) - actual + means
        elif power == 2:
            halves = ratios - np.log(ratios) - 1
        else:
            halves = means ** (2 - power) * (1 / (2 - power) + ratios / (power - 1))
            halves -= actual ** (2 - power) / ((power - 1) * (2 - power))
    return np.asarray(2 * halves)
