"""A running blend of the trials so far, which says what is worth trying and finishing."""

from dataclasses import dataclass

import numpy as np

from automl._core.arrays import Flags, Floats, Rows
from automl.metrics.surrogate import SurrogateLoss, is_significantly_positive
from automl.search.problem import Problem

_MOST_ROWS = 8000
_N_STEPS = 15
_FEWEST_ROWS_TO_PRUNE = 60
_TRIAL_WEIGHT = 0.1  # what a newcomer is given in the blend, to see whether it helps
_CLEARLY_WORSE = 1.05


@dataclass(frozen=True, eq=False)
class Incumbent:
    rows: Rows
    row_statistics: Floats  # of the blend on those rows
    best_score: float
    greater_is_better: bool

    def score_if_hopeless(
        self, problem: Problem, predictions: Floats, is_known: Flags
    ) -> float | None:
        """If the predictions so far are hopeless, a score for the sampler that shows by how much.

        They are so if they are clearly worse than the blend, and would clearly not help it either.
        """
        rows, blend = self.rows[is_known[self.rows]], self.row_statistics[is_known[self.rows]]
        if len(rows) < _FEWEST_ROWS_TO_PRUNE:
            return None
        surrogate = SurrogateLoss(problem.targets.take(rows), problem.scorer)
        own, weights = surrogate.row_statistics(predictions[rows]), surrogate.targets.weights
        theirs = surrogate.losses(blend)
        mixed = surrogate.losses(blend + _TRIAL_WEIGHT * (own - blend))
        if not (
            is_significantly_positive(surrogate.losses(own) - _CLEARLY_WORSE * theirs, weights, 2)
            and is_significantly_positive(mixed - theirs, weights, 1)
        ):
            return None
        excess = float(surrogate.loss(own) / (surrogate.loss(blend) + 1e-300)) - 1
        shortfall = abs(self.best_score) * min(excess, 1)
        return self.best_score + (-shortfall if self.greater_is_better else shortfall)


class RunningBlend:
    def __init__(self, problem: Problem) -> None:
        targets, rng = problem.targets, np.random.default_rng(problem.seed)
        self._rows = targets.structure.sample(problem.plan.scored, targets.strata, _MOST_ROWS, rng)
        self._surrogate = SurrogateLoss(targets.take(self._rows), problem.scorer)
        self._row_statistics: dict[int, Floats] = {}
        self.shares: dict[int, float] = {}  # by trial
        self._losses: list[float] = []  # after each trial

    @property
    def latest_gain(self) -> float:
        """The share of the loss that the latest third of the trials took off."""
        earlier = self._losses[2 * len(self._losses) // 3] if self._losses else 0.0
        return 1 - self._losses[-1] / earlier if earlier else 0.0

    def add(self, number: int, predictions: Floats) -> None:
        self._row_statistics[number] = self._surrogate.row_statistics(predictions[self._rows])
        self._reweigh([*self._row_statistics])
        self._losses.append(float(self._surrogate.loss(self._blended())))

    def remove(self, number: int) -> None:
        del self._row_statistics[number]
        if number in self.shares:
            self._reweigh([*self._row_statistics])

    def as_incumbent(self, best_score: float) -> Incumbent:
        greater_is_better = self._surrogate.scorer.greater_is_better
        return Incumbent(self._rows, self._blended(), best_score, greater_is_better)

    def _blended(self) -> Floats:
        parts = [share * self._row_statistics[each] for each, share in self.shares.items()]
        return np.asarray(np.sum(parts, axis=0))

    def _reweigh(self, numbers: list[int]) -> None:
        counts = self._surrogate.greedy_counts(
            np.array([self._row_statistics[each] for each in numbers]), _N_STEPS
        )
        self.shares = {
            each: count / counts.sum() for each, count in zip(numbers, counts, strict=True) if count
        }
