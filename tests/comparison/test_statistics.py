import numpy as np
import pandas as pd
import pytest
from scipy import stats

import automl
from automl.comparison.statistics import Scoreboard, holm, signed_rank_p

# AUC in thousandths, from table 6 of Demšar, "Statistical Comparisons of Classifiers over Multiple
# Data Sets" (JMLR 7, 2006). The two 975s are ranked apart there, by digits that it does not print.
DEMSAR = {
    "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
    "C4.5+m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
    "C4.5+cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
    "C4.5+m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
}


def runs_of(errors, seed=0):
    wide = pd.DataFrame(errors).reset_index(names="table")
    return wide.melt("table", var_name="contender", value_name="error").assign(seed=seed)


def published(*names):
    """As errors whose log ratios are the differences in AUC, which is what the paper tests."""
    return automl.Comparison(
        runs_of({name: np.exp(-np.array(DEMSAR[name]) / 1000) for name in names})
    )


def test_the_mean_ranks_are_the_published_ones():
    ranks = published(*DEMSAR).standings["mean_rank"].round(3).to_dict()
    assert list(ranks.items()) == [
        ("C4.5+m+cf", 1.964),
        ("C4.5+m", 2.0),
        ("C4.5+cf", 2.893),
        ("C4.5", 3.143),
    ]


def test_the_signed_rank_test_is_the_published_one():
    """The paper's smaller sum of ranks is 12. Two pairs of ties take 12/48 off the variance."""
    row = published("C4.5", "C4.5+m").standings.loc["C4.5"]
    z = (12 - 14 * 15 / 4) / np.sqrt(14 * 15 * 29 / 24 - 12 / 48)
    assert row["p_value"] == pytest.approx(2 * stats.norm.cdf(z))
    assert row["versus_first"] == "worse"


def test_holms_steps_reject_what_the_paper_rejects():
    np.testing.assert_allclose(holm(np.array([0.607, 0.016, 0.019])), [0.607, 0.048, 0.048])


def test_equal_contenders_are_seldom_told_apart():
    rng, claims = np.random.default_rng(0), []
    for _ in range(400):
        errors = pd.DataFrame(rng.lognormal(0, 0.1, (12, 3)) * rng.lognormal(0, 3, (12, 1)))
        claims.append((Scoreboard(errors, 0 * errors).p_values <= 0.05).any(axis=None))
    assert 0.01 < np.mean(claims) <= 0.05


def test_ties_never_give_more_certainty_than_the_signs_can():
    assert signed_rank_p(np.zeros(20)) == 1
    assert signed_rank_p(np.r_[np.zeros(12), 1.0, 1.0, 1.0]) >= 0.25


@pytest.mark.parametrize(("n_tables", "versus"), [(6, "too few tables to tell"), (7, "worse")])
def test_seeds_do_not_make_up_for_tables(n_tables, versus):
    rng = np.random.default_rng(0)
    runs = [
        runs_of(
            {name: rng.uniform(size, size + 0.5, n_tables) for size, name in enumerate("abc", 1)},
            seed,
        )
        for seed in range(20)
    ]
    results = automl.Comparison(pd.concat(runs))
    assert results.standings["versus_first"].tolist() == ["", versus, versus]
    assert results.standings["p_value"]["c"] == pytest.approx(3 * 2 / 2**n_tables)
    assert ("needs at least 7" in results.verdict) == (n_tables < 7)


def test_the_units_of_tables_and_the_order_of_runs_do_not_matter():
    rng = np.random.default_rng(1)
    errors = rng.lognormal([0, 0.1, 0.3], 0.1, (15, 3))
    standings = automl.Comparison(runs_of(errors)).standings
    rescaled = runs_of(errors * 10.0 ** rng.integers(-6, 6, (15, 1))).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(automl.Comparison(rescaled).standings, standings)
    ratios = errors / errors.min(axis=1, keepdims=True)
    np.testing.assert_allclose(standings["error_ratio"], stats.gmean(ratios))
    interval = stats.bootstrap([ratios[:, 2]], stats.gmean, method="percentile", random_state=0)
    np.testing.assert_allclose(
        standings.loc["2", ["ratio_low", "ratio_high"]].tolist(), interval.confidence_interval, 0.01
    )


def test_one_failed_seed_ranks_last_and_flatters_no_ratio():
    seeds = [{"frail": [0.1], "steady": [0.4]}, {"frail": [np.nan], "steady": [0.4]}]
    runs = pd.concat(map(runs_of, seeds, range(2))).assign(baseline_error=1.5)
    standings = automl.Comparison(runs).standings
    assert standings.index.tolist() == ["steady", "frail"]
    assert standings.loc["frail", ["mean_rank", "failures", "wins"]].tolist() == [2, 1, 0]
    assert standings["error_ratio"]["frail"] == pytest.approx((0.1 + 1.5) / 2 / 0.4)


def test_perfect_scores_and_tables_that_nobody_finished_keep_all_figures_finite(tmp_path):
    results = automl.Comparison(runs_of({"a": [0, 0, np.nan], "b": [0, 0.1, np.nan]}))
    assert results.standings["wins"].tolist() == [2, 1]
    assert results.standings["error_ratio"].tolist() == pytest.approx([1, 2 ** (1 / 3)])
    assert "nan" not in results.report(tmp_path / "study.html").read_text("utf-8")


def test_a_bar_joins_only_those_that_do_not_differ():
    errors = pd.DataFrame(np.random.default_rng(0).lognormal([0, 0, 1, 2, 2], 0.1, (30, 5)))
    assert [set(each) for each in Scoreboard(errors, 0 * errors).cliques()] == [{0, 1}, {3, 4}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda runs: runs[1:], "'a' has 0 runs on '0'"),
        (lambda runs: pd.concat([runs, runs]), "has 2 runs"),
        (lambda runs: runs.assign(error=-1.0), "lower is better"),
        (lambda runs: runs.drop(columns="error"), "with the columns"),
    ],
)
def test_runs_that_would_mislead_are_refused(change, message):
    with pytest.raises(automl.InputError, match=message):
        automl.Comparison(change(runs_of({"a": [1, 2], "b": [2, 1]})))


def test_the_verdict_owns_up_to_ties_and_failures(tmp_path):
    runs_of({"None": [1.0] * 7, "007": [1.0] * 7, "c": [np.nan] * 7}).to_csv(tmp_path / "runs.csv")
    results = automl.Comparison(tmp_path)
    assert "'007', 'None' share the best" in results.verdict
    assert "7 of 21 runs failed" in results.verdict
    assert results.standings["error_ratio"].tolist() == pytest.approx([1, 1, 2])


def test_errors_of_different_metrics_are_not_compared():
    runs = {"table": "t", "contender": ["a", "b"], "error": 1, "metric": ["mae", "rmse"]}
    with pytest.raises(automl.InputError, match="several metrics"):
        automl.Comparison(pd.DataFrame(runs))
