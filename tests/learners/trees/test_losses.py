import numba
import numpy as np

from automl.learners.trees import losses


def test_exp_is_accurate_to_ten_digits():
    exp = numba.njit(lambda x: losses.exp(x))
    points = np.linspace(-290, 290, 2001)
    np.testing.assert_allclose([exp(x) for x in points], np.exp(points), rtol=1e-10)
    assert 0 < exp(-1e9) < exp(1e9) < np.inf
