"""A point in the search space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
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
    share_of_rows: float = 1.0  # of those that a fold has for training

    @staticmethod
    def of(name: str, params: dict[str, Any]) -> Config:
        algorithm = ALGORITHMS[name]
        own = {key: value for key, value in params.items() if key in algorithm.allowed}
        others = {key: value for key, value in params.items() if key not in own}
        share = others.pop("share_of_rows", 1.0)
        shown = {key: storable(value) for key, value in params.items()}
        learner, features = algorithm.make_settings(**own), FeatureSettings(**others)
        return Config(name, shown, algorithm.fit, learner, features, share)

    def with_settings(self, **changes: Any) -> Config:
        """With other values for some settings of one of our own learners."""
        if not changes:
            return self
        settings = replace(self.learner_settings, **changes)
        return replace(self, params=self.params | changes, learner_settings=settings)

    def on_a_sample(self, share: float) -> Config:
        return replace(self, params=self.params | {"share_of_rows": share}, share_of_rows=share)
