"""The score to expect on new data, with its 95% interval."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy

from automl._core.arrays import Floats, Integers
from automl._core.deadline import StopSignal
from automl._core.stored import stored
from automl.metrics.scorers import Scorer
from automl.validation.structure import PLAIN
from automl.validation.targets import Targets

_FEWEST_DRAWS = 20
_CELLS_PER_DRAW = 6000
_FEWEST_RARE_ROWS = 100


@stored("Estimate", eq=True)
class Estimate:
    value: float
    low: float
    high: float

    def moved_to(self, value: float, scorer: Scorer | None) -> Estimate:
        """The same interval around another value."""
        ends = np.array([self.low, self.high]) + (value - self.value)
        return Estimate(
            value, *np.clip(ends, *(scorer.limits if scorer else (None, None))).tolist()
        )

    def __str__(self) -> str:
        return f"{self.value:.5g} (95% interval {self.low:.5g} to {self.high:.5g})"


def estimate_score(
    predictions: Floats,
    targets: Targets,
    scorer: Scorer,
    n_draws: int,
    stop: StopSignal,
    widening: float = 1.0,
) -> Estimate:
    """By the bootstrap over rows, groups or blocks of time, from predictions of unseen rows."""
    value, rng = scorer.score(targets, predictions), np.random.default_rng(0)
    by_unit = [_Units(targets.structure.units(len(predictions)))]
    if targets.structure.times is not None and (groups := targets.structure.groups) is not None:
        by_unit.append(_Units(np.unique_inverse(groups)[1]))
    targets = replace(targets, structure=PLAIN)
    below, above = widening * np.max(
        [_reach(predictions, targets, scorer, each, n_draws, stop, rng) for each in by_unit], axis=0
    )
    return Estimate(value, value - below, value + above).moved_to(value, scorer)


class _Units:
    def __init__(self, unit_of: Integers) -> None:
        self.sizes = np.bincount(unit_of)
        self._rows = np.argsort(unit_of, kind="stable")
        self._starts = self.sizes.cumsum() - self.sizes

    def rows_of(self, units: Integers) -> Integers:
        sizes = self.sizes[units]
        offsets = np.repeat(self._starts[units] - sizes.cumsum() + sizes, sizes)
        return np.asarray(self._rows[np.arange(sizes.sum()) + offsets])


def _reach(
    predictions: Floats,
    targets: Targets,
    scorer: Scorer,
    units: _Units,
    n_draws: int,
    stop: StopSignal,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """How far the interval goes below and above the score."""
    n_units, value = len(units.sizes), scorer.score(targets, predictions)
    n_rare = targets.n_outside_commonest or len(predictions)
    # A large table is drawn from in part; the spread then falls with the root of the rows.
    share = max(
        _CELLS_PER_DRAW / len(predictions) / predictions.shape[1] ** 0.5, _FEWEST_RARE_ROWS / n_rare
    )
    n_drawn = int(np.clip(share * n_units, min(n_units, 30), n_units))
    scores: list[tuple[float, float]] = []
    for _ in range(2 * n_draws):
        if len(scores) >= n_draws or (len(scores) >= _FEWEST_DRAWS and stop.is_set()):
            break
        rows = units.rows_of(rng.integers(n_units, size=n_drawn))
        plain = doubting = scorer.score_or_nan(targets.take(rows), predictions[rows])
        if targets.task.is_classification and n_drawn == n_units:
            doubting = _score_with_mistakes(scorer, targets, predictions, rows, rng)
        if np.isfinite(plain + doubting):
            scores.append((plain, doubting))
    if len(scores) < 2 or n_units < 2:
        return np.inf, np.inf
    shifts = np.array(scores) - value
    degrees_of_freedom = max(min(n_units, n_rare, len(scores)) - 1, 1)
    factor = scipy.special.stdtrit(degrees_of_freedom, 0.975) * np.sqrt(n_drawn / (n_units - 1))
    # Each side has the spread of its own half of the draws, but no less than that of all.
    halves = np.array([shifts.clip(max=0), shifts.clip(min=0)])
    variances = np.maximum(2 * np.square(halves).mean(axis=1), shifts.var(axis=0))
    below, above = np.sqrt(variances).max(axis=1)
    return float(factor * below), float(factor * above)


def _score_with_mistakes(
    scorer: Scorer, targets: Targets, predictions: Floats, rows: Integers, rng: np.random.Generator
) -> float:
    """A few rows without a mistake do not show that there are none.

    So, as in the interval of Agresti and Coull, two rows are added. Each gets a prediction that was
    meant for some other row.
    """
    labels = rng.choice(np.unique(targets.labels), 2)
    added = [rng.choice(np.flatnonzero(targets.labels == label)) for label in labels]
    misled = np.append(rows, rng.integers(len(predictions), size=2))
    return scorer.score_or_nan(targets.take(np.append(rows, added)), predictions[misled])
