from collections import Counter
from types import SimpleNamespace

import numpy as np
import optuna

from automl.search.sampler import EnsembleSampler

optuna.logging.set_verbosity(optuna.logging.WARNING)
PORTFOLIO = [
    {"algorithm": "a", "a.rate": 0.01, "a.depth": 1, "a.kind": "usual"},
    {"algorithm": "b", "b.rate": 0.1, "b.depth": 9, "b.kind": "usual"},
]


def suggestions(shares, seconds, n_trials=200):
    """After the portfolio, whose two trials have these shares of the ensemble and these costs."""
    history = SimpleNamespace(
        n_kept=9,
        blend=SimpleNamespace(shares=dict(enumerate(shares))),
        config_of=lambda number: number,
        shares_by_algorithm=lambda: dict(zip("ab", shares, strict=True)),
    )
    costs = SimpleNamespace(seconds=seconds.__getitem__, typical_seconds=lambda name: 1.0)
    study = optuna.create_study(sampler=EnsembleSampler("abc", PORTFOLIO, history, costs, 0))
    for each in PORTFOLIO:
        study.enqueue_trial(each)
    for _ in range(n_trials):
        trial = study.ask()
        name = trial.suggest_categorical("algorithm", list("abc"))
        trial.suggest_float(f"{name}.rate", 1e-4, 1, log=True)
        trial.suggest_int(f"{name}.depth", 1, 9)
        trial.suggest_categorical(f"{name}.kind", ["usual", "odd"])
    return [each.params for each in study.trials[2:]]


def count(params):
    return Counter(each["algorithm"] for each in params)


def test_it_follows_what_the_ensemble_uses_per_second():
    assert count(suggestions([0.9, 0.1], [1, 1]))["a"] > 160
    assert count(suggestions([0.5, 0.5], [100, 1]))["b"] > 140


def test_it_stays_near_what_works_but_leaves_nothing_out():
    params = suggestions([1.0, 0.0], [1, 1], 600)
    own = [each for each in params if each["algorithm"] == "a"]
    assert np.median([abs(np.log(each["a.rate"] / 0.01)) for each in own]) < 0.5
    assert 0 < sum(each["a.kind"] == "odd" for each in own) < len(own) / 4
    assert {1, 2, 3, 4} <= {each["a.depth"] for each in own} <= set(range(1, 10))
    assert set(count(params)) == set("abc")


def test_the_same_history_gives_the_same_trials():
    assert suggestions([0.5, 0.5], [1, 2], 20) == suggestions([0.5, 0.5], [1, 2], 20)
