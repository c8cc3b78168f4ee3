"""What a configuration will take: the formulas, corrected by what this run's trials have shown.

Under a clock, each algorithm's times are scaled by what its trials have really taken. Without one
they are left alone, so that a run repeats.
"""

from collections import defaultdict
from statistics import median

from automl.search.config import Config
from automl.search.cost_formulas import BOOSTED, trial_bytes, trial_seconds
from automl.search.evaluation import Outcome
from automl.search.problem import Problem
from automl.search.workload import Workload

_N_RECENT = 5
# The share of its work that a learner must get through before stopping it leaves a useful model.
_USEFUL_SHARES = {
    "hist_booster": 0.5,
    "gbdt": 0.5,
    "mlp": 0.15,
    "random_forest": 0.15,
    "extra_trees": 0.15,
}
_TYPICAL_TRIAL = {"hist_booster": 1.0, "gbdt": 1.0, "mlp": 3.0, "linear": 0.3, "tree": 0.2}


class Costs:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.n_training_rows = max(len(fold.training) for fold in problem.plan.folds)
        self.typical_bytes = 0.0
        self._factors: dict[str, list[float]] = defaultdict(list)
        self._seconds: dict[str, list[float]] = defaultdict(list)
        self._distances: list[float] = []  # that boosters went: their rounds times their stride

    def stops_early(self, config: Config) -> bool:
        return config.algorithm in ("hist_booster", "gbdt")

    def seconds(self, config: Config) -> float:
        work = Workload.of(config, self._problem)
        factors = self._factors[config.algorithm] or self._factors["hist_booster"] or [1.0]
        return trial_seconds(work, self._rounds(work)) * median(factors[-_N_RECENT:])

    def least_seconds(self, config: Config) -> float:
        """For a model worth having. Many learners can be stopped well before their end."""
        return self.seconds(config) * _USEFUL_SHARES.get(config.algorithm, 0.7)

    def typical_seconds(self, algorithm: str) -> float:
        unit = median(self._seconds["hist_booster"] or [1.0])
        return median(self._seconds[algorithm] or [unit * _TYPICAL_TRIAL.get(algorithm, 2.0)])

    def n_bytes(self, config: Config) -> float:
        work = Workload.of(config, self._problem)
        return trial_bytes(work, self._rounds(work))

    def observe(self, config: Config, outcome: Outcome | None, *, is_timed: bool) -> None:
        self.typical_bytes += (self.n_bytes(config) - self.typical_bytes) / 2
        if outcome is None:
            return
        work, stops_early = Workload.of(config, self._problem), self.stops_early(config)
        if stops_early and outcome.n_rounds < 0.9 * work.settings.n_estimators:
            distance = outcome.n_rounds * _stride(work)
            if outcome.ran_out:  # it would have gone further
                distance = max(1.5 * distance, median(self._distances or [0.0]))
            self._distances.append(distance)
        modelled = trial_seconds(work, outcome.n_rounds or self._rounds(work))
        self._seconds[config.algorithm].append(outcome.fit_seconds if is_timed else modelled)
        if is_timed and (stops_early or not outcome.ran_out):
            self._factors[config.algorithm].append(outcome.fit_seconds / modelled)

    def _rounds(self, work: Workload) -> float:
        if work.config.algorithm not in BOOSTED:
            return 0.0
        distance = median(self._distances[-_N_RECENT:] or [0.3 * self.n_training_rows**0.5])
        return float(min(distance / _stride(work), work.settings.n_estimators))


def _stride(work: Workload) -> float:
    """How far one round goes, by its rate and the size of its trees."""
    size = (work.n_boosted_leaves / 16) ** 0.25
    size *= 0.5 if work.setting("growth") == "symmetric" else 1
    size *= 1 if work.setting("vector_leaves") else work.n_scores**0.15
    return float(0.05 * (work.settings.learning_rate / 0.05) ** 1.25 * size)
