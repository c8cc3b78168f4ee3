"""What the trials found. The least useful models make way when memory runs short."""

from dataclasses import replace

import numpy as np

from automl._core.memory import size_of
from automl.model.results import Entry
from automl.search.evaluation import Outcome, PrunedError
from automl.search.incumbent import RunningBlend
from automl.search.problem import Problem
from automl.search.space.config import Config

_MOST_KEPT = 150


class History:
    def __init__(self, problem: Problem, room: float = np.inf, prefix: str = "") -> None:
        """`room` is for the models and their predictions, in bytes."""
        self._problem, self._room, self._prefix = problem, room, prefix
        self._entries: dict[int, Entry] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._sizes: dict[int, int] = {}
        self.configs: dict[str, Config] = {}  # of the models that are kept
        self.blend = RunningBlend(problem)

    @property
    def entries(self) -> list[Entry]:
        """All trials, in the order they began."""
        return [self._entries[number] for number in sorted(self._entries)]

    @property
    def n_trials(self) -> int:
        return len(self._entries)

    @property
    def n_kept(self) -> int:
        return len(self._outcomes)

    def kept(self) -> list[tuple[Entry, Outcome]]:
        """The trials whose models are in memory, best first."""
        return [(self._entries[number], self._outcomes[number]) for number in self._ranking()]

    def config_of(self, number: int) -> Config:
        return self.configs[self._entries[number].model]

    def shares_by_model(self) -> dict[str, float]:
        return {self._entries[number].model: share for number, share in self.blend.shares.items()}

    def shares_by_algorithm(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        for number, share in self.blend.shares.items():
            algorithm = self._entries[number].algorithm
            shares[algorithm] = shares.get(algorithm, 0.0) + share
        return shares

    def describe(
        self, number: int, config: Config, result: Outcome | BaseException, clock: float
    ) -> Entry:
        """The entry for a trial's outcome, or for the reason that it has none."""
        name, plan = f"{self._prefix}{config.algorithm}_{number}", self._problem.plan
        if isinstance(result, BaseException):
            kind = "Pruned" if isinstance(result, PrunedError) else type(result).__name__
            entry = Entry(name, config.algorithm, finished_at=clock, params=config.params)
            return replace(entry, failure=f"{kind}: {result}")
        score = result.score
        if len(plan.evaluated) != len(plan.scored) or len(plan.holdout):
            # All models are ranked on the same rows.
            score = self._problem.score(result.predictions, plan.evaluated, result.decision)
        validated_by = "oob" if result.out_of_bag and not len(plan.holdout) else plan.validated_by
        times = result.fit_seconds, result.predict_ms, clock
        return Entry(
            name, config.algorithm, score, result.spread, validated_by, *times, config.params
        )

    def add(self, number: int, entry: Entry, config: Config, outcome: Outcome | None) -> list[int]:
        """Returns the trials whose models were dropped to make room."""
        self._entries[number] = entry
        if outcome is None:
            return []
        self._outcomes[number], self._sizes[number] = outcome, size_of(outcome)
        self.configs[entry.model] = config
        self.blend.add(number, outcome.predictions)
        evicted = []
        while self.n_kept > 1 and self._is_overfull():
            evicted.append(least := self._least_useful())
            del self._outcomes[least], self._sizes[least], self.configs[self._entries[least].model]
            self.blend.remove(least)
        return evicted

    def _is_overfull(self) -> bool:
        return self.n_kept > _MOST_KEPT or sum(self._sizes.values()) > self._room

    def _least_useful(self) -> int:
        """By its share in the blend for its size. Being an algorithm's best counts a little."""
        ranking = self._ranking()
        leaders = {self._entries[number].algorithm: number for number in reversed(ranking)}.values()

        def worth(place: int) -> float:
            number = ranking[place]
            use = self.blend.shares.get(number, 0) + 0.005 * (number in leaders)
            use += 0.01 / (place + 1) ** 2
            return use / (self._sizes[number] + 0.01 * min(self._room, 1e9))

        return ranking[min(range(1, len(ranking)), key=worth)]

    def _ranking(self) -> list[int]:
        as_error = self._problem.scorer.as_error
        return sorted(self._outcomes, key=lambda each: (as_error(self._outcomes[each].score), each))
