import numpy as np
import pandas as pd
import pytest

import automl
from tables import mixed, outputs, quick_fit

pytestmark = pytest.mark.usefixtures("short_lessons")
FEW = {"algorithms": ["hist_booster", "linear", "mlp"]}


def test_a_distilled_model_is_a_whole_model_that_is_nearly_as_good(fitted, tmp_path, capsys):
    task, teacher = fitted
    (X, y), (new, truth) = mixed(task), mixed(task, 1500, seed=1)
    small = teacher.distill(X)
    assert f"expected {teacher.metric}" in capsys.readouterr().err
    own, theirs = (each.evaluate(new, truth)[teacher.metric] for each in (small, teacher))
    assert own < 1.25 * theirs
    assert teacher.expected_score.value < small.expected_score.value < 1.5 * theirs
    assert small.leaderboard()["model"].tolist() == ["teacher", "distilled"]
    small.save(tmp_path / "small.automl")
    loaded = automl.load(tmp_path / "small.automl")
    np.testing.assert_array_equal(outputs(loaded, new), outputs(small, new))
    assert loaded.explain(new[:2]).values.shape == (2, 5)
    assert "distilled" in loaded.report(tmp_path / "report.html", verbose=False).read_text("utf-8")
    assert loaded.to_onnx(tmp_path / "small.onnx").exists()
    if task == "regression":
        low, high = loaded.predict_interval(new, 0.8).T
        assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.8, abs=0.08)
        assert loaded.refit(X, y).evaluate(new, truth)["rmse"] < 2 * theirs


def test_the_decision_stays_and_can_still_be_turned():
    X, y = mixed("binary")
    teacher = quick_fit(X, y, metric="f1", **FEW).with_threshold(0.2)
    small = teacher.distill(X, verbose=False)
    assert (small.threshold, small.positive_class) == (0.2, teacher.positive_class)
    assert np.mean(small.predict(X) == teacher.predict(X)) > 0.9
    turned = (each.with_positive_class("high").expected_score.value for each in (small, teacher))
    assert next(turned) == pytest.approx(next(turned), abs=0.06)


@pytest.mark.filterwarnings("ignore::automl.DataWarning")
def test_a_trend_and_an_exposure_carry_over():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"t": np.arange(480), "x": rng.normal(size=480), "years": rng.uniform(1, 3, 480)}
    )
    y = rng.poisson(X["years"] * (20 + X["t"] / 5) * np.exp(X["x"] / 5))
    teacher = quick_fit(X[:400], y[:400], time_order="t", exposure="years", **FEW)
    small = teacher.distill(X[:400], verbose=False)
    assert small.predict(X[460:]).sum() == pytest.approx(teacher.predict(X[460:]).sum(), rel=0.04)


def test_a_limit_that_nothing_meets_gives_the_quickest_with_a_warning():
    X, y = mixed("regression")
    teacher = quick_fit(X, y, **FEW)
    with pytest.warns(automl.DataWarning, match="max_latency_ms=1e-06"):
        small = teacher.distill(X, 1e-6, verbose=False)
    assert np.corrcoef(small.predict(X), y)[0, 1] > 0.6
    for rows, limit, message in [(X[:5], None, "at least 20 rows"), (X, -1, "max_latency_ms")]:
        with pytest.raises(automl.InputError, match=message):
            teacher.distill(rows, limit)
