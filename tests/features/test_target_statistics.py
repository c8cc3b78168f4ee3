import numpy as np
import pytest

from automl.arrays import all_rows
from automl.data.schema import Table
from automl.features.target_statistics import _level_means, fit_target_statistics
from tables import truth_of


def table_of(levels):
    nothing = np.empty((0, len(levels)))
    return Table(nothing, nothing, levels[None], np.array([levels.max()]))


def test_means_are_those_of_the_earlier_rows():
    rng = np.random.default_rng(0)
    levels, signal, weights = rng.integers(6, size=50), rng.normal(size=50), rng.random(50)
    running, final = _level_means(levels, 7, signal[None], weights)

    def mean(chosen):
        return (signal * weights)[chosen].sum() / (weights[chosen].sum() + 2)

    earlier = [mean((levels == levels[row]) & (np.arange(50) < row)) for row in range(50)]
    np.testing.assert_allclose(running[0], earlier, atol=1e-12)
    np.testing.assert_allclose(final[0], [mean(levels == level) for level in range(7)], atol=1e-12)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_targets_outside_the_training_rows_change_nothing(n_classes):
    rng = np.random.default_rng(0)
    table, y = table_of(rng.integers(30, size=300)), rng.integers(n_classes or 9, size=300)
    other = np.append(y[:200], rng.permutation(y[200:]))
    first, second = (
        fit_target_statistics(
            table, truth_of(each, n_classes), all_rows(200), np.random.default_rng(1)
        )
        for each in (y, other)
    )
    np.testing.assert_array_equal(first[1].codes, second[1].codes)
    np.testing.assert_array_equal(first[1].codes[:, 200:], first[0].transform(table).codes[:, 200:])


def test_a_training_row_cannot_read_its_own_target():
    rng = np.random.default_rng(0)
    table, y = table_of(np.arange(4000) // 2), rng.integers(2, size=4000)
    _, bins = fit_target_statistics(table, truth_of(y, 2), all_rows(4000), rng)
    assert abs(np.corrcoef(bins.codes[0], y)[0, 1]) < 0.06
