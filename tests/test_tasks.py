import re
from pathlib import Path

import numpy as np
import pytest

import automl
from automl.tasks import apply_link, task_with


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_baseline_is_the_best_constant(n_classes):
    rng, task = np.random.default_rng(0), task_with(n_classes)
    target, weights = rng.integers(n_classes or 9, size=60).astype(float), rng.random(60)

    def loss(constant):
        return weights @ task.row_losses(np.tile(constant, (60, 1)), target)

    others = apply_link(task.link, rng.normal(size=(50, task.n_scores)))
    assert others.shape == (50, task.n_outputs)
    assert loss(task.baseline(target, weights)) < min(map(loss, others))
    assert task.row_losses(task.as_predictions(target), target) == pytest.approx(0)


def test_only_the_modules_that_read_a_users_word_compare_task_names():
    root, name = Path(automl.__file__).parent, '"(binary|multiclass|regression|classification)"'
    comparing = {
        path.relative_to(root).as_posix()
        for path in [*root.rglob("*.py"), *root.rglob("*.html")]
        if re.search(rf"(==|!=| in \(.*) ?{name}", path.read_text("utf-8"))
    }
    assert comparing == {"data/target.py", "estimators/search.py"}
