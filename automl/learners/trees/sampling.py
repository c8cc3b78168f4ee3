"""Random numbers inside kernels. Each fit owns its state, so threads never disturb each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from automl._core.arrays import Rows, Singles
from automl._core.jit import routine

RandomState: TypeAlias = NDArray[np.uint64]

# Knuth's 64-bit linear congruential generator; only its strong upper half is used.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)
_HALF = np.uint64(32)
_BUCKET_SHIFT = 20
N_SIZE_BUCKETS = 2 ** (31 - _BUCKET_SHIFT)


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


@routine
def draw_one_side(
    gradients: Singles,
    hessians: Singles,
    n_large: int,
    n_wanted: int,
    buckets: Rows,
    order: Rows,
    state: RandomState,
) -> int:
    """Gradient-based one-side sampling. Fills `order` and returns how many rows it drew.

    Up to `n_large` rows with the largest gradients are all kept. Of the others a random share is
    drawn, and scaled up to stand for them all. Sizes are compared by their leading bits.
    """
    for bucket in range(len(buckets)):
        buckets[bucket] = 0
    for gradient in gradients:
        buckets[_size_bucket(gradient)] += 1
    lowest_kept, n_kept = len(buckets), 0
    while lowest_kept and n_kept + buckets[lowest_kept - 1] <= n_large:
        lowest_kept -= 1
        n_kept += buckets[lowest_kept]
    n_small, n_to_draw = len(gradients) - n_kept, max(n_wanted - n_kept, 1)
    scale, n_drawn = np.float32(n_small / n_to_draw), 0
    for row in range(len(gradients)):
        is_small: Any = _size_bucket(gradients[row]) < lowest_kept
        is_drawn = (random_below(state, n_small) < n_to_draw) | (not is_small)
        factor = (scale if is_small else np.float32(1)) * np.float32(is_drawn)
        gradients[row] *= factor
        hessians[row] *= factor
        order[np.uint32(n_drawn)] = row
        n_drawn += is_drawn
        n_to_draw -= is_drawn & is_small
        n_small -= is_small
    return n_drawn


@routine
def _size_bucket(value: np.float32) -> np.uint32:
    return np.uint32(np.float32(abs(value)).view(np.uint32) >> _BUCKET_SHIFT)
