import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import automl
from tables import QUICK, mixed, numeric


def test_the_estimators_take_the_options_of_fit():
    options = set(inspect.signature(automl.fit).parameters) - {"task"}
    options -= set(inspect.signature(automl.AutoMLClassifier.fit).parameters)
    assert set(automl.AutoMLClassifier().get_params()) == options
    assert set(automl.AutoMLRegressor().get_params()) == options - {"positive_class"}


def test_the_classifier_is_fit_under_another_name():
    X, y = mixed("multiclass")
    options = {"max_trials": 2, "search_space": QUICK, "verbose": False}
    classifier = clone(automl.AutoMLClassifier(**options)).fit(X, y)
    expected = automl.fit(X, y, **options).predict_proba(X)
    np.testing.assert_array_equal(classifier.predict_proba(X), expected)
    assert classifier.classes_.tolist() == ["high", "low", "top"]
    assert classifier.feature_names_in_.tolist() == list(X)


def test_the_regressor_works_in_a_pipeline_even_on_whole_numbers():
    regressor = automl.AutoMLRegressor(max_trials=2, search_space=QUICK)
    pipeline = make_pipeline(StandardScaler(), regressor)
    assert cross_val_score(pipeline, *numeric("multiclass"), cv=2).min() > 0.7


@pytest.mark.parametrize("estimator", [automl.AutoMLRegressor(), automl.learners.LinearRegressor()])
def test_a_target_in_another_order_is_refused(estimator):
    X, y = numeric("regression")
    with pytest.raises(automl.InputError, match="another order"):
        estimator.fit(pd.DataFrame(X), pd.Series(y)[::-1])
