"""What a search opens with, and when it has tried enough."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from optuna.samplers import BaseSampler

from automl.search.history import History
from automl.search.problem import Problem
from automl.search.space.config import Config
from automl.search.space.search_space import Space

# Beyond the portfolio, a table earns a trial for every few rows that it has above this many.
_ROWS_FOR_NO_SEARCH, _ROWS_PER_TRIAL = 300, 12
_FEWEST_TRIALS = 25
# After those, the search goes on while its latest third gains this share of the loss, and more than
# choosing among models gains by chance, which is about that of a few rows.
_LEAST_GAIN, _ROWS_GAINED_BY_CHANCE = 0.001, 4


@dataclass(frozen=True)
class Strategy:
    space: Space
    initial_trials: list[dict[str, Any]]
    sampler: BaseSampler | None = None  # the user's
    max_trials: int | None = None
    may_end_early: bool = True
    configs: tuple[Config, ...] = ()  # if there are any, they are fitted and nothing is sampled

    @staticmethod
    def repeating(configs: list[Config], space: Space) -> Strategy:
        return Strategy(space, [], max_trials=len(configs), configs=tuple(configs))

    def reason_to_end(self, problem: Problem, history: History, n_trials: int) -> str | None:
        if self.max_trials:
            return "max_trials" if n_trials >= self.max_trials else None
        n_rows = problem.n_effective_rows
        n_earned = max(n_rows - _ROWS_FOR_NO_SEARCH, 0) / _ROWS_PER_TRIAL
        is_enough = n_trials >= max(len(self.initial_trials) + n_earned, _FEWEST_TRIALS)
        least_gain = max(_LEAST_GAIN, _ROWS_GAINED_BY_CHANCE / n_rows)
        is_gaining = n_earned and history.blend.latest_gain > least_gain
        return "converged" if is_enough and self.may_end_early and not is_gaining else None
