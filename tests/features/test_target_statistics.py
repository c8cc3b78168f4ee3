import numpy as np
import pytest

from automl.arrays import all_rows
from automl.features.columns import Columns
from automl.features.target_statistics import _level_means, choose_sources, fit_target_statistics
from tables import truth_of


def fit(levels, y, n_classes, n_training_rows):
    columns = Columns(levels.astype(float), levels.max(axis=0))
    sources, rng = choose_sources(columns, with_pairs=True), np.random.default_rng(1)
    return fit_target_statistics(
        columns, sources, truth_of(y, n_classes), all_rows(n_training_rows), rng
    )


def test_means_are_those_of_the_earlier_rows():
    rng = np.random.default_rng(0)
    keys, signal, weights = 3 * rng.integers(6, size=50), rng.normal(size=50), rng.random(50)
    levels, running, final = _level_means(keys, signal[None], weights)

    def mean(chosen):
        return (signal * weights)[chosen].sum() / (weights[chosen].sum() + 2)

    earlier = [mean((keys == keys[row]) & (np.arange(50) < row)) for row in range(50)]
    np.testing.assert_allclose(running[0], earlier, atol=1e-12)
    np.testing.assert_array_equal(levels, np.unique(keys))
    np.testing.assert_allclose(final[:, 0], [mean(keys == level) for level in levels], atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_targets_outside_the_training_rows_change_nothing(n_classes):
    rng = np.random.default_rng(0)
    levels, y = rng.integers(30, size=(300, 2)), rng.integers(n_classes or 9, size=300)
    statistics, features = fit(levels, y, n_classes, 200)
    _, other_features = fit(levels, np.append(y[:200], rng.permutation(y[200:])), n_classes, 200)
    assert features.shape == (300, 9 if n_classes == 3 else 3)
    np.testing.assert_array_equal(features, other_features)
    np.testing.assert_array_equal(features[200:], statistics.transform(levels[200:]))
    assert not statistics.transform(np.array([[30.0, 30.0]])).any()


def test_a_training_row_cannot_read_its_own_target():
    y = np.random.default_rng(0).integers(2, size=4000)
    _, features = fit(np.arange(4000)[:, None] // 2, y, 2, 4000)
    assert abs(np.corrcoef(features[:, 0], y)[0, 1]) < 0.06
