import numba
import numpy as np
import pytest

from automl._core import simd


def arithmetic(numbers, out):
    first, second = simd.load(numbers, 3, 16), simd.load(numbers, 19, 16)
    even, odd = simd.interleave(first, second, 1, 0), simd.interleave(first, second, 2, 1)
    mask = (even > odd) & (even >= 0) & (7 - simd.lane_numbers(16) * 0 == 7)
    chosen = simd.where(mask, even * 2 - odd, simd.maximum(odd + 1, 0))
    simd.store(
        out, 1, simd.widen(simd.minimum(chosen, 150), np.float32) / simd.repeat(np.float32(4), 16)
    )
    simd.store(numbers, 20, simd.round_to_int(simd.widen(odd, np.float32) / 4))
    simd.prefetch(numbers, 0)
    return (
        simd.largest(chosen),
        simd.count_bits(simd.as_bits(mask)),
        simd.as_bits(mask),
        numbers[20:].sum(),
        simd.lowest_bit(np.int64(numbers[0]) * 64),
    )


@pytest.mark.parametrize("seed", range(3))
def test_instructions_do_what_their_python_bodies_say(seed):
    numbers = np.random.default_rng(seed).integers(-99, 99, 40, dtype=np.int32) | 1
    compiled, plain = np.zeros(20, np.float32), np.zeros(20, np.float32)
    assert numba.njit(arithmetic)(numbers.copy(), compiled) == arithmetic(numbers, plain)
    np.testing.assert_array_equal(compiled, plain)


def swaps(cell):
    return simd.swap_if(cell, 0, 1, 5), simd.swap_if(cell, 0, 0, 7), simd.read_shared(cell, 0)


def test_a_swap_happens_only_from_the_expected_value():
    assert (
        numba.njit(swaps)(np.zeros(1, np.int64)) == swaps(np.zeros(1, np.int64)) == (False, True, 7)
    )


def test_aligned_arrays_start_on_a_cache_line():
    for length in range(1, 20):
        array = simd.aligned_empty((2, length), np.dtype(np.int32))
        assert array.shape == (2, length)
        assert array.ctypes.data % 64 == 0


def test_a_checked_build_catches_a_vector_that_ends_outside_its_array():
    total = numba.njit(boundscheck=True)(
        lambda numbers, at: simd.largest(simd.load(numbers, at, 4))
    )
    assert total(np.arange(6), 2) == 5
    with pytest.raises(IndexError):
        total(np.arange(6), 3)
