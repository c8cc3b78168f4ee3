from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import automl
import entrants
from automl.comparison.contenders import Allowance, read_contenders
from automl.comparison.identity import identify
from automl.comparison.tables import find_tables
from tables import mixed, numeric


def opened(*given, metric=None):
    return find_tables({"table": given}, metric)["table"]()


def measured(contender, split):
    return read_contenders({"it": contender})["it"].measure(split, Allowance(0, None, 1, 1))


def test_a_split_keeps_groups_apart_and_tests_on_later_rows():
    X, y = numeric("regression")
    X = pd.DataFrame(X).assign(shop=np.arange(400) % 20, day=np.arange(400.0)[::-1])
    split = opened(X, y, {"groups": "shop"}).split(0)
    assert not np.intersect1d(split.train.structure.groups, split.test.structure.groups).size
    assert "shop" not in split.X_train
    split = opened(X, y, {"time_order": "day"}).split(0)
    assert split.X_train["day"].max() < split.X_test["day"].min()
    assert measured({"algorithms": ["linear"]}, split)["error"] < 1


def test_a_tables_own_folds_and_a_copy_of_its_target_are_no_features():
    X, y = mixed("binary")
    with pytest.warns(automl.DataWarning, match="is the target itself"):
        table = opened(X.assign(_fold=np.arange(400) % 4, answer=np.asarray(y)), y)
    assert table.rows(1).validation.tolist() == list(range(1, 400, 4))
    assert table.X.columns.tolist() == X.columns.tolist()


@pytest.mark.parametrize("metric", ["log_loss", "accuracy"])
def test_a_class_that_only_the_test_rows_have_shifts_no_other(metric):
    X, y = numeric("multiclass")
    X, y = pd.DataFrame(X).assign(_fold=np.arange(400) % 3), np.array(["b", "c", "d"])[y]
    y[[0, 3]] = "a"
    split = opened(X, y, metric=metric).split(0)
    for contender in LogisticRegression(), {"algorithms": ["linear"]}:
        assert measured(contender, split)["error"] < {"log_loss": 1, "accuracy": 0.25}[metric]


@pytest.mark.parametrize(
    ("labels", "tested"),
    [
        ([1, 0], [1, 0]),
        ([-1, 5, None], [1]),
        (["Train", "Test"], [1]),
        (["fold10", "fold2", "fold1"], [2, 1, 0]),
    ],
)
def test_each_of_a_tables_own_folds_is_tested_once(labels, tested):
    X, y = numeric("regression", 60)
    table = opened(pd.DataFrame(X).assign(_fold=labels * (60 // len(labels))), y)
    assert [table.rows(seed).validation[0] for seed in table.seeds(5)] == tested


@pytest.mark.parametrize(("role", "fault"), [("groups", "on groups"), ("time_order", "not later")])
def test_own_folds_that_leak_are_refused(role, fault):
    X, y = numeric("regression", 60)
    X = pd.DataFrame(X).assign(_fold=np.arange(60) % 3, shop=np.arange(60) // 5)
    with pytest.raises(automl.InputError, match=fault):
        opened(X, y, {role: "shop"}).rows(0)


def test_a_studys_metric_changes_no_tables_task():
    with pytest.raises(automl.InputError, match=r"but the task is multiclass\. Give the table"):
        opened(*numeric("multiclass"), metric="mae")
    assert opened(*numeric("multiclass"), {"metric": "mae"}).split(0).train.task.is_regression


class FromZero(LogisticRegression):
    def fit(self, X, y):
        if y.min() != 0:
            raise ValueError("Classes start at 0.")
        return super().fit(X, y)


@pytest.mark.parametrize("metric", ["log_loss", "accuracy"])
@pytest.mark.parametrize("labels", [[1, 2, 3], [3.0, 1.0, 2.0], ["c", "a", "b"], [0.5, 1.5, 1]])
def test_an_estimator_gets_the_tables_own_labels_unless_it_refuses_them(labels, metric):
    X, y = numeric("multiclass")
    folded = pd.DataFrame(X).add_prefix("x").assign(_fold=np.arange(400) % 3)
    plain, split = (
        opened(folded, each, {"task": "multiclass"}, metric=metric).split(0)
        for each in (y, np.array(labels)[y])
    )
    pairs = [(LogisticRegression(), FromZero())]
    if labels[0] != 0.5:
        pairs += [[LogisticRegression(class_weight={key: 20}) for key in (1, labels[1])]]
    for on_plain, on_own in pairs:
        expected = measured(on_plain, plain)["error"]
        assert measured(on_own, split)["error"] == pytest.approx(expected, rel=0.01)


def test_a_search_gets_the_groups():
    X, y = numeric("binary")
    split = opened(X, y, {"groups": np.arange(400) % 20}).split(0)
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2))
    assert measured(search, split)["error"] < 0.1


def test_the_errors_are_scikit_learns():
    split = opened(*numeric("multiclass")).split(0)
    fitted = LogisticRegression().fit(split.X_train, split.train.labels)
    expected = log_loss(split.test.labels, fitted.predict_proba(split.X_test))
    assert measured(LogisticRegression(), split)["error"] == pytest.approx(expected)
    split = opened(*numeric("binary")).split(0)
    margins = LinearSVC().fit(split.X_train, split.train.labels).decision_function(split.X_test)
    expected = 1 - roc_auc_score(split.test.labels, margins)
    assert measured(LinearSVC(), split)["error"] == pytest.approx(expected)


def test_only_an_estimator_that_refuses_the_columns_gets_them_encoded():
    split = opened(*mixed("binary")).split(0)
    own = make_pipeline(
        FunctionTransformer(lambda X: X[["amount"]].fillna(0)), LogisticRegression()
    )
    assert measured(own, split)["inputs"] == "as given"
    measures = measured(LinearSVC(), split)
    assert (measures["inputs"], measures["error"] < 0.2) == ("encoded", True)


def test_a_contenders_identity_follows_its_parameters_and_its_code():
    def scaling(factor):
        return FunctionTransformer(lambda X: factor * X)

    steps = [
        scaling(2),
        scaling(3),
        FunctionTransformer(lambda X: X + 2),
        LinearSVC(),
        LinearSVC(C=2),
    ]
    assert len({identify(make_pipeline(step)) for step in steps}) == len(steps)
    assert identify(scaling(2)) == identify(scaling(2))
    assert identify({"a": 1, "b": 2}) == identify({"b": 2, "a": 1})


def test_a_tables_identity_follows_every_cell():
    X, y = mixed("regression")
    X["id"] = [f"row {number}" for number in range(400)]
    changes = [X, X.assign(id=X["id"] + "!"), X.assign(amount=X["amount"] + 1)]
    assert len({opened(each, y).identity for each in [*changes, X.copy()]}) == len(changes)


@pytest.mark.parametrize(
    ("tables", "contenders", "message"),
    [
        ({}, {"a": {}}, "tables must be a dict"),
        ("nowhere", {"a": {}}, "needs a manifest.csv"),
        ({"t": (np.eye(9), "price")}, {"a": {}}, "Table 't': Unknown target column"),
        (None, {"a": {"algorithm": ["gbdt"]}}, "Contender 'a'.*Did you mean 'algorithms'"),
        (None, {"a": {"algorithms": ["gdbt"]}}, "Did you mean 'gbdt'"),
        (None, {"a": {"ensemble": "stack"}}, "Unknown ensemble"),
        (None, {"a": {"groups": "shop"}}, "belongs to a table"),
        (None, {"a": LinearSVC}, "not its class"),
        (None, {"a": (LinearSVC(), LinearSVC())}, "a classifier and a regressor"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tables, contenders, message, tmp_path):
    tables = {"t": numeric("binary")} if tables is None else tables
    with pytest.raises(automl.InputError, match=message):
        automl.compare(tables, contenders, out=tmp_path / "study", verbose=False)
    assert not (tmp_path / "study").exists()


def test_a_contenders_identity_follows_the_variables_that_it_names(monkeypatch):
    before = identify(entrants.Witness("log"))
    monkeypatch.setattr(entrants, "fits_in_this_process", [1])
    assert identify(entrants.Witness("log")) != before


def test_a_manifests_misspelt_heading_is_refused(tmp_path):
    (tmp_path / "manifest.csv").write_text("Name,Target,Group,Notes\nt,y,site,none\n")
    with pytest.raises(automl.InputError, match="Did you mean 'groups'"):
        find_tables(tmp_path, None)


def test_a_contenders_identity_follows_a_function_that_it_reaches_through_modules():
    helpers = ModuleType("helpers")
    helpers.text, helpers.helpers = ModuleType("helpers.text"), helpers
    identities = set()
    for helpers.text.clean in (lambda X: X, lambda X: 2 * X):
        identities.add(identify(eval("lambda X: helpers.text.clean(X)", {"helpers": helpers})))
    assert len(identities) == 2


@pytest.mark.parametrize(
    "picker",
    [make_column_transformer(("passthrough", [0])), FunctionTransformer(lambda X: X[["amount"]])],
)
def test_the_second_try_on_numbers_hides_no_cause_and_moves_no_column(picker):
    with pytest.raises(ValueError, match="contains NaN"):
        measured(make_pipeline(picker, LinearSVC()), opened(*mixed("binary")).split(0))


def test_a_pair_may_come_in_either_order_if_one_of_them_says_what_it_is():
    classifier, untagged = LogisticRegression(), SimpleNamespace(fit=None, predict=None)
    for pair in (classifier, untagged), (untagged, classifier):
        by_family = read_contenders({"it": pair})["it"].by_family
        assert by_family == {"classification": classifier, "regression": untagged}
