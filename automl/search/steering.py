"""A running blend of the trials so far, which says what is worth trying and finishing."""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Flags, Floats, Rows
from automl.ensemble.evidence import Judge, is_clearly_above_zero
from automl.search.problem import Problem

_MOST_ROWS = 8000
_N_STEPS = 15
_FEWEST_ROWS_TO_JUDGE = 60
_TRIAL_WEIGHT = 0.1  # what a newcomer is given in the blend, to see whether it helps
_CLEARLY_WORSE = 1.05


@dataclass(frozen=True, eq=False)
class Rival:
    rows: Rows
    evidence: Floats  # of the blend on those rows
    best_score: float
    greater_is_better: bool

    def verdict(self, problem: Problem, predictions: Floats, is_known: Flags) -> float | None:
        """If the predictions so far are hopeless, a score for the sampler that shows by how much.

        They are so if they are clearly worse than the blend, and would clearly not help it either.
        """
        rows, blend = self.rows[is_known[self.rows]], self.evidence[is_known[self.rows]]
        if len(rows) < _FEWEST_ROWS_TO_JUDGE:
            return None
        judge = Judge(problem.truth.take(rows), problem.measure)
        own, weights = judge.evidence(predictions[rows]), judge.truth.weights
        theirs, mixed = judge.losses(blend), judge.losses(blend + _TRIAL_WEIGHT * (own - blend))
        if not (
            is_clearly_above_zero(judge.losses(own) - _CLEARLY_WORSE * theirs, weights, 2)
            and is_clearly_above_zero(mixed - theirs, weights, 1)
        ):
            return None
        excess = float(judge.loss(own) / (judge.loss(blend) + 1e-300)) - 1
        shortfall = abs(self.best_score) * min(excess, 1)
        return self.best_score + (-shortfall if self.greater_is_better else shortfall)


class Blend:
    def __init__(self, problem: Problem) -> None:
        truth, rng = problem.truth, np.random.default_rng(problem.seed)
        self._rows = truth.structure.sample(problem.plan.scored, truth.strata, _MOST_ROWS, rng)
        self._judge = Judge(truth.take(self._rows), problem.measure)
        self._evidence: dict[int, Floats] = {}
        self.shares: dict[int, float] = {}  # by trial

    def add(self, number: int, predictions: Floats) -> None:
        self._evidence[number] = self._judge.evidence(predictions[self._rows])
        self._reweigh([*self._evidence])

    def remove(self, number: int) -> None:
        del self._evidence[number]
        if number in self.shares:
            self._reweigh([*self._evidence])

    def as_rival(self, best_score: float) -> Rival:
        evidence = np.sum(
            [share * self._evidence[each] for each, share in self.shares.items()], axis=0
        )
        return Rival(self._rows, evidence, best_score, self._judge.measure.greater_is_better)

    def _reweigh(self, numbers: list[int]) -> None:
        counts = self._judge.greedy_counts(
            np.array([self._evidence[each] for each in numbers]), _N_STEPS
        )
        self.shares = {
            each: count / counts.sum() for each, count in zip(numbers, counts, strict=True) if count
        }
