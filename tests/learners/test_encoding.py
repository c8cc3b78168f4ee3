import numpy as np
from scipy.stats import spearmanr

from automl._core.arrays import all_rows
from automl.features.binning import Binner
from automl.features.matrix import Columns
from automl.features.preparation import FeatureSettings
from automl.features.shared import Features
from automl.learners.encoding import learn_encoders
from tables import targets_of


def crosses_for(X, y, room=np.inf):
    features = Features(Columns(X, np.zeros(X.shape[1], int)), Binner.fit(X), room)
    return lambda: learn_encoders(
        features, targets_of(y), all_rows(800), FeatureSettings(crosses=True), 0
    )[0]


def test_the_cross_that_matters_is_found_from_the_training_rows_alone():
    X = np.random.default_rng(0).random((1000, 12)) + 0.5
    y = X[:, 3] / X[:, 7]
    found = crosses_for(X, y)()
    assert max(abs(spearmanr(each, y).statistic) for each in found.values.T) > 0.9999
    y[800:] = X[800:, 0]
    np.testing.assert_array_equal(crosses_for(X, y)().values, found.values)


def test_what_is_learned_is_kept_while_there_is_room_and_is_the_same_if_not():
    X = np.random.default_rng(0).random((1000, 3))
    roomy, cramped = crosses_for(X, X.prod(axis=1)), crosses_for(X, X.prod(axis=1), room=0)
    assert roomy() is roomy()
    assert cramped() is not cramped()
    np.testing.assert_array_equal(cramped().values, roomy().values)


def test_a_cross_of_three_columns_is_built_on_one_of_two():
    X = np.random.default_rng(0).random((1000, 9)) + 0.5
    y = X[:, 1] * X[:, 4] / X[:, 6]
    found = crosses_for(X, y)()
    closeness = [abs(spearmanr(each, y).statistic) for each in found.values.T]
    assert max(closeness) > 0.9999
    assert found.encoder.sources[np.argmax(closeness), 0] < 0


def test_two_equal_columns_are_found_among_many_that_say_nothing_alone():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(size=(1000, 30)), 1.0 * (rng.random(1000) < 0.06)
    X[:, 25] = np.where(y, X[:, 11], X[:, 25])
    assert any(
        ((each == 0) == y).all() or ((each == 1) == y).all()
        for each in crosses_for(X, y)().values.T
    )
