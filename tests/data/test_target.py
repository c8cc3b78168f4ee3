import numpy as np
import pandas as pd
import pytest

import automl
from automl.data.target import TargetCoding, natural_bounds, weights_like


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0.5, 1.5] * 9, "binary"),
        ([True, False, None] * 9, "binary"),
        (["a", "b", "c"] * 9, "multiclass"),
        ([1.0, 2.0, 3.0] * 9, "multiclass"),
        ([1.0, 2.5, 3.0] * 9, "regression"),
        ([10, 25, 31, 47, 52], "regression"),
        (list(range(40)), "regression"),
    ],
)
def test_the_task_is_inferred(values, task):
    assert TargetCoding.infer(pd.Series(values), None).task.name == task


@pytest.mark.parametrize("labels", [[10, 2, 3], ["b", "a", "c"], [True, False], [2.0, 10.0]])
def test_labels_keep_their_type_and_numpy_order(labels):
    cells = pd.Series(labels * 5)
    target = TargetCoding.infer(cells, None)
    assert target.classes.tolist() == np.unique(labels).tolist()
    assert type(target.classes.tolist()[0]) is type(labels[0])
    for spelling in (cells, cells.astype(str)):
        assert target.classes[target.encode(spelling).astype(int)].tolist() == labels * 5


def shares(*of_each, start=0):
    return lambda rng, n: start + rng.choice(len(of_each), n, p=np.divide(of_each, sum(of_each)))


COUNTS = {
    "rare claims": lambda rng, n: rng.poisson(0.3, n),
    "Poisson 1": lambda rng, n: rng.poisson(1, n),
    "Poisson 3": lambda rng, n: rng.poisson(3, n),
    "Poisson 9, often without a zero": lambda rng, n: rng.poisson(9, n),
    "overdispersed": lambda rng, n: rng.negative_binomial(1, 0.5, n),
    "zero-inflated": lambda rng, n: rng.poisson(3, n) * (rng.random(n) < 0.4),
    "capped at 4": lambda rng, n: rng.poisson(0.7, n).clip(max=4),
}
CLASSES = {
    "three codes": shares(1, 1, 1),
    "digits": shares(*[1] * 10),
    "codes by frequency": shares(50, 30, 20),
    "codes in no order": shares(60, 2, 30, 1, 7),
    "codes and a stray": shares(33, 33, 33, 0, 0, 0, 0, 1),
    "stars": shares(40, 30, 15, 10, 2, start=1),
    "a scale from 0": shares(6, 25, 38, 25, 6),
    "would recommend": shares(2, 1, 1, 2, 3, 8, 9, 15, 24, 17, 18),
    "wine": shares(1, 3, 33, 44, 16, 3, 0.2, start=3),
}


@pytest.mark.filterwarnings("ignore:.*could be counts or classes")
@pytest.mark.parametrize("name", [*COUNTS, *CLASSES])
def test_counts_are_told_from_classes_in_samples_of_any_size(name):
    draws = (
        (COUNTS | CLASSES)[name](np.random.default_rng(seed), n_rows)
        for n_rows in (400, 3000, 50_000)
        for seed in range(8)
    )
    tasks = {TargetCoding.infer(pd.Series(each), None).task.name for each in draws}
    assert tasks == {"regression" if name in COUNTS else "multiclass"}


@pytest.mark.parametrize(
    ("values", "task"),
    [(list(range(100)) * 9, "regression"), ([0] * 700 + [1] * 220 + [2] * 80, "multiclass")],
)
def test_a_close_call_is_announced(values, task):
    with pytest.warns(automl.DataWarning, match="pass task="):
        assert TargetCoding.infer(pd.Series(values), None).task.name == task


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        ("Churned", "Stayed", "Churned"),
        ("spam", "ham", "spam"),
        ("No", "Yes", "Yes"),
        ("negative", "positive", "positive"),
        (False, True, True),
        (0, 1, 1),
        (-1, 1, 1),
        (2, 1, 2),
    ],
)
def test_the_positive_class_says_yes_or_is_the_rare_one(rare, common, positive):
    target = TargetCoding.infer(pd.Series([rare] * 3 + [common] * 7), None)
    assert target.classes[target.positive] == positive


def test_between_even_classes_the_last_is_positive():
    assert TargetCoding.infer(pd.Series(["a"] * 9 + ["b"] * 11), None).positive == 1


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        ([3, 70], (0, np.inf)),
        ([-3, 0], (-np.inf, 0)),
        ([-3, 3], (-np.inf, np.inf)),
        ([0.02, 0.97], (0, 1)),
        ([40, 100, 100], (0, 100)),
    ],
)
def test_natural_bounds(values, bounds):
    assert natural_bounds(np.array(values, float)) == bounds


def test_weights_are_carried_to_other_rows_only_if_they_go_by_the_target():
    rng = np.random.default_rng(0)
    labels, others = 1.0 * (rng.random(500) < 0.1), np.array([0.0, 1.0])
    low, high = weights_like(1 + 8 * labels, labels, others)
    assert high / low == pytest.approx(9)
    assert (weights_like(rng.random(500), labels, others) == 1).all()
