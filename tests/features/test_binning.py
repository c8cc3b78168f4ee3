import numpy as np
import pytest

from automl.features.binning import Binner, edges_by_feature


def codes_of(values, max_bins=255):
    columns = np.array([values], float).T
    return Binner.fit(columns, max_bins).transform(columns).codes[0]


@pytest.mark.parametrize("max_bins", [2, 3, 17, 255, 400])
def test_codes_count_the_edges_below_a_value(max_bins):
    rng = np.random.default_rng(max_bins)
    columns = np.array([rng.normal(size=999).round(digits) for digits in range(4)])
    columns[rng.random(columns.shape) < 0.1] = np.nan
    binner = Binner.fit(columns.T[:700], max_bins)
    bins = binner.transform(columns.T)
    for feature, values in enumerate(columns):
        edges = edges_by_feature(binner.edges, binner.n_codes)[feature]
        assert len(edges) < max_bins
        assert (np.diff(edges) > 0).all()
        expected = np.where(np.isnan(values), 0, 1 + (edges < values[:, None]).sum(axis=1))
        np.testing.assert_array_equal(bins.codes[feature], expected)
        assert bins.codes[feature].max() == bins.n_codes[feature] - 1


def test_extreme_and_neighbouring_values_stay_distinct():
    values = [-np.inf, -1e308, 0, 5e-324, 1, np.nextafter(1, 2), 20240130, 20240131, 1e308, np.inf]
    np.testing.assert_array_equal(codes_of(values), np.arange(1, 11))


@pytest.mark.parametrize("common_value", [-10, 0, 10])
def test_one_common_value_does_not_starve_the_others_of_bins(common_value):
    values = np.append(np.random.default_rng(0).normal(size=1000), np.full(9000, common_value))
    counts = np.bincount(codes_of(values, 51))[1:]
    assert len(counts) == 51
    assert np.sort(counts)[-2] <= 30


def test_exact_bins_are_the_ranks_of_the_values():
    values = np.random.default_rng(0).normal(size=70_000)
    np.testing.assert_array_equal(codes_of(values, None), 1 + values.argsort().argsort())


def test_a_category_without_a_bin_is_missing():
    codes = np.array([[0.0], [1], [3], [4], [5], [np.nan]])
    assert Binner.fit(codes, 3, np.array([4])).transform(codes).codes.tolist() == [
        [0, 1, 3, 0, 0, 0]
    ]
