from itertools import combinations_with_replacement

import numpy as np
import pytest

from automl.features.cross_screening import _CANDIDATE, _Screen, range_gains
from automl.features.crosses import PRODUCT, RATIO, SUM, Crosses
from automl.features.matrix import Columns


def slow_gain(values, gradients, hessians):
    edges = np.append(np.resize(values, 30), np.float32([-1e-30, 0]))
    bins = np.where(np.isnan(values), 33, (values[:, None] > edges).sum(axis=1))

    def gain(low, high):
        inside = (low <= bins) & (bins <= high)
        sides = (
            gradients[s].sum() ** 2 / (hessians[s].sum() + 5 * hessians.mean())
            for s in (inside, ~inside)
        )
        return sum(sides) * (0.8 if low > 0 and high < 32 else 1)

    return max(gain(*ends) for ends in combinations_with_replacement(range(33), 2))


@pytest.mark.parametrize("n_rows", [7, 200])
def test_a_candidate_scores_what_its_best_range_of_bins_gains(n_rows):
    rng = np.random.default_rng(n_rows)
    a, b = values = rng.integers(-4, 9, (2, n_rows)).astype(np.float32)
    a[3] = np.nan
    derivatives = np.float32([rng.normal(size=(2, n_rows)), rng.random((2, n_rows))])
    candidates = np.array([(0, 1, SUM, -1), (0, 1, PRODUCT, 1), (0, 1, RATIO, 1)], _CANDIDATE)
    with np.errstate(all="ignore"):
        crossed = a - b, a * b, a / b
    expected = [sum(map(slow_gain, [each] * 2, *derivatives)) for each in crossed]
    by_row = derivatives.transpose(1, 2, 0).copy()
    np.testing.assert_allclose(range_gains(values, candidates, by_row), expected, rtol=1e-4)


def test_a_cross_is_picked_for_what_those_before_it_leave():
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 2000))
    residuals = 3 * np.sign(a - b) + np.sign(c * d)
    # The fifth column is a copy, so its difference scores as well until the first is taken out.
    screen = _Screen(np.array([a, b, c, d, a]), np.stack([residuals, np.ones(2000)], 1)[None])
    picked = screen.best([(0, 1), (4, 1), (2, 3)])
    assert picked["first"][:2].tolist() == [0, 2]
    assert len(np.unique(picked)) == len(picked) == 12


def test_a_kept_cross_brings_the_one_that_it_is_made_of():
    X = np.random.default_rng(0).random((50, 3))
    sources, operations = np.array([[0, 1], [1, 2], [-2, 0]]), np.array([SUM, PRODUCT, RATIO])
    columns = Columns(X, np.zeros(3, int))
    kept = Crosses.fit(sources, operations, np.ones(3), X, 8).keep(
        np.array([2]), columns, np.arange(50)
    )
    product = X[:, 1] * X[:, 2]
    np.testing.assert_allclose(kept.transform(columns).T, [product, product / X[:, 0]], rtol=1e-6)
