"""What the backtests decide: the candidates' weights, the score to expect, and the intervals."""

from __future__ import annotations

import numpy as np
import scipy

from automl._core.arrays import Floats, Integers
from automl._core.deadline import Deadline
from automl._core.stored import stored
from automl.ensemble.expected_score import Estimate, estimate_score
from automl.metrics.scorers import Scorer
from automl.metrics.surrogate import SurrogateLoss
from automl.model.quantiles import at_levels, ranked
from automl.validation.structure import Structure
from automl.validation.targets import Targets

_MOST_CASES, _GREEDY_STEPS = 20_000, 20
_SHARPNESS = 12  # a candidate with 6% more error starts with half the weight
_WINDOWS_FOR_HALF_TRUST = 50
_NEGLIGIBLE = 0.02
_FEWEST_BLOCKS, _MOST_BLOCKS = 4, 30
_LEAST_GROWTH = 0.03  # the power of the step that every interval widens by


def as_targets(actual: Floats) -> Targets:
    return Targets(actual, np.ones(len(actual)), np.empty(0), 1, 0)


def fit_weights(errors: Floats, prior: Floats, n_windows: float, scorer: Scorer) -> Floats:
    """`errors` are (cases, candidates), from about this many independent horizons.

    The best weights on few backtests are mostly noise. So they are mixed with weights that are
    equal among candidates of about the same error.
    """
    errors = errors[:: len(errors) // _MOST_CASES + 1].T
    surrogate = SurrogateLoss(as_targets(np.zeros(errors.shape[1])), scorer)
    losses = surrogate.loss(errors) ** (1 / scorer.power_of_the_unit) + 1e-12
    by_error = (prior + 1e-3) * (losses.min() / losses) ** _SHARPNESS
    best = surrogate.greedy_counts(errors, _GREEDY_STEPS)
    trust = n_windows / (n_windows + _WINDOWS_FOR_HALF_TRUST)
    weights = trust * best / best.sum() + (1 - trust) * by_error / by_error.sum()
    weights[weights < _NEGLIGIBLE] = 0
    return np.asarray(weights / weights.sum())


def time_blocks(origin_times: Integers, horizon: int) -> Integers:
    """Forecasts less than a horizon apart share their errors."""
    span = np.ptp(origin_times) + 1
    n_blocks = np.clip(span // horizon, _FEWEST_BLOCKS, _MOST_BLOCKS)
    return np.unique_inverse((origin_times - origin_times.min()) * n_blocks // span)[1]


def cross_fitted_weights(
    errors: Floats, blocks: Integers, prior: Floats, n_windows: float, scorer: Scorer
) -> Floats:
    """(cases, candidates): for each quarter of the time, the weights that the others give."""
    quarters = blocks * _FEWEST_BLOCKS // (blocks.max() + 1)
    weights = np.tile(prior / prior.sum(), (len(errors), 1))
    for quarter in np.unique(quarters) if blocks.any() else ():
        weights[quarters == quarter] = fit_weights(
            errors[quarters != quarter], prior, n_windows, scorer
        )
    return weights


def expected_score(errors: Floats, blocks: Integers, scorer: Scorer) -> Estimate:
    targets = Targets(
        np.zeros(len(errors)), np.ones(len(errors)), np.empty(0), 1, 0, Structure(blocks)
    )
    return estimate_score(errors[:, None], targets, scorer, 200, Deadline(0.5))


@stored("ForecastErrors")
class ErrorDistribution:
    """Of the backtests' misses, each in the unit of its series and origin."""

    widths: Floats  # at each step, the typical miss over the one that was foreseen
    ranked: Floats  # the misses over those widths, ascending

    @staticmethod
    def of(misses: Floats, steps: Integers, horizon: int, n_windows: float) -> ErrorDistribution:
        all_steps = np.arange(1, horizon + 1)
        if len(misses) < 3:  # as for a random walk
            return ErrorDistribution(np.sqrt(all_steps), np.array([-2.5, -1.0, 0.0, 1.0, 2.5]))
        sizes = np.abs(misses).clip(max=np.quantile(np.abs(misses), 0.99)) / steps**_LEAST_GROWTH
        tested, places, counts = np.unique(steps, return_inverse=True, return_counts=True)
        rising = scipy.optimize.isotonic_regression(
            np.bincount(places, sizes) / counts, weights=counts
        ).x
        widths = np.interp(all_steps, tested, rising).clip(min=0.05 * rising[-1] or 1.0)
        widths *= all_steps**_LEAST_GROWTH * np.sqrt(all_steps / tested[-1]).clip(min=1)
        # Which side few backtests missed on says little about the next.
        both = np.append(misses, -misses) / np.tile(widths[steps - 1], 2)
        trust = n_windows / (n_windows + _WINDOWS_FOR_HALF_TRUST)
        weights = np.repeat([1 + trust, 1 - trust], len(misses))
        return ErrorDistribution(widths * np.sqrt(1 + 1 / n_windows), ranked(both, weights))

    def interval(self, steps: Integers, coverage: float) -> Floats:
        """(cases, 2) around a forecast of 0, which it always holds."""
        low, high = at_levels(self.ranked, 0.5 + np.array([-0.5, 0.5]) * coverage)
        return np.asarray(self.widths[steps - 1, None] * [min(low, 0), max(high, 0)])
