"""scikit-learn's own checks, on every public estimator."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

import automl
from automl import ensemble, features, learners

WEIGHTS_AS_REPEATS = [
    f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
]
WHY_WEIGHTS_ARE_NOT_REPEATS = {
    ("AdaBoost", "Bagging", "RandomForest"): "samples are drawn by row",
    (
        "DecisionTree",
        "ExtraTrees",
        "GBDT",
        "HistBooster",
    ): "leaf sizes count rows, and rounding settles ties",
    ("KNeighbors",): "a repeated row takes several of the k places",
    ("GaussianProcess", "Linear", "MLP", "SVM"): "columns are scaled without the weights",
    ("Additive", "AutoML", "Blending", "Stacking"): "folds and holdouts are drawn by row",
}


def every_estimator():
    for name in learners.__all__:
        estimator = getattr(learners, name)()
        quick = {
            "n_estimators": 30,
            "width": 32,
            "n_components": 100,
            "max_iter": 40,
            "n_bags": 2,
            "max_rounds": 30,
        }
        yield estimator.set_params(
            **{key: quick[key] for key in quick.keys() & estimator.get_params()}
        )
    for name in ensemble.__all__:
        kind = (
            learners.LinearClassifier if name.endswith("Classifier") else learners.LinearRegressor
        )
        yield getattr(ensemble, name)(
            [kind(scaling=None, alpha=0.01, tol=1e-10), kind(scaling=None, alpha=0.1, tol=1e-10)],
            **{"cv": 3} if name.startswith("Stacking") else {},
        )
    for name in features.__all__:
        yield getattr(features, name)(*[learners.LinearClassifier()] * name.endswith("Classifier"))
    for kind in (automl.AutoMLClassifier, automl.AutoMLRegressor):
        yield kind(max_trials=1, algorithms=["linear"], cv=2, n_jobs=1, ensemble="none")


def expected_failures(name):
    for names, why in WHY_WEIGHTS_ARE_NOT_REPEATS.items():
        if name.startswith(names):
            return dict.fromkeys(WEIGHTS_AS_REPEATS, why)
    return {}


@pytest.mark.filterwarnings("default", "ignore::automl.DataWarning")
@pytest.mark.parametrize("estimator", list(every_estimator()), ids=lambda each: type(each).__name__)
def test_it_passes(estimator):
    expected = expected_failures(type(estimator).__name__)
    results = check_estimator(
        estimator, expected_failed_checks=expected, on_fail=None, on_skip=None
    )
    failed = {
        each["check_name"]: str(each["exception"])[:300]
        for each in results
        if each["status"] == "failed"
    }
    assert not failed, failed
