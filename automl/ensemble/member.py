"""A single model on the leaderboard: the fold models that were scored, averaged."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats
from automl.ensemble.combiners import Average, Linear, within
from automl.learners.foreign import ForeignModel
from automl.learners.pipeline import Pipeline
from automl.metrics import UNBOUNDED, Bounds


@dataclass(frozen=True, eq=False)
class Member:
    pipelines: tuple[Pipeline, ...]  # one per fold, or one that was fitted on all rows
    calibration: Linear | None = None
    bounds: Bounds = UNBOUNDED

    @property
    def is_foreign(self) -> bool:
        return isinstance(self.pipelines[0].predictor, ForeignModel)

    def combine(self, by_pipeline: Iterable[Floats]) -> Floats:
        bounded = (within(self.bounds, each) for each in by_pipeline)
        mean = Average(np.ones(len(self.pipelines))).combine(bounded)
        return within(self.bounds, self.calibration.combine([mean])) if self.calibration else mean
