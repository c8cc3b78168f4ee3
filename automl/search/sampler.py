"""The default Optuna sampler: it varies the trials that the ensemble has most use for per second.

A trial's own score says little about what it adds beside the others. So the reward here is its
weight in the running ensemble, and the portfolio is the prior on what else is worth a try.
"""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from automl.search.budget.costs import Costs
from automl.search.history import History

_FEWEST_MODELS_TO_VARY = 4
_SHARE_OF_EXPLORATION = 0.2
_WEIGHT_OF_ANY_ALGORITHM = 0.02
_CHANCE_OF_A_CHANGE = 0.35  # for each hyperparameter; twice that when exploring
_STEP = 0.2  # of a range
_ANY_CHOICE = 0.4  # counts as having been in the portfolio this often


class EnsembleSampler(BaseSampler):
    """What it suggests follows from the seed, the trial's number and the history alone.

    So a resumed run, which does not sample its recorded trials again, goes on as the first would.
    """

    def __init__(
        self,
        algorithms: Sequence[str],
        portfolio: Sequence[dict[str, Any]],
        history: History,
        costs: Costs,
        seed: int,
    ) -> None:
        self._algorithms, self._portfolio, self._seed = algorithms, portfolio, seed
        self._history, self._costs = history, costs
        self._parent: dict[str, Any] = {}
        self._chance_of_a_change = 1.0

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        rng, history = np.random.default_rng([self._seed, trial.number]), self._history
        if history.n_kept >= _FEWEST_MODELS_TO_VARY and rng.random() > _SHARE_OF_EXPLORATION:
            weights = history.blend.shares
            seconds = [self._costs.seconds(history.config_of(number)) for number in weights]
            number = _draw(list(weights), np.array([*weights.values()]) / np.sqrt(seconds), rng)
            self._parent = study.get_trials(deepcopy=False)[number].params
            self._chance_of_a_change = _CHANCE_OF_A_CHANGE
            return
        shares, names = history.shares_by_algorithm(), self._algorithms
        uses = np.array([shares.get(name, 0) + _WEIGHT_OF_ANY_ALGORITHM for name in names])
        name = _draw(names, uses / np.sqrt(list(map(self._costs.typical_seconds, names))), rng)
        known = [each for each in self._portfolio if each["algorithm"] == name]
        self._parent = known[rng.integers(len(known))] if known else {"algorithm": name}
        self._chance_of_a_change = 2 * _CHANCE_OF_A_CHANGE

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        name, distribution, parent = param_name, param_distribution, self._parent
        rng = np.random.default_rng([self._seed, trial.number, zlib.crc32(name.encode())])
        if name in parent and (name == "algorithm" or rng.random() > self._chance_of_a_change):
            return parent[name]
        if isinstance(distribution, CategoricalDistribution):
            known = [each[name] for each in self._portfolio if name in each]
            odds = [known.count(choice) + _ANY_CHOICE for choice in distribution.choices]
            return _draw(distribution.choices, np.array(odds), rng)
        assert isinstance(distribution, FloatDistribution | IntDistribution)
        return _near(parent.get(name), distribution, rng)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Any
    ) -> dict[str, Any]:
        return {}


def _draw(options: Sequence[Any], odds: np.ndarray, rng: np.random.Generator) -> Any:
    return options[rng.choice(len(options), p=odds / odds.sum())]


def _near(
    value: float | None, span: FloatDistribution | IntDistribution, rng: np.random.Generator
) -> float:
    """A normal step from the value, mirrored at the ends. Without a value, anywhere."""
    is_whole = isinstance(span, IntDistribution)
    to_scale, back = (math.log, math.exp) if span.log else (float, float)
    low, high = to_scale(span.low - 0.499 * is_whole), to_scale(span.high + 0.499 * is_whole)
    place = (
        rng.random() if value is None else rng.normal((to_scale(value) - low) / (high - low), _STEP)
    )
    drawn = back(low + (high - low) * abs((place + 1) % 2 - 1))
    return min(max(round(drawn) if is_whole else drawn, span.low), span.high)
