"""What a search tries next, and when it has tried enough."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler

from automl.search.budget.costs import Costs
from automl.search.history import History
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.search.space.search_space import Space

_FEWEST_MODELS_TO_STEER_BY = 8
_SHARE_FOR_ANY_ALGORITHM = 0.02
# Beyond the portfolio, a table earns a trial for every few rows that it has above this many.
_ROWS_FOR_NO_SEARCH, _ROWS_PER_TRIAL = 300, 12
_FEWEST_TRIALS = 25


@dataclass(frozen=True)
class Strategy:
    space: Space
    initial_trials: list[dict[str, Any]]
    sampler: BaseSampler | None = None  # the user's, which is then not steered
    max_trials: int | None = None
    may_end_early: bool = True
    configs: tuple[Config, ...] = ()  # if there are any, they are fitted and nothing is sampled

    @staticmethod
    def repeating(configs: list[Config], space: Space) -> Strategy:
        return Strategy(space, [], max_trials=len(configs), configs=tuple(configs))

    def reason_to_end(self, problem: Problem, n_trials: int) -> str | None:
        if self.max_trials:
            return "max_trials" if n_trials >= self.max_trials else None
        n_earned = max(problem.n_effective_rows - _ROWS_FOR_NO_SEARCH, 0) / _ROWS_PER_TRIAL
        is_enough = n_trials >= max(len(self.initial_trials) + n_earned, _FEWEST_TRIALS)
        return "converged" if is_enough and self.may_end_early else None

    def fixed_parameters(
        self, number: int, history: History, costs: Costs, seed: int
    ) -> dict[str, Any]:
        """The portfolio's and, after those, an algorithm drawn by what it adds for its cost."""
        if number < len(self.initial_trials):
            return self.initial_trials[number]
        names = list(self.space.dimensions)
        if self.sampler or history.n_kept < _FEWEST_MODELS_TO_STEER_BY or len(names) == 1:
            return {}
        shares = history.shares_by_algorithm()
        uses = np.array([shares.get(name, 0) + _SHARE_FOR_ANY_ALGORITHM for name in names])
        odds = uses / np.sqrt([costs.typical_seconds(name) for name in names])
        drawn = np.random.default_rng([seed, number]).choice(len(names), p=odds / odds.sum())
        return {"algorithm": names[drawn]}
