import numpy as np
import pytest

from automl._core.arrays import all_rows, softmax
from automl._core.deadline import Deadline
from automl.ensemble.combiners import Vote
from automl.ensemble.selection import KINDS, Pool, build_ensemble, choose_ensemble
from automl.metrics.scorers import SCORERS
from automl.metrics.surrogate import SurrogateLoss
from automl.validation.structure import PLAIN
from tables import targets_of


def build(kind, predictions, targets, metric, seconds=np.inf, costs=None):
    n_rows, names = predictions.shape[1], "abcdefghijklmnopqrstuvwxyz"
    folds = PLAIN.deal(all_rows(n_rows), np.zeros(n_rows), 5, np.random.default_rng(0))
    costs = np.ones(len(predictions)) if costs is None else costs
    pool = Pool(dict(zip(names, predictions, strict=False)), targets, SCORERS[metric], costs)
    return build_ensemble(kind, pool, all_rows(n_rows), folds, Deadline(seconds))


@pytest.fixture
def noisy_copies():
    """Members a and b err independently, b with twice the variance; c is only noise."""
    y, first, second, noise = np.random.default_rng(0).normal(size=(4, 5000))
    return 100 + np.array([y + first / 10, y + second * 2**0.5 / 10, noise])[..., None], targets_of(
        100 + y
    )


@pytest.mark.parametrize("kind", ["weighted", "stacking"])
def test_weights_follow_the_inverse_of_the_variance(kind, noisy_copies):
    ensemble = build(kind, *noisy_copies, "rmse")
    assert ensemble.combination.shares == pytest.approx({"a": 2 / 3, "b": 1 / 3}, abs=0.04)
    assert ensemble.score == pytest.approx((2 / 3) ** 0.5 / 10, rel=0.05)


def test_soft_voting_leaves_out_the_useless(noisy_copies):
    assert build("soft_voting", *noisy_copies, "rmse").combination.shares == {"a": 0.5, "b": 0.5}


def test_stacking_repairs_an_overconfident_member():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 3))
    targets = targets_of((logits + rng.gumbel(size=logits.shape)).argmax(axis=1), 3)
    ensemble = build("stacking", softmax(2 * logits + [1, 0, 0])[None], targets, "log_loss")
    assert ensemble.combination.combiner.weights == pytest.approx([0.5], abs=0.04)
    assert ensemble.score == pytest.approx(
        SCORERS["log_loss"].score(targets, softmax(logits)), rel=0.01
    )


def test_a_majority_beats_one_sure_member_and_probabilities_settle_ties():
    members = np.array([[[0.6, 0.4]], [[0.01, 0.99]], [[0.6, 0.4]]])
    assert Vote(np.ones(3)).combine(members)[0] == pytest.approx([2 / 3, 1 / 3], abs=1e-5)
    assert Vote(np.ones(2)).combine(members[:2]).argmax() == 1


@pytest.mark.parametrize("kind", KINDS)
def test_choosing_among_guesses_earns_no_credit(kind):
    scores = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        guesses, targets = softmax(rng.normal(size=(2000, 2))), targets_of(np.arange(100) % 2, 2)
        scores.append(build(kind, guesses.reshape(20, 100, 2), targets, "accuracy").score)
    assert np.mean(scores) < 0.54  # the best of 20 guesses scores 0.59 on the rows that chose it


@pytest.mark.parametrize("kind", ["weighted", "stacking", "soft_voting"])
def test_without_time_an_ensemble_is_still_as_good_as_the_best_member(kind, noisy_copies):
    assert build(kind, *noisy_copies, "rmse", seconds=0).score < 0.105


@pytest.mark.parametrize("kind", ["weighted", "stacking"])
def test_a_slow_member_that_adds_next_to_nothing_is_dropped(kind):
    y, shared, own = np.random.default_rng(0).normal(size=(3, 20_000))
    twins = np.array([y + shared + 0.04 * own, y + shared - 0.04 * own])[..., None]
    assert build(
        kind, twins, targets_of(y), "rmse", costs=np.array([50.0, 1.0])
    ).combination.members == ("b",)


def test_the_preferred_kind_gives_way_only_to_one_that_is_clearly_better(noisy_copies):
    built = {kind: build(kind, *noisy_copies, "rmse") for kind in ("none", "weighted", "stacking")}
    for order, winner in [
        (["none", "stacking"], 1),
        (["weighted", "stacking"], 0),
        (["stacking", "weighted"], 0),
    ]:
        assert (
            choose_ensemble([built[kind] for kind in order], noisy_copies[1], SCORERS["rmse"]).kind
            == order[winner]
        )


def test_a_single_model_or_a_vote_does_not_unseat_learned_weights(noisy_copies):
    predictions, targets = noisy_copies
    poor = build("weighted", predictions[1:], targets, "rmse")
    for kind in "none", "soft_voting":
        better = build(kind, predictions, targets, "rmse")
        assert better.score < poor.score
        assert choose_ensemble([poor, better], targets, SCORERS["rmse"]) is poor


def test_on_few_rows_a_stack_spreads_its_weight_over_equally_good_members():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_200, 2))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    predictions = softmax(logits + 0.5 * rng.normal(size=(16, *logits.shape)))
    errors, sizes = {}, {}
    for kind in "weighted", "stacking":
        built = build(kind, predictions[:, :200], targets_of(labels[:200], 2), "log_loss")
        members = [ord(name) - ord("a") for name in built.combination.members]
        combined = built.combination.combine(predictions[members, 200:])
        errors[kind] = SCORERS["log_loss"].score(targets_of(labels[200:], 2), combined)
        sizes[kind] = len(members)
    assert errors["stacking"] < errors["weighted"]
    assert sizes["stacking"] > sizes["weighted"]


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_shortlist_finds_what_trying_every_member_finds(n_classes):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(800, max(n_classes, 1)))
    members = scores + rng.normal(size=(30, *scores.shape)) * rng.uniform(0.3, 2, (30, 1, 1))
    targets = targets_of(
        (scores + rng.gumbel(size=scores.shape)).argmax(axis=1) if n_classes else scores[:, 0],
        n_classes,
    )
    surrogate = SurrogateLoss(targets, SCORERS["log_loss" if n_classes else "rmse"])
    row_statistics, total, slow = (
        surrogate.row_statistics(softmax(members) if n_classes else members),
        0,
        np.inf,
    )
    for step in range(1, 21):
        losses = surrogate.loss((total + row_statistics) / step)
        total, slow = total + row_statistics[losses.argmin()], min(slow, losses.min())
    counts = surrogate.greedy_counts(row_statistics, 20)
    assert surrogate.loss(counts @ row_statistics / counts.sum()) == pytest.approx(slow, rel=1e-3)
