import numpy as np
import pytest

from automl.arrays import all_rows, softmax
from automl.data.splits import deal_folds
from automl.ensemble.combiners import Vote
from automl.ensemble.selection import METHODS, build_ensemble
from automl.metrics import MEASURES
from automl.stopping import Deadline
from tables import truth_of


def build(kind, predictions, truth, metric, seconds=np.inf):
    n_rows, names = predictions.shape[1], "abcdefghijklmnopqrstuvwxyz"
    folds = deal_folds(all_rows(n_rows), np.zeros(n_rows), 5, np.random.default_rng(0))
    return build_ensemble(
        kind, names, predictions, truth, MEASURES[metric], folds, Deadline(seconds)
    )


@pytest.fixture
def noisy_copies():
    """Members a and b err independently, b with twice the variance; c is only noise."""
    y, first, second, noise = np.random.default_rng(0).normal(size=(4, 5000))
    return 100 + np.array([y + first / 10, y + second * 2**0.5 / 10, noise])[..., None], truth_of(
        100 + y
    )


@pytest.mark.parametrize("kind", ["weighted", "stacking"])
def test_weights_follow_the_inverse_of_the_variance(kind, noisy_copies):
    ensemble = build(kind, *noisy_copies, "rmse")
    assert ensemble.recipe.shares == pytest.approx({"a": 2 / 3, "b": 1 / 3}, abs=0.04)
    assert ensemble.score == pytest.approx((2 / 3) ** 0.5 / 10, rel=0.05)


def test_soft_voting_leaves_out_the_useless(noisy_copies):
    assert build("soft_voting", *noisy_copies, "rmse").recipe.shares == {"a": 0.5, "b": 0.5}


def test_stacking_repairs_an_overconfident_member():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 3))
    truth = truth_of((logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 3)
    ensemble = build("stacking", softmax(2 * logits + [1, 0, 0])[None], truth, "log_loss")
    assert ensemble.recipe.combiner.weights == pytest.approx([0.5], abs=0.04)
    assert ensemble.score == pytest.approx(
        MEASURES["log_loss"].score(truth, softmax(logits)), rel=0.01
    )


def test_a_majority_beats_one_sure_member_and_probabilities_settle_ties():
    members = np.array([[[0.6, 0.4]], [[0.01, 0.99]], [[0.6, 0.4]]])
    assert Vote(np.ones(3)).combine(members)[0] == pytest.approx([2 / 3, 1 / 3], abs=1e-5)
    assert Vote(np.ones(2)).combine(members[:2]).argmax() == 1


@pytest.mark.parametrize("kind", METHODS)
def test_choosing_among_guesses_earns_no_credit(kind):
    scores = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        guesses, truth = softmax(rng.normal(size=(2000, 2))), truth_of(np.arange(100) % 2, 2)
        scores.append(build(kind, guesses.reshape(20, 100, 2), truth, "accuracy").score)
    assert np.mean(scores) < 0.54  # the best of 20 guesses scores 0.59 on the rows that chose it


@pytest.mark.parametrize("kind", ["weighted", "stacking", "soft_voting"])
def test_without_time_an_ensemble_is_still_as_good_as_the_best_member(kind, noisy_copies):
    assert build(kind, *noisy_copies, "rmse", seconds=0).score < 0.105
