import optuna
import pytest

import automl
from automl._core.settings import check_settings
from automl.learners.registry import ALGORITHMS
from automl.search.space.search_space import load_space

FACTS = {"task": "classification", "has_many_levels": True}


def sample(space, n_trials, facts=FACTS):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for initial in space.portfolio("binary", 1000):
        study.enqueue_trial(initial)
    return [space.suggest(study.ask(), facts) for _ in range(n_trials)]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_packaged_space_reaches_every_algorithm_with_valid_settings(task):
    configs = sample(load_space(ALGORITHMS), 300, FACTS | {"task": task})
    assert {config.algorithm for config in configs} == set(ALGORITHMS)
    for config in configs:
        check_settings(config.learner_settings)
        check_settings(config.feature_settings)
    assert any(
        "criterion" in config.params for config in configs if config.algorithm == "random_forest"
    ) == (task == "classification")


def test_overrides_bind_the_portfolio_too(tmp_path):
    path = tmp_path / "space.toml"
    path.write_text(
        "[hist_booster]\n"
        "learning_rate = { low = 0.5, high = 0.6 }\n"
        "max_leaf_nodes = [7, 9]\n"
        'max_depth = "none"\n'
        "l2_regularization = { low = 0, high = 1 }\n"
        "min_child_weight = { choices = [3], when = { random_thresholds = true } }\n"
    )
    every_params = [config.params for config in sample(load_space("hist_booster", path), 30)]
    for params in every_params:
        assert 0.5 <= params["learning_rate"] <= 0.6
        assert params["max_leaf_nodes"] in (7, 9)
        assert params["max_depth"] is None
        assert ("min_child_weight" in params) == params["random_thresholds"]
    assert any(0 < params["l2_regularization"] < 1 for params in every_params)


def test_a_condition_may_list_several_values():
    depth = {"choices": [3], "when": {"growth": ["depthwise", "symmetric"]}}
    for config in sample(load_space("hist_booster", {"hist_booster": {"max_depth": depth}}), 30):
        assert ("max_depth" in config.params) == (config.params["growth"] != "leafwise")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"gdbt": {}}, "algorithm 'gdbt'. Did you mean 'gbdt'"),
        ({"gbdt": {"learning_rte": 1}}, "'learning_rte'. Did you mean 'learning_rate'"),
        ({"gbdt": {"max_depth": {"low": 1, "hihg": 3}}}, "'hihg'. Did you mean 'high'"),
        ({"gbdt": {"max_depth": {"low": 5, "high": 3}}}, r"gbdt.max_depth: low \(5\) is above"),
        ({"gbdt": {"max_depth": {"low": 1.5, "high": 3}}}, "gbdt.max_depth: low must be a whole"),
        ({"gbdt": {"subsample": {"low": 0.5, "high": 2}}}, "gbdt.subsample: high must be a share"),
        ({"gbdt": {"max_features": {"low": 0.5, "high": 9}}}, "max_features: high must be"),
        ({"gbdt": {"max_depth": {"low": 1}}}, "both low and high"),
        ({"gbdt": {"max_depth": []}}, "at least one value"),
        ({"gbdt": {"max_depth": {"choices": [1], "when": {"tsak": 1}}}}, "Did you mean 'task'"),
        ({"gbdt": {"max_depth": {"choices": [1], "when": {"task": ["a"]}}}}, "when.task must be"),
        ({"tree": {"criterion": ["gini", "entrpy"]}}, "tree.criterion must be .* not 'entrpy'"),
        ({"hist_booster": {"l1_regularization": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ("missing.toml", "Cannot read the search space missing.toml"),
    ],
)
def test_a_mistake_says_where_it_is(overrides, message):
    with pytest.raises(automl.InputError, match=message):
        load_space(None, overrides)


def test_knn_is_searched_only_when_named():
    assert "knn" not in load_space().dimensions
    assert "knn" in load_space(None, {"knn": {"n_neighbors": 3}}).dimensions
