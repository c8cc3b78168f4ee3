import numba
import numpy as np

from automl.learners.trees import losses


def test_exp_is_accurate_to_five_digits():
    exp = numba.njit(lambda x: losses.exp(np.float32(x)))
    points = np.linspace(-59, 59, 2001).astype(np.float32).astype(float)
    np.testing.assert_allclose([exp(x) for x in points], np.exp(points), rtol=1e-5)
    assert 0 < exp(-1e9) < exp(1e9) < np.inf


def test_the_weighted_quantile_matches_numpy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values = rng.integers(9, size=rng.integers(1, 30)).astype(float)
        weights, share = rng.random(len(values)), rng.choice([rng.random(), 1.0])
        expected = np.quantile(values, share, weights=weights, method="inverted_cdf")
        assert losses.weighted_quantile(values, weights, share) == expected
