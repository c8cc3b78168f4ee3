"""Making a network monotone, by the signs of its weights.

Each signal rises with the constrained inputs (1), falls (-1), or does not depend on them (0). With
a rising activation, that holds if a weight has the product of the signs at its ends. Units of both
signs let the output bend either way.
"""

from itertools import pairwise

import numpy as np

from automl._core.arrays import Floats, Integers
from automl.learners.neural.embeddings import N_KNOTS, WIDTH
from automl.learners.neural.network import Network

_SIGNS_OF_UNITS = (1, -1, 0)


def constrained(network: Network, directions: Integers, embedded: Integers) -> Network:
    """With limits on its parameters, and started within them."""
    increments = np.abs(directions[embedded, None, None]) * np.ones((N_KNOTS, WIDTH))
    increments[:, 0] = 0  # where a curve starts is free
    signs, are_zero = [np.abs(directions), increments.ravel()], list[Floats]()
    layers = [np.append(directions, np.repeat(directions[embedded], WIDTH))]
    layers += [np.resize(_SIGNS_OF_UNITS, width) for width in network.widths[1:]]
    sizes = [np.ones(network.starts[0])]
    are_zero.append(np.zeros(network.starts[0]))
    for entering, leaving in pairwise(layers):
        entering = np.append(entering, 0)  # the biases
        signs.append(np.outer(entering, leaving).ravel())
        are_zero.append(np.outer(entering != 0, leaving == 0).ravel())
        # Weights of one sign add up, where random ones would partly cancel.
        shrunk = min(2 / max(int(np.count_nonzero(entering)), 1) ** 0.5, 1)
        sizes.append(np.repeat(np.where(entering, shrunk, 1), len(leaving)))
    sign, is_zero = np.concatenate(signs), np.concatenate(are_zero) > 0
    lowest = np.where((sign > 0) | is_zero, 0, -np.inf).astype(np.float32)
    highest = np.where((sign < 0) | is_zero, 0, np.inf).astype(np.float32)
    start = np.where(sign, sign * np.abs(network.parameters), network.parameters)
    network.parameters[:] = network.averages[:] = (start * np.concatenate(sizes)).clip(
        lowest, highest
    )
    return network._replace(lowest=lowest, highest=highest)
