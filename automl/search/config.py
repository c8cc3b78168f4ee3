"""A point in the search space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from automl.features.preparation import FeatureSettings
from automl.learners.core import Fitted, Training
from automl.learners.registry import ALGORITHMS
from automl.search.dimensions import storable


@dataclass(frozen=True, eq=False)
class Config:
    """It holds its learner, so a worker process needs no registry of its own."""

    algorithm: str
    params: dict[str, Any]
    fit: Callable[[Training, Any], Fitted]
    learner_settings: Any
    feature_settings: FeatureSettings

    @staticmethod
    def of(name: str, params: dict[str, Any]) -> Config:
        algorithm = ALGORITHMS[name]
        own = {key: value for key, value in params.items() if key in algorithm.allowed}
        others = {key: value for key, value in params.items() if key not in own}
        shown = {key: storable(value) for key, value in params.items()}
        return Config(
            name, shown, algorithm.fit, algorithm.make_settings(**own), FeatureSettings(**others)
        )
