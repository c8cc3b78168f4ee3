"""A single model on the leaderboard: the fold models that were scored, averaged."""

from dataclasses import dataclass

import numpy as np

from automl.arrays import Floats
from automl.ensemble.combiners import Average
from automl.features.shared import Features
from automl.learners.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Member:
    pipelines: tuple[Pipeline, ...]  # one per fold, or one that was scored out of bag

    def predict(self, features: Features) -> Floats:
        predictions = (pipeline.predict(features) for pipeline in self.pipelines)
        return Average(np.ones(len(self.pipelines))).combine(predictions)
