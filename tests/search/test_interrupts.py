import itertools
import signal
import threading

import pytest

import automl
from automl import cli
from tables import QUICK, numeric, quick_fit, spy_on


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def ctrl_c_after_a_trial(monkeypatch, request):
    """The second trial presses Ctrl-C, and then works until it is told to stop."""
    calls = itertools.count()

    def press(training):
        if next(calls) == 3:
            signal.raise_signal(request.param)
            while not training.stop.is_set():
                threading.Event().wait(0.01)

    spy_on(monkeypatch, "gbdt", press)
    return {"algorithms": ["gbdt"], "n_jobs": 1, "cv": 3, "max_trials": 50}


def test_ctrl_c_gives_the_best_model_so_far_and_leaves_no_thread(ctrl_c_after_a_trial):
    with pytest.warns(automl.DataWarning, match="interrupted"):
        model = quick_fit(*numeric("binary"), **ctrl_c_after_a_trial)
    assert model.stop_reason == "interrupted"
    assert model.evaluate(*numeric("binary", seed=1))["accuracy"] > 0.8
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("automl")]


def test_a_second_ctrl_c_is_raised(ctrl_c_after_a_trial, monkeypatch):
    monkeypatch.setattr(
        "automl.training.stages.build_final_models", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        quick_fit(*numeric("binary"), **ctrl_c_after_a_trial)


@pytest.mark.filterwarnings("ignore:The search was interrupted")
def test_an_estimator_does_not_let_it_pass_for_success(ctrl_c_after_a_trial):
    with pytest.raises(KeyboardInterrupt):
        automl.AutoMLClassifier(search_space=QUICK, **ctrl_c_after_a_trial).fit(*numeric("binary"))


@pytest.mark.filterwarnings("ignore:The search was interrupted")
@pytest.mark.usefixtures("ctrl_c_after_a_trial")
def test_the_command_line_saves_and_exits_130(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = numeric("binary")
    (tmp_path / "t.csv").write_text(
        "a,b,y\n" + "".join(f"{a},{b},{c}\n" for (a, b, *_), c in zip(X, y, strict=True))
    )
    with pytest.raises(SystemExit) as end:
        cli.app(["fit", "t.csv", "--algorithms=gbdt", "--cv=3", "--n-jobs=1", "--quiet"])
    assert end.value.code == 130
    assert automl.load("run/model.automl").stop_reason == "interrupted"
