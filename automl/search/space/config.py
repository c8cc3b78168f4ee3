"""A point in the search space."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from automl.features.preparation import FeatureSettings
from automl.learners.registry import ALGORITHMS
from automl.learners.spec import LearnerSpec
from automl.search.space.dimensions import storable


@dataclass(frozen=True, eq=False)
class Config:
    """It holds its learner, so a worker process needs no registry of its own."""

    spec: LearnerSpec
    params: dict[str, Any]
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
        return Config(algorithm, shown, learner, features, share)

    @property
    def algorithm(self) -> str:
        return self.spec.name

    @property
    def reads_bins(self) -> bool:
        return self.spec.takes_bins(self.learner_settings)

    def with_settings(self, **changes: Any) -> Config:
        """With other values for some settings of one of our own learners."""
        if not changes:
            return self
        settings = replace(self.learner_settings, **changes)
        return replace(self, params=self.params | changes, learner_settings=settings)

    def on_a_sample(self, share: float) -> Config:
        return replace(self, params=self.params | {"share_of_rows": share}, share_of_rows=share)
