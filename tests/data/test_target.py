import numpy as np
import pandas as pd
import pytest

from automl.data.target import Target


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0.5, 1.5] * 9, "binary"),
        ([True, False, None] * 9, "binary"),
        (["a", "b", "c"] * 9, "multiclass"),
        ([1.0, 2.0, 3.0] * 9, "multiclass"),
        ([1.0, 2.5, 3.0] * 9, "regression"),
        ([10, 25, 31, 47, 52], "regression"),
        (list(range(40)) * 9, "regression"),
    ],
)
def test_the_task_is_inferred(values, task):
    assert Target.infer(pd.Series(values), None).task == task


@pytest.mark.parametrize("labels", [[10, 2, 3], ["b", "a", "c"], [True, False], [2.0, 10.0]])
def test_labels_keep_their_type_and_numpy_order(labels):
    cells = pd.Series(labels * 5)
    target = Target.infer(cells, None)
    assert target.classes.tolist() == np.unique(labels).tolist()
    assert type(target.classes.tolist()[0]) is type(labels[0])
    for spelling in (cells, cells.astype(str)):
        assert target.classes[target.encode(spelling).astype(int)].tolist() == labels * 5
