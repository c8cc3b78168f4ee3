import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from automl import learners
from tables import numeric


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize(
    "base",
    [
        None,
        learners.LinearClassifier(),
        learners.HistBoosterClassifier(n_estimators=20, early_stopping=True),
        LinearDiscriminantAnalysis(),
        KNeighborsClassifier(1),  # takes no weights, and would recall any row that it saw
        make_pipeline(StandardScaler(), LinearSVC()),  # gives no probabilities
    ],
    ids=lambda base: type(base).__name__,
)
def test_the_out_of_bag_score_foretells_the_test_score_for_any_estimator(base, voting):
    X, y = numeric("multiclass", 2000, missing=0.03)
    X, y, X_new, y_new = X[:800], y[:800], X[800:], y[800:]
    y[0] = 3  # a class that most samples lack
    bag = learners.BaggingClassifier(
        estimator=base,
        n_estimators=15,
        max_samples=0.7,
        voting=voting,
        oob_score=True,
        random_state=0,
    ).fit(X, y)
    assert 0.6 < bag.oob_score_ == pytest.approx(bag.score(X_new, y_new), abs=0.06)
    if voting == "hard":
        np.testing.assert_allclose(15 * bag.predict_proba(X), np.rint(15 * bag.predict_proba(X)))


def test_bagging_steadies_a_deep_tree():
    X, y = numeric("regression")
    new = numeric("regression", seed=1)
    bag = learners.BaggingRegressor(n_estimators=30, random_state=0).fit(X, y)
    assert 1 - bag.score(*new) < 0.7 * (1 - learners.DecisionTreeRegressor().fit(X, y).score(*new))
