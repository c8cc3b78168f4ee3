"""What the trials found. Only the models that an ensemble might want stay in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from automl.search.config import Config
from automl.search.evaluation import Outcome
from automl.search.problem import Problem

_KEPT_PER_ALGORITHM = 6


@dataclass(frozen=True)
class Entry:
    """A row of the leaderboard."""

    model: str
    algorithm: str
    score: float = np.nan
    validated_by: str = ""
    fit_seconds: float = np.nan
    predict_ms: float = np.nan
    params: dict[str, Any] = field(default_factory=dict)
    failure: str = ""


class History:
    def __init__(self, problem: Problem, n_openers: int) -> None:
        self._problem = problem
        self._n_openers = n_openers
        self._entries: dict[int, Entry] = {}
        self._outcomes: dict[int, Outcome] = {}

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

    def add_failure(self, number: int, config: Config, cause: BaseException) -> None:
        failure = f"{type(cause).__name__}: {cause}"
        self._entries[number] = Entry(
            _name(number, config), config.algorithm, params=config.params, failure=failure
        )

    def add(self, number: int, config: Config, outcome: Outcome) -> None:
        score, validated_by = outcome.score, "oob" if outcome.out_of_bag else "cv"
        if len(holdout := self._problem.plan.holdout):  # so that all are ranked on the same rows
            score, validated_by = self._problem.score(outcome.predictions, holdout), "holdout"
        self._entries[number] = Entry(
            _name(number, config),
            config.algorithm,
            score,
            validated_by,
            outcome.fit_seconds,
            outcome.predict_ms,
            config.params,
        )
        self._outcomes[number] = outcome
        # The result does not depend on the order in which trials finish. Openers always stay:
        # they were chosen to differ, while the sampler's best tend to be alike.
        rivals = [
            each for each in self._ranking() if self._entries[each].algorithm == config.algorithm
        ]
        for rival in rivals[_KEPT_PER_ALGORITHM:]:
            if rival >= self._n_openers:
                del self._outcomes[rival]

    def _ranking(self) -> list[int]:
        as_error = self._problem.measure.as_error
        return sorted(self._outcomes, key=lambda each: (as_error(self._outcomes[each].score), each))


def _name(number: int, config: Config) -> str:
    return f"{config.algorithm}_{number}"
