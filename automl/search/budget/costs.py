"""What a configuration will take: the formulas, corrected by what this run's trials have shown.

Under a clock, each algorithm's times are scaled by what its trials have really taken. Without one
they are left alone, so that a run repeats.
"""

from collections import defaultdict
from dataclasses import replace
from statistics import median

from automl.learners.registry import ALGORITHMS
from automl.learners.spec import Workload
from automl.search.budget.formulas import trial_bytes, trial_seconds, workload_of
from automl.search.evaluation import Outcome
from automl.search.problem import Problem
from automl.search.space.config import Config

_N_RECENT = 5
_REFERENCE = "hist_booster"  # whose times stand in for those of an algorithm not yet tried


class Costs:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.n_training_rows = max(len(fold.training) for fold in problem.plan.folds)
        self.typical_bytes = 0.0
        self._factors: dict[str, list[float]] = defaultdict(list)
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._distances: list[float] = []  # that boosters went: their rounds times their stride

    def seconds(self, config: Config) -> float:
        factors = self._factors[config.algorithm] or self._factors[_REFERENCE] or [1.0]
        return trial_seconds(config, self._workload(config)) * median(factors[-_N_RECENT:])

    def least_seconds(self, config: Config) -> float:
        """For a model worth having. Many learners can be stopped well before their end."""
        return self.seconds(config) * config.spec.cost.useful_share

    def typical_seconds(self, algorithm: str) -> float:
        unit = median(self._seconds[_REFERENCE] or [1.0])
        return median(self._seconds[algorithm] or [unit * ALGORITHMS[algorithm].cost.typical])

    def n_bytes(self, config: Config) -> float:
        return trial_bytes(config, self._workload(config))

    def observe(self, config: Config, outcome: Outcome | None, *, is_timed: bool) -> None:
        self.typical_bytes += (self.n_bytes(config) - self.typical_bytes) / 2
        if outcome is None:
            return
        work, stops_early = self._workload(config), config.spec.stops_early
        stride = config.spec.cost.stride
        if stops_early and stride and outcome.n_rounds < 0.9 * work.settings.n_estimators:
            distance = outcome.n_rounds * stride(work)
            if outcome.ran_out:  # it would have gone further
                distance = max(1.5 * distance, median(self._distances or [0.0]))
            self._distances.append(distance)
        work = replace(work, n_rounds=outcome.n_rounds) if outcome.n_rounds else work
        modelled = trial_seconds(config, work)
        self._seconds[config.algorithm].append(outcome.fit_seconds if is_timed else modelled)
        if is_timed and (stops_early or not outcome.ran_out):
            self._factors[config.algorithm].append(outcome.fit_seconds / modelled)

    def _workload(self, config: Config) -> Workload:
        work, stride = workload_of(config, self._problem), config.spec.cost.stride
        if stride is None:
            return work
        distance = median(self._distances[-_N_RECENT:] or [0.3 * self.n_training_rows**0.5])
        return replace(work, n_rounds=min(distance / stride(work), work.settings.n_estimators))
