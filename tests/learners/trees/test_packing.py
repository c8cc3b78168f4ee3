import numpy as np
import pytest

import naive
from automl.learners.registry import ALGORITHMS
from automl.learners.trees import packing
from tables import target_from, training_of


@pytest.mark.parametrize(
    "settings", [{}, {"max_features": 0.4}, {"growth": "symmetric", "random_thresholds": True}]
)
def test_packs_change_no_tree(settings, monkeypatch):
    rng = np.random.default_rng(0)
    X, signal, is_category = naive.awkward_table(rng, 3000)
    few = np.column_stack([rng.integers(count, size=3000) for count in (1, 2, 2, 3, 5, 9)]) * 1.0
    few[:300, 3] = np.nan
    target = target_from(signal + few[:, 1] * few[:, 4] + np.isnan(few[:, 3]), "binary")
    training = training_of(np.hstack([X, few]), target, 2, None, np.pad(is_category, (0, 6)))
    packs, _ = packing.pack(training.inputs.codes, training.inputs.n_codes, 8)
    assert len(packs.members) >= 6

    def grown():
        booster = ALGORITHMS["hist_booster"]
        own = booster.make_settings(n_estimators=8, max_leaf_nodes=8, **settings)
        return booster.fit(training, own).predictor.trees

    packed = grown()
    monkeypatch.setattr(packing, "_MOST_CELLS", 0)
    for own, theirs in zip(packed, grown(), strict=True):
        np.testing.assert_array_equal(own, theirs)
