"""Random numbers inside kernels. Each fit owns its state, so threads never disturb each other."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from automl.arrays import Rows
from automl.jit import routine

RandomState: TypeAlias = NDArray[np.uint64]

# Knuth's 64-bit linear congruential generator; only its strong upper half is used.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)
_HALF = np.uint64(32)


def random_state(rng: np.random.Generator) -> RandomState:
    return np.array([rng.bit_generator.random_raw()], np.uint64)


@routine
def random_below(state: RandomState, limit: int) -> int:
    state[0] = state[0] * _MULTIPLIER + _INCREMENT
    return np.int64(((state[0] >> _HALF) * np.uint64(limit)) >> _HALF)  # type: ignore[return-value]


@routine
def draw_next(items: Rows, n_drawn: int, state: RandomState) -> None:
    """One step of a shuffle: put a random one of the items not yet drawn at `n_drawn`."""
    other = n_drawn + random_below(state, len(items) - n_drawn)
    items[n_drawn], items[other] = items[other], items[n_drawn]


@routine
def draw_in_order(items: Rows, n_items: int, n_wanted: int, state: RandomState) -> None:
    """Fill `items` with `n_wanted` of range(n_items), ascending, followed by the others."""
    n_drawn = 0
    for item in range(n_items):
        is_drawn = n_wanted == n_items or random_below(state, n_items - item) < n_wanted - n_drawn
        items[n_drawn if is_drawn else n_wanted + item - n_drawn] = item
        n_drawn += is_drawn
