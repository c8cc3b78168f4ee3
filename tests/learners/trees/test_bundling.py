import numpy as np
import pytest

from automl.learners import HistBoosterRegressor
from automl.learners.trees.bundling import bundle
from tables import training_of


def sparse_table(rng, conflicts=0.0):
    """A dense column, and twelve counts of which one is active in each row."""
    counts = np.eye(12)[rng.integers(12, size=3000)] * rng.integers(1, 6, size=(3000, 1))
    counts[rng.random(3000) < conflicts, 0] = 3
    X = np.column_stack([counts[:, :5], rng.normal(size=3000), counts[:, 5:]])
    return X, X @ rng.normal(size=13) + rng.normal(size=3000)


@pytest.mark.parametrize("growth", ["leafwise", "symmetric"])
@pytest.mark.parametrize("seed", range(3))
def test_without_conflicts_bundles_change_no_prediction(seed, growth):
    X, y = sparse_table(np.random.default_rng(seed))
    assert len(bundle(training_of(X, y).inputs, 0.0).codes) == 2
    bundled, plain = (
        HistBoosterRegressor(n_estimators=10, growth=growth, max_conflict_rate=rate)
        .fit(X, y)
        .predict(X)
        for rate in (0.0, None)
    )
    np.testing.assert_allclose(bundled, plain, atol=1e-6)


def test_the_conflict_rate_decides_what_may_share_a_column():
    X, y = sparse_table(np.random.default_rng(0), conflicts=0.02)
    bins = training_of(X, y).inputs
    assert [len(bundle(bins, rate).codes) for rate in (None, 0.0, 0.03)] == [13, 3, 2]
    assert HistBoosterRegressor(max_conflict_rate=0.03).fit(X, y).score(X, y) > 0.8
