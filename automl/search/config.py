"""A point in the search space."""

from dataclasses import dataclass
from typing import Any

from automl.learners.registry import ALGORITHMS
from automl.learners.settings import Switch, allowed_values


@dataclass(kw_only=True)
class FeatureSettings:
    """Hyperparameters of every algorithm that choose which features it gets."""

    target_statistics: Switch = False


@dataclass(frozen=True)
class Config:
    algorithm: str
    params: dict[str, Any]

    @property
    def learner_settings(self) -> Any:
        return self._settings(ALGORITHMS[self.algorithm].settings_type)

    @property
    def feature_settings(self) -> FeatureSettings:
        settings: FeatureSettings = self._settings(FeatureSettings)
        return settings

    def _settings(self, settings_type: type) -> Any:
        names = allowed_values(settings_type).keys() & self.params.keys()
        return settings_type(**{name: self.params[name] for name in names})
