"""How a search shares out its time: among the trials, and between them and what follows."""

import math

import numpy as np

from automl._core.deadline import Deadline
from automl._core.machine import count_cores
from automl.ensemble.selection import expected_seconds
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.retraining import plan_copies, seconds_to_fit

# These are shares of the budget.
_MOST_PER_TRIAL, _MOST_IF_UNUSED, _LEAST_PER_TRIAL = 0.4, 0.1, 0.01
_MOST_FOR_ENSEMBLES, _MOST_FOR_RETRAINING, _MOST_AFTER_A_HOLDOUT = 0.2, 0.33, 0.5
# These are shares of the running blend.
_FULL_USE, _USE_UNTIL_TRIED = 0.6, 0.3


class TimeLimits:
    def __init__(
        self,
        problem: Problem,
        history: History,
        deadline: Deadline,
        n_slots: int,
        spent: float = 0.0,
    ) -> None:
        """`spent` is by earlier calls. It counts, so that a resumed run has the same shares."""
        self._problem, self._history, self._deadline = problem, history, deadline
        self.budget = max(deadline.seconds_left + spent, 0.0)
        self.has_clock = self.budget < math.inf
        self.n_slots, self.seconds_for_retraining = n_slots, 0.0
        self.n_local_threads = min(n_slots, count_cores())  # a cluster has more slots

    def plan_retraining(self) -> None:
        """Set aside what the members of the running blend would need, up to a limit."""
        if self.has_clock:
            copies = plan_copies(self._problem, self._history, self._history.shares_by_model())
            share = _MOST_FOR_RETRAINING if self._problem.plan.folds[1:] else _MOST_AFTER_A_HOLDOUT
            limit = share * self.budget
            self.seconds_for_retraining = seconds_to_fit(copies, self.n_local_threads, limit)

    @property
    def seconds_for_trials(self) -> float:
        return (
            self._deadline.seconds_left - self._seconds_for_ensembles - self.seconds_for_retraining
        )

    @property
    def has_time_for_a_trial(self) -> bool:
        return not self.has_clock or self.seconds_for_trials > _LEAST_PER_TRIAL * self.budget

    @property
    def is_overdrawn(self) -> bool:
        """Whether late trials have taken a good part of the time for what follows."""
        return (
            self.seconds_for_trials
            < -(self._seconds_for_ensembles + self.seconds_for_retraining) / 3
        )

    def seconds_for(self, algorithm: str) -> float:
        """Less for an algorithm that the blend has had little use for."""
        history, use = self._history, _FULL_USE
        if any(entry.algorithm == algorithm for entry in history.entries) and history.n_kept:
            use = history.shares_by_algorithm().get(algorithm, 0.0)
        elif history.n_kept:
            use = _USE_UNTIL_TRIED
        share = float(np.interp(use, [0, _FULL_USE], [_MOST_IF_UNUSED, _MOST_PER_TRIAL]))
        return min(self.seconds_for_trials, share * self.budget)

    @property
    def _seconds_for_ensembles(self) -> float:
        problem = self._problem
        n_cells = len(problem.plan.combiner_rows) * problem.task.n_outputs
        needed = expected_seconds(self._history.n_kept + 2, n_cells, problem.scorer)
        return min(needed, _MOST_FOR_ENSEMBLES * self.budget)
