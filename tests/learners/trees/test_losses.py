import numba
import numpy as np
import pytest
from scipy.special import softmax

from automl.learners.trees import losses

total_loss = numba.njit(lambda objective, first, last: losses.total_loss(objective, first, last))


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


@pytest.mark.parametrize("loss", ["SQUARED", "QUANTILE", "HUBER", "TWEEDIE", "LOGISTIC", "SOFTMAX"])
def test_the_loss_that_stops_boosting_is_the_textbooks(loss):
    rng = np.random.default_rng(0)
    scores, weights, y = rng.normal(size=(2, 50)), rng.random(50), rng.integers(2, size=50)
    chances, error = softmax(scores, axis=0), y - scores[0]
    expected = {
        "SQUARED": error**2,
        "QUANTILE": np.maximum(0.8 * error, -0.2 * error),
        "HUBER": np.abs(error) / 2,
        "TWEEDIE": np.exp(scores[0]) - y * scores[0],
        "LOGISTIC": np.logaddexp(0, scores[0]) - y * scores[0],
        "SOFTMAX": -np.log(chances[y, np.arange(50)]),
    }[loss]
    objective = losses.Objective(
        getattr(losses, loss), 0.8, y.astype(float), weights, scores, chances.astype(np.float32)
    )
    assert total_loss(objective, 10, 40) == pytest.approx((weights * expected)[10:40].sum(), 1e-5)
