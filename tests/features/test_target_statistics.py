from dataclasses import replace

import numpy as np
import pytest

from automl._core.arrays import all_rows
from automl.features.matrix import Columns
from automl.features.target_statistics import fit_target_statistics
from automl.validation.structure import Structure
from tables import targets_of


def table(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    return Columns(
        rng.integers(1, 11, size=(n_rows, 2)).astype(float), np.array([10, 10]), 2
    ), rng.normal(size=n_rows)


def fit(columns, targets, rows, which="categories"):
    return fit_target_statistics(columns, which, targets, rows, np.random.default_rng(0))


@pytest.mark.parametrize(("which", "sources"), [("categories", [0]), ("pairs", [0, 1])])
def test_other_rows_get_the_shrunken_mean_and_the_size_of_their_level(which, sources):
    (columns, y), weights = table(), np.random.default_rng(1).random(200) + 0.5
    statistics, values = fit(columns, targets_of(y, weights=weights), all_rows(150), which)
    centred = y[:150] - np.average(y[:150], weights=weights[:150])
    for row in range(150, 200):
        same = (columns.matrix[:150, sources] == columns.matrix[row, sources]).all(axis=1)
        mean = (centred / centred.std() * weights[:150])[same].sum() / (
            weights[:150][same].sum() + 2
        )
        np.testing.assert_allclose(values[row, :2], [mean, np.log1p(same.sum())], atol=1e-5)
    np.testing.assert_array_equal(statistics.transform(columns)[150:], values[150:])


@pytest.mark.parametrize("field", [None, "groups", "times"])
def test_a_training_row_sees_neither_itself_nor_its_group_nor_the_future(field):
    columns, y = table()
    runs = np.arange(200) // 10
    structure = Structure(**{field: runs} if field else {})
    hidden = {None: np.arange(200) == 104, "groups": runs == 10, "times": runs >= 10}[field]
    seen = runs == 3

    def feature_of_row_104(y):
        return fit(columns, replace(targets_of(y), structure=structure), all_rows(200))[1][104]

    def shuffled(rows):  # which keeps the mean and spread of all targets
        changed = y.copy()
        changed[rows] = np.roll(y[rows], 1)
        return changed

    if field is None:  # its own target is exchanged with that of a row on other levels
        hidden[(columns.matrix != columns.matrix[104]).all(axis=1).argmax()] = True
    np.testing.assert_allclose(
        feature_of_row_104(shuffled(hidden)), feature_of_row_104(y), atol=1e-6
    )
    assert not np.allclose(feature_of_row_104(shuffled(~hidden | seen)), feature_of_row_104(y))


def test_whole_numbers_that_repeat_can_be_levels():
    rng = np.random.default_rng(0)
    codes = 1000 * rng.integers(30, size=600)
    columns = Columns(np.column_stack([codes, rng.random(600)]), np.zeros(2, int))
    y = rng.normal(size=30)[codes // 1000]
    statistics, values = fit(columns, targets_of(y), all_rows(500), "codes")
    assert statistics.sources.tolist() == [[0, 0]]
    assert np.corrcoef(values[500:, 0], y[500:])[0, 1] > 0.99


def test_the_pair_that_acts_together_comes_first_though_neither_acts_alone():
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 5, size=(2000, 12)).astype(float)
    y = 3 * matrix[:, 0] + (matrix[:, 7] + matrix[:, 9]) % 2 + rng.normal(size=2000)
    statistics, _ = fit(Columns(matrix, np.full(12, 4), 12), targets_of(y), all_rows(2000), "pairs")
    assert set(statistics.sources[0]) == {7, 9}
