import numpy as np
import pytest
from sklearn import ensemble as peer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from automl import ensemble, learners
from tables import mixed, numeric

CLASSIFIERS = [
    ("linear", LogisticRegression()),
    ("bayes", GaussianNB()),
    ("tree", learners.DecisionTreeClassifier(random_state=0)),
]
# The nearest neighbour recalls its training rows, and so would win any test on them.
REGRESSORS = [("linear", LinearRegression()), ("memory", KNeighborsRegressor(1))]


@pytest.mark.parametrize(("voting", "method"), [("soft", "predict_proba"), ("hard", "predict")])
def test_voting_agrees_with_scikit_learn(voting, method):
    X, y = numeric("binary")
    ours, theirs = (
        getattr(
            module.VotingClassifier(CLASSIFIERS, voting=voting, weights=[2, 2, 3]).fit(X, y), method
        )(X + 0.5)
        for module in (ensemble, peer)
    )
    np.testing.assert_allclose(ours, theirs)


def test_stacking_agrees_with_scikit_learn():
    X, y = numeric("regression")
    ours, theirs = (
        module.StackingRegressor(REGRESSORS, final_estimator=LinearRegression(), cv=KFold(4))
        .fit(X, y)
        .predict(X + 0.5)
        for module in (ensemble, peer)
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("kind", [ensemble.StackingRegressor, ensemble.BlendingRegressor])
def test_the_meta_learner_validates_members_on_rows_they_never_saw(kind):
    linear, memory = kind(REGRESSORS, random_state=0).fit(*numeric("regression")).combiner_.weights
    assert linear > 0.7 > 0.3 > memory


@pytest.mark.parametrize("name", [name for name in ensemble.__all__ if name.endswith("Classifier")])
def test_a_frame_reaches_the_members_as_it_is(name):
    X, y = mixed("multiclass")
    members = [learners.HistBoosterClassifier(n_estimators=30), learners.LinearClassifier()]
    model = getattr(ensemble, name)(members).fit(X.drop(columns="day"), y, np.arange(400) % 3)
    assert model.score(X.drop(columns="day"), y) > 0.8


def test_a_grid_search_reaches_the_members_by_name():
    search = GridSearchCV(
        ensemble.VotingRegressor(REGRESSORS), {"memory__n_neighbors": [1, 9]}, cv=2
    )
    assert search.fit(*numeric("regression")).best_estimator_.estimators_[1].n_neighbors == 9
    assert REGRESSORS[1][1].n_neighbors == 1
