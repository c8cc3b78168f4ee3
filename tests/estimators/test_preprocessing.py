import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, preprocessing

from automl import features
from automl.learners import LinearClassifier
from tables import numeric


@pytest.mark.parametrize("name", ["MinMaxScaler", "ZScoreScaler", "RobustScaler"])
def test_scalers_agree_with_scikit_learn(name):
    X = np.column_stack([np.exp(numeric("binary")[0]), np.full(400, 0.1)])
    kinds = getattr(features, name), getattr(preprocessing, name.replace("ZScore", "Standard"))
    ours, theirs = (kind().fit(X[:302]).transform(X) for kind in kinds)
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("n_components", [2, 0.9])
def test_pca_agrees_with_scikit_learn(n_components):
    X = numeric("binary")[0] @ np.random.default_rng(1).normal(size=(5, 7))
    ours, theirs = (
        module.PCA(n_components=n_components).fit_transform(X)
        for module in (features, decomposition)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-8)


def test_a_column_that_others_explain_is_dropped():
    a, b, c, noise, _ = numeric("binary")[0].T
    X = pd.DataFrame({"a": a, "b": b, "sum": a + b, "same": 1.0, "c": c, "near": c + noise / 5})
    assert features.DropCollinear().fit(X).get_feature_names_out().tolist() == [
        "a",
        "b",
        "c",
        "near",
    ]
    assert features.DropCollinear(max_r2=0.9).fit_transform(X).shape == (400, 3)


@pytest.mark.parametrize(
    ("kind", "ratio", "counts"),
    [
        (features.RandomUnderSampler, 1.0, [10, 10, 10]),
        (features.RandomUnderSampler, 0.2, [50, 30, 10]),
        (features.RandomOverSampler, 0.25, [100, 30, 25]),
        (features.SMOTE, 1.0, [100, 100, 100]),
    ],
)
def test_samplers_reach_the_ratio_with_rows_of_the_right_class(kind, ratio, counts):
    y = np.repeat([0, 1, 2], [100, 30, 10])
    X = pd.DataFrame({"x": y + np.random.default_rng(0).random(140)})
    resampled, labels = kind(ratio=ratio, random_state=0).fit_resample(X, y)
    assert np.bincount(labels).tolist() == counts
    np.testing.assert_array_equal(resampled["x"] // 1, labels)
    assert resampled["x"].isin(X["x"]).all() == (kind is not features.SMOTE)


@pytest.mark.parametrize("method", ["class_weights", "undersample", "oversample", "smote"])
def test_probabilities_return_to_the_true_class_shares(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2))
    chance = 1 / (1 + np.exp(3.5 - X[:, 0]))
    model = features.RebalancedClassifier(LinearClassifier(), method=method, random_state=0)
    model.fit(X, rng.random(20_000) < chance)
    assert model.estimator_.predict_proba(X)[:, 1].mean() > 0.35
    assert abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.005


def test_a_sampler_corrects_an_even_guess_to_the_true_class_shares():
    sampler = features.RandomUnderSampler().fit(np.zeros((100, 1)), np.repeat([0, 1], [90, 10]))
    np.testing.assert_allclose(sampler.correct([[0.5, 0.5]]), [[0.9, 0.1]])
