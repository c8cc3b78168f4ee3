"""A single model on the leaderboard: the fits of one configuration, averaged."""

from collections.abc import Iterable

import numpy as np

from automl._core.arrays import Floats
from automl._core.stored import stored
from automl.ensemble.combiners import Average, Linear, within
from automl.learners.external import ExternalModel
from automl.learners.pipeline import Pipeline
from automl.validation.targets import UNBOUNDED, Bounds


@stored("Member")
class Member:
    pipelines: tuple[Pipeline, ...]  # one per fold, or those that were fitted on all rows
    calibration: Linear | None = None
    bounds: Bounds = UNBOUNDED

    @property
    def is_external(self) -> bool:
        return isinstance(self.pipelines[0].predictor, ExternalModel)

    def combine(self, by_pipeline: Iterable[Floats]) -> Floats:
        bounded = (within(self.bounds, each) for each in by_pipeline)
        mean = Average(np.ones(len(self.pipelines))).combine(bounded)
        return within(self.bounds, self.calibration.combine([mean])) if self.calibration else mean
