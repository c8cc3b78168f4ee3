import numba
import numpy as np
import pytest

from automl.learners.trees import sampling


@numba.njit
def draw_in_order(items, n_wanted, state):
    sampling.draw_in_order(items, len(items), n_wanted, state)


@numba.njit
def draw_one_side(gradients, hessians, order, state):
    buckets = np.empty(sampling.N_SIZE_BUCKETS, np.uint32)
    return sampling.draw_one_side(gradients, hessians, 200, 300, buckets, order, state)


def test_every_item_is_drawn_equally_often():
    state, items = sampling.random_state(np.random.default_rng(0)), np.empty(10, np.uint32)
    counts = np.zeros(10)
    for _ in range(3000):
        draw_in_order(items, 3, state)
        assert [*sorted(items[:3]), *sorted(items[3:])] == items.tolist()
        assert len(set(items)) == 10
        counts[items[:3]] += 1
    assert counts / 3000 == pytest.approx([0.3] * 10, abs=0.03)


def test_one_side_sampling_keeps_large_gradients_and_is_unbiased():
    rng = np.random.default_rng(0)
    true, state = rng.normal(size=1000).astype(np.float32), sampling.random_state(rng)
    largest, order, sums = np.argsort(-abs(true))[:150], np.empty(1000, np.uint32), []
    for _ in range(200):
        gradients, hessians = true.copy(), np.ones(1000, np.float32)
        assert draw_one_side(gradients, hessians, order, state) == 300
        np.testing.assert_array_equal(np.flatnonzero(hessians), order[:300])
        np.testing.assert_array_equal(gradients[largest], true[largest])
        assert hessians.sum() == pytest.approx(1000)
        sums.append(abs(gradients).sum())
    assert np.mean(sums) == pytest.approx(abs(true).sum(), rel=0.01)
